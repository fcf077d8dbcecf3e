"""The table of wire formats. A new one is a folder beside these, and a row here."""

from collections.abc import Mapping

from proxy.wire.anthropic.format import MESSAGES
from proxy.wire.openai_chat.format import CHAT
from proxy.wire.openai_responses.format import RESPONSES
from proxy.wire.wire_format import WireFormat

FORMATS = {wire_format.name: wire_format for wire_format in (CHAT, RESPONSES, MESSAGES)}
REQUESTS_BY_PATH = {
    request.path: request for wire_format in FORMATS.values() for request in wire_format.requests
}
# By the `route` that a turn is recorded with.
FORMATS_BY_ROUTE = {
    request.name: wire_format
    for wire_format in FORMATS.values()
    for request in wire_format.requests
}
CLIENT_KEY_HEADERS = tuple(dict.fromkeys(own.client_key_header for own in FORMATS.values()))


def format_at(path: str) -> WireFormat:
    """The format of a provider's path. Those that are passed through are in OpenAI's manner."""
    request = REQUESTS_BY_PATH.get(path)
    return FORMATS_BY_ROUTE[request.name] if request else CHAT


def format_of_caller(path: str, headers: Mapping[str, str]) -> WireFormat:
    """The format in which to answer a request that may be for no route at all."""
    for wire_format in FORMATS.values():
        if any(name in headers for name in wire_format.required_headers):
            return wire_format
    for wire_format in FORMATS.values():
        if f"/v1{wire_format.path}" in path:
            return wire_format
    return CHAT
