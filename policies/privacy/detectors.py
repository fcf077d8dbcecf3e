"""The built-in kinds. Each is found by its shape, its checksum and the words around it."""

import re
from collections.abc import Callable, Iterable
from itertools import chain
from string import ascii_letters, digits
from typing import NamedTuple

from policies.privacy.kinds import hex_dumps
from policies.privacy.kinds.credentials import OPENING, credentials
from policies.privacy.kinds.numbers import (
    FEWEST_PHONE_DIGITS,
    cards,
    ibans,
    ip_addresses,
    phones,
    social_security_numbers,
)
from policies.privacy.kinds.scanning import Spans, places

_LETTER = r"[^\W_\u3000-\u9fff\uac00-\ud7af]"  # Han and Hangul put no space before an address.
_MAILBOX_REVERSED = re.compile(rf"(?:{_LETTER}|[._%+'-]){{0,63}}{_LETTER}")
_DOMAIN = re.compile(
    rf"(?:@|%40)(?!\dx\.)(?:(?:{_LETTER}|-){{1,63}}+\.){{1,8}}"
    r"(?:[a-zA-Z]{2,24}+(?![0-9])|(?:рф|рус|укр|бел|срб)\b)"
)


def emails(text: str) -> Spans:
    for at in chain(places("@", text), places("%40", text)):  # The second is a URL's.
        domain = _DOMAIN.match(text, at)
        mailbox = domain and _MAILBOX_REVERSED.match(text[max(0, at - 64) : at][::-1])
        if domain and mailbox and mailbox[0] != "tig":  # git@ is a login.
            yield at - mailbox.end(), domain.end()


class Detector(NamedTuple):
    find: Callable[[str], Spans]
    # A pattern that matches at or before the start of every value. An early stream holds there.
    opening: str
    digits: int = 0  # Every value has this many in a row, but for separators.
    outlines: tuple[bytes, ...] = (b"",)  # Every value has one, with `a` for a letter, `0` a digit.


_NUMBER = rf"[+(]{{0,2}}\d(?:[ ().-]{{0,3}}\d){{{FEWEST_PHONE_DIGITS - 1}}}"
# Where two find the same span, the earlier names it.
DETECTORS = {
    "credential": Detector(credentials, OPENING),
    "email": Detector(emails, r"[\w.%+'-]{1,64}(?:@|%40)"),
    "iban": Detector(ibans, r"[a-z]{2}\d\d ?[a-z0-9]{4}", digits=2, outlines=(b"aa00",)),
    "card": Detector(cards, r"\d(?:[ .+%-]{0,2}\d){11}", digits=12),
    "us_ssn": Detector(social_security_numbers, r"\d{3}[- ]?\d\d[- ]?\d{4}", digits=9),
    "ip_address": Detector(
        ip_addresses,
        r"(?:\d{1,3}\.){3}\d|[0-9a-f]{4}:[0-9a-f:]",
        digits=1,
        outlines=(b"0.0", b":0", b":a"),
    ),
    "phone": Detector(phones, _NUMBER, digits=FEWEST_PHONE_DIGITS),
}
_OUTLINE = bytes.maketrans((digits + ascii_letters).encode(), b"0" * 10 + b"a" * 52)
_OTHER_DIGIT = re.compile(r"[^\D0-9]")


def _outline_of(text: str) -> bytes:
    return text.encode("ascii", "replace").translate(_OUTLINE)


def detect(text: str, kinds: Iterable[str]) -> list[tuple[str, int, int]]:
    if not text.isascii():
        text = _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), text)
    outline = _outline_of(text)
    if not any(map(outline.__contains__, hex_dumps.OUTLINES)):
        return _detect(text, outline, kinds)
    rest = hex_dumps.WithoutDumps(text)
    found = _detect(rest.text, _outline_of(rest.text), kinds)
    return [(kind, rest.original(start), rest.original(end)) for kind, start, end in found]


def _detect(text: str, outline: bytes, kinds: Iterable[str]) -> list[tuple[str, int, int]]:
    # Most prose has no long number. One quick look then spares it those searches.
    shape = outline.translate(None, b" ().+%-")
    found = [
        (kind, start, end)
        for kind in kinds
        if b"0" * DETECTORS[kind].digits in shape
        and any(map(outline.__contains__, DETECTORS[kind].outlines))
        for start, end in DETECTORS[kind].find(text)
    ]
    # In a URL, a password and the host after it look like an address.
    logins = {end for kind, _, end in found if kind == "credential"}
    return [
        (kind, start, end)
        for kind, start, end in found
        if kind != "email" or text.find("@", start, end) not in logins
    ]
