"""Recorded turns under another policy. No judge is asked again: the Will's verdicts carry over."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from policies.judging.answers import Ruling
from policies.loading.language import Decision
from policies.policy import Policy
from policies.turn.decision import run_turn, without_waiting
from policies.turn.draft import Choice, Draft
from policies.turn.result import Result
from policies.turn.turn_io import TurnIO, TurnRequest


class Recorded(NamedTuple):
    id: str
    decision: Decision
    turn_request: TurnRequest | None  # None once the text is erased
    drafts: Sequence[tuple[Draft, Ruling | None]] = ()
    is_masked: bool = False  # A draft holds placeholders, where the rules read real values.


class _Recording(TurnIO):
    def __init__(self, turn: Recorded) -> None:
        super().__init__(*(draft for draft, _ in turn.drafts))
        self._rulings = [ruling for _, ruling in turn.drafts]

    async def rule(self, so_far: Result, choices: Sequence[Choice]) -> Sequence[Ruling] | None:
        ruling = self._rulings[len(so_far.attempts) - 1]
        return [ruling] * len(choices) if ruling else None


def replay_all(policy: Policy, turns: Iterable[Recorded]) -> dict[str, Any]:
    count, changed, skipped = 0, [], Counter(failed=0, erased=0)
    for turn in turns:
        if not turn.turn_request or turn.decision == "failed" or turn.is_masked:
            skipped[
                "erased" if not turn.turn_request else "masked" if turn.is_masked else "failed"
            ] += 1
            continue
        count += 1
        result = without_waiting(run_turn(policy, turn.turn_request, _Recording(turn)))
        if (now := result.decision) != turn.decision:
            rules = sorted(result.broken)
            changed.append({"id": turn.id, "was": turn.decision, "now": now, "rules": rules})
    return {"turns": count, "changed": changed, "skipped": dict(skipped)}
