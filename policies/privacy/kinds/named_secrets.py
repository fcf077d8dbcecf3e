"""Credentials that only a name gives away: `DB_PASSWORD=…`, `**Token:** …`, "my password is …".

Three steps: find a name, read the value that it introduces, and judge whether that is a secret or
only code that handles one.
"""

import re
from typing import Literal, NamedTuple

from policies.privacy.kinds.scanning import Spans, places, those_in
from policies.privacy.kinds.vocabulary import is_latin, words_for

# A person chooses a password, so it can look like anything. A machine makes a token. A key may be
# either, or a dictionary's.
Sort = Literal["password", "token", "key"]
# setting: NAME=value. assignment: name = value. label: name: value. prose: a sentence.
Syntax = Literal["setting", "assignment", "label", "prose"]

_KEY_OWNERS = "api|access|secret|private|auth|signing|encryption|master|account|subscription|app"
_ENGLISH: dict[str, Sort] = {
    "pass": "password",
    "pw": "password",
    "identified by": "password",
    "secret": "token",
    "token": "token",
    "credential": "token",
    "key": "key",
}
_NAMES: dict[str, Sort] = {
    **dict.fromkeys(words_for("key"), "token"),
    **dict.fromkeys(words_for("password"), "password"),
    **_ENGLISH,
}
_ASCII_NAMES = [name for name in _NAMES if name.isascii()]
_ENGLISH_NAME = re.compile(
    r"pass(?:word|wd|phrase|code)|pwd|(?<![a-z])(?:pass|pw)|secret|token|credentials?|key"
    r"""|identified by(?= ["'])"""
)
_OWNER = re.compile(rf"(?:{_KEY_OWNERS})[_ -]?\Z")
# Under a name that ends so lies something about the secret, and not the secret.
_ABOUT = "URL|URI|FILE|PATH|DIR|NAME|TYPE|ID|FIELD|HEADER|ENDPOINT|ENV|VAR|PREFIX|REGEX|RE|PATTERN"
_NAME_END = re.compile(
    r"(?i:[_-]?(?:key|base|value|prod|dev|test|live|confirm(?:ation)?|nya|\.?\d{1,2})){0,2}"
    r"(?![_-]*+[A-Za-z0-9])"
    rf"|(?<=[A-Z])(?:_(?!(?:{_ABOUT})S?\b)[A-Z0-9]{{1,20}}+){{1,2}}(?==)",
    re.ASCII,
)
# Of a word that is declined
_ENDING = re.compile(r"(?<=[\u2e80-\ua000])|[^\W\d_\u2e80-\ua000]{0,4}")

