"""The links, addresses, codes and numbers in a text, each in a spelling that can be compared."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from typing import Literal, NamedTuple
from urllib.parse import unquote

Kind = Literal["url", "email", "id", "number"]

_HOST = r"(?:[a-z0-9-]{1,63}\.){1,8}"
_URL_START = re.compile(
    r"(?<![a-z])(?i:https?|ftp)://"
    r"|(?:(?<=\]\()|(?<==[\"']))//"  # A browser gives it the page's own scheme.
    # With no scheme, only a common ending tells a host from a file such as setup.py.
    rf"|(?<![a-zA-Z0-9@./-])(?:(?i:www\.{_HOST}[a-z]{{2,24}})|{_HOST}(?:com|org|net|gov|edu|io))"
    r"(?![a-zA-Z0-9@-]|\.[a-zA-Z0-9])"
)
_ANY_HOST = re.compile(rf"(?i)(?<![a-z0-9.-]){_HOST}[a-z]{{2,24}}")
_URL_END = re.compile(r"[()\[\]{}\s<>\"`|\\\u3000-\u303f]|,(?=https?://)|\Z")
_URL_PARTS = re.compile(r"(?is)(?:(?:[a-z]+:)?//)?(?:www\.)?([^/?#]*)(.*)")
_FIELD_END = re.compile("[,;]")  # In a source, which may be CSV.
_NOT_A_HOST = re.compile(r"(?:java|kotlin|scipy|skimage|socket|tf)\.io|(?:java|asp|ado|vb)\.net")
# Where prose may go on with no space: a possessive, or Chinese, Japanese, Korean or Thai.
_PROSE = re.compile(r"(?<=[A-Za-z0-9])(?:'s\Z|[\u0e00-\u0e7f\u3040-\u9fff\uac00-\ud7af])")
_TARGET_OPENINGS = ("](", '="', "='", "<")  # After these, all of a link is followed.
_LETTER = r"a-zA-Z\u00c0-\u052f"  # Latin, Greek and Cyrillic, which put spaces between words
_LOCAL = rf"[{_LETTER}0-9_.%+'-]"
_DOMAIN = rf"(?:[{_LETTER}0-9-]{{1,63}}\.){{1,8}}[{_LETTER}]{{2,24}}"
_EMAIL = re.compile(rf"(?<!{_LOCAL})[_'.-]*+({_LOCAL}{{1,64}}+@{_DOMAIN})")

_TOKEN = re.compile(r"[A-Za-z0-9]++(?:[-_][A-Za-z0-9]++)*+")
_JOINT = re.compile(r"[-_]")
_DIGIT = re.compile(r"\d")
_SIGNS = {"url": re.compile(r"\.\w|://"), "email": re.compile("@"), "id": _DIGIT}
_SPACED_CODE = re.compile(r"\b([A-Z]{1,4}) (\d+)\b")  # a flight, such as LH 400
_SHORTEST_CODE = 4  # Below it lie B2B, MP3 and H2O.
_MOST_PIECES = 8
_QUANTITY = re.compile(
    r"\d+(?:[a-z]{1,10}|[KMGT]i?B|[kMG]?(?:Hz|Wh?|bps)|mAh|[AP]M|USD|EUR|GBP|[GKMVLX])?"
    r"|(?:\d+[hmx]){1,2}\d+[a-z]{0,3}"  # 2h30m, 10x10cm
)
_NOT_A_CODE = re.compile(
    r"\d{4}-\d\d-\d\dT\d+Z?"
    r"|(?:USD|EUR|GBP|FY|[QH][1-4]-|(?i:mid|pre|post|early|late|under|over|top)-|ISO-?|RFC-?)\d+s?"
    r"|[A-Za-z]?[a-z]+-?\d\d?"  # python3, base64, Tier-2
    r"|[a-z]1\d[a-z]|[A-Z]{2}\ds"  # i18n, MP3s
    r"|(?i:covid-?19|utf-?\d+|sha-?\d+|aes-?\d+|ipv[46]|oauth2|html5|css3|x86[-_]64|gpt-\d\w?)"
    r"|[A-Z][A-Z0-9_]*_[0-9a-f]{16}"  # a placeholder, which stands for a value of the request
)

_NUMBER = re.compile(
    r"(?:(?<![A-Za-z\d])|(?<=\dT)|(?<=\bv)|(?<=USD|EUR|GBP))"
    r"(?:\d{1,3}(?:[ ']\d{3}(?!\d)){1,6}(?:[.,]\d+)?|\d+(?:[.,]\d+)*|(?<![\w.])\.\d+)"
)
_WITH_POINT = re.compile(r"(?:\d*|\d{1,3}(?:[, ']\d\d)*(?:[, ']\d{3})+)(?:\.\d+)?")
_WITH_COMMA = re.compile(r"\d+,(?:\d\d?|\d{4,})|0,\d+|[1-9]\d{0,2}(?:[. ']\d{3})+(?:,\d+)?")
_LONGEST_NUMBER = 60
_AFTERNOON = re.compile(r"(?i)(?::\d\d){0,2} ?p\.?m\b")
_MIDNIGHT = re.compile(r"(?i)(?::\d\d){0,2} ?a\.?m\b")
_PERCENT = re.compile(r" ?(?:%|per ?cent)")
_DOTTED_DATE = re.compile(r"\d\d?\.\d\d?\.\d{4}")
_MAGNITUDE = re.compile(r"(?i)(k|bn| thousand| million| billion)\b")
_POWERS = {"k": 3, "thousand": 3, "million": 6, "bn": 9, "billion": 9}
_NUMBERING = re.compile(
    r"(?m)^[ \t>#*_|+-]{0,20}\(?\d{1,3}(?:\.\d\d?){0,3}[.)][*_]{0,3}(?=[ \t]+\S)"
    r"|(?i:\b(?:step|option|item|part|point) #?\d\d?(?![.,]?\d))"
    r"|\[\^?\d\d?(?:, ?\d\d?){0,3}\](?!\()"  # a footnote's mark
)
_INLINE_NUMBERING = re.compile(r"(?<![\w.,$])(\d\d?)[.)](?= +[^\W\d])")
_ROW_NUMBERING = re.compile(r"(?m)^\| *(\d{1,3}) *\|")
_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()
_MONTH = re.compile(rf"\b({'|'.join(_MONTHS)})(?:r?uary|ch|il|e|y|ust|t|t?ember|ober)?\b")
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve"
_SPELT_NUMBERS = {word: str(value) for value, word in enumerate(_NUMBER_WORDS.split())}
_SPELT_NUMBER = re.compile(rf"(?i)\b(?:{'|'.join(_SPELT_NUMBERS)})\b", re.ASCII)


class Claim(NamedTuple):
    kind: Kind
    start: int
    end: int
    # It has a source if the sources hold every spelling in one of these.
    readings: list[tuple[str, ...]]


def claims_in(text: str) -> Iterator[Claim]:
    """Each stretch is one kind of claim: the digits of a link or a code are no number."""
    for find in (_url_claims, _email_claims, _code_claims):
        found = list(find(text))
        yield from found
        text = _blanked(text, [(claim.start, claim.end) for claim in found])
    yield from _number_claims(_blanked(text, _numbering_in(text)))


def spellings_in(source: str, kind: Kind) -> Iterator[str]:
    """All that a source backs. It is read more generously than a reply."""
    if kind == "number":
        return _number_spellings(source)
    if kind == "id":
        source += " " + " ".join(map("".join, _SPACED_CODE.findall(source)))
    # The other kinds hold no space, so most words need no reading.
    sign = _SIGNS[kind]
    words = " ".join(word for word in set(source.split()) if sign.search(word))
    if kind == "email":
        return (claim.readings[0][0] for claim in _email_claims(words))
    return _code_spellings(words) if kind == "id" else _url_spellings(words)


def _blanked(text: str, spans: list[tuple[int, int]]) -> str:
    pieces = []
    done = 0
    for start, end in sorted(spans):
        start = max(start, done)
        pieces += [text[done:start], "\0" * (end - start)]
        done = max(done, end)
    return "".join(pieces) + text[done:]


def _url_claims(text: str) -> Iterator[Claim]:
    for start, url in _links(_URL_START, text):
        if url.endswith("//") or _NOT_A_HOST.fullmatch(url):
            continue
        is_a_target = text.endswith(_TARGET_OPENINGS, 0, start.start())
        links = [url] if is_a_target else _with_and_without_prose(url)
        readings: list[tuple[str, ...]] = [(_url_spelling(link),) for link in links]
        yield Claim("url", start.start(), start.start() + len(url), readings)


def _with_and_without_prose(url: str) -> list[str]:
    prose = _PROSE.search(url)
    return [url, url[: prose.start()]] if prose else [url]


def _links(opening: re.Pattern[str], text: str) -> Iterator[tuple[re.Match[str], str]]:
    """A link ends at a bracket that it did not open, and before the sentence's punctuation."""
    position = 0
    while start := opening.search(text, position):
        position = start.end()
        if start[0].endswith("/") or text.startswith(("/", "?", "#"), position):
            position = _end_of_link(text, position)
        yield start, text[start.start() : position].rstrip(".,;:!?*_'~([{")


