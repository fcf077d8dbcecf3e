"""The one shape in which a caller is told that something went wrong."""

from typing import Any, NamedTuple

from policies.text import strict_json

Headers = list[tuple[bytes, bytes]]
JSON = (b"content-type", b"application/json")


class Answer(NamedTuple):
    """A reply to the caller; or the rest of one, if its headers have left."""

    status: int
    headers: Headers
    body: bytes


class Failure(Exception):
    """The message is recorded and logged for good, so it quotes no user, model or key."""

    def __init__(self, status: int, code: str, message: str, retry_after: int = 0) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.headers: Headers = [(b"retry-after", b"%d" % retry_after)] if retry_after else []

    def to_json(self) -> dict[str, Any]:
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        return {"error": {"message": str(self), "type": kind, "param": None, "code": self.code}}

    def answer(self, body: dict[str, Any] | None = None) -> Answer:
        return Answer(self.status, [JSON, *self.headers], strict_json.dumps(body or self.to_json()))


def bad_request(why: str) -> Failure:
    sentence = why if why.endswith("?") else f"{why}."
    return Failure(400, "invalid_request", f"The request is malformed: {sentence}")


def unreadable(why: str) -> Failure:
    return Failure(502, "unreadable_reply", f"The provider's reply cannot be checked: {why}.")


class BrokenStream(Failure):
    """Told in a frame, as the provider would have."""

    def __init__(self, why: str = "it ended before it was complete") -> None:
        super().__init__(502, "broken_stream", f"The provider's stream broke: {why}.")


class ProviderError(Failure):
    """The provider's own error. Its body is as it came: `wire.failures` makes it fit to send."""

    def __init__(self, status: int, body: bytes, in_stream: bool = False) -> None:
        said = "an error" if status < 300 else f"status {status}"
        super().__init__(status, "provider_error", f"The provider answered with {said}.")
        self.body = body
        self.in_stream = in_stream


class Blocked(Failure):
    """A block, on a route whose reply has no room for one. It is a decision, and no fault."""

    def __init__(self, message: str) -> None:
        super().__init__(400, "blocked", message)
