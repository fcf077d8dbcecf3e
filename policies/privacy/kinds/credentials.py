"""Credentials that show what they are: by a prefix, or by their place in a URL or a command."""

import re

from policies.privacy.kinds import named_secrets, private_keys
from policies.privacy.kinds.scanning import Spans, matches, places, those_in
from policies.privacy.kinds.vocabulary import lowered

_KEY_PREFIXES = """sk- sk_live_ sk_test_ rk_live_ rk_test_ whsec_ ghp_ gho_ ghu_ ghs_ ghr_
    github_pat_ glpat- xoxa- xoxb- xoxp- xoxr- xoxs- hf_ gsk_ npm_ AIza""".split()
_START = r"(?:(?<![A-Za-z0-9])|(?<=%[23][0-9A-Fa-f]))"
_NO_VARIABLE = r"(?![$<{\[]|%[s(])"
_PREFIXED = re.compile(
    rf"{_START}(?:{'|'.join(_KEY_PREFIXES)})(?=[\w-]{{0,99}}[\dA-Z]|[a-z]{{20}})"
    r"(?![a-z]{1,30}+(?:[_-][a-z]{1,30}+\d?){2,9}+(?![\w-]))[\w-]{20,}+",  # and no name in code
    re.ASCII,
)
_AWS_KEY = re.compile(rf"{_START}A[KS]IA[A-Z0-9]{{16}}")
_JWT = re.compile(rf"{_START}(?<![_-])eyJ[\w-]{{8,2000}}+\.[\w-]{{8,}}+\.[\w-]++", re.ASCII)
# The password ends at the first @ that a host follows. Digits and a path are a port.
_IN_URL = re.compile(
    rf"""://[^\s:/"'<>\[]{{0,64}}+:{_NO_VARIABLE}(?!\d{{1,5}}[/?#,;)]|\*+@|(?i:pass(?:word|wd)?)@)"""
    r"""([^\s"<>]{3,128}?)@(?=[\w.:\[\]${}%-]{1,255}+(?!@|[!^*&+=~]\S{0,64}@))"""
)
_IN_HEADER = re.compile(
    r"""(?i:bearer|authorization["']?[:=] ?["']?(?:basic|token)) +"""
    r"(?=[\w+/=.~-]{0,99}(?:[\d=]|[a-z][A-Z]{2}))([\w+/=.~-]{7,4000}(?<!\.))(?![\w(\[])",
    re.ASCII,
)
_ARGUMENT = rf"""["']?{_NO_VARIABLE}([^\s"']{{4,128}})"""
_OPTIONS = r" (?:[^\n|;&]{0,120}? )?"
_NO_WORD = r"""(?=["']?[^\s"']{0,64}?[\d!@#%^&*])"""
# What begins a command or a setting, and what follows that up to its credential
_LEAD_INS = {
    "mysql": rf"\w{{0,8}}{_OPTIONS}-p",
    "mariadb": rf"[\w-]{{0,8}}{_OPTIONS}-p",
    "sshpass": " -p ?",
    "docker login": f"{_OPTIONS}-p ",
    "redis-cli": f"{_OPTIONS}-a ",
    "curl ": r"""(?:[^\n|;]{0,200}? )?(?:-u|--user) ?["']?[\w.@-]{1,64}:(?!pass(?:word)?\b)""",
    "requirepass ": _NO_WORD,
    "auth=(": rf"""["'][^\s"']{{1,64}}["'], ?(?=["']){_NO_WORD}""",
}
_IN_KUBECONFIG = re.compile(r"client-key-data: ([A-Za-z0-9+/=]{12,}+)")
_IN_COOKIE = re.compile(
    r"""(?i)cookie: [^\n"']{0,400}?(?:sess(?:ion)?|sid)[\w-]{0,8}=([\w%.+/=-]{12,}+)""", re.ASCII
)
# What each begins with, in lower case. Looking for that is far quicker than a search.
_BY_BEGINNING = {
    **dict.fromkeys(map(str.lower, _KEY_PREFIXES), _PREFIXED),
    "akia": _AWS_KEY,
    "asia": _AWS_KEY,
    "eyj": _JWT,
    "://": _IN_URL,
    "bearer ": _IN_HEADER,
    "authorization": _IN_HEADER,
    "client-key-data: ": _IN_KUBECONFIG,
    "cookie: ": _IN_COOKIE,
    **{word: re.compile(re.escape(word) + rest + _ARGUMENT) for word, rest in _LEAD_INS.items()},
}
OPENING = "|".join(
    [
        *_KEY_PREFIXES,
        r"A[KS]IA\w{16}|eyJ|://[^\s:/]*:|bearer |authorization\W?[:=]",
        "client-key-data: |cookie: ",
        *map(re.escape, _LEAD_INS),
        private_keys.OPENING,
        named_secrets.OPENING,
    ]
)
# A line with a backslash in what is no string of a program's, nor of JSON's
_LINE_WITH_BACKSLASH = re.compile(
    r"""^[^"'\\\n]{1,200}+["']?[^\s"'\\]{0,64}+\\[nrt][^\n\\]{0,200}+$""", re.MULTILINE
)


def credentials(text: str) -> Spans:
    lower = lowered(text)
    for beginning in those_in(lower, _BY_BEGINNING):
        end = 0
        for start in places(beginning, lower):
            if start >= end and (found := _BY_BEGINNING[beginning].match(text, start)):
                end = found.end()
                yield found.span(found.lastindex or 0)
    yield from private_keys.private_keys(text)
    yield from named_secrets.named_secrets(text, lower)


def credentials_with_backslashes(written: str) -> Spans:
    """In a password, a backslash and an n can be two characters, and no line break."""
    for line in matches(_LINE_WITH_BACKSLASH, written):
        for start, end in credentials(line[0]):
            if "\\" in line[0][start:end]:
                yield line.start() + start, line.start() + end