def _end_of_link(text: str, position: int) -> int:
    depth = 0
    for sign in _URL_END.finditer(text, position):
        if sign[0] in ("(", "[", "{"):
            depth += 1
        elif depth and sign[0] in (")", "]", "}"):
            depth -= 1
        else:
            break
    return sign.start()


def _url_spelling(url: str) -> str:
    parts = _URL_PARTS.fullmatch(url.replace("&amp;", "&"))
    assert parts
    rest = re.sub(r"/(?=[?#]|\Z)", "", unquote(parts[2]))
    spelling = parts[1].lower() + rest
    # A host that is only named is backed by any link or address there. A link to it is not.
    return spelling if rest or "//" in url else f"host {spelling}"


def _url_spellings(source: str) -> Iterator[str]:
    spellings = [reading[0] for claim in _url_claims(source) for reading in claim.readings]
    for host, link in _links(_ANY_HOST, source):
        yield _url_spelling(host[0])
        spellings.append(_url_spelling(f"https://{link}"))
    for spelling in spellings:
        for link in {spelling, _FIELD_END.split(spelling)[0].removesuffix("/")}:
            yield link
            yield link.partition("#")[0]


def _email_claims(text: str) -> Iterator[Claim]:
    for found in _EMAIL.finditer(text) if "@" in text else ():
        yield Claim("email", *found.span(1), [(found[1].lower(),)])


