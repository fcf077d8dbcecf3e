"""Find personal values by their shape, their checksum and the words around them.

Every search is linear: its repeats are bounded or possessive.
"""

import ipaddress
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

Spans = Iterator[tuple[int, int]]
_FLAGS = re.ASCII | re.IGNORECASE
_NEARBY = 48  # characters before a value in which a word counts


def _words(*alternatives: str, gap: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{'|'.join(alternatives)}){gap}\Z", _FLAGS)


_FEW_WORDS = r"(?:_?(?:number|num|no))?(?![a-z])(?:[^a-z0-9]++[a-z']++){0,4}[^a-z0-9]*+"
_LABEL_GAP = r"s?(?:[\W_]{0,2}(?:number|num|no|id|code|ref|is|was|of)){0,2}[\W_]{0,6}"
_OTHER_NUMBER = _words(
    "order|ord|invoice|inv|ticket|tracking|reference|ref|serial|part|sku|isbn|item|case|booking",
    "transaction|txn|confirmation|imei|timestamp|version|build|total|amount|balance|price",
    gap=_LABEL_GAP,
)
_CARD_WORD = re.compile(r"card|visa\b|amex|maestro|\b(?:cc|pan|karte|carte|tarjeta)\b", _FLAGS)
_PHONE_WORD = _words(
    r"\w{0,12}phone|tel|t.l.phone|tel.fono?|mobile?|cell|fax|desk|whatsapp|sms|handy",
    "(?:call|ring|dial|text|reach|contact|answer)(?:s|ed|ing)?|messages?|(?:my|his|her) number",
    gap=_FEW_WORDS,
)
_PHONE_WORD_AFTER = re.compile(r"[ (-]{1,3}(?:office|fax|mobile|cell|home|work)\b", _FLAGS)
_SSN_WORD = _words("ssn|social.?security", gap=_FEW_WORDS)
_VERSION_WORD = _words(
    "v|ver|version|release|build|firmware|section|up(?:grad|dat)ed?", gap=_FEW_WORDS
)
_IP_WORD = _words("ip|ipv4|addr|address|host|server|dns|ping|gateway|https?", gap=_FEW_WORDS)


def _follows(words: re.Pattern[str], found: re.Match[str]) -> bool:
    return bool(words.search(found.string, max(0, found.start() - _NEARBY), found.start()))


def _digits(text: str) -> str:
    return "".join(filter(str.isdigit, text))


_LETTER = r"[^\W_\u3000-\u9fff\uac00-\ud7af]"  # Han and Hangul put no space before an address.
_MAILBOX_REVERSED = re.compile(rf"(?:{_LETTER}|[._%+'-]){{0,63}}{_LETTER}")
_DOMAIN = re.compile(rf"@(?!\dx\.)(?:(?:{_LETTER}|-){{1,63}}+\.){{1,8}}[a-zA-Z]{{2,24}}+(?![0-9])")


def emails(text: str) -> Spans:
    for domain in _DOMAIN.finditer(text):
        at = domain.start()
        mailbox = _MAILBOX_REVERSED.match(text[max(0, at - 64) : at][::-1])
        if mailbox and mailbox[0] != "tig":  # git@ is a login.
            yield at - mailbox.end(), domain.end()


_START, _END = r"(?<![a-z0-9])(?<!\d[.,](?=\d{5}))", r"(?![a-z0-9]|\.\d)"
_CARD = re.compile(
    rf"(?<![a-z0-9])(?<!\d\.)(?:\d{{12,19}}|\d{{4}}([ .-])"
    rf"(?:\d{{6}}\1\d{{4,5}}|\d{{4}}\1\d{{4}}(?:\1\d{{1,4}})?)){_END}",
    _FLAGS,
)
_BRAND = re.compile(r"(?:4\d|5[1-5]|2[2-7]|6[0245]|35)\d{14}|3[47]\d{13}|3[068]\d{12}")