_MARKUP = r"(?:</?(?:b|strong|i|em|code|span|t[dh])>|\x1b\[[\d;]{0,12}m)"  # or a terminal's colour
_CLOSING = rf"""(?:["'`*_\])]|&quot;|{_MARKUP}){{0,4}}+"""
_OPENING = rf"(?:[*_]{{1,3}}+(?=\s)|{_MARKUP}{{0,3}}+)[ \t]{{0,120}}+{_MARKUP}{{0,3}}+"
_COPULA = "|".join(["is", "was", "to", *words_for("copula")])
_WORD_IN_OTHER_SCRIPT = r"[\u2e80-\ud7af]|[\u0400-\u1fff]++(?=[\s:])"
_LINKS: list[tuple[Syntax, re.Pattern[str]]] = [
    ("setting", re.compile(r"=(?![=>\s\x1b])|%3[Dd]")),
    (
        "assignment",
        re.compile(
            rf"{_CLOSING}(?:: ?[\w&|\[\] ]{{1,24}}?)?[ \t]{{0,120}}+(?::=|=>|<- |=(?!=))"
            f"{_OPENING}"
            r"""|(?<=[A-Z])["'], ?(?=["'])|(?<=set[A-Z][a-z]{7})\((?=["'])"""
        ),
    ),
    (
        "label",
        re.compile(
            rf"(?: \([\w ]{{1,24}}\))?{_CLOSING}[ \t]{{0,120}}+"
            r"""(?::(?![:=])|(?<=[^"'] )(?:\||->|→)(?= ))"""
            rf"{_OPENING}(?:[(\[](?=\w++[)\]]))?"
            r"(?:(?:[|>]-?)?\r?\n[ \t]*+(?=\S++\s*?(?:\n|\Z)))?"
            r"""|>(?=[^<\s]{1,200}</)|</t[dh]>\s{0,40}<td>(?=[^<\s]{1,200}</)"""
            r"""|["']?[,\s]\s{0,40}+["']?[Vv]alue["']?(?:: ?|=)"""
        ),
    ),
    (
        "prose",
        re.compile(
            rf"{_CLOSING}(?: (?:[^\W\d]|['.-]){{1,24}}+){{0,5}}? (?i:{_COPULA})(?: now)?"
            r"""(?: ?:\s*+| ++)(?:" (?=\S++ "))?(?=\S{0,64}?[\d!@#$%^&*"'`])"""
            rf"| (?:for|für|de|da|do|para|pour|du)(?: [\w'.@-]{{1,30}}+){{1,3}} ?: ?"
            rf"|(?: ?(?:{_WORD_IN_OTHER_SCRIPT})){{1,12}}+[ :=-]{{0,3}}+"
        ),
    ),
]
_BESIDE = re.compile(r"(?:'s)? (?:- )?|(?<=[\u2e80-\ud7af])")
_QUOTED = re.compile(
    r"""[bru]?("{3}|'{3}|"|'|`|\*\*|&quot;|「)(?!\1)([^\n]{1,500}?)(?:\1|」)"""
    r"(?![\w!@#$%^&+=~-]|\1\w)",  # SQL and YAML double a quote that is part of the value.
    re.ASCII,
)
# It ends at a space, at text that has no spaces, at a closing quote or tag, or at the next field.
_BARE = re.compile(
    r"""["'`]?((?:[A-Za-z0-9_=/+-]++|(?!["'`](?![\w!@#$%^&*+=~-])|</|[;,][A-Za-z_. -]{1,30}[=:]"""
    r"""|[,;]["'])[^\s\x1b\u060c\u06d4\u0964\u2e80-\ud7af])++)""",
    re.ASCII,
)
_NEXT_IN_QUERY = re.compile(r"&[A-Za-z_.-]{1,30}=|%26[A-Za-z_.-]{1,30}%3[Dd]")
_DOCKER_SETTING = re.compile(r"\bENV \w*\Z")
_LONGEST_FIELD = 4000
_JUDGED = 128  # characters of a value. Were all read, a long run of names would be read for each.
OPENING = "|".join(
    [
        "pass(?:word|wd|phrase|code)|pwd",
        r"(?:pass|pw|key|credentials?)[\w.-]*\W{0,5}\s*[:=|<>,%&\x1b]",
        rf"identified by|secret|token|(?:{_KEY_OWNERS})[_ -]?key",
        r"(?:pass|pw|key|credential)\w*\W+value|\bENV ",
        *(re.escape(name) for name in _NAMES if name not in _ENGLISH),
    ]
)


class _Name(NamedTuple):
    sort: Sort
    start: int
    end: int
    is_a_word: bool  # If not, it is too common to count in a sentence.


def named_secrets(text: str, lower: str) -> Spans:
    """`lower` is the text in lower case."""
    for word in those_in(lower, _ASCII_NAMES if text.isascii() else _NAMES):
        end = 0
        for start in places(word, lower):
            name = _name_at(text, lower, word, start) if start >= end else None
            if name and (span := _secret_after(text, name)):
                end = span[1]
                yield span


