"""Accepting a change of behaviour, from the API and from the agent's page."""

import time

from starlette.responses import RedirectResponse, Response

from proxy.admin import api
from proxy.admin.forms import Lenient
from proxy.admin.operations import Operations
from proxy.admin.request import AdminRequest
from proxy.http.errors import Failure
from state.behaviour import watching


class AcceptForm(Lenient):
    change: str | None = None  # its ID, so that no one accepts a change that they have not seen


async def _accept(ops: Operations, request: AdminRequest) -> bool:
    agent = ops.agent_named(request.name)
    seen = request.form(AcceptForm).change
    return agent.spec.watch and await ops.store.write(
        lambda db: watching.accept(db, agent.name, time.time(), request.operator.name, seen)
    )


async def accept(ops: Operations, request: AdminRequest) -> Response:
    if await _accept(ops, request):
        return await api.agent(ops, request)
    if change := (await ops.agent(request.name))["behaviour"]["change"]:
        why = f"Nothing was accepted, since the change is now {change['id']}: {change['summary']}"
        raise Failure(409, "another_change", why)
    raise Failure(409, "no_change", "The agent has no change of behaviour to accept.")


async def accept_on_page(ops: Operations, request: AdminRequest) -> Response:
    """The page reads from the record what came of it, so a second click does no harm."""
    notice = "accepted" if await _accept(ops, request) else "not_accepted"
    return RedirectResponse(f"/admin/agents/{request.name}?notice={notice}", 303)
