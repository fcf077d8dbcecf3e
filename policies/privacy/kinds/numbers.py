"""Cards, IBANs, social security numbers, IP addresses and phones."""

import ipaddress
import re

from policies.privacy.kinds.scanning import Spans, matches, search
from policies.privacy.kinds.vocabulary import is_latin, lowered, words_for

_FLAGS = re.ASCII | re.IGNORECASE
_NEARBY = 48  # characters before a value in which a word counts
_SHORTEST_STEM = 6
_LETTER = re.compile(r"[^\W\d_]{2}|[^\x00-\x7f]|v", re.IGNORECASE)
_NOT_DIGITS = re.compile(r"\D+")


def _any_of(field: str, in_latin: bool) -> str:
    words = [word for word in words_for(field) if is_latin(word) == in_latin]
    # A short word in Latin letters would begin too many others, in English too.
    return "|".join(re.escape(word) + ("(?![a-z])" if _is_short(word) else "") for word in words)


def _is_short(word: str) -> bool:
    return word.isascii() and word.isalpha() and len(word) < _SHORTEST_STEM


def _words(english: str, gap: str, field: str = "", other_gap: str = "") -> re.Pattern[str]:
    """Matches a lower-case text that ends in one of the words, and a gap."""
    if not field:
        return re.compile(rf"(?<![a-z])(?:{english}){gap}\Z")
    latin = rf"(?<![a-z])(?:{english}|(?:{_any_of(field, True)})[^\W\d_]*+){gap}"
    return re.compile(rf"(?:{latin}|(?:{_any_of(field, False)}){other_gap})\Z")


_FEW_WORDS = r"(?:_?(?:number|num|no))?(?![a-z])(?:[\W_]*+(?:[^\W\d_]|')++){0,4}[\W_]*+"
_OTHER_NUMBER = _words(
    "order|ord|invoice|inv|ticket|tracking|reference|ref|serial|part|sku|isbn|item|case|booking|"
    "transaction|txn|confirmation|imei|timestamp|version|build|total|amount|balance|price",
    r"s?(?:[\W_]{0,2}(?:number|num|no|nr|n°|número|numéro|id|code|ref|is|was|of|ist|es|est|é|è))"
    r"{0,2}[\W_]{0,6}",
    "other_number",
    r"(?:[号號码碼编編番是为為はがаеуы]|번호|[는은]|номер|नंबर|संख्या|নম্বর|نمبر|رقم|هو|[\W_]){0,8}",
)
_PHONE_WORD = _words(
    r"\w{0,12}phone|tel|mobile?|cell|fax|desk|whatsapp|sms|"
    "(?:call|ring|dial|text|reach|contact|answer)(?:s|ed|ing)?|messages?|(?:my|his|her) number",
    _FEW_WORDS,
    "phone",
    r"[^\d\n。]{0,24}",
)
_PHONE_WORD_AFTER = re.compile(
    r"[ (-]{1,3}(?:office|fax|mobile|cell|home|work)\b"
    rf"|[^\d\n。.,、]{{0,10}}(?:{_any_of('phone_after', True)}|{_any_of('phone_after', False)})"
)
_CARD_WORD = re.compile(
    rf"card|visa\b|amex|maestro|\b(?:cc\b|pan\b|{_any_of('card', True)})|{_any_of('card', False)}"
)
_SSN_WORD = _words("ssn|social.?security", _FEW_WORDS)
_VERSION_WORD = _words(
    "v|ver|version|release|build|firmware|section|oid|objectidentifier|up(?:grad|dat)ed?",
    _FEW_WORDS,
)
_IP_WORD = _words("ip|ipv4|addr|address|host|server|dns|ping|gateway|https?", _FEW_WORDS)


def _follows(words: re.Pattern[str], found: re.Match[str]) -> bool:
    before = found.string[max(0, found.start() - _NEARBY) : found.start()]
    return bool(_LETTER.search(before) and words.search(lowered(before)))


def _digits(text: str) -> str:
    return _NOT_DIGITS.sub("", text)


