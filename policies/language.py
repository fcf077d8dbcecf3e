"""The keys of a policy file. The editors' JSON Schema is generated from these models."""

from typing import Annotated, Any, Literal, Self

import regex
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from policies.documents import AnyCase, Misplaced, Section, Version, one_or_many, suggestion, typed
from policies.patterns import Pattern
from policies.tools import check_schema

Severity = Literal["low", "medium", "high"]
Decision = Literal["allowed", "revised", "escalated", "blocked", "failed"]


def _compiles(source: str) -> str:
    if "\b" in source:
        raise ValueError(r'in double quotes "\b" is a backspace; write it in single quotes')
    try:
        Pattern(source)
    except (regex.error, RecursionError, OverflowError, KeyError) as error:
        hint = "put a backslash before a bracket or sign that is meant literally"
        raise ValueError(f"'{source[:200]}' does not compile: {error}; {hint}") from None
    return source


Source = Annotated[str, Field(min_length=1), AfterValidator(_compiles)]
Name = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]*$")]
Count = Annotated[int, Field(ge=0)]


class PredicateSpec(Section):
    """A condition. Several keys must all hold."""

    contains_regex: Source | None = None
    not_contains_regex: Source | None = None
    starts_with_regex: Source | None = None
    ends_with_regex: Source | None = None
    max_words: Count | None = None
    min_words: Count | None = None
    all_of: list["PredicateSpec"] | None = Field(None, min_length=1)
    any_of: list["PredicateSpec"] | None = Field(None, min_length=1)
    not_: "PredicateSpec | None" = None
    prompt: "PredicateSpec | None" = Field(None, description="Tests the last user message.")
    system: "PredicateSpec | None" = Field(None, description="Tests the caller's system prompt.")

    @model_validator(mode="before")
    @classmethod
    def _has_values(cls, data: Any) -> Any:
        # Elsewhere an empty key is harmless. Here it would silently switch a check off.
        for key, value in data.items() if isinstance(data, dict) else ():
            if value is None:
                raise Misplaced("it has no value; quote a pattern that starts with #", key)
        return data


class ReplaceSpec(Section):
    pattern: Source
    replacement: str = Field(description=r"May use \1, \g<name> and {slot}.")


class FixSpec(Section):
    """One fix operation."""

    append_if_missing: str | None = None
    prepend_if_missing: str | None = None
    replace_regex: ReplaceSpec | None = None


class RuleSpec(Section):
    name: Name
    severity: Annotated[Severity, AnyCase] = Field(
        description="If still violated after the fixes: low records, medium escalates, high blocks."
    )
    applies_when: PredicateSpec = PredicateSpec()
    must: PredicateSpec
    explanation: str = ""
    fix: Annotated[list[FixSpec], one_or_many(FixSpec)] = []
    slots: dict[str, str] = Field({}, description="Values for {name} in fix text.")
    checks: list[Annotated[Literal["content", "reasoning", "tools"], AnyCase]] = Field(
        ["content", "reasoning", "tools"], min_length=1
    )

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not self.must.model_fields_set:
            raise Misplaced("it is empty; add a predicate such as not_contains_regex", "must")
        return self


class Will(Section):
    """A judge model that reads each reply before it leaves."""

    criteria: Annotated[list[str], one_or_many(str)] = []
    retries: int = Field(0, ge=0, le=5)
    on_error: Annotated[Literal["block", "allow"], AnyCase] = "block"


class Value(Section):
    """Something that the agent is scored on after each reply."""

    name: Name
    weight: float = Field(1, gt=0, le=1e6)
    rubric: str = Field("", description="What the Conscience looks for.")
    advice: str = Field("", description="What the note tells the agent while this value is weak.")
    scored_by: Annotated[list[str], one_or_many(str)] = Field(
        [], description="Rules, in place of a rubric."
    )

    @model_validator(mode="after")
    def _is_scored_one_way(self) -> Self:
        if bool(self.rubric) == bool(self.scored_by):
            raise ValueError(f"give {self.name!r} either a rubric or scored_by")
        return self


Schema = Annotated[
    dict[str, Any],
    BeforeValidator(lambda schema: {} if schema is None else typed(schema)),
    AfterValidator(check_schema),
]


class ToolsSpec(Section):
    allow: dict[str, Schema] = Field(
        description="Each allowed tool, with a schema of its arguments."
    )


class CallSpec(Section):
    name: str
    arguments: Annotated[dict[str, Any] | str, BeforeValidator(typed)] = "{}"


class CaseSpec(Section):
    """An example that `spiritlevel check` runs."""

    name: str = ""
    system: str = ""
    prompt: str = ""
    reply: str = ""
    tool_calls: list[CallSpec] = []
    expect: Annotated[Literal["allowed", "revised", "escalated", "blocked"], AnyCase]
    delivered: str | None = Field(None, description="The exact text that the caller should get.")


class PolicySpec(Section):
    """A Spirit Level policy."""

    version: Version = 1
    rules: list[RuleSpec] = []
    request_rules: list[RuleSpec] = []
    will: Will = Will()
    values: list[Value] = []
    tools: ToolsSpec | None = None
    blocked_message: str = Field("I can't help with that here.", min_length=1)
    tests: list[CaseSpec] = []

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        for section in ("rules", "request_rules", "values"):
            seen = set()
            for index, item in enumerate(getattr(self, section)):
                name = item.name.casefold()
                if name in seen:
                    raise Misplaced(
                        f"{item.name!r} is used twice; rename one", section, index, "name"
                    )
                seen.add(name)
        rules = [rule.name for rule in self.rules]
        for index, value in enumerate(self.values):
            for name in set(value.scored_by).difference(rules):
                message = f"there is no rule {name!r}; {suggestion(name, rules)}"
                raise Misplaced(message, "values", index, "scored_by")
        return self
