"""The pages, rendered on the server."""

import re

from starlette.responses import RedirectResponse, Response

from policies.checks.enforcement import CALLS_RULE, TOOL_RULE
from proxy.admin import api, forms, sign_in
from proxy.admin.display import charts
from proxy.admin.display.render import render
from proxy.admin.forms import AgentQuery, QueueQuery, ReviewForm, SignInForm, TryForm, TurnsQuery
from proxy.admin.operations import Operations
from proxy.admin.request import AdminRequest
from proxy.admin.topics import playground, turns
from proxy.http.errors import Failure
from state.record.records import WILL_RULE
from state.reports import corpora

_REVIEW_PATH = re.compile(r"/admin/turns/\w+/review")
_SIGN_IN_FIELDS = ("token", "resume")


def _go_to(address: str, status: int = 303) -> Response:
    """A form names where to go next, so only our own pages count."""
    is_ours = address.startswith("/admin") and not address.startswith("/admin/sign-")
    return RedirectResponse(address if is_ours else "/admin", status)


class Pages:
    def __init__(self, tokens: sign_in.Tokens) -> None:
        self._tokens = tokens

    async def home(self, ops: Operations, request: AdminRequest) -> Response:
        return _go_to("/admin")

    async def overview(self, ops: Operations, request: AdminRequest) -> Response:
        if not request.wants_page:
            return await api.agents(ops, request)
        agents = await ops.agents(AgentQuery(range="24h").since, points=60)
        origin = f"{_scheme(request)}://{request.http.headers.get('host', '')}"
        return await render(
            "overview", ops, request, agents=agents, origin=origin, faults=ops.live.faults
        )

    async def agent(
        self, ops: Operations, request: AdminRequest, conflict: Failure | None = None
    ) -> Response:
        query = request.query(AgentQuery)
        since = query.since
        agent, trend = (
            await ops.agent(request.name, since),
            await ops.trend(request.name, since, request.operator),
        )
        timeline = charts.Timeline(
            trend["series"], trend["events"], by_time=query.range != "latest"
        )
        shown = {"agent": agent, "timeline": timeline, "range": query.range, "notice": query.notice}
        return await render(
            "agent", ops, request, 409 if conflict else 200, conflict=conflict, **shown, **trend
        )

    async def acknowledge(self, ops: Operations, request: AdminRequest) -> Response:
        try:
            await ops.acknowledge(
                request.name, request.form(forms.AcknowledgeForm).alarm, request.operator
            )
        except Failure as failure:
            if failure.status != 409:
                raise
            return await self.agent(ops, request, failure)
        return _go_to(f"/admin/agents/{request.name}?notice=acknowledged")

    async def reset_baseline(self, ops: Operations, request: AdminRequest) -> Response:
        await ops.reset_baseline(request.name, request.operator)
        return _go_to(f"/admin/agents/{request.name}?notice=reset")

    async def actions(self, ops: Operations, request: AdminRequest) -> Response:
        return await render("actions", ops, request, actions=await ops.actions())

    async def turns(self, ops: Operations, request: AdminRequest) -> Response:
        policies = [agent.policy for agent in ops.settings.agents.values()]
        rules = sorted({rule.name for p in policies for rule in (*p.rules, *p.request_rules)})
        rules += [TOOL_RULE, CALLS_RULE, WILL_RULE]
        return await render(
            "turns", ops, request, rules=rules, **await turns.find(ops, request.query(TurnsQuery))
        )

    async def turn(self, ops: Operations, request: AdminRequest) -> Response:
        turn = await turns.one(ops, request.name)
        return await render(
            "turn", ops, request, turn=turn, twice="twice" in request.http.query_params and turn
        )

    async def policy(self, ops: Operations, request: AdminRequest) -> Response:
        turn = await turns.one(ops, request.name)
        return await render(
            "policy", ops, request, turn=turn, policy=await turns.policy_text(ops, turn)
        )

    async def queue(self, ops: Operations, request: AdminRequest) -> Response:
        query = request.query(QueueQuery)
        return await render(
            *("review", ops, request),
            tab="reviewed" if query.reviewed else query.decision or "waiting",
            counts=await ops.store.report(corpora.reviewed_counts),
            twice=query.twice and await turns.one(ops, query.twice),
            **await turns.queue(ops, query),
        )

    async def review(self, ops: Operations, request: AdminRequest) -> Response:
        form = request.form(ReviewForm)
        is_second = await turns.review(ops, request.name, form, request.operator)
        address, mark, place = (form.next or f"/admin/turns/{request.name}").partition("#")
        told = f"{'&' if '?' in address else '?'}twice={request.name}" * is_second
        return _go_to(f"{address}{told}{mark}{place}")

    async def playground(self, ops: Operations, request: AdminRequest) -> Response:
        form, result, fault = request.form(TryForm), None, None
        if request.body:
            try:
                is_log = form.messages and not (form.reply or form.tool_calls)
                result = await playground.try_reply(
                    ops,
                    form.agent,
                    form if is_log else form.model_copy(update={"reply": form.reply or ""}),
                )
            except Failure as failure:  # What was typed stays on the page.
                fault = failure
        agent = form.agent or request.query(AgentQuery).agent
        return await render(
            "playground",
            ops,
            request,
            fault.status if fault else 200,
            form=form,
            agent=agent,
            result=result,
            fault=fault,
        )

    async def sign_in(self, ops: Operations, request: AdminRequest) -> Response:
        form, settings = request.form(SignInForm), ops.settings
        if not settings.operators:
            return _go_to(form.destination)
        is_attempt = request.http.method == "POST"
        user = is_attempt and await self._tokens.owner(
            settings, form.token.strip(), address_of(request)
        )
        if not user:
            return await self._sign_in_page(ops, request, form.destination, form.resume, is_attempt)
        # A 307 has the browser send the form again, with the review that it still holds.
        response = (
            _go_to(form.resume, 307)
            if form.resume and _REVIEW_PATH.fullmatch(form.resume)
            else _go_to(form.destination)
        )
        session, is_secure = sign_in.new_session(user), _scheme(request) == "https"
        response.set_cookie(
            sign_in.COOKIE, session, sign_in.SESSION_SECONDS, secure=is_secure, httponly=True
        )
        return response

    async def _sign_in_page(
        self,
        ops: Operations,
        request: AdminRequest,
        destination: str | None,
        resume: str | None,
        is_wrong: bool,
    ) -> Response:
        kept = (
            [pair for pair in request.pairs() if pair[0] not in _SIGN_IN_FIELDS] if resume else []
        )
        return await render(
            "sign_in",
            ops,
            request,
            401,
            destination=destination,
            resume=resume,
            kept=kept,
            is_wrong=is_wrong,
        )

    async def sign_out(self, ops: Operations, request: AdminRequest) -> Response:
        response = _go_to("/admin")
        response.delete_cookie(sign_in.COOKIE)
        return response

    async def failure(self, ops: Operations, request: AdminRequest, failure: Failure) -> Response:
        if failure.status != 401:
            return await render("failure", ops, request, failure.status, message=str(failure))
        path = request.http.scope["path"]
        resume = (
            path
            if request.body.isascii() and request.body and _REVIEW_PATH.fullmatch(path)
            else None
        )
        return await self._sign_in_page(
            ops, request, None if request.http.method == "GET" else "/admin", resume, False
        )


def address_of(request: AdminRequest) -> str:
    return request.http.client.host if request.http.client else ""


def _scheme(request: AdminRequest) -> str:
    return "https" if request.http.headers.get("x-forwarded-proto") == "https" else "http"
