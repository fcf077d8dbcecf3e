"""Which headers cross the proxy, in each direction."""

from collections.abc import Iterable, Mapping

from proxy.errors import Headers
from proxy.settings import Provider

# These describe one connection, or bytes that the proxy may change.
_OWN = """
    connection keep-alive te trailer transfer-encoding upgrade content-length content-encoding
    content-md5 content-digest repr-digest digest
"""
_ACCOUNT = {"openai-organization", "openai-project"}
_NOT_UP = {
    *_OWN.split(),
    *("host", "expect", "accept-encoding", "content-type", "range", "origin", "referer"),
    *("authorization", "api-key", "x-api-key", "x-goog-api-key", "cookie", "cookie2"),
    *("forwarded", "x-real-ip", "x-method-override", "x-original-url", "x-rewrite-url"),
}
_NOT_UP_PREFIXES = ("x-spiritlevel-", "x-forwarded-", "proxy-", "sec-", "x-http-method", "if-")
_NOT_DOWN = {
    name.encode()
    for name in (
        *_OWN.split(),
        *("set-cookie", "set-cookie2", "etag", "location", "alt-svc", "strict-transport-security"),
        *("authorization", "api-key", "x-api-key"),
    )
}
_NOT_DOWN_PREFIXES = (b"x-spiritlevel-", b"access-control-", b"proxy-")


def for_provider(provider: Provider, caller: Mapping[str, str], key: str | None) -> dict[str, str]:
    """`caller` holds the caller's headers, and `key` is the caller's key."""
    forwards = provider.spec.forward_key
    per_hop = caller.get("connection", "").lower().replace(",", " ").split()
    headers = {
        name: value
        for name, value in caller.items()
        if not (name in _NOT_UP or name.startswith(_NOT_UP_PREFIXES) or name in per_hop)
        and (forwards or name not in _ACCOUNT)
        and value.isprintable()
    }
    headers["content-type"] = "application/json"
    headers.update(provider.preset.headers)
    if key := key if forwards else provider.key:
        headers["authorization"] = f"Bearer {key}"
        if provider.preset.key_header:
            headers[provider.preset.key_header] = key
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
