"""A provider's own error, less any model text, key or note in it."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from policies.text import strict_json

WITHHELD = "[withheld]"
_TRANSIENT = re.compile(
    r"429|5\d\d|.*(?:rate_limit|overloaded|server_error|unavailable|resource_exhausted).*|api_error"
)
_MODEL_TEXT = frozenset(["failed_generation", "choices", "output", "output_text", "debug", "delta"])


def without_secrets(body: bytes, secrets: Sequence[str]) -> bytes:
    for secret in secrets:
        in_json = [json.dumps(secret, ensure_ascii=is_ascii)[1:-1] for is_ascii in (True, False)]
        for spelling in (secret, *in_json):
            body = body.replace(spelling.encode(errors="replace"), WITHHELD.encode())
    return body


def scrubbed(body: bytes, is_clean: Callable[[str], bool], secrets: Sequence[str]) -> bytes | None:
    """The same bytes if nothing had to go; None if nothing can be kept."""

    def cleaned(value: Any) -> Any:
        if isinstance(value, dict):
            return {k: cleaned(v) for k, v in value.items() if k not in _MODEL_TEXT and is_clean(k)}
        if isinstance(value, list):
            return [cleaned(item) for item in value]
        if not isinstance(value, str):
            return value
        for secret in secrets:
            value = value.replace(secret, WITHHELD)
        # A gateway quotes its own upstream's error as text.
        return value if "failed_generation" not in value and is_clean(value) else WITHHELD

    try:
        before = strict_json.loads(body)
    except ValueError:
        text = body.decode(errors="replace")
        return body if cleaned(text) == text else None
    after = cleaned(before)
    if not is_clean("".join(strict_json.strings_in(after))):
        return None
    return body if after == before else strict_json.dumps(after)


def error_object(body: bytes) -> dict[str, Any] | None:
    """The error in a body of any dialect, as a stream's error frame needs it."""
    try:
        found = strict_json.loads(body)
    except ValueError:
        return None
    found = found[0] if isinstance(found, list) and found else found  # Gemini
    if not isinstance(found, dict):
        return None
    groq = found.get("x_groq")
    error = found.get("error") or (isinstance(groq, dict) and groq.get("error")) or found
    return (error if isinstance(error, dict) else {"message": str(error)}) or None


def is_transient(body: bytes) -> bool:
    """Whether an error inside a 200 is a rate limit or the provider's own fault."""
    error = error_object(body) or {}
    labels = [str(error.get(key)).lower() for key in ("code", "status", "type", "status_code")]
    return any(_TRANSIENT.fullmatch(label) for label in labels)
