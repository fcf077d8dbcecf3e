"""Which note a request carries: the agent's, the one its tool loop began with, or none."""

import hashlib
from collections.abc import Mapping, Sequence

from policies import strict_json
from proxy.settings import Agent
from proxy.wire.request import Request
from state import audits
from state.effect import is_held_out
from state.store import Store
from state.turn import Coaching

_UNIQUE_ID_CHARS = 16


def is_coached(agent: Agent) -> bool:
    return bool(agent.policy.values) and agent.spec.coaching != "off"


async def coaching_for(
    store: Store, agent: Agent, request: Request, headers: Mapping[str, str]
) -> Coaching:
    if not is_coached(agent):
        return Coaching()
    loop = thread_keys(request, request.continues())
    earlier = thread_keys(request, [name] if (name := request.follows()) else [])
    # Read afresh: another worker may have rewritten the note, or have begun this tool loop.
    (note, advising), threads = await store.read(
        lambda db: (
            audits.note_of(db, agent.name),
            audits.read_threads(db, agent.name, loop + earlier),
        )
    )
    named = headers.get("x-spiritlevel-conversation")
    conversation = _digest(named or request.opening())
    if not named:
        conversation = next((threads[key][1] for key in earlier if key in threads), conversation)
    for key in loop:
        if key in threads:
            note, _, advising = threads[key]
            break
    share = agent.spec.holdout
    held_out = is_held_out(agent.name, conversation, share)
    arm = ("holdout" if held_out else "coached") if share and advising else None
    return Coaching(None if held_out else note, conversation, advising, arm)


def thread_keys(request: Request, names: Sequence[str]) -> list[str]:
    """Some servers number their tool calls from zero, so a short ID counts within one question."""
    return [
        _digest(name)
        if name.startswith("response:") or len(name.partition(":")[2]) >= _UNIQUE_ID_CHARS
        else _digest(name, request.opening(), request.prompt)
        for name in names
    ]


def _digest(*parts: str) -> str:
    return hashlib.sha256(strict_json.dumps(parts)).hexdigest()[:32]
