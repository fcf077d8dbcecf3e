"""Predicates: the conditions under a rule's `applies_when` and `must`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

from policies.text.folding import MATCH_SECONDS, Text
from policies.text.markdown import open_fence
from policies.text.patterns import Pattern, Span
from policies.text.words import has_more_words
from policies.turn.draft import Message


@dataclass(frozen=True, slots=True)
class Context:
    """What rules may know of the request, and how long each pattern may run."""

    prompt: str = ""
    system: str = ""
    json_mode: bool = False
    timeout: float = MATCH_SECONDS
    _texts: dict[str, Text] = field(default_factory=dict, init=False, compare=False)

    @classmethod
    def of(
        cls, messages: Sequence[Message], json_mode: bool, timeout: float = MATCH_SECONDS
    ) -> Self:
        prompt = next((m.text for m in reversed(messages) if m.role == "user"), "")
        system = "\n".join([message.text for message in messages if message.role == "system"])
        return cls(prompt, system, json_mode, timeout)

    def text_of(self, subject: str) -> Text:
        if subject not in self._texts:
            self._texts[subject] = Text(getattr(self, subject), (), self.timeout)
        return self._texts[subject]


@dataclass(frozen=True, slots=True)
class Contains:
    pattern: Pattern
    anchored: bool = False


@dataclass(frozen=True, slots=True)
class MoreWords:
    than: int


@dataclass(frozen=True, slots=True)
class OpenCodeBlock:
    pass


@dataclass(frozen=True, slots=True)
class Not:
    inner: "Predicate"


@dataclass(frozen=True, slots=True)
class AllOf:
    parts: tuple["Predicate", ...] = ()


@dataclass(frozen=True, slots=True)
class AnyOf:
    parts: tuple["Predicate", ...]


@dataclass(frozen=True, slots=True)
class About:
    subject: Literal["prompt", "system"]
    inner: "Predicate"


Predicate = Contains | MoreWords | OpenCodeBlock | Not | AllOf | AnyOf | About


def evaluate(node: Predicate, text: Text, context: Context) -> tuple[bool, Span | None]:
    """Whether the predicate holds, and the span that settled it, if one did."""
    match node:
        case Contains():
            span = node.pattern.search(text)
            return span is not None, span
        case Not():
            holds, span = evaluate(node.inner, text, context)
            return not holds, span
        case AllOf() | AnyOf():
            decisive, first = isinstance(node, AnyOf), None
            for part in node.parts:
                holds, span = evaluate(part, text, context)
                if holds == decisive:
                    return holds, span
                first = first or span
            return not decisive, first
        case MoreWords():
            return has_more_words(text, node.than), None
        case OpenCodeBlock():
            return open_fence(text.written) is not None, None
        case About():
            return evaluate(node.inner, context.text_of(node.subject), context)[0], None


def foresee(node: Predicate, seen: Callable[[Pattern], bool], context: Context) -> bool | None:
    """What `evaluate` will say of a text that is still growing; None while that is open."""
    match node:
        case Contains():
            return seen(node.pattern) or None
        case Not():
            inner = foresee(node.inner, seen, context)
            return None if inner is None else not inner
        case AllOf() | AnyOf():
            decisive = isinstance(node, AnyOf)
            answers = [foresee(part, seen, context) for part in node.parts]
            return decisive if decisive in answers else None if None in answers else not decisive
        case MoreWords() | OpenCodeBlock():
            return None
        case About():
            return evaluate(node, Text(""), context)[0]


def forbidden_patterns(node: Predicate) -> list[Pattern]:
    """The patterns that a predicate forbids; empty if it asks for anything else as well."""
    match node:
        case Not(Contains(pattern, anchored=False)):
            return [pattern]
        case Not(AnyOf(parts)):
            return forbidden_patterns(AllOf(tuple(map(Not, parts))))
        case AllOf(parts):
            found = [forbidden_patterns(part) for part in parts]
            return [pattern for patterns in found for pattern in patterns] if all(found) else []
    return []


def forbidding_part(node: Predicate) -> Predicate:
    """The conditions in a predicate that forbid text, without those that require something."""
    if isinstance(node, AllOf):
        parts = map(forbidding_part, node.parts)
        return AllOf(tuple(part for part in parts if part != AllOf()))
    is_anchored = isinstance(node, Not) and isinstance(node.inner, Contains)
    return node if is_anchored or forbidden_patterns(node) else AllOf()


def descendants(node: Predicate) -> Iterator[Predicate]:
    yield node
    if isinstance(node, Not | About):
        yield from descendants(node.inner)
    elif isinstance(node, AllOf | AnyOf):
        for part in node.parts:
            yield from descendants(part)
