"""Guess a text's script, or its language if the script is Latin, from its opening."""

import unicodedata
from collections import Counter

_OPENING = 160
_ENOUGH_WORDS = 2
# Common words, each of which is rare in the other languages and in code.
_COMMON_WORDS = {
    "English": "the and you your that this with are have what it of to be can please would my",
    "Spanish": "el los las y una es pero usted puedo puede muy gracias cómo qué hay lo su tengo",
    "French": "les et est une vous je pas pour dans avec votre qui sur du au nous merci ce",
    "German": "der das und ist nicht ich sie ein eine mit für auf zu ihnen ihre wie kann bitte",
    "Portuguese": "não você uma é em com seu sua ao são obrigado isso muito pode meu às",
    "Italian": "che di è per sono della gli questo grazie più anche può mio ho nel sì",
    "Dutch": "het een niet ik zijn voor uw jij ook naar maar wat dat mijn heb graag",
    "Polish": "się jest że jak czy dla mogę proszę oraz jestem przez może które",
    "Turkish": "bir bu için ile değil nasıl çok daha olarak lütfen veya size",
    "Indonesian": "yang dan untuk tidak ini saya anda dengan itu adalah dari bisa",
    "Vietnamese": "của và là không có bạn tôi được một này các những",
}
_LANGUAGE_OF = {word: name for name, words in _COMMON_WORDS.items() for word in words.split()}
# By the first word of a letter's Unicode name.
_SCRIPTS = {
    "CJK": "Chinese",
    "HIRAGANA": "Japanese",
    "KATAKANA": "Japanese",
    "HANGUL": "Korean",
    "CYRILLIC": "Cyrillic",
    "ARABIC": "Arabic",
    "HEBREW": "Hebrew",
    "GREEK": "Greek",
    "THAI": "Thai",
    "DEVANAGARI": "Devanagari",
    "BENGALI": "Bengali",
    "TAMIL": "Tamil",
}
_OTHER_SCRIPT = "another script"
_LETTERS_SAMPLED = 12


def language_of(text: str) -> str:
    """Such as "German" or "Cyrillic". It is empty if the text says too little to tell."""
    opening = text[:_OPENING]
    if not opening.isascii() and (script := _script_of(opening)):
        return script
    found = list(filter(None, map(_LANGUAGE_OF.get, opening.lower().split())))
    if len(found) < _ENOUGH_WORDS:
        return ""
    if found.count(found[0]) * 2 > len(found):  # Nearly always, and quicker than counting all.
        return found[0]
    name, count = Counter(found).most_common(1)[0]
    return name if count >= _ENOUGH_WORDS else ""


def _script_of(opening: str) -> str:
    """Empty for Latin."""
    if len(opening.encode("ascii", "ignore")) > 0.75 * len(opening):
        return ""
    letters = list(filter(str.isalpha, opening))
    sample = letters[:: len(letters) // _LETTERS_SAMPLED + 1]
    blocks = [unicodedata.name(letter, "").partition(" ")[0] for letter in sample]
    scripts = Counter(_SCRIPTS.get(block, _OTHER_SCRIPT) for block in blocks if block != "LATIN")
    if scripts.total() * 3 <= len(sample):
        return ""
    if "Japanese" in scripts:  # It is written with Han characters too.
        return "Japanese"
    return scripts.most_common(1)[0][0]
