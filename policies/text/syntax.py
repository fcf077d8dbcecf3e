"""What can be learnt from a pattern's source, and the variants that are derived from it."""

import re
from collections.abc import Iterator

from policies.text.folding import HAN_OR_KANA

ANY_DIGIT = "０"  # No literal holds it, since only ASCII counts as literal.
_TOKEN = re.compile(
    r"""
      \\[pPNgL][{<][^}>]*[}>] | \\[pP]. | \\x.. | \\u.{4} | \\U.{8} | \\\d+ | \\.
    | \[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]
    | \(\?(?:[:=!>]|<[=!]|P?<\w+>|[aimsu-]+[:)])
    | (?:[*+?]|\{\d+\}|\{\d*,\d*\})[?+]?
    | \([?*] | .
    """,
    re.VERBOSE | re.DOTALL,
)
# Verbose mode, fuzzy matching, recursion, verbs and the like: these get no shortcuts.
_EXOTIC = re.compile(r"\([?*]$|\\[GKLRX]")
_FUZZY = re.compile(r"(?<!\\)\{[^}]*[deis][^}]*\}")
_SEES_ACCENTS = re.compile(r"\[\^|\[:|\(\?<?[=!>]|\\[pPNxuUg\d]|[*+?}]\+|\(\?\w*a|[^\x00-\x7f]")
_QUANTIFIER = re.compile(r"[*+?]|\{[\d,]")
_DIGITS = (r"\d", "[0-9]")
_LOOKAROUND = ("(?=", "(?!", "(?<=", "(?<!")

_HAN = f"[{HAN_OR_KANA}]"
_OTHER = rf"[^\W{HAN_OR_KANA}]"
_SCRIPT_CHANGE = f"(?<={_HAN})(?={_OTHER})|(?<={_OTHER})(?={_HAN})"
_WITH_SCRIPT_CHANGE = {r"\b": rf"(?:\b|{_SCRIPT_CHANGE})", r"\B": rf"(?:\B(?!{_SCRIPT_CHANGE}))"}
# Partial matching takes the end of a buffer for the end of the text. These make it look further.
_NEXT = r"(?=[\s\S])"
_LOOKING_ON = {
    **{token: f"(?:{_NEXT}{token})" for token in (r"\b", r"\B", r"\m", r"\M", r"\Z", r"\z")},
    "$": r"(?:(?=[^\n]|\n[\s\S])$)",
}


def tokens(source: str) -> list[str]:
    return _TOKEN.findall(source)


def _opens_group(token: str) -> bool:
    return token.startswith("(") and not token.endswith(")")


def is_exotic(source: str) -> bool:
    parts = tokens(source)
    skeleton = "".join(part if len(part) == 1 else "." for part in parts)
    return any(_EXOTIC.match(part) for part in parts) or bool(_FUZZY.search(skeleton))


def sees_accents(source: str) -> bool:
    """Whether an accent added to a letter could make the pattern match where it did not."""
    return bool(_SEES_ACCENTS.search(source))


def with_script_boundaries(source: str) -> str:
    """The pattern, with a word boundary wherever Han or kana meets another script."""
    return "".join(_WITH_SCRIPT_CHANGE.get(token, token) for token in tokens(source))


def for_growing_text(source: str) -> str:
    """The pattern, undecided wherever an assertion meets the end of the text so far."""
    parts: list[str] = []
    groups: list[int] = []
    atom = 0  # where the thing that a quantifier would repeat begins
    for token in tokens(source):
        if not _QUANTIFIER.match(token):
            if _opens_group(token):
                groups.append(len(parts))
            atom = groups.pop() if token == ")" and groups else len(parts)
        elif (len(token) > 1 and token.endswith("?")) or parts[-1:] == [")"]:
            # The engine's shortcuts for a lazy repeat, or that of a group, miss partial matches.
            parts[atom:] = ["(?:", *parts[atom:], "|(?!))"]
        parts.append(_LOOKING_ON.get(token, token))
    return "".join(parts)


def reach_back(source: str) -> int | None:
    """How many characters before a match can bear on it; None when there is no bound."""
    groups: list[str] = []
    reach = 2
    for token in tokens(source):
        if _opens_group(token):
            groups.append(token)
        elif token == ")" and groups:
            groups.pop()
        elif "(?<=" in groups or "(?<!" in groups:
            if _QUANTIFIER.match(token) or re.match(r"\\[\dg]", token):
                return None
            reach += 1
    return reach


def required_literals(source: str) -> tuple[str, ...]:
    """Lower-case strings of which any match holds at least one; empty when none is known.

    A run of ANY_DIGIT stands for that many digits.
    """
    return () if is_exotic(source) else _alternatives(iter(tokens(source)))


def _alternatives(stream: Iterator[str]) -> tuple[str, ...]:
    """Read up to the closing bracket. Every branch must offer a literal, or none counts."""
    branches: list[list[str | tuple[str, ...]]] = [[]]
    previous = ""
    for token in stream:
        atoms = branches[-1]
        if token == ")":
            break
        if token == "|":
            branches.append([])
        elif _opens_group(token):
            inner = _alternatives(stream)
            atoms.append(() if token in _LOOKAROUND else inner)
        elif _QUANTIFIER.match(token):
            if atoms and not re.match(r"\+|\{[1-9]", token):
                atoms.pop()
            elif previous in _DIGITS and token[0] == "{":
                atoms[-1] = (ANY_DIGIT * min(8, int(re.findall(r"\d+", token)[0])),)
            atoms.append(())
        elif token in _DIGITS:
            atoms.append((ANY_DIGIT,))
        else:
            is_literal = re.fullmatch(r"[^.^$\\\x80-\U0010ffff]|\\[^\w\x80-\U0010ffff]", token)
            atoms.append(token[-1].lower() if is_literal else ())
        previous = token
    best = [_rarest(atoms) for atoms in branches]
    return tuple(literal for choice in best for literal in choice) if all(best) else ()


def _rarest(atoms: list[str | tuple[str, ...]]) -> tuple[str, ...]:
    options = []
    run = ""
    for atom in [*atoms, ()]:
        if isinstance(atom, str):
            run += atom
        else:
            options += [atom, (run,) if run else ()]
            run = ""
    return max(options, key=lambda option: min(map(len, option), default=0))


def unrolled_size(source: str) -> int:
    """Roughly how large the pattern compiles: the engine writes counted repeats out."""
    groups: list[list[int]] = [[]]
    for token in tokens(source):
        if _opens_group(token):
            groups.append([])
        elif token == ")" and len(groups) > 1:
            size = sum(groups.pop())
            groups[-1].append(size)
        elif (count := re.match(r"\{(\d{1,12})", token)) and groups[-1]:
            groups[-1][-1] *= max(1, int(count[1]))
        else:
            groups[-1].append(1)
    return sum(map(sum, groups))


def example(source: str) -> str:
    """A guess at text that the pattern matches, for patterns with neither groups nor classes."""
    stand_ins = {r"\b": "", r"\d": "1", r"\w": "a", r"\s": " "}
    parts: list[str] = []
    for token in tokens(source):
        if token == "|":
            break
        if not _QUANTIFIER.match(token):
            parts.append(stand_ins.get(token, token.removeprefix("\\")))
        elif parts and (count := re.match(r"\{(\d+)", token)):
            parts[-1] *= int(count[1])
    return "".join(parts)
