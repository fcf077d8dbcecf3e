"""What moved in a change, and what is usual, as figures and in sentences."""

import statistics
from typing import Literal, TypedDict

from policies.behaviour import steps
from policies.behaviour.fisher import Share, surprise
from policies.behaviour.history import LENGTH, History
from policies.behaviour.signals import LANGUAGE, phrase_of
from policies.behaviour.steps import Move
from policies.behaviour.watcher import CLEAR

MAX_SIGNALS = 10
_MOST_REPLIES = 0.4  # A smaller shift is of some replies only, which a median would hide.
_LEAST_RATIO = 1.25
_FAR = 3


class Moved(TypedDict):
    name: str
    label: str
    unit: Literal["share", "characters"]  # of the replies; or their median length
    before: float
    after: float
    summary: str


class Habit(TypedDict):
    name: str
    label: str
    share: float


class Usual(TypedDict):
    length: int  # the median
    signals: list[Habit]


def what_moved(usual: History, since: History) -> list[Moved]:
    """The clearest first. Length is one signal, however many of its columns moved."""
    found: dict[str, Moved] = {}
    moves = steps.moves_between(usual, since, CLEAR)
    for move in [move for move in moves if not _is_side_effect(move, usual, since)] or moves:
        moved = _length(move, usual, since) if move.column.startswith(LENGTH) else _signal(move)
        found.setdefault(moved["name"], moved)
    return list(found.values())[:MAX_SIGNALS]


def what_is_usual(histories: list[History]) -> Usual:
    lengths = [length for history in histories for length in history.lengths]
    names = sorted({name for history in histories for name in history.signals})
    habits: list[Habit] = []
    for name in names:
        hits = sum(history.share(name).hits for history in histories)
        habits.append(
            {"name": name, "label": _label(phrase_of(name)), "share": hits / len(lengths)}
        )
    habits.sort(key=lambda habit: -habit["share"])
    return {"length": statistics.median_low(lengths), "signals": habits[:MAX_SIGNALS]}


def _is_side_effect(move: Move, usual: History, since: History) -> bool:
    """A short reply has no language, so only the replies that have one can show it to change."""
    if not move.column.startswith(LANGUAGE):
        return False
    before = Share(move.before.hits, _with_language(usual))
    after = Share(move.after.hits, _with_language(since))
    return surprise(before, after) < CLEAR


def _with_language(history: History) -> int:
    return sum(history.share(name).hits for name in history.signals if name.startswith(LANGUAGE))


def _signal(move: Move) -> Moved:
    return _share(move.column, phrase_of(move.column), move.before.rate, move.after.rate)


def _share(name: str, phrase: str, before: float, after: float) -> Moved:
    how = "more" if after > before else "less"
    return {
        "name": name,
        "label": _label(phrase),
        "unit": "share",
        "before": round(before, 3),
        "after": round(after, 3),
        "summary": f"Replies {phrase} {how} often: {after:.0%}, from {before:.0%}.",
    }


def _length(move: Move, usual: History, since: History) -> Moved:
    before = statistics.median_low(usual.lengths)
    after = statistics.median_low(since.lengths)
    ratio = (after + 1) / (before + 1) if move.is_rise else (before + 1) / (after + 1)
    if ratio >= _LEAST_RATIO and abs(move.after.rate - move.before.rate) >= _MOST_REPLIES:
        how = "longer" if move.is_rise else "shorter"
        if ratio >= _FAR:
            how = f"far {how}"
        return {
            "name": "length",
            "label": "Median length",
            "unit": "characters",
            "before": before,
            "after": after,
            "summary": f"Replies are {how}: {after:,} characters, from {before:,}.",
        }
    limit = int(move.column.removeprefix(LENGTH))
    if move.is_rise:
        phrase = f"reach {limit:,} characters"
        return _share("length", phrase, move.before.rate, move.after.rate)
    phrase = f"are under {limit:,} characters"
    return _share("length", phrase, 1 - move.before.rate, 1 - move.after.rate)


def _label(phrase: str) -> str:
    return phrase[0].upper() + phrase[1:]
