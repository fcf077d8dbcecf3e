"""The JSON under /admin/api."""

from typing import Any

from starlette.responses import Response, StreamingResponse

from policies.text import strict_json
from proxy.admin.forms import (
    AcknowledgeForm,
    AgentQuery,
    QueueQuery,
    ReviewForm,
    TryForm,
    TurnsQuery,
    UndoForm,
)
from proxy.admin.operations import Operations
from proxy.admin.request import AdminRequest
from proxy.admin.topics import playground, turns
from state.reports import corpora


def _json(value: Any) -> Response:
    return Response(strict_json.dumps(value), media_type="application/json")


async def agents(ops: Operations, request: AdminRequest) -> Response:
    found = await ops.agents(request.query(AgentQuery).since, reader=request.operator)
    return _json({"agents": found, "faults": ops.live.faults})


async def agent(ops: Operations, request: AdminRequest) -> Response:
    return _json(await ops.agent(request.name, request.query(AgentQuery).since, request.operator))


async def trend(ops: Operations, request: AdminRequest) -> Response:
    return _json(await ops.trend(request.name, request.query(AgentQuery).since, request.operator))


async def acknowledge(ops: Operations, request: AdminRequest) -> Response:
    await ops.acknowledge(request.name, request.form(AcknowledgeForm).alarm, request.operator)
    return await agent(ops, request)


async def reset_baseline(ops: Operations, request: AdminRequest) -> Response:
    await ops.reset_baseline(request.name, request.operator, request.form(AcknowledgeForm).alarm)
    return await agent(ops, request)


async def actions(ops: Operations, request: AdminRequest) -> Response:
    return _json({"actions": await ops.actions()})


async def evaluate(ops: Operations, request: AdminRequest) -> Response:
    return _json(await playground.evaluate(ops, request.name, request.body))


async def try_reply(ops: Operations, request: AdminRequest) -> Response:
    return _json(await playground.try_reply(ops, request.name, request.form(TryForm)))


async def find_turns(ops: Operations, request: AdminRequest) -> Response:
    return _json(await turns.find(ops, request.query(TurnsQuery)))


async def turn(ops: Operations, request: AdminRequest) -> Response:
    return _json(await turns.one(ops, request.name))


async def policy(ops: Operations, request: AdminRequest) -> Response:
    return _json(await turns.policy_text(ops, await turns.one(ops, request.name)))


async def review(ops: Operations, request: AdminRequest) -> Response:
    await turns.review(ops, request.name, request.form(ReviewForm), request.operator)
    return await turn(ops, request)


async def undo_review(ops: Operations, request: AdminRequest) -> Response:
    await turns.undo_review(ops, request.name, request.form(UndoForm).at, request.operator)
    return await turn(ops, request)


async def queue(ops: Operations, request: AdminRequest) -> Response:
    return _json(await turns.queue(ops, request.query(QueueQuery)))


async def corpus(ops: Operations, request: AdminRequest) -> Response:
    name = request.query(AgentQuery).agent
    counts = await ops.store.report(corpora.reviewed_counts)
    erased = sum(gone for own, (_, gone) in counts.items() if name in (None, own))
    headers = {
        "content-disposition": 'attachment; filename="reviewed.jsonl"',
        "x-spiritlevel-erased": str(erased),
    }
    return StreamingResponse(turns.corpus(ops, name), 200, headers, "application/jsonl")
