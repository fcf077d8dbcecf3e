"""A policy, loaded from its file and ready to enforce."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from policies.documents import Document, FileFault, Location, read_text, suggestion
from policies.fixes import Add, Operation, Replace, fill_slots
from policies.language import CaseSpec, PolicySpec, PredicateSpec, RuleSpec, Severity, Value, Will
from policies.patterns import Pattern
from policies.predicates import (
    About,
    AllOf,
    AnyOf,
    Contains,
    MoreWords,
    Not,
    Predicate,
    forbidden_patterns,
)
from policies.tools import ToolGate

SHIPPED = Path(__file__).parent / "shipped"


@dataclass(frozen=True, slots=True)
class Rule:
    name: str
    severity: Severity
    explanation: str
    applies_when: Predicate
    must: Predicate
    fix: tuple[Operation, ...]
    checks: frozenset[str]
    forbids: tuple[Pattern, ...]  # Empty unless `must` does nothing but forbid text.

    @property
    def withholds(self) -> bool:
        """Whether what the rule forbids is kept from the caller, and not only recorded."""
        replaces = any(isinstance(operation, Replace) for operation in self.fix)
        return bool(self.forbids) and (replaces or self.severity == "high")


@dataclass(frozen=True, slots=True)
class Policy:
    document: Document
    version: str
    outline: str  # JSON: what audits and old turns need of this version once the file has changed.
    rules: tuple[Rule, ...]
    request_rules: tuple[Rule, ...]
    will: Will
    values: tuple[Value, ...]
    tools: ToolGate | None
    blocked_message: str
    tests: tuple[CaseSpec, ...]

    @property
    def needs_conscience(self) -> bool:
        return any(value.rubric for value in self.values)


def shipped_names() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.yaml"))


def policy_path(reference: str, folder: Path) -> Path:
    """The file meant by a path, or by the name of a shipped policy."""
    path = folder / Path(reference).expanduser()
    if reference in shipped_names() and not path.is_file():
        return SHIPPED / f"{reference}.yaml"
    if not path.exists():
        hint = suggestion(reference, shipped_names())
        raise FileFault(f"{path}: no such file, and no shipped policy has that name; {hint}")
    return path


def load_policy(path: Path, environment: Mapping[str, str]) -> Policy:
    return parse_policy(read_text(path), str(path), environment)


def parse_policy(text: str, name: str = "policy", environment: Mapping[str, str] = {}) -> Policy:
    document = Document(name, text, environment)
    spec = document.validate(PolicySpec)
    outline = json.dumps(
        {
            "values": [value.model_dump() for value in spec.values],
            "rules": {rule.name: rule.explanation for rule in spec.rules},
            "request_rules": {rule.name: rule.explanation for rule in spec.request_rules},
            "variables": hashlib.sha256(json.dumps(document.variables).encode()).hexdigest(),
        }
    )
    rules, request_rules = (
        tuple(_rule(rule, document, (key, n)) for n, rule in enumerate(getattr(spec, key)))
        for key in ("rules", "request_rules")
    )
    return Policy(
        document=document,
        version=version_of(text, outline),
        outline=outline,
        rules=rules,
        request_rules=request_rules,
        will=spec.will,
        values=tuple(spec.values),
        tools=ToolGate(spec.tools.allow) if spec.tools else None,
        blocked_message=spec.blocked_message,
        tests=tuple(spec.tests),
    )


def version_of(text: str, outline: str) -> str:
    return hashlib.sha256(f"{text}\0{outline}".encode()).hexdigest()[:32]


@lru_cache(maxsize=64)
def values_in(outline: str) -> tuple[Value, ...]:
    return tuple(Value.model_construct(**value) for value in json.loads(outline)["values"])


def _rule(spec: RuleSpec, document: Document, location: Location) -> Rule:
    operations: list[Operation] = []
    for index, fix in enumerate(spec.fix):
        if fix.replace_regex:
            pattern = Pattern(fix.replace_regex.pattern)
            replace = Replace(pattern, fix.replace_regex.replacement, spec.slots)
            if missing := replace.missing_groups():
                place = (*location, "fix", index, "replace_regex", "replacement")
                message = f"the pattern has no group {missing[0]}; put that part of it in brackets"
                raise FileFault(document.fault(place, message))
            operations.append(replace)
        for addition, in_front in (fix.prepend_if_missing, True), (fix.append_if_missing, False):
            if addition:
                operations.append(Add(fill_slots(addition, spec.slots), in_front))
    must = _predicate(spec.must)
    return Rule(
        name=spec.name,
        severity=spec.severity,
        explanation=spec.explanation,
        applies_when=_predicate(spec.applies_when),
        must=must,
        fix=tuple(operations),
        checks=frozenset(spec.checks),
        forbids=tuple(forbidden_patterns(must)),
    )


def _predicate(spec: PredicateSpec) -> Predicate:
    parts: list[Predicate] = []
    if spec.prompt:
        parts.append(About("prompt", _predicate(spec.prompt)))
    if spec.system:
        parts.append(About("system", _predicate(spec.system)))
    if spec.contains_regex:
        parts.append(Contains(Pattern(spec.contains_regex)))
    if spec.not_contains_regex:
        parts.append(Not(Contains(Pattern(spec.not_contains_regex))))
    if spec.starts_with_regex:
        parts.append(Contains(Pattern(rf"\A\s*(?:{spec.starts_with_regex})"), anchored=True))
    if spec.ends_with_regex:
        parts.append(Contains(Pattern(rf"(?:{spec.ends_with_regex})\s*\Z"), anchored=True))
    if spec.max_words is not None:
        parts.append(Not(MoreWords(spec.max_words)))
    if spec.min_words is not None:
        parts.append(MoreWords(spec.min_words - 1))
    if spec.all_of:
        parts.append(AllOf(tuple(map(_predicate, spec.all_of))))
    if spec.any_of:
        parts.append(AnyOf(tuple(map(_predicate, spec.any_of))))
    if spec.not_:
        parts.append(Not(_predicate(spec.not_)))
    return parts[0] if len(parts) == 1 else AllOf(tuple(parts))