def _name_at(text: str, lower: str, word: str, start: int) -> _Name | None:
    sort = _NAMES[word]
    if word not in _ENGLISH:
        if is_latin(word) and lower[start - 1 : start].isalpha() and "wort" not in word:
            return None
        ending = _ENDING.match(text, start + len(word))
        return ending and _Name(sort, start, ending.end(), is_a_word=True)
    core = _ENGLISH_NAME.match(lower, start)
    ending = core and _NAME_END.match(text, core.end())
    if not (core and ending):
        return None
    if sort == "key" and _OWNER.search(lower, max(0, start - 14), start):
        sort = "token"
    elif sort == "key" and text[start - 1 : start + 3] != "_KEY":
        return None
    is_a_word = sort != "key" and core[0] not in ("pass", "pw", "credential", "credentials")
    return _Name(sort, start, ending.end(), is_a_word)


def _secret_after(text: str, name: _Name) -> tuple[int, int] | None:
    for syntax, pattern in _LINKS:
        link = pattern.match(text, name.end) if name.is_a_word or syntax != "prose" else None
        if link and (span := _secret_at(text, link.end(), name, syntax)):
            return span
    is_flag = "--" in text[max(0, name.start - 12) : name.start].rpartition(" ")[2]
    is_setting = _DOCKER_SETTING.search(text, max(0, name.start - 40), name.start)
    if is_setting or (name.is_a_word and (is_flag or name.sort == "password")):
        link = _BESIDE.match(text, name.end)
        return link and _secret_at(text, link.end(), name, "prose")
    return None


def _secret_at(text: str, start: int, name: _Name, syntax: Syntax) -> tuple[int, int] | None:
    is_constant = text[name.start : name.end].isupper()
    if quoted := _QUOTED.match(text, start):
        return quoted.span(2) if _is_secret_string(quoted[2], name.sort) else None
    is_variable = syntax == "setting" and is_constant  # of the environment
    first, value = _bare_value(text, start, start + _JUDGED, syntax, is_constant)
    if not _is_secret(value, name.sort, may_be_a_word=is_variable) or _CALL.match(value):
        return None
    if not is_variable and _is_code(text, value, name, syntax):
        return None
    first, value = _bare_value(text, start, len(text), syntax, is_constant)
    return first, first + len(value)


def _bare_value(
    text: str, start: int, limit: int, syntax: Syntax, is_constant: bool
) -> tuple[int, str]:
    """Where a value without quotes begins, and the value."""
    query = syntax == "setting" and not is_constant
    field = (
        _NEXT_IN_QUERY.search(text, start, min(limit, start + _LONGEST_FIELD)) if query else None
    )
    bare = _BARE.match(text, start, field.start() if field else limit)
    if not bare:
        return start, ""
    return bare.start(1), _trimmed(bare[1], ".,;:" if syntax == "setting" else ".,;:?")


def _trimmed(value: str, punctuation: str) -> str:
    """Without the punctuation and the closing brackets of the text around it."""
    value = value.rstrip(punctuation)
    for opening, closing in ("()", "[]", "{}", "()"):
        if value.count(closing) > value.count(opening):
            value = value.removesuffix(closing).rstrip(punctuation)
    return value.removesuffix("**")


_TEMPLATE = re.compile(
    r"\$[{(]|\$[A-Za-z_][A-Za-z_.]*+\d{0,2}(?:\Z|->|[_.])|[<{\[(]|%[(s{]|%\w+%|#\{|\.{0,2}/[a-z]+/|~/|\w+://|-{1,2}[a-z]"
    r"|.*(?:\$\{|\{\{|\.\.\.|\*\*\*|(?i:xxxx))|0x[0-9A-Fa-f]{1,8}\Z"
)
_ABOUT_A_SECRET = re.compile(
    r"(?i)pass|pwd|secret|token|key|auth|cred|hash|your|example|required|optional|redacted|hidden"
    r"|string|undefined|default|disabled|invalid|missing|placeholder"
)
_SYMBOL_INSIDE = re.compile(r"[A-Za-z][!@#$%^&*?]")
_DIGIT = re.compile(r"\d")
_LETTER = re.compile(r"[^\W\d_]")
_SHORTEST = {"password": 6, "token": 7, "key": 12}


