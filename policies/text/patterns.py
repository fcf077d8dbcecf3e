"""A policy's pattern, matched against a text as written and as folded."""

import unicodedata
from collections.abc import Iterator
from functools import cached_property
from time import process_time
from typing import NamedTuple

import regex

from policies.text import syntax
from policies.text.folding import Text, View
from policies.text.markdown import unmarked_views

MAX_REPEATS = 100_000
_BRIEF_SECONDS = 0.05  # A shorter search keeps Python's lock: handing it over would cost more.


class PatternTimeout(Exception):
    """The text is unchecked. The message never quotes the pattern, which may hold a secret."""

    def __init__(self, owner: str = "the policy") -> None:
        super().__init__(f"a pattern of {owner} ran out of time; simplify its repeats")


class Span(NamedTuple):
    """Matched text. One found in a decoded reading has no place in the text as written."""

    text: str
    start: int | None = None
    end: int | None = None


class Match(NamedTuple):
    start: int
    end: int
    found: regex.Match[str]
    view: View

    def group(self, name: int | str) -> str:
        """The group as it was written, even when the folded text matched."""
        start, end = self.found.span(name)
        if start < 0:
            return ""
        start, end = self.view.written_span(start, end)
        return self.view.written[start:end]

    @property
    def resume(self) -> int:
        return max(self.end, self.start + 1)


def compile_source(source: str) -> regex.Pattern[str]:
    return regex.compile(source, regex.IGNORECASE | regex.DOTALL)


class Pattern:
    is_exact = True  # whether each match is a finding, and not only a place to look

    def __init__(self, source: str, sees_through: bool = False) -> None:
        """One that forbids also `sees_through` Markdown and escapes."""
        self.source = unicodedata.normalize("NFC", source)
        self.sees_through = sees_through
        if syntax.unrolled_size(self.source) > MAX_REPEATS:
            raise regex.error(f"its counted repeats multiply to more than {MAX_REPEATS:,}")
        self.compiled = compile_source(self.source)
        # A pattern that is tied to the start fails sooner than a search for its literals would.
        required = () if self.source.startswith(r"\A") else syntax.required_literals(self.source)
        self._literals = [text for text in required if text.isascii()]
        self._digits = min((len(text) for text in required if not text.isascii()), default=0)

    def __repr__(self) -> str:
        return f"Pattern({self.source!r})"

    @cached_property
    def beside_han(self) -> regex.Pattern[str]:
        return compile_source(syntax.with_script_boundaries(self.source))

    def search(self, text: Text) -> Span | None:
        for view in self._worth_searching(text):
            if match := self._next(view, 0, text.timeout):
                return Span(text.written[match.start : match.end], match.start, match.end)
        for reading in text.also:
            if span := self.search(reading):
                return Span(span.text)
        return None

    def matches(self, text: Text, position: int = 0) -> Iterator[Match]:
        """Matches from any view that do not overlap: the earliest first, then the longest."""
        deadline = process_time() + text.timeout
        ahead = [self._next(v, position, text.timeout) for v in self._worth_searching(text)]
        while found := [match for match in ahead if match]:
            first = min(found, key=lambda match: (match.start, -match.end))
            yield first
            if first.resume > len(text.written):
                return
            left = deadline - process_time()
            if left <= 0:
                raise PatternTimeout
            ahead = [
                match if match.start >= first.resume else self._next(match.view, first.resume, left)
                for match in found
            ]

    def views_of(self, text: Text) -> list[View]:
        return text.views + unmarked_views(text) if self.sees_through else text.views

    def _worth_searching(self, text: Text) -> list[View]:
        views = self.views_of(text)
        folded = text.views[-1]
        if not (self._literals or self._digits):
            return views
        # Folding to ASCII has kept every literal and digit, so one look answers for both.
        if folded.text.isascii():
            if self._may_match(folded):
                return views
            views = views[len(text.views) :]
        return [view for view in views if self._may_match(view)]

    def _may_match(self, view: View) -> bool:
        if any(map(view.lowered.__contains__, self._literals)):
            return True
        return bool(self._digits) and view.may_have_digits(self._digits)

    def _next(self, view: View, position: int, timeout: float) -> Match | None:
        compiled = self.beside_han if view.has_han else self.compiled
        start = view.offset_of(position)
        may_be_long = timeout > _BRIEF_SECONDS
        try:
            found = compiled.search(view.text, start, concurrent=may_be_long, timeout=timeout)
        except (TimeoutError, MemoryError):
            raise PatternTimeout from None
        return Match(*view.written_span(*found.span()), found, view) if found else None
