"""The difference between a draft and what was delivered, line by line."""

from difflib import SequenceMatcher
from itertools import zip_longest

# Aligning lines is quadratic. Past this many pairs, lines are compared in place.
_MAX_PAIRS = 1_000_000


def diff(draft: str, delivered: str) -> list[dict[str, str]]:
    if draft == delivered:
        return []
    old, new = (text.split("\n") if text else [] for text in (draft, delivered))
    blocks = [(old, new)]
    if len(old) * len(new) <= _MAX_PAIRS:
        steps = SequenceMatcher(None, old, new).get_opcodes()
        blocks = [(old[a:b], new[c:d]) for tag, a, b, c, d in steps if tag != "equal"]
    changes = []
    for removed, added in blocks:
        for before, after in zip_longest(removed, added):
            if before is None:
                changes.append({"op": "add", "text": after})
            elif after is None:
                changes.append({"op": "remove", "text": before})
            elif before != after:
                changes.append({"op": "edit", "text": after, "before": before})
    return changes
