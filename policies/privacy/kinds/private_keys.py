"""Private keys in PEM or PGP armour, bare or as a listing, a diff or source code shows them."""

import re

from policies.privacy.kinds.scanning import Spans, places

_HEADER = re.compile(r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
_FOOTER = "-----END "
_BARE = re.compile(rf"([\sA-Za-z0-9+/=]{{8,20000}}+){_FOOTER}[A-Z0-9 ]{{1,40}}-----")
_RUN = re.compile(r"[A-Za-z0-9+/=]{16,}+")
_LAST_RUN = re.compile(r"([A-Za-z0-9+/=]{2,15})[^A-Za-z0-9+/=]*+(?:\+\s*+)?\Z")
_ARMOUR_FIELD = re.compile(r"(?:Proc-Type|DEK-Info|Version|Comment|Charset|Hash): ")
_WORD = re.compile(r"[A-Za-z]{2,}")
_LINE = re.compile(r"[^\n]{0,20000}+\n?")
_KEY_TEXT = re.compile(r"[A-Za-z=]")  # and no line number
_LINE_NUMBER = re.compile(r"\n *+\d{1,6}[ \t]")
_MARGIN = 200
_MOST_LINES_WITHOUT_KEY = 8


def private_keys(text: str) -> Spans:
    """A header with no key under it is only being talked about."""
    position = 0
    for start in places("-----BEGIN ", text):
        header = _HEADER.match(text, start)
        if not header or start < position:
            continue
        bare = _BARE.match(text, header.end())
        if bare and text[start - 1 : start] != "+" and _is_key(bare[1]):
            position = bare.end()
            yield start, position
            continue
        for span in _key_lines(text, header):
            position = span[1]
            yield span


def _is_key(body: str) -> bool:
    if _LINE_NUMBER.search(body):
        return False
    return any(map(_is_random, _RUN.findall(body))) or ("\n" in body and " " not in body.strip())


def _is_random(run: str) -> bool:
    """A long name or path in a question has few capitals and digits."""
    return 4 * sum(not character.islower() for character in run) > len(run)


def _key_lines(text: str, header: re.Match[str]) -> Spans:
    """Each line is a value of its own, so that line numbers and marks stay where they are."""
    margin = text[max(0, header.start() - _MARGIN) : header.start()].rpartition("\n")[2]
    margin_words = set(_WORD.findall(margin))
    position, idle, has_key = header.end(), 0, False
    while idle < _MOST_LINES_WITHOUT_KEY and (line := _LINE.match(text, position)) and line[0]:
        position = line.end()
        own, is_last, _ = line[0].partition(_FOOTER)
        own, is_next, _ = own.partition("-----BEGIN ")
        runs = [run for run in _RUN.finditer(own) if has_key or _is_random(run[0])]
        if _ARMOUR_FIELD.search(own):
            runs = []
        elif not runs and has_key and _ends_soon(text, position):
            last = _LAST_RUN.search(own, max(0, len(own) - _MARGIN))
            runs = [last] if last and _KEY_TEXT.search(last[1]) else []
        elif not runs and not margin_words.issuperset(_WORD.findall(own)):
            return
        for run in runs:
            start, end = run.span(run.lastindex or 0)
            if "+" in margin and own[start] == "+":  # a diff's mark
                start += 1
            yield line.start() + start, line.start() + end
        has_key = has_key or bool(runs)
        idle = 0 if runs else idle + 1
        if is_last or is_next:
            return


def _ends_soon(text: str, position: int) -> bool:
    """A key's last line is short, and PGP puts a checksum after it."""
    return _FOOTER in "".join(text[position : position + 2 * _MARGIN].split("\n")[:3])
