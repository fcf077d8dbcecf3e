"""Request rules: what the provider may see of the user's and the tools' messages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from policies import strict_json
from policies.draft import Choice, Message, Passage
from policies.enforcement import TOOL_RULE, Finding, apply_rules, decision_of, merged
from policies.fixes import Edit, Revision
from policies.language import Decision
from policies.patterns import Span
from policies.policy import Policy
from policies.predicates import Context

PLACEHOLDER = "[This message was withheld by policy.]"


@dataclass(frozen=True, slots=True)
class Screening:
    findings: Sequence[Finding] = ()  # on the messages since the last assistant turn
    decision: Decision = "allowed"
    revisions: Mapping[int, Revision] = field(default_factory=dict)  # by message


def screen(
    policy: Policy, messages: Sequence[Message], hosted_tools: Sequence[str], context: Context
) -> Screening:
    findings: list[Finding] = []
    standing: list[Finding] = []
    revisions: dict[int, Revision] = {}
    if policy.tools:
        for name in hosted_tools:
            if name not in policy.tools.allow:
                why = "The request offers a hosted tool that is not under tools.allow."
                findings.append(Finding(TOOL_RULE, "high", "violation", why, Span(name), "tools"))
        standing += findings
    fresh_from = _fresh_from(messages)
    for index, message in enumerate(messages if policy.request_rules else ()):
        if message.role not in ("user", "tool"):
            continue
        # Tool results are mostly JSON, whose escapes the model reads through.
        decoded = (strict_json.unescape(message.text),) if "\\" in message.text else ()
        passage = Passage("content", message.text, pieces=message.parts + decoded)
        verdict = apply_rules(policy.request_rules, Choice((passage,)), context)
        if verdict.revisions:
            revisions[index] = verdict.revisions[0]
        if index >= fresh_from:
            findings += verdict.findings
            standing += verdict.standing
        elif verdict.blocked:
            whole = Edit(0, len(message.text), PLACEHOLDER)
            revisions[index] = Revision(message.text).then([whole])
    return Screening(merged(findings), decision_of(standing), revisions)


def _fresh_from(messages: Sequence[Message]) -> int:
    for index in range(len(messages), 0, -1):
        if messages[index - 1].role == "assistant":
            return index
    return 0