def _is_code(token: str) -> bool:
    pieces = _JOINT.split(token)
    joined = "".join(pieces)
    if len(joined) < _SHORTEST_CODE or joined.isdigit() or joined.isalpha():
        return False
    if _NOT_A_CODE.fullmatch(token):
        return False
    if not token[0].isdigit():
        return True
    # 30-day, 24-Hour, 9am-5pm, 21st
    return not all(_QUANTITY.fullmatch(piece) or _is_word(piece) for piece in pieces)


def _is_word(piece: str) -> bool:
    return piece.isalpha() and not (piece.isupper() and piece not in ("AM", "PM"))


def _code_claims(text: str) -> Iterator[Claim]:
    for found in _TOKEN.finditer(text):
        if found[0].isalpha() or not _is_code(found[0]):
            continue
        pieces = _JOINT.split(found[0])
        readings: list[tuple[str, ...]] = [("".join(pieces).lower(),)]
        # Codes may be joined to each other or to a word: HAT001-HAT002, QX7K2P-related.
        parts = [piece for piece in pieces if not _is_word(piece)]
        if all(map(_is_code, parts)):
            readings.append(tuple(part.lower() for part in parts))
        yield Claim("id", *found.span(), readings)


def _code_spellings(source: str) -> Iterator[str]:
    for token in {found[0] for found in _TOKEN.finditer(source)}:
        if not _DIGIT.search(token):
            continue
        pieces = _JOINT.split(token.lower())
        yield "".join(pieces)
        for start in range(min(len(pieces), _MOST_PIECES)):
            for end in range(start + 1, min(len(pieces), _MOST_PIECES) + 1):
                yield "".join(pieces[start:end])


