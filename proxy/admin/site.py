"""The admin routes, the role that each needs, and the guard that stands before all of them."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route, Router

from proxy.admin import api, sign_in
from proxy.admin.metrics import metrics
from proxy.admin.operations import Operations
from proxy.admin.pages import Pages, address_of
from proxy.admin.request import AdminRequest
from proxy.admin.topics import approvals, behaviour, candidate, erasure
from proxy.background.services import Services
from proxy.configuration.config import Role
from proxy.http.caller import Caller, Receive, Scope, Send
from proxy.http.errors import Failure
from proxy.turns.outcome import as_failure

Handler = Callable[[Operations, AdminRequest], Awaitable[Response]]

_MAX_ANONYMOUS_BODY = 64 << 10  # a token, and the review that waits for it
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


def routes(pages: Pages) -> dict[Role | None, dict[str, Handler]]:
    """By the least role that may use them. A viewer's show no word of any turn."""
    return {
        None: {
            "GET /": pages.home,
            "GET,POST /admin/sign-in": pages.sign_in,
            "POST /admin/sign-out": pages.sign_out,
            "GET /admin/static/{name}": _static,
        },
        "admin": {
            "POST /admin/api/erase": erasure.erase,
            "POST /admin/agents/{name}/acknowledge": pages.acknowledge,
            "POST /admin/agents/{name}/reset-baseline": pages.reset_baseline,
            "POST /admin/agents/{name}/accept": behaviour.accept_on_page,
            "POST /admin/api/agents/{name}/accept": behaviour.accept,
            "POST /admin/api/agents/{name}/acknowledge": api.acknowledge,
            "POST /admin/api/agents/{name}/reset-baseline": api.reset_baseline,
        },
        "reviewer": {
            "GET /admin/turns": pages.turns,
            "GET /admin/turns/{name}": pages.turn,
            "GET /admin/turns/{name}/policy": pages.policy,
            "POST /admin/turns/{name}/review": pages.review,
            "POST /admin/turns/{name}/undo-review": pages.undo_review,
            "GET /admin/review": pages.queue,
            "GET,POST /admin/playground": pages.playground,
            "POST /admin/api/agents/{name}/eval": api.evaluate,
            "POST /admin/api/agents/{name}/try": api.try_reply,
            "GET /admin/approvals": approvals.page,
            "GET /admin/approvals/{name}": approvals.page_of_one,
            "POST /admin/approvals/{name}": approvals.press,
            "GET /admin/api/approvals": approvals.listed,
            "POST /admin/api/approvals/{name}": approvals.answer,
            "GET /admin/api/turns": api.find_turns,
            "GET /admin/api/turns/{name}": api.turn,
            "GET /admin/api/turns/{name}/policy": api.policy,
            "POST /admin/api/turns/{name}/review": api.review,
            "POST /admin/api/turns/{name}/undo-review": api.undo_review,
            "GET /admin/api/review": api.queue,
            "GET /admin/api/review/corpus": api.corpus,
        },
        "viewer": {
            "GET /admin": pages.overview,
            "GET /admin/": pages.overview,
            "GET /admin/agents/{name}": pages.agent,
            "GET /admin/agents/{name}/candidate": candidate.page,
            "GET /admin/api/agents/{name}/candidate": candidate.as_json,
            "GET /admin/actions": pages.actions,
            "GET /admin/api/agents": api.agents,
            "GET /admin/api/agents/{name}": api.agent,
            "GET /admin/api/agents/{name}/trend": api.trend,
            "GET /admin/api/actions": api.actions,
            "GET /metrics": metrics,
            "GET,POST,PUT,PATCH,DELETE /{rest:path}": _nothing,
        },
    }


def build(services: Services) -> Router:
    ops = Operations(services)
    tokens = sign_in.Tokens()
    pages = Pages(tokens)
    return Router(
        [
            Route(
                line.split()[1],
                _Guarded(ops, pages, tokens, role, handler),
                methods=line.split()[0].split(","),
            )
            for role, handlers in routes(pages).items()
            for line, handler in handlers.items()
        ],
        redirect_slashes=False,
    )


async def _nothing(ops: Operations, request: AdminRequest) -> Response:
    raise Failure(404, "not_found", "There is nothing here, or it takes another method.")


async def _static(ops: Operations, request: AdminRequest) -> Response:
    files = {file.name: file for file in Path(__file__).with_name("static").iterdir()}
    return (
        FileResponse(files[request.name]) if request.name in files else await _nothing(ops, request)
    )


class _Guarded:
    def __init__(
        self,
        ops: Operations,
        pages: Pages,
        tokens: sign_in.Tokens,
        role: Role | None,
        handler: Handler,
    ) -> None:
        self._ops = ops
        self._pages = pages
        self._tokens = tokens
        self._role = role
        self._handler = handler

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        caller = Caller(scope, receive, send)
        request = AdminRequest(Request(scope), b"", sign_in.Operator())
        try:
            sign_in.require_own_origin(caller.method, caller.headers)
            if self._role:
                session = request.http.cookies.get(sign_in.COOKIE, "")
                operator = await self._tokens.operator(
                    self._ops.settings, caller.headers, session, address_of(request)
                )
                request = replace(request, operator=operator)
                if not operator.has_role(self._role):
                    raise Failure(
                        403,
                        "forbidden_role",
                        f"This needs the role {self._role}. Yours is {operator.role}.",
                    )
            response = await self._handler(self._ops, await self._with_body(caller, request))
        except Exception as error:
            response = await self._refuse(caller, request, as_failure(error))
        response.headers.update(_HEADERS)
        await response(scope, receive, send)

    async def _with_body(self, caller: Caller, request: AdminRequest) -> AdminRequest:
        size = 0

        def admit(more: int) -> None:
            nonlocal size
            if (size := size + more) > _MAX_ANONYMOUS_BODY and not request.operator.role:
                raise Failure(413, "request_too_large", "That is too long for a token.")

        return replace(
            request, body=await caller.body(self._ops.settings.spec.limits.caller_timeout, admit)
        )

    async def _refuse(self, caller: Caller, request: AdminRequest, failure: Failure) -> Response:
        response = Response(failure.answer().body, failure.status, media_type="application/json")
        if request.wants_page and (
            failure.status == 401 or "/api/" not in request.http.scope["path"]
        ):
            with suppress(Failure):
                if failure.status == 401:  # What was typed waits on the sign-in page.
                    request = await self._with_body(caller, request)
                response = await self._pages.failure(self._ops, request, failure)
        response.raw_headers += failure.headers
        return response
