"""The one order in which a turn is decided. Every route, mode and command comes through here."""

from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from policies.answers import Ruling
from policies.attempts import examine, objection_to
from policies.cases import case_of
from policies.draft import Choice, Draft, Message
from policies.parties import Inquiry, Interrupted, Parties
from policies.policy import Policy
from policies.predicates import Context
from policies.result import Attempt, Result
from policies.screening import screen

if TYPE_CHECKING:
    from policies.privacy.masking import Masker

T = TypeVar("T")
_MESSAGE_COST = 1000  # Checking a message costs as much as checking this many characters.


async def run_turn(policy: Policy, inquiry: Inquiry, parties: Parties) -> Result:
    """It raises nothing: a step that fails closes the gate, and is the result's `fault`."""
    result, masker = Result(policy.blocked_message), masker_for(policy, parties)
    try:
        if masker:
            inquiry = await parties.mask(inquiry, masker)
            result = result._replace(masked=masker.counts)
        result = await _screened(policy, inquiry, parties, result)
        if result.screening.decision == "blocked" and not parties.has_draft:
            return result
        context = Context.of(result.conversation, inquiry.json_mode)

        objection = None
        while not (result.fault or (result.attempts and not objection)):
            try:
                if not (draft := await parties.draft(result, objection)):
                    break
            except Interrupted as partial:
                draft, result = partial.draft, result._replace(fault=partial.cause)
            # If the rules fail, the record still shows the draft, unless it is yet to be masked.
            unchecked = Attempt(() if masker else draft, decisions=("failed",))
            result = result._replace(attempts=(*result.attempts, unchecked))
            result = result.with_last(await examine(policy, draft, context, masker, parties))
            result = await consult_will(policy, result, parties)
            objection = objection_to(policy, result)
    except Exception as fault:
        return result._replace(fault=fault)
    return result


def awaits_will(result: Result) -> bool:
    if result.fault or result.screening.decision == "blocked" or not result.attempts:
        return False
    return bool(result.attempts[-1].for_will) and not result.attempts[-1].ruling


async def consult_will(policy: Policy, result: Result, parties: Parties) -> Result:
    """Shadow mode takes this step later, once the reply has gone."""
    if not awaits_will(result):
        return result
    attempt = result.attempts[-1]
    rulings = await parties.rule(result, list(attempt.for_will.values()))
    return result.with_last(attempt.after(rulings, policy.will.on_error)) if rulings else result


def masker_for(policy: Policy, parties: Parties) -> "Masker | None":
    if not policy.privacy:
        return None
    from policies.privacy.masking import Masker

    return Masker(policy.privacy, parties.placeholder_key)


async def _screened(policy: Policy, inquiry: Inquiry, parties: Parties, result: Result) -> Result:
    messages, hosted = inquiry.messages, inquiry.hosted_tools
    if not (policy.request_rules or hosted):
        return result._replace(conversation=tuple(messages))
    screening = await parties.compute(
        lambda timeout: screen(policy, messages, hosted, Context.of(messages, False, timeout)),
        sum(len(m.text) + _MESSAGE_COST * (1 + len(m.parts)) for m in messages),
    )
    return result._replace(screening=screening, conversation=screening.applied_to(messages))


def without_waiting(sequence: Coroutine[Any, Any, T]) -> T:
    """Run a sequence whose parties wait for nothing, with no event loop."""
    try:
        sequence.send(None)
    except StopIteration as finished:
        result: T = finished.value
        return result
    raise RuntimeError("a party waited for something; run the sequence on an event loop")


class _Scripted(Parties):
    def __init__(
        self, drafts: list[Draft], will: Callable[[Sequence[Message], Choice], Ruling] | None
    ) -> None:
        super().__init__(*drafts)
        self._will = will

    async def rule(self, so_far: Result, choices: Sequence[Choice]) -> Sequence[Ruling] | None:
        will = self._will
        return [will(so_far.conversation, choice) for choice in choices] if will else None


def decide(
    policy: Policy,
    reply: str = "",
    *,
    redrafts: Sequence[str] = (),
    will: Callable[[Sequence[Message], Choice], Ruling] | None = None,
    **row: str | bool | Sequence[Mapping[str, Any]],
) -> Result:
    """What the proxy would decide, were the model to write `reply` and then each of `redrafts`.

    `row` takes the keys of a corpus row: `prompt`, `system`, `messages`, `tool_calls` and
    `json_mode`. With no `will`, the Will is not asked.
    """
    if unknown := row.keys() - {"prompt", "system", "messages", "tool_calls", "json_mode"}:
        raise TypeError(f"decide() takes no argument {min(unknown)!r}")
    case = case_of(0, {"reply": reply, **row}.items())
    drafts = [case.draft, *((Choice.of(text),) for text in redrafts)]
    return without_waiting(run_turn(policy, case.inquiry, _Scripted(drafts, will)))