def _numbering_in(text: str) -> list[tuple[int, int]]:
    spans = [found.span() for found in _NUMBERING.finditer(text)]
    return spans + _counting(_INLINE_NUMBERING, text) + _counting(_ROW_NUMBERING, text)


def _counting(mark: re.Pattern[str], text: str) -> list[tuple[int, int]]:
    """Within a line or a table, it is a list only if it counts from 1."""
    spans = []
    counted: list[tuple[int, int]] = []
    for found in mark.finditer(text):
        if int(found[1]) == 1:
            counted = [found.span()]
        elif int(found[1]) == len(counted) + 1:
            counted.append(found.span())
            spans += counted[-2:]
    return spans


def _number_claims(text: str) -> Iterator[Claim]:
    for found in _NUMBER.finditer(text):
        readings: list[tuple[str, ...]] = [(value,) for value in _values_of(found)]
        if not _WITH_POINT.fullmatch(found[0]) or " " in found[0]:
            readings += _as_several(found[0])
        yield Claim("number", *found.span(), readings)


def _number_spellings(source: str) -> Iterator[str]:
    for found in _NUMBER.finditer(source):
        yield from _values_of(found)
        is_in_a_list = source[found.start() - 1 : found.start()] in ("[", ",")  # JSON, or CSV
        if is_in_a_list or not _WITH_POINT.fullmatch(found[0]) or " " in found[0]:
            for several in _as_several(found[0]):
                yield from several
    for word in _SPELT_NUMBER.finditer(source):
        yield _SPELT_NUMBERS[word[0].lower()]
    for month in _MONTH.finditer(source):
        yield str(_MONTHS.index(month[1]) + 1)


def _as_several(written: str) -> list[tuple[str, ...]]:
    """As numbers side by side, such as 1,2,3 or a date. A version, such as 1.2.3, stays whole."""
    parts = re.split(r"\." if _DOTTED_DATE.fullmatch(written) else "[, ]", written)
    return [tuple(_plain(part) if _WITH_POINT.fullmatch(part) else part for part in parts)]


def _values_of(found: re.Match[str]) -> list[str]:
    written = found[0]
    if len(written) > _LONGEST_NUMBER:
        return [written]
    values = []
    if _WITH_POINT.fullmatch(written):
        values.append(_plain(written))
    if _WITH_COMMA.fullmatch(written):
        values.append(_plain(written.replace(".", "").replace(",", ".")))
    if values and _PERCENT.match(found.string, found.end()):
        values.append(_plain(f"{Decimal(values[0]).scaleb(-2):f}"))
    if values and (magnitude := _MAGNITUDE.match(found.string, found.end())):
        power = _POWERS.get(magnitude[1].strip().lower(), 0)
        values.append(_plain(f"{Decimal(values[0]).scaleb(power):f}"))
    if written.isdigit() and _AFTERNOON.match(found.string, found.end()):
        values.append(str(int(written) % 12 + 12))
    if written == "12" and _MIDNIGHT.match(found.string, found.end()):
        values.append("0")
    return values


def _plain(number: str) -> str:
    """In ASCII digits, with no grouping and no needless zero."""
    if not number.isascii():
        number = "".join(str(unicodedata.decimal(sign, sign)) for sign in number)
    whole, _, fraction = re.sub(r"[, ']", "", number).partition(".")
    return f"{whole.lstrip('0') or 0}.{fraction}".rstrip("0").rstrip(".")