def cards(text: str) -> Spans:
    from stdnum import luhn

    position = 0
    while found := _CARD.search(text, position):
        number, position = _digits(found[0]), found.start() + 1
        if luhn.is_valid(number) and not _follows(_OTHER_NUMBER, found):
            around = text[max(0, found.start() - _NEARBY) : found.end() + _NEARBY // 2]
            if _BRAND.fullmatch(number) or _CARD_WORD.search(around):
                position = found.end()
                yield found.span()


_IBAN = re.compile(r"(?<![a-z0-9])[a-z]{2}\d\d(?: ?[a-z0-9]{4}){2,7}(?: ?[a-z0-9]{1,3})?", _FLAGS)


def ibans(text: str) -> Spans:
    from stdnum import iban

    position = 0
    while found := _IBAN.search(text, position):
        value = found[0]
        while value and not iban.is_valid(value, check_country=False):
            value = value.rpartition(" ")[0]  # The next word can look like one more group.
        position = found.start() + (len(value) or 1)
        if value:
            yield found.start(), position


_SSN = re.compile(rf"(?<![a-z0-9-])\d{{3}}([- ]?)\d\d\1\d{{4}}(?!-\d){_END}", _FLAGS)


def social_security_numbers(text: str) -> Spans:
    from stdnum.us import ssn

    for found in _SSN.finditer(text):
        is_plain = found[1] == "-" and ssn.is_valid(found[0])
        if _follows(_SSN_WORD, found) or (is_plain and not _follows(_OTHER_NUMBER, found)):
            yield found.span()


_IP = re.compile(
    r"(?<![a-z0-9.])(?:\d{1,3}\.){3}\d{1,3}(?![a-z0-9]|\.\d)"
    r"|(?<![a-z0-9:])[0-9a-f]{4}(?::[0-9a-f]{0,4}){1,6}:[0-9a-f]{1,4}(?![a-z0-9]|:[0-9a-f:])",
    _FLAGS,
)


def ip_addresses(text: str) -> Spans:
    for found in _IP.finditer(text):
        try:
            address = ipaddress.ip_address(found[0])
        except ValueError:
            continue
        if address.is_loopback or address.is_unspecified or address.is_reserved:
            continue
        is_small = address.version == 4 and address.packed[0] < 10 and max(address.packed) < 30
        if _follows(_IP_WORD, found) or not (is_small or _follows(_VERSION_WORD, found)):
            yield found.span()


_FEWEST_PHONE_DIGITS = 7  # An early stream holds no shorter number, so none may be found.
_PHONE = re.compile(
    rf"(?=[+(\d])(?<![+$€£#]){_START}((?:\+|\(\+?)?\d++(?:(?:[ .-]|[ .-]?\(|\)[ .-]?)\d++){{0,7}})"
    r"(?: ?(?:x|ext\.? ?)\d{1,6})?(?![a-z0-9])",
    _FLAGS,
)
_NORTH_AMERICAN = re.compile(r"(?:1[ .-]?)?(?:\([2-9]\d\d\) ?|[2-9]\d\d[.-])\d{3}[.-]\d{4}(?!\d)")
_NATIONAL = re.compile(r"\(?0[1-9]\d{0,3}\)?(?:[ .-]\d{2,4}){2,4}")
_DATE_OR_AMOUNT = re.compile(
    r"(?:19|20)\d\d(?:[.-]?[01]\d[.-]?[0-3]\d|-(?:19|20)\d\d)(?: \d\d?)?"
    r"|[0-3]?\d[.-][0-3]?\d[.-](?:19|20)\d\d(?: \d\d?)?|\+?\d+\.\d+|1[5-9]\d{8}(?:\d{3})?"
    r"|(?:\d{1,3}\.){3}\d{1,3}|\d{1,3}(?:[ .]000)+"
)
_UNIT = re.compile(r" ?(?:[%€]|(?:ms|seconds|bytes|times|rows|tokens|usd|eur|dollars)\b)", _FLAGS)


def phones(text: str) -> Spans:
    position = 0
    while found := _PHONE.search(text, position):
        size = _phone_length(found)
        position = found.start() + size if size else found.end()
        if size:
            yield found.start(), position


def _phone_length(found: re.Match[str]) -> int:
    """How much of a run of digits is a phone number. Another number can follow after a space."""
    number = found[1]
    if (
        len(number) < _FEWEST_PHONE_DIGITS
        or _DATE_OR_AMOUNT.fullmatch(number)
        or _follows(_OTHER_NUMBER, found)
    ):
        return 0
    if _UNIT.match(found.string, found.end()):
        return 0
    part = number
    while number.startswith(("+", "(+", "00")) and len(_digits(part)) >= _FEWEST_PHONE_DIGITS:
        if _is_international(part):
            return len(found[0] if part == number else part)
        part = part.rpartition(" ")[0]
    if (plain := _NORTH_AMERICAN.match(number)) and number[plain.end() :][:1] in ("", " "):
        return len(found[0] if plain[0] == number else plain[0])
    count = len(_digits(number))
    is_named = _follows(_PHONE_WORD, found) or _PHONE_WORD_AFTER.match(found.string, found.end())
    is_national = count in (10, 11) and _NATIONAL.fullmatch(number)
    is_phone = _FEWEST_PHONE_DIGITS <= count <= 15 if is_named else is_national
    return len(found[0]) if is_phone else 0


def _is_international(number: str) -> bool:
    import phonenumbers

    try:
        parsed = phonenumbers.parse("+" + _digits(number.replace("(0)", "")).removeprefix("00"))
    except phonenumbers.NumberParseException:
        return False
    if number[0] == "0" or number[1:].isdigit():  # A padded ID, or a signed amount, looks alike.
        return len(number) > 10 and phonenumbers.is_valid_number(parsed)
    possible = phonenumbers.ValidationResult.IS_POSSIBLE
    return phonenumbers.is_possible_number_with_reason(parsed) == possible


_KEY_PREFIX = (
    r"sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|hf_|gsk_|npm_|AIza"
)
_SECRET_NAME = r"passw(?:or)?d|pwd|secret|api[_ -]?key|access[_ -]?key|token"
_CREDENTIAL = re.compile(
    rf"(?<![A-Za-z0-9])((?:{_KEY_PREFIX})(?=[\w-]{{0,99}}[\dA-Z]|[a-z]{{20}})[\w-]{{20,}}+"
    r"|A[KS]IA[A-Z0-9]{16}|eyJ[\w-]{8,2000}+\.[\w-]{8,}+\.[\w-]++)"
    r"|(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\sA-Za-z0-9+/=]*+(?:-----END [A-Z ]{1,40}-----)?)"
    r"|://[\w.%-]{1,64}:(?![$<{\[])([^\s@/\"]{3,128})@"
    rf"|(?i:bearer +|(?:{_SECRET_NAME})[\"']? ?(?:[:=]|is\b) ?[\"']?)"
    r"(?=[^\s\"']{0,99}\d)(?=[^\s\"']{0,99}[A-Za-z])((?![$<])[\w+/=!@#$%^*~.-]{7,500}(?<!\.))(?![\w(\[])",
    re.ASCII,
)
_CREDENTIAL_HINTS = """sk- k_live k_test ghp_ gho_ ghu_ ghs_ ghr_ _pat_ glpat xox hf_ gsk_ npm_ aiza
    akia asia eyj -----begin :// bearer passw pwd secret key token""".split()


def credentials(text: str) -> Spans:
    if any(map(text.lower().__contains__, _CREDENTIAL_HINTS)):
        for found in _CREDENTIAL.finditer(text):
            yield found.span(found.lastindex or 0)


class Detector(NamedTuple):
    find: Callable[[str], Spans]
    # A pattern that matches at or before the start of every value. An early stream holds there.
    opening: str
    digits: int = 0  # Every value has this many in a row, but for separators.


_NUMBER = rf"[+(]{{0,2}}\d(?:[ ().-]{{0,3}}\d){{{_FEWEST_PHONE_DIGITS - 1}}}"
# Where two find the same span, the earlier names it.
DETECTORS = {
    "credential": Detector(
        credentials,
        rf"{_KEY_PREFIX}|A[KS]IA\w{{16}}|eyJ|-----BEGIN|://[\w.%-]+:|bearer |{_SECRET_NAME}",
    ),
    "email": Detector(emails, r"[\w.%+'-]{1,64}@"),
    "iban": Detector(ibans, r"[a-z]{2}\d\d ?[a-z0-9]{4}", digits=2),
    "card": Detector(cards, r"\d(?:[ .-]?\d){11}", digits=12),
    "us_ssn": Detector(social_security_numbers, r"\d{3}[- ]?\d\d[- ]?\d{4}", digits=9),
    "ip_address": Detector(ip_addresses, r"(?:\d{1,3}\.){3}\d|[0-9a-f]{4}:[0-9a-f:]", digits=1),
    "phone": Detector(phones, _NUMBER, digits=_FEWEST_PHONE_DIGITS),
}
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"0" * 9)


def detect(text: str, kinds: Iterable[str]) -> list[tuple[str, int, int]]:
    """Most prose has no long number. One quick look then spares it those searches."""
    shape = text.encode("ascii", "replace").translate(_DIGITS_AS_ZERO, b" ().-")
    return [
        (kind, start, end)
        for kind in kinds
        if b"0" * DETECTORS[kind].digits in shape
        for start, end in DETECTORS[kind].find(text)
    ]
