"""Filters for the templates. They return plain strings, which the templates escape."""

import re
from collections.abc import Callable, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple
from urllib.parse import urlencode

from policies.judging.answers import Score
from policies.text.diff import diff
from policies.text.strict_json import as_text
from proxy.admin.moments import start_of
from state.alerting.alerts import timestamp
from state.record.records import WILL_RULE, AttemptRecord, DraftRecord, RuleRecord, TurnRecord

Pieces = list[tuple[str, bool]]  # stretches of a text, and whether each is marked
_WORDS = re.compile(r"\w+|\s+|.", re.DOTALL)
_MAX_WORDS = 600  # Aligning them is quadratic.
_AROUND = 60  # characters on each side of a match
_CHANNELS = {
    "content": "the content",
    "refusal": "the refusal",
    "reasoning": "the reasoning",
    "tools": "a tool call",
    "other": "another field",
}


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


def moment(at: str) -> str:
    return at[:19].replace("T", " ")


def with_spans(text: str, findings: Sequence[RuleRecord]) -> Pieces:
    """The draft, with what each rule matched. A span from another choice or channel is left out."""
    spans = sorted(
        (at, found.get("end") or at)
        for found in findings
        if found["span"]
        and (at := found.get("start")) is not None
        and text.startswith(found["span"], at)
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


def count(number: int) -> str:
    return f"{number:,}"


def just_after(moment: str) -> str:
    return timestamp(start_of(moment) + 0.002)


def link(path: str, query: Mapping[str, object]) -> str:
    encoded = urlencode({key: value for key, value in query.items() if value not in (None, "")})
    return f"{path.removesuffix('?')}?{encoded}" if encoded else path


def broken_names(turn: TurnRecord) -> list[str]:
    rules = [*turn["request_rules"], *(rule for own in turn["attempts"] for rule in own["rules"])]
    names = [rule["rule"] for rule in rules if rule["status"] == "violation"]
    is_vetoed = any(
        own["will"] and own["will"]["decision"] == "violation" for own in turn["attempts"]
    )
    return [*dict.fromkeys(names), *[WILL_RULE] * is_vetoed]


def with_rules(attempts: Sequence[AttemptRecord]) -> list[tuple[AttemptRecord, list[RuleRecord]]]:
    return [(attempt, attempt["rules"]) for attempt in attempts]


def lowest_score(turn: TurnRecord, among: Sequence[str]) -> Score | None:
    audit = turn["audit"]
    if not (audit and (scores := audit["scores"])):
        return None
    name = min([name for name in among if name in scores] or scores, key=scores.__getitem__)
    return Score(name, scores[name], 1, audit["reasons"].get(name, ""))


class Match(NamedTuple):
    place: str
    pieces: Pieces


def match_in(rule: RuleRecord, source: DraftRecord | list[dict[str, str]]) -> Match:
    """What a rule matched, with the words around it. `source` is a draft or a conversation."""
    channel = "" if isinstance(source, list) else _CHANNELS.get(rule.get("channel") or "", "")
    place = ", ".join(filter(None, [channel, rule.get("place")]))
    if isinstance(source, list):
        texts, place = [message["text"] for message in reversed(source)], place or "the request"
    else:
        calls = [f"{call['name']} {call['arguments']}" for call in source["tool_calls"]]
        others = [o["text"] for o in source["other_text"] if o["channel"] == rule.get("channel")]
        texts = (
            calls + others if rule.get("channel") == "tools" else [*others, source["draft"] or ""]
        )
        if rule.get("channel") == "content" and "place" not in rule:
            texts.reverse()
    if not (span := rule["span"]):
        return Match(place, [])
    for text in (text for text in texts if span in text):
        start = (
            known
            if (known := rule.get("start")) and text.startswith(span, known)
            else text.index(span)
        )
        before, after = text[:start], text[start + len(span) :]
        before = "…" * (len(before) > _AROUND) + before[-_AROUND:]
        return Match(
            place,
            [
                (before, False),
                (span[:200], True),
                (after[:_AROUND] + "…" * (len(after) > _AROUND), False),
            ],
        )
    return Match(place, [(span[:200], True)])


FILTERS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (
        *(decimal, percent, duration, moment, count, just_after, link),
        *(with_spans, changed_words, broken_names, with_rules, lowest_score, match_in),
    )
} | {"changes_to": diff, "as_json": as_text}
