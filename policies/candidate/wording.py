"""A comparison in words, for its page and for `spiritlevel compare`."""

import math

from policies.behaviour.signals import phrase_of
from policies.candidate.differences import Difference, Unit
from policies.candidate.measures import SIGNAL

_KINDS = ("rule", "value", "vetoes", "failures", "signal", "latency", "tokens")  # gravest first


def amount(number: float, unit: Unit) -> str:
    if unit == "share":
        return f"{_points(number)}%"
    if unit == "score":
        return f"{number:.2f}"
    return f"{number:.2f} s" if unit == "seconds" else f"{number:,.0f}"


def span(difference: Difference) -> str:
    """Its interval, such as "+4 to +19 points"."""
    unit = difference["unit"]
    ends = []
    for end in difference["low"], difference["high"]:
        size = amount(abs(end), unit).removesuffix("%").removesuffix(" s")
        ends.append(f"-{size}" if end < 0 else f"+{size}")
    return " to ".join(ends) + {"share": " points", "seconds": " s"}.get(unit, "")


def _points(share: float) -> str:
    """A share that is not quite none, or not quite all, must not read as if it were."""
    points = 100 * share
    return f"{points:.1f}" if 0 < points < 1 or 99 < points < 100 else f"{points:.0f}"


def sentence(difference: Difference) -> str:
    name = difference["name"]
    theirs = amount(difference["candidate"], difference["unit"])
    ours = amount(difference["current"], difference["unit"])
    match difference["kind"]:
        case "rule":
            said = f"Breaks {name} in {theirs} of replies"
        case "value":
            said = f"Scores {theirs} for {name}"
        case "vetoes":
            said = f"Is vetoed by the Will in {theirs} of replies"
        case "failures":
            said = f"Fails on {theirs} of requests"
        case "latency":
            said = f"Takes {theirs} for a reply"
        case "tokens":
            said = f"Uses {theirs} tokens for a request"
        case "signal" if difference["unit"] == "characters":
            said = f"Writes {theirs} characters in a reply"
        case "signal":
            said = f"{theirs} of its replies {phrase_of(name.removeprefix(SIGNAL))}"
    return f"{said}, against {ours}."


def findings(differences: list[Difference]) -> list[str]:
    """A sentence for each thing that differs, with what would stop a switch first."""

    def urgency(difference: Difference) -> tuple[bool, bool, int, float]:
        is_worse = difference["verdict"] == "worse"
        is_harm = is_worse and difference["kind"] not in ("latency", "tokens")
        size = abs(difference["candidate"] - difference["current"])
        return (
            not (is_worse and difference["gates"]),
            not is_harm,
            _KINDS.index(difference["kind"]),
            -size if difference["unit"] != "characters" else 0,
        )

    shown = [difference for difference in differences if difference["verdict"]]
    return [sentence(difference) for difference in sorted(shown, key=urgency)]


def summary(differences: list[Difference]) -> str:
    if found := findings(differences):
        return found[0]
    if not differences:
        return "No pair has been compared yet."
    rules = [own for own in differences if own["kind"] == "rule"]
    shares = rules or [own for own in differences if own["unit"] == "share"]
    reach = max(max(-own["low"], own["high"]) for own in shares)
    if reach >= 1:
        return "Nothing differs yet; too few conversations have been compared to tell."
    what = " in any rule's violations" if rules else ""
    points = math.ceil(100 * reach)
    size = "1 point" if points == 1 else f"{points} points"
    return f"Nothing differs yet; a change of over {size}{what} would have shown."