def _is_secret(value: str, sort: Sort, may_be_a_word: bool) -> bool:
    if len(value) < _SHORTEST[sort] or _TEMPLATE.match(value):
        return False
    if _DIGIT.search(value):
        if sort != "password" and _NAME_IN_CODE.fullmatch(value) and _JOINED.search(value):
            return may_be_a_word and sort != "key"
        return bool(_LETTER.search(value)) or (sort == "password" and value.isdigit())
    if sort == "key" or not _LETTER.search(value):
        return False
    if sort == "password" and _SYMBOL_INSIDE.search(value.rstrip("!?")):
        return True
    is_a_name = value.isupper() or "." in value or _ABOUT_A_SECRET.search(value)
    return may_be_a_word and len(value) >= 8 and value.isascii() and not is_a_name


def _is_secret_string(value: str, sort: Sort) -> bool:
    if value != value.strip() or value[0] in ",:;)":  # The quote closed a string.
        return False
    if " " in value and (sort != "password" or (value[0].isupper() and value.count(" ") > 1)):
        return False
    return _is_secret(value, sort, may_be_a_word=sort == "password" and not value.istitle())


_CALL = re.compile(r"""[&*!]?[A-Za-z_][\w$.:>?-]*+[(\[<](?:["']|.*[)\]>]|[A-Za-z_.]*\Z|\d+\Z)""")
_TERM = r"(?:b64|base64|sha\d{1,3}|md5|x509|i18n|argon2|oauth2|utf8)[a-z]*+"  # A digit is inside.
_PART = rf"(?:(?:{_TERM}|[A-Za-z]++\d{{0,3}}+)(?:[A-Z][A-Za-z]++\d{{0,3}}+){{0,4}})"
_NAME_IN_CODE = re.compile(rf"[&*_]{{0,2}}{_PART}(?:(?:[._]|\._|\?\.|->|::){_PART})*+(?:_\d)?[!?]?")
_JOINED = re.compile(r"\w(?:[._]|\?\.|->|::)\w")
_TYPE = re.compile(
    rf"(?i){_TERM}|(?:u?int|float|bytes?|base|utf-?|sha-?|aes-?|pbkdf|[rhe]s)\d{{1,3}}[a-z-]*|ed25519"
)
_KEY_TYPE = re.compile(r"[A-Za-z][\w.]*(?:Key|Token|Secret|Credential)s?")
_DECLARATION = re.compile(r"(?:\b(?:const|let|var|val|final) |\b(?:self|this)\.)\w*\Z")
_SECOND_FIELD = re.compile(r"[a-z]\D*[12]")  # as in a form that asks for the password twice


def _is_code(text: str, value: str, name: _Name, syntax: Syntax) -> bool:
    """Whether a value without quotes is a variable, a field or a type."""
    if _TYPE.fullmatch(value) or (name.sort != "password" and _KEY_TYPE.fullmatch(value)):
        return True
    if syntax == "prose" or not _NAME_IN_CODE.fullmatch(value):
        return False
    if syntax == "assignment" and _DECLARATION.search(text, max(0, name.start - 40), name.start):
        return True
    is_about_one = bool(_ABOUT_A_SECRET.search(value))
    if name.sort != "password":
        return is_about_one and not value[-3:].isdigit()
    if syntax == "assignment" and _JOINED.search(value):
        return True
    if "." in value or (syntax == "setting" and "_" in value):
        return is_about_one and not value[-2:].isdigit()
    if syntax == "label":
        return is_about_one and value[-1].isalpha()
    return is_about_one and bool(_SECOND_FIELD.fullmatch(value))
