"""JSON from outside, read only when every parser would read it the same way."""

import json
import re
from collections.abc import Iterator
from typing import Any

from policies.text.folding import join_surrogates

MAX_DEPTH = 128
_ESCAPE = re.compile(r'\\(?:u([0-9a-fA-F]{4})|(["\\/bfnrt]))')
_ESCAPED = dict(zip('"\\/bfnrt', '"\\/\b\f\n\r\t', strict=True))


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) != len(pairs):
        raise ValueError("an object has the same key twice")
    return mapping


_DECODER = json.JSONDecoder(object_pairs_hook=unique_keys)
_ENCODER = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":"))


def loads(data: bytes | str, decoder: json.JSONDecoder = _DECODER) -> Any:
    """Raises ValueError, which never quotes the input."""
    too_deep = f"it is nested more than {MAX_DEPTH} levels deep"
    try:
        text = data if isinstance(data, str) else data.decode("utf-8", "surrogatepass")
        value = decoder.decode(text)
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8") from None
    except RecursionError:
        raise ValueError(too_deep) from None
    if len(text) > 2 * MAX_DEPTH and text.count("[") + text.count("{") > MAX_DEPTH:
        level = [value]
        for _ in range(MAX_DEPTH):
            level = [
                child
                for node in level
                if isinstance(node, dict | list)
                for child in (node.values() if isinstance(node, dict) else node)
                if isinstance(child, dict | list)
            ]
            if not level:
                return value
        raise ValueError(too_deep)
    return value


def dumps(value: Any) -> bytes:
    """UTF-8 JSON. Half an emoji has no UTF-8 form, so it becomes a JSON escape."""
    return _ENCODER.encode(value).encode("utf-8", "backslashreplace")


def as_text(value: Any) -> str:
    """Tool arguments as text, whether they came as text or as an object."""
    return value if isinstance(value, str) else dumps(value).decode()


def unescape(text: str) -> str:
    """Decode JSON escapes wherever they stand, so that broken JSON hides nothing either."""
    if "\\" not in text:
        return text
    return join_surrogates(
        _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else _ESCAPED[found[2]], text)
    )


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from strings_in(child)