_END = r"(?![a-z0-9]|\.\d)"
# A URL's escape, such as %20, ends in what could be the start of a word or of a number.
_START = r"(?:(?<![a-z0-9])(?!(?<=%)[23]\d)|(?<=%[23][0-9a-f]))"
_CARD = re.compile(
    rf"(?=\d{{4}})(?!00){_START}(?<!\d\.)(?:\d{{12,19}}|\d{{4}}([ .+-]|  |%20)"
    rf"(?:\d{{6}}\1\d{{4,5}}|\d{{4}}\1\d{{4}}(?:\1\d{{1,4}})?)){_END}",
    _FLAGS,
)
_BRAND = re.compile(r"(?:4\d|5[1-5]|2[2-7]|6[0245]|35)\d{14}|3[47]\d{13}|3[068]\d{12}")
_FOUR_GROUPS = re.compile(r"\b[0-9a-f]{4}(?:[ .+-]{1,2}[0-9a-f]{4}){3}\b", _FLAGS)  # or a dump's
_TABLE_REACH = 120
_TABLE_MISSES = 4
_DOUBLED = bytes.maketrans(b"0123456789", b"0246813579")


def _passes_luhn(number: str) -> bool:
    """A table of numbers asks this of every cell, which a general library makes slow."""
    digits = number.encode()
    total = sum(digits[-1::-2]) + sum(digits[-2::-2].translate(_DOUBLED))
    return (total - len(digits) * ord("0")) % 10 == 0


def cards(text: str) -> Spans:
    position = 0
    while found := search(_CARD, text, position):
        position = found.start() + 1
        if _is_card(found):
            position = found.end()
            yield found.span()


