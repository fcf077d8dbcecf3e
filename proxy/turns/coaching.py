"""Which note a request carries: the agent's, the one that it began with, or none."""

import hashlib
from collections.abc import Mapping, Sequence

from policies.text import strict_json
from proxy.configuration.settings import Agent
from proxy.turns.origin import conversation_name
from proxy.wire.reply import Reply
from proxy.wire.request import Request
from state.drift import audits
from state.drift.effect import is_held_out
from state.record.turn import Coaching
from state.store import Store

_UNIQUE_ID_CHARS = 16
_SIGNATURES = 50


def is_coached(agent: Agent) -> bool:
    return bool(agent.policy.values) and agent.spec.coaching != "off"


async def coaching_for(
    store: Store, agent: Agent, request: Request, headers: Mapping[str, str]
) -> Coaching:
    signed = thread_keys(request, request.signed_thinking()[:_SIGNATURES])
    if not (request.is_a_turn and (is_coached(agent) or signed)):
        return Coaching()
    loop = thread_keys(request, request.continues())
    earlier = thread_keys(request, [name] if (name := request.follows()) else [])
    # Read afresh: another worker may have rewritten the note, or have begun this tool loop.
    (note, advising), threads = await store.read(
        lambda db: (
            audits.note_of(db, agent.name),
            audits.read_threads(db, agent.name, loop + earlier + signed),
        )
    )
    named = conversation_name(headers)
    conversation = _digest(named or request.opening())
    if not named:
        conversation = next((threads[key][1] for key in earlier if key in threads), conversation)
    # Signed thinking is bound to what came before it. Of thinking that we never saw, no note did.
    kept = next((threads[key] for key in signed or loop if key in threads), None)
    if kept or signed:
        note, _, advising = kept or (None, "", False)
    share = agent.spec.holdout
    held_out = note is None if signed else is_held_out(agent.name, conversation, share)
    arm = ("holdout" if held_out else "coached") if share and advising else None
    return Coaching(None if held_out else note, conversation, advising, arm)


def threads_of(agent: Agent, request: Request, reply: Reply) -> list[str]:
    """Under these, later requests find the note that this one carried."""
    is_needed = request.is_a_turn and (is_coached(agent) or request.note)
    return thread_keys(request, reply.thread_names()) if is_needed else []


def thread_keys(request: Request, names: Sequence[str]) -> list[str]:
    """Some servers number their tool calls from zero, so a short ID counts within one question."""
    return [
        _digest(name)
        if name.startswith(("response:", "thinking:"))
        or len(name.partition(":")[2]) >= _UNIQUE_ID_CHARS
        else _digest(name, request.opening(), request.prompt)
        for name in names
    ]


def _digest(*parts: str) -> str:
    return hashlib.sha256(strict_json.dumps(parts)).hexdigest()[:32]
