"""A text as written and as folded, and the way back from one to the other."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import lru_cache

import regex

MATCH_SECONDS = 1.0
HAN_OR_KANA = r"\p{Han}\p{Hiragana}\p{Katakana}\u30fc"

_PLAIN = {
    **dict.fromkeys("‘’‚‛′ʼ", "'"),
    **dict.fromkeys("“”„‟«»", '"'),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2043\u2212", "-"),
    **dict.fromkeys("\u00a0\u1680\u2009\u202f", " "),
    **dict.fromkeys("\u0085\u2028\u2029", "\n"),
}
_INVISIBLE = (
    "\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e"
    "\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\U000e0000-\U000e0fff"
)
# What can merge with the character before it: marks, Hangul letters, half of a split emoji.
_JOINER = (
    r"[[\p{M}\u1161-\u11ff\u3131-\u318e\uff9e-\uffdc\udc00-\udfff\U00016d67]"
    f"--[{_INVISIBLE}]]"
)
# What nothing merges with.
_STABLE = r"\x00-\x3b?@\x5b-\x60\x7b-\x7f\u2010-\u2027\u3000-\u3002\u4e00-\u9fff\uff01\uff0c\uff1f"
_BASE = f"[^{_STABLE}{_INVISIBLE}]"

_UNSEEN = re.compile(f"[{_INVISIBLE}]")
_MAYBE_DIGITS = bytes(ord("0") if chr(code) in "0123456789?" else 0 for code in range(256))
_SURROGATE = re.compile("[\ud800-\udfff]")
# Normalising is quadratic in a run of marks, so a cluster takes at most 30, as Unicode advises.
_CLUSTER = regex.compile(
    rf"(?V1){_BASE}(?:[{_INVISIBLE}]*+{_JOINER}){{1,30}}|[^\x00-\x7f\u4e00-\u9fff]"
)
_OPEN_CLUSTER = regex.compile(f"(?V1r){_BASE}?[{_JOINER}{_INVISIBLE}]*")
_ABOVE_PUNCTUATION = re.compile("[^\0-\u2e7f]")
_HAN = regex.compile(f"[{HAN_OR_KANA}]")


def _plain(text: str) -> str:
    for typographic in filter(text.__contains__, _PLAIN):  # Far quicker than str.translate.
        text = text.replace(typographic, _PLAIN[typographic])
    return text if text.isascii() else _UNSEEN.sub("", text)


def join_surrogates(text: str) -> str:
    """Rejoin characters that arrived as two halves."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


@lru_cache(maxsize=4096)
def _fold_cluster(cluster: str) -> str:
    return _plain(unicodedata.normalize("NFKC", _plain(join_surrogates(cluster))))


def fold(text: str) -> str:
    """NFKC, with plain quotes, hyphens and spaces, and without invisible characters."""
    if text.isascii():
        return text
    plain = _plain(text)
    if plain.isascii() or (
        unicodedata.is_normalized("NFKC", plain) and not _SURROGATE.search(plain)
    ):
        return plain
    return _CLUSTER.sub(lambda found: _fold_cluster(found[0]), text)


def settled_length(text: str) -> int:
    """How much of a growing text will fold the same way whatever follows."""
    tail = _OPEN_CLUSTER.match(text)
    return tail.start() if tail else len(text)


class View:
    """One spelling of a text. Offsets convert between it and the text as written."""

    __slots__ = ("_lowered", "_shifts", "has_han", "text", "written")

    def __init__(self, text: str, written: str, has_han: bool = False) -> None:
        self.text = text
        self.written = written
        self.has_han = has_han
        self._lowered: str | None = None
        self._shifts: list[tuple[int, int, int, int]] | None = [] if text is written else None

    @property
    def lowered(self) -> str:
        if self._lowered is None:
            # Patterns take both Turkish i's for a plain one; casefold does not.
            self._lowered = self.text.replace("İ", "i").replace("ı", "i").casefold()
        return self._lowered

    def may_have_digits(self, count: int) -> bool:
        """That many in a row. Any character beyond ASCII could be one."""
        return b"0" * count in self.text.encode("ascii", "replace").translate(_MAYBE_DIGITS)

    @property
    def shifts(self) -> list[tuple[int, int, int, int]]:
        """Start and end here, then as written, of each cluster that is not one for one."""
        if self._shifts is None:
            self._shifts = self._find_shifts()
        return self._shifts

    def _find_shifts(self) -> list[tuple[int, int, int, int]]:
        shifts = []
        growth = 0
        for cluster in () if self._is_one_for_one() else _CLUSTER.finditer(self.written):
            start, end = cluster.span()
            folded = _fold_cluster(cluster[0])
            size = len(folded)
            if list(folded) != [_fold_cluster(character) for character in cluster[0]]:
                shifts.append((start + growth, start + growth + size, start, end))
                growth += size - (end - start)
        return shifts

    def _is_one_for_one(self) -> bool:
        """The usual case: nothing merged or vanished, so at the same length nothing grew."""
        written = self.written
        is_plain = self.text.isascii() and len(self.text) == len(written)
        return is_plain and not (_UNSEEN.search(written) or _SURROGATE.search(written))

    def written_start(self, offset: int) -> int:
        return self._start_before(offset)

    def written_span(self, start: int, end: int) -> tuple[int, int]:
        return self._span_before(start, end)

    def _start_before(self, offset: int) -> int:
        index = bisect_right(self.shifts, offset, key=lambda shift: shift[0])
        if not index:
            return offset
        _, end, written_start, written_end = self.shifts[index - 1]
        return written_start if offset < end else written_end + offset - end

    def _span_before(self, start: int, end: int) -> tuple[int, int]:
        first = self._start_before(start)
        index = bisect_left(self.shifts, end, key=lambda shift: shift[0])
        if index:
            _, shift_end, _, written_end = self.shifts[index - 1]
            end = written_end + max(0, end - shift_end)
        return first, max(first, end)

    def offset_of(self, written_offset: int) -> int:
        """The first offset here that is not before `written_offset`."""
        if not written_offset:
            return 0
        index = bisect_left(self.shifts, written_offset, key=lambda shift: shift[2])
        if not index:
            return written_offset
        _, end, _, written_end = self.shifts[index - 1]
        return end + max(0, written_offset - written_end)


class Text:
    """What patterns are matched against. It is folded once, on first use.

    `also` holds other readings of the same text, such as JSON with its escapes decoded.
    """

    __slots__ = ("_views", "also", "timeout", "unmarked", "written")

    def __init__(
        self, written: str, also: Sequence[str] = (), timeout: float = MATCH_SECONDS
    ) -> None:
        self.written = written
        self.timeout = timeout
        self.also = [Text(reading, (), timeout) for reading in also]
        self.unmarked: list[View] | None = None  # kept here by `markdown.unmarked_views`
        self._views: list[View] | None = None

    @property
    def views(self) -> list[View]:
        """As written, then as folded where that could match differently."""
        if self._views is None:
            written = self.written
            folded = fold(self.written)
            self._views = [View(written, written)]
            has_han = bool(
                not folded.isascii() and _ABOVE_PUNCTUATION.search(folded) and _HAN.search(folded)
            )
            if has_han or folded != written:
                self._views.append(View(folded, written, has_han))
        return self._views
