"""Rules, fixer, rules again, and the decision. Every route and command comes through here."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from policies.draft import Choice, Draft, Passage
from policies.fixes import Edit, Replace, Revision
from policies.folding import Text
from policies.language import Decision, Severity
from policies.patterns import Span
from policies.policy import Policy, Rule
from policies.predicates import Context, evaluate

Status = Literal["pass", "violation", "not_applicable"]
STATUSES: tuple[Status, ...] = ("violation", "pass", "not_applicable")
DECISIONS: tuple[Decision, ...] = ("failed", "blocked", "escalated", "revised", "allowed")
TOOL_RULE = "tools.allow"


class Finding(NamedTuple):
    rule: str
    severity: Severity
    status: Status
    explanation: str
    span: Span | None = None
    channel: str | None = None


@dataclass(frozen=True, slots=True)
class Verdict:
    """What the rules made of one choice."""

    findings: Sequence[Finding]  # on the draft, one for each rule
    standing: Sequence[Finding]  # violations left after the fixes
    fixed: Choice
    revisions: Mapping[int, Revision] = field(default_factory=dict)  # by passage
    vetoed: bool = False  # by the Will

    @property
    def decision(self) -> Decision:
        if self.vetoed:
            return "blocked"
        return worst([decision_of(self.standing), "revised" if self.revisions else "allowed"])

    @property
    def blocked(self) -> bool:
        return self.decision == "blocked"


def worst(decisions: Iterable[Decision]) -> Decision:
    return min(decisions, key=DECISIONS.index, default="allowed")


def decision_of(standing: Iterable[Finding]) -> Decision:
    severities = {finding.severity for finding in standing}
    return (
        "blocked" if "high" in severities else "escalated" if "medium" in severities else "allowed"
    )


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """One finding for each rule: a violation if there is one, else a pass if there is one."""
    by_rule: dict[str, Finding] = {}
    for finding in findings:
        known = by_rule.setdefault(finding.rule, finding)
        if STATUSES.index(finding.status) < STATUSES.index(known.status):
            by_rule[finding.rule] = finding
    return list(by_rule.values())


def covers(rule: Rule, passage: Passage) -> bool:
    if rule.forbids:
        return passage.checked_as in rule.checks
    if passage.channel == "content":
        return "content" in rule.checks and bool(passage.text)
    return False


def enforce(policy: Policy, draft: Draft, context: Context) -> list[Verdict]:
    verdicts = []
    for choice in draft:
        verdict = apply_rules(policy.rules, choice, context)
        if policy.tools and choice.calls:
            finding = Finding(TOOL_RULE, "high", "pass", "Only listed tools may be called.")
            for call in choice.calls:
                if objection := policy.tools.objection(call):
                    finding = Finding(
                        TOOL_RULE, "high", "violation", objection, Span(call.name), "tools"
                    )
                    verdict = replace(verdict, standing=[*verdict.standing, finding])
                    break
            verdict = replace(verdict, findings=[*verdict.findings, finding])
        verdicts.append(verdict)
    return verdicts


def apply_rules(rules: Sequence[Rule], choice: Choice, context: Context) -> Verdict:
    first: list[Finding] = []
    second: list[Finding] = []
    revisions: dict[int, Revision] = {}
    passages = list(choice.passages)
    for index, passage in enumerate(choice.passages):
        text = passage.readings(context.json_mode, context.patience)
        findings = [_check(rule, passage, text, context) for rule in rules]
        first += findings
        broken = [r for r, f in zip(rules, findings, strict=True) if f.status == "violation"]
        if broken and (revision := _fix(broken, passage, text, context)):
            revisions[index] = revision
            passages[index] = passage = Passage(passage.channel, revision.text, passage.handling)
            text = passage.readings(context.json_mode, context.patience)
            findings = [_check(rule, passage, text, context) for rule in rules]
        second += [finding for finding in findings if finding.status == "violation"]
    fixed = Choice(tuple(passages), choice.calls) if revisions else choice
    return Verdict(merged(first), merged(second), fixed, revisions)


def is_clean(policy: Policy, passage: Passage, context: Context) -> bool:
    """Whether nothing in a passage could be blocked or rewritten."""
    text = passage.readings(context.json_mode, context.patience)
    return not any(
        rule.withholds and _check(rule, passage, text, context).status == "violation"
        for rule in policy.rules
    )


def _check(rule: Rule, passage: Passage, text: Text, context: Context) -> Finding:
    if not covers(rule, passage) or not evaluate(rule.applies_when, text, context)[0]:
        return Finding(rule.name, rule.severity, "not_applicable", rule.explanation)
    holds, span = evaluate(rule.must, text, context)
    if holds:
        return Finding(rule.name, rule.severity, "pass", rule.explanation)
    return Finding(rule.name, rule.severity, "violation", rule.explanation, span, passage.channel)


def _fix(broken: list[Rule], passage: Passage, text: Text, context: Context) -> Revision | None:
    revision = Revision(passage.text)
    if passage.handling == "drop" and any(rule.withholds for rule in broken):
        return revision.then([Edit(0, len(passage.text), "")])
    if passage.handling != "mend" or not passage.text:  # No fix adds content to a bare tool call.
        return None
    is_content = passage.channel == "content"
    for operation in (operation for rule in broken for operation in rule.fix):
        if is_content or isinstance(operation, Replace):
            if text.written is not revision.text:
                text = Text(revision.text, (), context.patience)
            candidate = revision.then(operation.edits(text))
            if not (is_content and context.json_mode) or _is_json(candidate.text):
                revision = candidate
    return revision if revision.text != passage.text else None


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True
