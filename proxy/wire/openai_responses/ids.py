"""The IDs of responses that the proxy wrote, and what a client means by sending one back.

A provider that keeps the history knows none of them. So each carries the provider's response from
which to go on, and the tool calls that are still owed a result there.
"""

import base64
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from proxy.http.errors import bad_request

OWN_RESPONSE = "resp_spiritlevel_"
OWN_MESSAGE = "msg_spiritlevel_"
WITHHELD = "This call was not carried out, or its result was withheld by policy."
_OUTPUTS = ("function_call_output", "custom_tool_call_output")


class Continuation(NamedTuple):
    previous: str | None
    owed: Sequence[Sequence[str]] = ()  # each the type of an output item, and its call's ID

    def as_id(self, unique: str) -> str:
        packed = json.dumps([unique[-12:], *self], separators=(",", ":")).encode()
        return OWN_RESPONSE + base64.urlsafe_b64encode(packed).decode().rstrip("=")


def read_id(own_id: str) -> Continuation:
    try:
        _, previous, owed = json.loads(
            base64.urlsafe_b64decode(own_id.removeprefix(OWN_RESPONSE) + "==")
        )
        owed = [(kind, str(call)) for kind, call in owed if kind in _OUTPUTS]
        return Continuation(str(previous) if previous else None, owed)
    except (ValueError, TypeError, RecursionError):
        raise bad_request("`previous_response_id` is damaged") from None


def conversation_in(request: dict[str, Any]) -> str | None:
    kept = request.get("conversation")
    if not kept:
        return None
    return str(kept.get("id") if isinstance(kept, dict) else kept)


def results_in(items: Sequence[dict[str, Any]]) -> list[tuple[str, str]]:
    """Those that answer a call in the provider's history, and not one among `items`."""
    called = {str(item.get("call_id")) for item in items if str(item.get("type")).endswith("_call")}
    results = [(str(item.get("type")), str(item.get("call_id"))) for item in items]
    return [(kind, call) for kind, call in results if kind in _OUTPUTS and call not in called]
