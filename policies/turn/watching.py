"""Criteria with `mode: shadow`. They are asked once the turn is decided, and change nothing."""

from policies.judging.inputs import Submission, newest
from policies.policy import Policy
from policies.text.patterns import PatternTimeout
from policies.turn.attempts import part_for_will
from policies.turn.result import Result


def to_watch(policy: Policy, result: Result) -> list[Submission]:
    """What they would read if they were enforced. It holds no real value."""
    if result.decision == "failed":
        return []
    criteria = policy.shadow_criteria
    submissions = newest(result.conversation, policy.block_messages, criteria)
    about_reply = [criterion for criterion in criteria if "reply" in criterion.about]
    number = watched_draft(result)
    if not about_reply or number is None:
        return submissions
    attempt = result.attempts[number]
    for verdict, masked in zip(attempt.verdicts, attempt.fixed, strict=True):
        if verdict.blocked and not verdict.vetoed:
            continue
        try:
            shown = part_for_will(policy, verdict.fixed, masked, result.context)
        except PatternTimeout:
            shown = masked
        if shown:
            submissions.append(Submission(about_reply, result.conversation, shown))
    return submissions


def watched_draft(result: Result) -> int | None:
    """The first that the rules let through to the Will."""
    for number, attempt in enumerate(result.attempts):
        if any(verdict.vetoed or not verdict.blocked for verdict in attempt.verdicts):
            return number
    return None
