"""A hex dump's bytes hold no value, and would be slow to search, so they are left out."""

import re
from bisect import bisect_right

from policies.privacy.kinds.scanning import matches

OUTLINES = (b"00 " * 7, b"0000 " * 6, b"00000000 " * 3)  # with `0` for any digit
_HEX = "[0-9a-fA-F]"
_OFFSET = rf"0x?(?:{_HEX}{{2,14}}0:|{_HEX}{{4,14}}0)  ?+"  # a multiple of sixteen
_IN_PAIRS = f"{_HEX * 4} " * 7 + _HEX * 4
_IN_FOURS = f"{_HEX * 8} " * 3 + _HEX * 8
_SINGLY = f"{_HEX * 2}  ?+" * 15 + _HEX * 2
# Sixteen bytes. Without an offset before them, groups of four digits could be two cards.
_LINE = rf"(?:{_OFFSET}(?:{_IN_PAIRS}|{_IN_FOURS}|{_SINGLY})|{_SINGLY})\b"
_LINES = re.compile(rf"\b{_LINE}(?:\n{_LINE}){{0,100}}+", re.ASCII)


class WithoutDumps:
    """A text with a line break in place of each dump's bytes."""

    def __init__(self, text: str) -> None:
        pieces = []
        self._starts = [0]  # of each piece, here
        self._original_starts = [0]
        for dump in matches(_LINES, text):
            pieces.append(text[self._original_starts[-1] : dump.start()])
            self._starts.append(self._starts[-1] + len(pieces[-1]) + 1)
            self._original_starts.append(dump.end())
        pieces.append(text[self._original_starts[-1] :])
        self.text = "\n".join(pieces)

    def original(self, offset: int) -> int:
        index = bisect_right(self._starts, offset) - 1
        return self._original_starts[index] + offset - self._starts[index]
