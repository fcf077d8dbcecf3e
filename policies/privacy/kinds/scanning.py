"""Search a long text a window at a time.

One call into `re` keeps Python's lock until it returns, and so holds up every other request.
"""

import re
from collections.abc import Iterable, Iterator

Spans = Iterator[tuple[int, int]]
_WINDOW = 8192
_MARGIN = 512  # Every pattern here can tell a match from this many of its characters.


def search(pattern: re.Pattern[str], text: str, position: int = 0) -> re.Match[str] | None:
    while (end := position + _WINDOW) < len(text):
        found = pattern.search(text, position, end + _MARGIN)
        if not found or found.start() >= end:
            position = end
        elif found.end() < end:
            return found
        elif whole := pattern.match(text, found.start()):
            return whole
        else:
            position = found.start() + 1
    return pattern.search(text, position)


def matches(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    position = 0
    while found := search(pattern, text, position):
        yield found
        position = found.end()


def those_in(text: str, parts: Iterable[str]) -> list[str]:
    """Python's lock can change hands after each search here. Inside `filter` it could not."""
    return [part for part in parts if part in text]


def places(part: str, text: str) -> Iterator[int]:
    position = text.find(part)
    while position >= 0:
        yield position
        position = text.find(part, position + len(part))
