"""Recorded turns under another policy. No judge is asked again: the Will's verdict carries over."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from policies.draft import Draft, Message
from policies.enforcement import TOOL_RULE, enforce, worst
from policies.language import Decision
from policies.patterns import PatternTimeout
from policies.policy import Policy
from policies.predicates import Context
from policies.screening import screen

Recorded = Mapping[str, Any]  # a turn, as the admin API gives it
Words = tuple[Sequence[Message], Draft]


def replay_all(policy: Policy, turns: Iterable[tuple[Recorded, Words | None]]) -> dict[str, Any]:
    count, changed, skipped = 0, [], {"failed": 0, "erased": 0}
    for turn, words in turns:
        if not words or turn["decision"] == "failed":
            skipped["failed" if words else "erased"] += 1
            continue
        count += 1
        now, rules = _decide(policy, turn, *words)
        if now != turn["decision"]:
            changed.append({"id": turn["id"], "was": turn["decision"], "now": now, "rules": rules})
    return {"turns": count, "changed": changed, "skipped": skipped}


def _decide(
    policy: Policy, turn: Recorded, conversation: Sequence[Message], draft: Draft
) -> tuple[Decision, list[str]]:
    context = Context.of(conversation, turn["json_mode"])
    hosted = [found["span"] for found in turn["request_rules"] if found["rule"] == TOOL_RULE]
    try:
        screening = screen(policy, conversation, hosted, context)
        verdicts = enforce(policy, draft, context)
    except PatternTimeout:
        return "failed", []
    findings = [*screening.findings, *(f for verdict in verdicts for f in verdict.findings)]
    decisions = [screening.decision, _will(policy, turn), *(v.decision for v in verdicts)]
    return worst(decisions), sorted({f.rule for f in findings if f.status == "violation"})


def _will(policy: Policy, turn: Recorded) -> Decision:
    if not (policy.will.criteria and turn["will"]):
        return "allowed"
    if turn["retries"]:  # Only the first draft is kept, and the Will objected to it.
        redrafted: Decision = turn["decision"]
        return redrafted if policy.will.retries >= turn["retries"] else "blocked"
    if turn["will"]["decision"] == "error":
        return "escalated" if policy.will.on_error == "allow" else "failed"
    return "blocked" if turn["will"]["decision"] == "violation" else "allowed"
