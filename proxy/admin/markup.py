"""Filters for the templates. They return plain strings, which the templates escape."""

import re
from collections.abc import Callable, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any

Pieces = list[tuple[str, bool]]  # stretches of a text, and whether each is marked
_WORDS = re.compile(r"\w+|\s+|.", re.DOTALL)
_MAX_WORDS = 600  # Aligning them is quadratic.


def decimal(value: float | None, places: int = 2) -> str:
    return "–" if value is None else f"{round(value, places) + 0.0:.{places}f}".replace("-", "−")


def percent(value: float | None) -> str:
    if value is None:
        return "–"
    return "<0.1%" if 0 < value < 0.001 else f"{value:.1%}".replace(".0%", "%")


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    for size, unit in ((7200, "h"), (120, "min"), (1, "s")):
        if seconds >= size:
            return f"{seconds / max(1, size // 2):.3g} {unit}"
    return f"{round(seconds * 1000, 2):.3g} ms"


def moment(timestamp: str) -> str:
    return timestamp[:19].replace("T", " ")


def with_spans(text: str, findings: Sequence[Mapping[str, Any]]) -> Pieces:
    """The draft, with what each rule matched. A span from another choice or channel is left out."""
    spans = sorted(
        (found["start"], found["end"])
        for found in findings
        if found["span"]
        and found.get("start") is not None
        and text.startswith(found["span"], found["start"])
    )
    pieces, position = [], 0
    for start, end in spans:
        start = max(start, position)
        pieces += [(text[position:start], False), (text[start:end], True)]
        position = max(end, position)
    return [piece for piece in (*pieces, (text[position:], False)) if piece[0]]


def changed_words(change: Mapping[str, str]) -> tuple[Pieces, Pieces]:
    """Both sides of an edited line, with the words that differ."""
    old, new = _WORDS.findall(change["before"]), _WORDS.findall(change["text"])
    if max(len(old), len(new)) <= _MAX_WORDS:
        matcher = SequenceMatcher(None, old, new, autojunk=False)
        if matcher.ratio() > 0.4:
            steps = matcher.get_opcodes()
            return (
                [("".join(old[a:b]), tag != "equal") for tag, a, b, _, _ in steps if a < b],
                [("".join(new[c:d]), tag != "equal") for tag, _, _, c, d in steps if c < d],
            )
    return [(change["before"], False)], [(change["text"], False)]


def broken(turn: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    return [f for f in (*turn["request_rules"], *turn["rules"]) if f["status"] == "violation"]


FILTERS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (decimal, percent, duration, moment, with_spans, changed_words, broken)
}
