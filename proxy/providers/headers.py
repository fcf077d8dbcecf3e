"""Which headers cross the proxy, in each direction."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from proxy.configuration.settings import Provider
from proxy.http.errors import Headers
from proxy.wire.formats import CLIENT_KEY_HEADERS, format_at

# These describe one connection, or bytes that the proxy may change.
_OWN = """
    connection keep-alive te trailer transfer-encoding upgrade content-length content-encoding
    content-md5 content-digest repr-digest digest
"""
# These would choose whose account the operator's key spends from.
_ACCOUNT = re.compile(
    r"organi[sz]ation|\borg\b|project|workspace|account|tenant|billing|bill-to|subscription"
)
_KEYS = ("authorization", "x-goog-api-key", *CLIENT_KEY_HEADERS)
_CALLERS_OWN = """
    host expect accept-encoding content-type range origin referer cookie cookie2
    forwarded x-real-ip x-method-override x-original-url x-rewrite-url
"""
_PROVIDERS_OWN = "set-cookie set-cookie2 etag location alt-svc strict-transport-security"
_NOT_UP = {*_OWN.split(), *_CALLERS_OWN.split(), *_KEYS}
_NOT_UP_PREFIXES = ("x-spiritlevel-", "x-forwarded-", "proxy-", "sec-", "x-http-method", "if-")
_NOT_DOWN = {name.encode() for name in (*_OWN.split(), *_PROVIDERS_OWN.split(), *_KEYS)}
_NOT_DOWN_PREFIXES = (b"x-spiritlevel-", b"access-control-", b"proxy-")


@lru_cache(maxsize=256)
def _picks_an_account(name: str) -> bool:
    return bool(_ACCOUNT.search(name))


def for_provider(
    provider: Provider, caller: Mapping[str, str], key: str | None, path: str = ""
) -> dict[str, str]:
    """`caller` holds the caller's headers, and `key` is the caller's key."""
    forwards = provider.spec.forward_key
    per_hop = caller.get("connection", "").lower().replace(",", " ").split()
    headers = {
        name: value
        for name, value in caller.items()
        if not (name in _NOT_UP or name.startswith(_NOT_UP_PREFIXES) or name in per_hop)
        and (forwards or not _picks_an_account(name))
        and value.isprintable()
    }
    headers["content-type"] = "application/json"
    wire_format = format_at(path)
    headers = {**wire_format.required_headers, **provider.preset.headers, **headers}
    if key := key if forwards else provider.key:
        is_callers_token = forwards and "authorization" in caller
        headers |= wire_format.key_headers(key, provider.preset, is_callers_token)
    return headers | {name.lower(): value for name, value in provider.spec.headers.items()}


def for_caller(received: Iterable[tuple[bytes, bytes]]) -> Headers:
    lowered = ((name.lower(), value) for name, value in received)
    return [
        (name, value)
        for name, value in lowered
        if name not in _NOT_DOWN and not name.startswith(_NOT_DOWN_PREFIXES)
    ]


def without_type(headers: Headers) -> Headers:
    return [header for header in headers if header[0] != b"content-type"]
