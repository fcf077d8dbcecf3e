"""The pages, rendered on the server."""

import asyncio
import time
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from policies.corpus import EXPECTATIONS
from policies.enforcement import DECISIONS
from proxy.admin import api, charts, entry, markup
from proxy.admin.asking import RANGES, Asking
from proxy.admin.desk import MAX_COMMENT, Desk
from proxy.errors import Failure
from state.alarm import ARMED_AFTER
from state.history import TO_REVIEW


def wants_page(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")


def _go_to(address: str) -> Response:
    """A form names where to go next, so only our own pages count."""
    return RedirectResponse(address if address.startswith("/admin") else "/admin", 303)


class Pages:
    def __init__(self) -> None:
        self._templates = Environment(
            loader=FileSystemLoader(Path(__file__).with_name("templates")),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._templates.filters |= markup.FILTERS
        self._templates.globals |= {
            "DECISIONS": DECISIONS,
            "EXPECTATIONS": EXPECTATIONS,
            "RANGES": RANGES,
            "ARMED_AFTER": ARMED_AFTER,
            "MAX_COMMENT": MAX_COMMENT,
            "charts": charts,
        }

    async def _page(
        self, name: str, desk: Desk, asking: Asking, status: int = 200, **shown: Any
    ) -> Response:
        request = asking.request
        query = request.scope["query_string"].decode("latin-1")
        shown |= {
            "agent_names": list(desk.settings.agents),
            "has_session": entry.COOKIE in request.cookies and status != 401,
            "query": dict(request.query_params),
            "here": quote(request.scope["path"]) + (query and f"?{query}"),
        }
        page = await asyncio.to_thread(
            lambda: self._templates.get_template(f"{name}.html").render(shown)
        )
        return HTMLResponse(page.encode(errors="replace"), status)

    async def home(self, desk: Desk, asking: Asking) -> Response:
        return _go_to("/admin")

    async def overview(self, desk: Desk, asking: Asking) -> Response:
        if not wants_page(asking.request):
            return await api.agents(desk, asking)
        agents = await desk.agents(time.time() - 86400, points=60)
        origin = f"{_scheme(asking.request)}://{asking.request.headers.get('host', '')}"
        return await self._page("overview", desk, asking, agents=agents, origin=origin)

    async def agent(self, desk: Desk, asking: Asking) -> Response:
        agent, trend = (
            await desk.agent(asking.name, asking.since),
            await desk.trend(asking.name, asking.since),
        )
        timeline = charts.Timeline(
            trend["series"], trend["events"], by_time=asking.range != "latest"
        )
        return await self._page(
            "agent", desk, asking, agent=agent, timeline=timeline, range=asking.range, **trend
        )

    async def acknowledge(self, desk: Desk, asking: Asking) -> Response:
        await desk.acknowledge(asking.name)
        return _go_to(f"/admin/agents/{asking.name}")

    async def reset_baseline(self, desk: Desk, asking: Asking) -> Response:
        await desk.reset_baseline(asking.name)
        return _go_to(f"/admin/agents/{asking.name}")

    async def turns(self, desk: Desk, asking: Asking) -> Response:
        policies = [agent.policy for agent in desk.settings.agents.values()]
        rules = sorted({rule.name for p in policies for rule in (*p.rules, *p.request_rules)})
        return await self._page(
            "turns", desk, asking, rules=rules, **await desk.turns(asking.filter())
        )

    async def turn(self, desk: Desk, asking: Asking) -> Response:
        return await self._page("turn", desk, asking, turn=await desk.turn(asking.name))

    async def queue(self, desk: Desk, asking: Asking) -> Response:
        is_done = bool(asking.query("reviewed"))
        found = await desk.turns(asking.filter(EXPECTATIONS if is_done else TO_REVIEW, is_done))
        return await self._page("review", desk, asking, is_done=is_done, **found)

    async def review(self, desk: Desk, asking: Asking) -> Response:
        fields = asking.fields()
        await desk.review(asking.name, fields)
        return _go_to(fields.get("next", f"/admin/turns/{asking.name}"))

    async def playground(self, desk: Desk, asking: Asking) -> Response:
        fields = {"agent": asking.query("agent")} | asking.fields()
        result = await desk.try_reply(fields["agent"], fields) if "reply" in fields else None
        return await self._page("playground", desk, asking, fields=fields, result=result)

    async def sign_in(self, desk: Desk, asking: Asking) -> Response:
        fields, token = asking.fields(), desk.settings.admin_token
        target = fields.get("next", "/admin")
        if token and not entry.is_same(fields.get("token", "").strip(), token):
            return await self._page("sign_in", desk, asking, 401, next=target, is_wrong=True)
        response = _go_to(target)
        if token:
            is_secure = _scheme(asking.request) == "https"
            response.set_cookie(
                entry.COOKIE,
                entry.new_session(token),
                entry.SESSION_SECONDS,
                secure=is_secure,
                httponly=True,
            )
        return response

    async def sign_out(self, desk: Desk, asking: Asking) -> Response:
        response = _go_to("/admin")
        response.delete_cookie(entry.COOKIE)
        return response

    async def failure(self, desk: Desk, asking: Asking, failure: Failure) -> Response:
        if failure.status == 401:
            target = None if asking.request.method == "GET" else "/admin"
            return await self._page("sign_in", desk, asking, 401, next=target, is_wrong=False)
        return await self._page("failure", desk, asking, failure.status, message=str(failure))


def _scheme(request: Request) -> str:
    return "https" if request.headers.get("x-forwarded-proto") == "https" else "http"