def _is_card(found: re.Match[str]) -> bool:
    number = _digits(found[0].replace("%20", ""))
    text = found.string
    if not _passes_luhn(number):
        return False
    around = text[max(0, found.start() - _NEARBY) : found.end() + _NEARBY // 2]
    is_named = _LETTER.search(around) and _CARD_WORD.search(lowered(around))
    if not (is_named or (_BRAND.fullmatch(number) and not _is_in_table(found))):
        return False
    return not _follows(_OTHER_NUMBER, found)


def _is_in_table(found: re.Match[str]) -> bool:
    """One in forty rows of four-digit numbers passes for a card. In a list of cards, most do."""
    if not found[1]:
        return False
    around = found.string[max(0, found.start() - _TABLE_REACH) : found.end() + _TABLE_REACH]
    position = hits = misses = 0
    while other := _FOUR_GROUPS.search(around, position):
        number = _digits(other[0])
        if len(number) == 16 and _BRAND.fullmatch(number) and _passes_luhn(number):
            hits += 1
            position = other.end()
        else:
            misses += 1
            position = other.start() + 1
    return misses >= _TABLE_MISSES and misses > hits


_IBAN = re.compile(
    rf"(?=[a-z]{{2}}\d\d){_START}[a-z]{{2}}(?!00)\d\d"
    r"(?: ?[a-z0-9]{4}){2,7}(?: ?[a-z0-9]{1,3})?",
    _FLAGS,
)
_LETTERS_AS_NUMBERS = {ord("A") + n: str(10 + n) for n in range(26)}


def ibans(text: str) -> Spans:
    position = 0
    while found := search(_IBAN, text, position):
        value = found[0]
        while value and not _is_iban(value):
            value = value.rpartition(" ")[0]  # The next word can look like one more group.
        position = found.start() + (len(value) or 1)
        if value:
            yield found.start(), position


def _is_iban(value: str) -> bool:
    """The library is slow, so it is asked only when the checksum holds."""
    compact = value.replace(" ", "").upper()
    if int((compact[4:] + compact[:4]).translate(_LETTERS_AS_NUMBERS)) % 97 != 1:
        return False
    from stdnum import iban

    return bool(iban.is_valid(value, check_country=False))


_SSN = re.compile(rf"(?=\d{{3}})(?<![a-z0-9-])\d{{3}}([- ]?)\d\d\1\d{{4}}(?!-\d){_END}", _FLAGS)


def social_security_numbers(text: str) -> Spans:
    from stdnum.us import ssn

    for found in matches(_SSN, text):
        is_plain = found[1] == "-" and ssn.is_valid(found[0])
        if _follows(_SSN_WORD, found) or (is_plain and not _follows(_OTHER_NUMBER, found)):
            yield found.span()


_IP = re.compile(
    r"(?<![a-z0-9])(?:(?<!\.)(?:\d{1,3}\.){3}\d{1,3}(?![a-z0-9]|\.\d)"
    r"|(?<!:)[0-9a-f]{4}(?::[0-9a-f]{0,4}){1,6}:[0-9a-f]{1,4}(?![a-z0-9]|:[0-9a-f:]))",
    _FLAGS,
)


def ip_addresses(text: str) -> Spans:
    for found in matches(_IP, text):
        try:
            address = ipaddress.ip_address(found[0])
        except ValueError:
            continue
        if address.is_loopback or address.is_unspecified or address.is_reserved:
            continue
        is_small = address.version == 4 and address.packed[0] < 10 and max(address.packed) < 30
        is_version = is_small or _is_a_browsers(found) or _follows(_VERSION_WORD, found)
        if not is_version or _follows(_IP_WORD, found):
            yield found.span()


def _is_a_browsers(found: re.Match[str]) -> bool:
    """As in Chrome/120.0.0.0."""
    before = found.string[max(0, found.start() - 2) : found.start()]
    return found[0].endswith(".0.0.0") and before[:1].isalpha() and before.endswith("/")


FEWEST_PHONE_DIGITS = 7  # An early stream holds no shorter number, so none may be found.
_PHONE = re.compile(
    r"(?=[+(\d])(?!00 ?0)(?<![+$€£#a-z0-9])(?<!\d[.,](?=\d{5}))"
    rf"(?=[+(]{{0,2}}\d(?:[ ().-]{{0,2}}\d){{{FEWEST_PHONE_DIGITS - 1}}})"
    r"((?:\+|\(\+?)?\d{1,20}+(?:(?:[ .-]|[ .-]?\(|\)[ .-]?)\d{1,20}+){0,7})"
    r"(?: ?(?:x|ext\.? ?)\d{1,6})?(?![a-z0-9])",
    _FLAGS,
)
_NORTH_AMERICAN = re.compile(r"(?:1[ .-]?)?(?:\([2-9]\d\d\) ?|[2-9]\d\d[.-])\d{3}[.-]\d{4}(?!\d)")
_NATIONAL = re.compile(r"\(?0[1-9]\d{0,3}\)?(?:[ .-]\d{2,4}){2,4}")
_DATE_OR_AMOUNT = re.compile(
    r"\(?(?:19|20)\d\d(?:[.-]?[01]\d[.-]?[0-3]\d|-(?:19|20)\d\d)(?: \d\d?)?"
    r"|[0-3]?\d[.-][0-3]?\d[.-](?:19|20)\d\d(?: \d\d?)?|\+?\d+\.\d+|1[5-9]\d{8}(?:\d{3})?"
    r"|(?:\d{1,3}\.){3}\d{1,3}|\d{1,3}(?:[ .]000)+|[012]\.\d(?:\.\d+){3,}"
)
_UNIT = re.compile(
    r" ?(?:[%€元円원]|(?:ms|seconds|bytes|times|rows|tokens|usd|eur|dollars)\b)", _FLAGS
)
_BYTES = re.compile(r"(?<!\w)(?:[0-9a-f]{2} {1,2}){7}|(?<!\w)(?:[0-9a-f]{4} ){5}", _FLAGS)
_DUMP_REACH = 24


def phones(text: str) -> Spans:
    position = 0
    while found := search(_PHONE, text, position):
        size = _phone_length(found)
        position = found.start() + size if size else found.end()
        if size:
            yield found.start(), position


def _phone_length(found: re.Match[str]) -> int:
    """How much of a run of digits is a phone number. Another number can follow after a space."""
    number = found[1]
    if _DATE_OR_AMOUNT.fullmatch(number) or _UNIT.match(found.string, found.end()):
        return 0
    size = _length_by_layout(found) or _length_by_words(found)
    return size if size and not _follows(_OTHER_NUMBER, found) else 0


def _length_by_layout(found: re.Match[str]) -> int:
    number = found[1]
    if number[0] == "0" and _is_in_dump(found):
        return 0
    part = number
    while number.startswith(("+", "(+", "00")) and len(_digits(part)) >= FEWEST_PHONE_DIGITS:
        if _is_international(part):
            return len(found[0] if part == number else part)
        part = part.rpartition(" ")[0]
    if (plain := _NORTH_AMERICAN.match(number)) and number[plain.end() :][:1] in ("", " "):
        return len(found[0] if plain[0] == number else plain[0])
    is_national = _NATIONAL.fullmatch(number) and len(_digits(number)) in (10, 11)
    return len(found[0]) if is_national else 0


def _is_in_dump(found: re.Match[str]) -> bool:
    start = max(0, found.start() - _DUMP_REACH)
    return bool(_BYTES.search(found.string, start, found.end() + _DUMP_REACH))


def _length_by_words(found: re.Match[str]) -> int:
    digits = _digits(found[1])
    if not FEWEST_PHONE_DIGITS <= len(digits) <= 15 or "0" * FEWEST_PHONE_DIGITS in digits:
        return 0
    after = lowered(found.string[found.end() : found.end() + _NEARBY // 2])
    return len(found[0]) if _follows(_PHONE_WORD, found) or _PHONE_WORD_AFTER.match(after) else 0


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
