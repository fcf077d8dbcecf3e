"""The JSON under /admin/api."""

from typing import Any

from starlette.responses import Response, StreamingResponse

from policies import strict_json
from proxy.admin.asking import Asking
from proxy.admin.desk import Desk
from state.history import TO_REVIEW


def _json(value: Any) -> Response:
    return Response(strict_json.dumps(value), media_type="application/json")


async def agents(desk: Desk, asking: Asking) -> Response:
    return _json({"agents": await desk.agents(asking.since)})


async def agent(desk: Desk, asking: Asking) -> Response:
    return _json(await desk.agent(asking.name, asking.since))


async def trend(desk: Desk, asking: Asking) -> Response:
    return _json(await desk.trend(asking.name, asking.since))


async def acknowledge(desk: Desk, asking: Asking) -> Response:
    await desk.acknowledge(asking.name)
    return await agent(desk, asking)


async def reset_baseline(desk: Desk, asking: Asking) -> Response:
    await desk.reset_baseline(asking.name)
    return await agent(desk, asking)


async def evaluate(desk: Desk, asking: Asking) -> Response:
    return _json(await desk.evaluate(asking.name, asking.body))


async def try_reply(desk: Desk, asking: Asking) -> Response:
    return _json(await desk.try_reply(asking.name, asking.fields()))


async def turns(desk: Desk, asking: Asking) -> Response:
    return _json(await desk.turns(asking.filter()))


async def turn(desk: Desk, asking: Asking) -> Response:
    return _json(await desk.turn(asking.name))


async def review(desk: Desk, asking: Asking) -> Response:
    await desk.review(asking.name, asking.fields())
    return await turn(desk, asking)


async def queue(desk: Desk, asking: Asking) -> Response:
    return _json(await desk.turns(asking.filter(TO_REVIEW, reviewed=False)))


async def corpus(desk: Desk, asking: Asking) -> Response:
    download = {"content-disposition": 'attachment; filename="reviewed.jsonl"'}
    return StreamingResponse(
        desk.corpus(asking.query("agent") or None), 200, download, "application/jsonl"
    )
