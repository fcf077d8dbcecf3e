"""Count words: a run of word characters, or one Han or kana character."""

import regex

from policies.text.folding import HAN_OR_KANA, Text

_WORD = regex.compile(rf"[{HAN_OR_KANA}]|[^\W{HAN_OR_KANA}]+")
_ASCII_WORDS = bytes(
    ord("w") if code < 128 and _WORD.match(chr(code)) else ord(" ") for code in range(256)
)


def has_more_words(text: Text, limit: int) -> bool:
    folded = text.views[-1].text
    if len(folded) <= limit:
        return False
    # Counting ASCII words is quick, and each other character adds two words at most.
    shape = folded.encode("ascii", "ignore").translate(_ASCII_WORDS)
    estimate = (b" " + shape).count(b" w")
    doubt = 2 * (len(folded) - len(shape))
    if estimate > limit or estimate + doubt <= limit:
        return estimate > limit
    return any(count > limit for count, _ in enumerate(_WORD.finditer(folded), 1))
