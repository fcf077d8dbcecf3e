"""Every text of a request's body, in any wire format, for masking."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from policies.text import strict_json
from policies.turn.messages import Slot

# Names by which a provider joins things up, ciphertext, and media.
_UNTOUCHED = frozenset(
    """model role type id call_id tool_call_id tool_use_id item_id file_id previous_response_id
    container conversation signature thought_signature encrypted_content encrypted_index image_url
    input_audio file_data media_type server_url authorization authorization_token headers""".split()
)
_SIGNATURES = ("signature", "encrypted_content")
_MEDIA = re.compile(r"data:[\w/+.;=-]*;base64,|[A-Za-z0-9+/=]{200}[A-Za-z0-9+/=]*+\Z")
# An object under one of these is the caller's own, so its keys mean nothing to us.
_FREE_FORM = ("input", "arguments", "metadata")
_SCHEMAS = ("properties", "$defs")


def text_places(node: Any, in_schema: bool = False) -> Iterator[Slot]:
    is_object = isinstance(node, dict)
    if is_object and _is_sealed(node):
        return
    for key, value in node.items() if is_object else enumerate(node):
        if key in _UNTOUCHED and not in_schema:
            continue
        if isinstance(value, str):
            if value and not _MEDIA.match(value):
                yield node, key
        elif isinstance(value, dict) and key in _FREE_FORM and not in_schema:
            yield node, key
        elif isinstance(value, dict | list):
            yield from text_places(value, key in _SCHEMAS)


def _is_sealed(node: dict[str, Any]) -> bool:
    """Signed thinking, or an image's source."""
    kind = str(node.get("type"))
    is_signed = kind.startswith(("thinking", "reasoning")) and any(map(node.get, _SIGNATURES))
    return is_signed or kind in ("redacted_thinking", "reasoning.encrypted", "base64", "image")


def text_at(place: Slot) -> str:
    return strict_json.as_text(place[0][place[1]])


def rewrite(places: list[Slot], change: Callable[[str], str]) -> bool:
    """Returns whether anything changed."""
    is_changed = False
    for container, key in places:
        before = text_at((container, key))
        if (after := change(before)) != before:
            container[key] = after if isinstance(container[key], str) else json.loads(after)
            is_changed = True
    return is_changed
