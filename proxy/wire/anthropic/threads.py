"""Threads, in which the provider keeps the conversation under the ID of its last reply.

Its copy of a blocked reply is the draft, and a reply can be continued only once, so there is no
going back to the one before. Such a reply therefore gets an ID of the proxy's own, which is refused
as a lost thread. A client answers that by sending the history as it knows it.
"""

import hashlib
from typing import Any

from proxy.http.errors import Failure

NOT_FOUND = "thread_not_found"
_OWN_PREFIX = "msg_spiritlevel_"


def own_id(reply_id: object) -> str:
    """A digest, so that the provider's ID cannot be read from it."""
    digest = hashlib.sha256(ascii(reply_id).encode()).hexdigest()
    return _OWN_PREFIX + digest[:24]


def previous_in(request: dict[str, Any]) -> str | None:
    """The ID of the reply that a request continues."""
    thread = request.get("thread")
    previous = thread.get("previous_message_id") if isinstance(thread, dict) else None
    return str(previous) if previous else None


def require_continuable(previous: str | None) -> None:
    if previous and previous.startswith(_OWN_PREFIX):
        why = (
            "This thread cannot be continued, since the provider's copy holds a draft that was not "
            'delivered. Send the whole conversation with `thread: {"type": "create"}`.'
        )
        raise Failure(404, NOT_FOUND, why)
