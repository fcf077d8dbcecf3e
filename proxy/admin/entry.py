"""Who may see the admin pages: the token, a session signed with it, or this machine."""

import hmac
import time
from collections.abc import Mapping

from proxy.access import is_cross_origin, key_of, names_this_machine
from proxy.errors import Failure
from proxy.settings import key_digest

COOKIE = "spiritlevel_session"
SESSION_SECONDS = 12 * 3600


def is_same(given: str | None, secret: str) -> bool:
    return hmac.compare_digest(key_digest(given or ""), key_digest(secret))


def new_session(token: str) -> str:
    """It needs no storage, holds on every replica, and ends when the token changes."""
    return _signed(token, str(int(time.time()) + SESSION_SECONDS))


def _signed(token: str, expiry: str) -> str:
    signature = hmac.new(token.encode(), f"session until {expiry}".encode(), "sha256")
    return f"{expiry}.{signature.hexdigest()}"


def require_own_origin(method: str, headers: Mapping[str, str]) -> None:
    if method not in ("GET", "HEAD") and is_cross_origin(headers):
        raise Failure(403, "forbidden_origin", "A page of another origin cannot change anything.")


def require_operator(token: str | None, headers: Mapping[str, str], session: str) -> None:
    if not token:  # `serve` then listens on loopback only.
        if not names_this_machine(headers):
            raise Failure(403, "forbidden_host", "Without an admin token, use localhost.")
        return
    expiry = session.partition(".")[0]
    is_signed_in = is_same(session, _signed(token, expiry)) and int(expiry) > time.time()
    if not (is_signed_in or is_same(key_of(headers), token)):
        failure = Failure(401, "invalid_token", "Send the admin token as Authorization: Bearer.")
        failure.headers.append((b"www-authenticate", b"Bearer"))
        raise failure
