"""Criteria about what goes in: asked of each message once, before any provider is called.

A request rule finds its message again each time the history is resent. A judge is too dear for
that, so a message that it flags is remembered by a digest.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

from policies.checks.enforcement import worst
from policies.checks.screening import PLACEHOLDER
from policies.judging.answers import Ruling
from policies.judging.inputs import Incoming, gravest, incoming, submissions_of
from policies.loading.language import Decision
from policies.policy import Policy
from policies.turn.draft import Message
from policies.turn.result import Result
from policies.turn.turn_io import TurnIO

_SHORT = 100  # A shorter prompt, such as "yes", is the same only in answer to the same reply.
# What was said of a message in a turn that was blocked is kept apart. It then holds for that
# conversation, even if the same words pass in another.
_IN_A_BLOCKED_TURN = ":blocked"


async def check_inputs(policy: Policy, result: Result, turn_io: TurnIO) -> Result:
    abouts = {about for criterion in policy.input_criteria for about in criterion.about}
    found = incoming(result.conversation, policy.block_messages)
    found = [own for own in found if own.about in abouts]
    keys = {own: _key(own, result.context.messages) for own in found if turn_io.remembers}
    known = await turn_io.recall(list(set(keys.values()))) if keys else {}

    flagged = [own for own in found if own.is_followed and known.get(keys.get(own, ""))]
    result = _withholding(result, flagged)
    # They are stored again, so that they last for as long as the conversation goes on.
    flags = {keys[own]: True for own in flagged}
    result = result._replace(screening=replace(result.screening, flags=flags))

    due = [own for own in found if _is_due(own, known.get(keys.get(own, "")), turn_io.remembers)]
    if not due or result.screening.is_refused:
        return result
    rulings = await turn_io.ask(submissions_of(due, result.conversation, policy.input_criteria))
    if rulings is None:
        return result._replace(screening=replace(result.screening, awaits_ruling=True))
    ruled = dict(zip(due, rulings, strict=True))
    return _decided(policy, _remembering(result, ruled, keys, known), ruled)


def _key(own: Incoming, messages: Sequence[Message]) -> str:
    message = messages[own.place]
    parts = [message.role, message.call_id, message.text]
    if own.about == "prompt" and len(message.text) < _SHORT and own.answers is not None:
        parts.append(messages[own.answers].text)
    digest = hashlib.sha256("\0".join(parts).encode("utf-8", "surrogatepass")).hexdigest()
    return f"input:{digest[:32]}{_IN_A_BLOCKED_TURN if own.was_blocked else ''}"


def _is_due(own: Incoming, was_flagged: bool | None, remembers: bool) -> bool:
    """One that was blocked is asked about again if the verdict is lost, or was never given."""
    if own.was_blocked:
        return remembers and was_flagged is None
    return not (own.is_answered or (own.is_followed and was_flagged))


def _remembering(
    result: Result,
    ruled: Mapping[Incoming, Ruling],
    keys: Mapping[Incoming, str],
    known: Mapping[str, bool],
) -> Result:
    flags = dict(result.screening.flags)
    passed = []
    for own, ruling in ruled.items() if keys else ():
        key = keys[own].removesuffix(_IN_A_BLOCKED_TURN)
        if ruling.decision == "violation":
            flags[key] = flags[key + _IN_A_BLOCKED_TURN] = True
        elif ruling.decision == "approve":
            passed.append(key + _IN_A_BLOCKED_TURN)
            if own.was_blocked or known.get(key):
                flags.setdefault(keys[own], False)
    screening = replace(result.screening, flags=flags, passed=tuple(passed))
    return result._replace(screening=screening)


def _decided(policy: Policy, result: Result, ruled: Mapping[Incoming, Ruling]) -> Result:
    """As with a request rule, a message that a later one follows is withheld and blocks nothing."""
    vetoed = [own for own, ruling in ruled.items() if ruling.decision == "violation"]
    withheld = [own for own in vetoed if own.is_followed]
    for_the_turn = [
        ruling._replace(decision="approve", reason=f"A message was withheld: {ruling.reason}")
        if own in withheld
        else ruling
        for own, ruling in sorted(ruled.items(), key=lambda pair: pair[0] not in withheld)
    ]
    ruling = gravest(for_the_turn)
    unjudged: Decision = "escalated" if policy.will.on_error == "allow" else "failed"
    meaning: dict[str, Decision] = {"violation": "blocked", "error": unjudged}
    decision = worst([result.screening.decision, meaning.get(ruling.decision, "allowed")])
    screening = replace(result.screening, decision=decision, ruling=ruling, awaits_ruling=False)
    return _withholding(result._replace(screening=screening), withheld)


def _withholding(result: Result, flagged: Sequence[Incoming]) -> Result:
    """From the provider, from the judges, and from the rules, to which it is no source."""
    places = {own.place for own in flagged}
    if not places:
        return result

    def without(messages: Sequence[Message]) -> tuple[Message, ...]:
        return tuple(m.with_text(PLACEHOLDER) if n in places else m for n, m in enumerate(messages))

    return result._replace(
        conversation=without(result.conversation),
        context=replace(result.context, messages=without(result.context.messages)),
        screening=replace(result.screening, withheld=result.screening.withheld | places),
    )
