"""The admin routes, and the guard that stands before all of them."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route, Router

from proxy.admin import api, entry
from proxy.admin.asking import Asking
from proxy.admin.desk import Desk
from proxy.admin.metrics import metrics
from proxy.admin.pages import Pages, wants_page
from proxy.caller import Caller
from proxy.errors import Failure
from proxy.outcome import as_failure
from proxy.services import Services

Handler = Callable[[Desk, Asking], Awaitable[Response]]

_MAX_SIGN_IN = 16 << 10
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


def build(services: Services) -> Router:
    desk, pages = Desk(services), Pages()
    handlers: dict[str, Handler] = {
        "GET /": pages.home,
        "GET /admin": pages.overview,
        "GET /admin/": pages.overview,
        "GET /admin/agents/{name}": pages.agent,
        "POST /admin/agents/{name}/acknowledge": pages.acknowledge,
        "POST /admin/agents/{name}/reset-baseline": pages.reset_baseline,
        "GET /admin/turns": pages.turns,
        "GET /admin/turns/{name}": pages.turn,
        "POST /admin/turns/{name}/review": pages.review,
        "GET /admin/review": pages.queue,
        "GET,POST /admin/playground": pages.playground,
        "POST /admin/sign-in": pages.sign_in,
        "POST /admin/sign-out": pages.sign_out,
        "GET /admin/api/agents": api.agents,
        "GET /admin/api/agents/{name}": api.agent,
        "GET /admin/api/agents/{name}/trend": api.trend,
        "POST /admin/api/agents/{name}/acknowledge": api.acknowledge,
        "POST /admin/api/agents/{name}/reset-baseline": api.reset_baseline,
        "POST /admin/api/agents/{name}/eval": api.evaluate,
        "POST /admin/api/agents/{name}/try": api.try_reply,
        "GET /admin/api/turns": api.turns,
        "GET /admin/api/turns/{name}": api.turn,
        "POST /admin/api/turns/{name}/review": api.review,
        "GET /admin/api/review": api.queue,
        "GET /admin/api/review/corpus": api.corpus,
        "GET /admin/static/{name}": _static,
        "GET /metrics": metrics,
        "GET,POST,PUT,PATCH,DELETE /{rest:path}": _nothing,
    }
    routes = []
    for line, handler in handlers.items():
        methods, path = line.split()
        routes.append(Route(path, _guarded(desk, pages, handler), methods=methods.split(",")))
    return Router(routes, redirect_slashes=False)


async def _nothing(desk: Desk, asking: Asking) -> Response:
    raise Failure(404, "not_found", "There is nothing here, or it takes another method.")


async def _static(desk: Desk, asking: Asking) -> Response:
    files = {file.name: file for file in Path(__file__).with_name("static").iterdir()}
    return (
        FileResponse(files[asking.name]) if asking.name in files else await _nothing(desk, asking)
    )


def _guarded(
    desk: Desk, pages: Pages, handler: Handler
) -> Callable[[Request], Awaitable[Response]]:
    is_public = handler in (pages.home, pages.sign_in, _static)

    async def endpoint(request: Request) -> Response:
        settings, size = desk.settings, 0
        caller = Caller(request.scope, request.receive, request._send)

        def admit(more: int) -> None:
            nonlocal size
            if (size := size + more) > _MAX_SIGN_IN and is_public:
                raise Failure(413, "request_too_large", "That is too long for a token.")

        try:
            entry.require_own_origin(request.method, caller.headers)
            if not is_public:
                session = request.cookies.get(entry.COOKIE, "")
                entry.require_operator(settings.admin_token, caller.headers, session)
            body = await caller.body(settings.spec.limits.caller_timeout, admit)
            response = await handler(desk, Asking(request, body))
        except Exception as error:
            failure = as_failure(error)
            if wants_page(request) and (
                failure.status == 401 or "/api/" not in request.scope["path"]
            ):
                response = await pages.failure(desk, Asking(request, b""), failure)
            else:
                response = Response(
                    failure.answer().body, failure.status, media_type="application/json"
                )
            response.raw_headers += failure.headers
        response.headers.update(_HEADERS)
        return response

    return endpoint
