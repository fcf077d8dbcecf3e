"""What all wire formats share in reading a request and preparing it for a provider."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

from policies import strict_json
from policies.draft import Choice, Message
from policies.fixes import Revision
from proxy.errors import bad_request
from proxy.presets import PLAIN, Preset
from proxy.settings import Route
from proxy.wire.reply import Reply

_ROLES = {
    "system": "system",
    "developer": "system",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}
Slot = tuple[dict[str, Any] | list[Any], Any]  # a container, and the key of a string in it


def role_of(message: Mapping[str, Any]) -> str:
    """A role that is not known counts as the user's, so that request rules see it."""
    return _ROLES.get(str(message.get("role")), "user")


def text_slots(node: dict[str, Any], key: str) -> list[Slot]:
    content = node.get(key)
    if isinstance(content, str):
        return [(node, key)]
    if not isinstance(content, list | None):
        raise bad_request(f"`{key}` must be text or a list of parts")
    slots: list[Slot] = []
    for index, part in enumerate(content or ()):
        if isinstance(part, str):
            slots.append((content or [], index))
        elif isinstance(part, dict):
            slots += [
                (part, name)
                for name in ("text", "refusal", "stdout", "stderr")
                if isinstance(part.get(name), str)
            ]
    return slots


def call_as_text(name: Any, arguments: Any) -> str:
    return f"[calls {name} with {strict_json.as_text(arguments)}]"


class Request(ABC):
    name: ClassVar[str]
    path: ClassVar[str]

    def __init__(self, raw: bytes) -> None:
        try:
            body = strict_json.loads(raw)
        except ValueError as error:
            raise bad_request(f"it is not plain JSON ({error})") from None
        if not isinstance(body, dict):
            raise bad_request("it is not a JSON object")
        for key, kind, wanted in (
            ("model", str, "text"),
            ("stream", bool, "true or false"),
            ("tools", list, "a list"),
        ):
            if not isinstance(body.get(key), kind | None):
                raise bad_request(f"`{key}` must be {wanted}")
        self.body: dict[str, Any] = body
        self.model: str = body.get("model") or ""
        if len(self.model) > 300 or not self.model.isprintable():  # It is recorded for good.
            raise bad_request("`model` must be a name of at most 300 characters")
        self.is_stream: bool = bool(body.get("stream"))
        user = body.get("user") or body.get("safety_identifier")
        self.user = None if user is None else str(user)
        self.note: str | None = None
        self.messages: list[Message] = []
        self._slots: list[list[Slot]] = []  # where each message's text lies
        self._raw: bytes | None = raw  # until something changes
        self._read()

    @abstractmethod
    def _read(self) -> None:
        """Check the body's shape, and `_add` its messages."""

    @property
    @abstractmethod
    def json_mode(self) -> bool: ...

    @abstractmethod
    def continues(self) -> list[str]:
        """If it ends in tool results: the thread names of the reply that called for them."""

    @abstractmethod
    def _add_note(self, note: str) -> None: ...

    @abstractmethod
    def _append(self, said: list[dict[str, str]]) -> None: ...

    @abstractmethod
    def new_reply(self, is_stream: bool) -> Reply: ...

    @abstractmethod
    def refusal(self, message: str, reply_id: str) -> bytes:
        """A whole blocked reply, for a request that no provider saw."""

    @abstractmethod
    def error_frame(self, error: dict[str, Any], reply: Reply | None) -> bytes: ...

    def follows(self) -> str | None:
        """The thread name of a reply that stands in for this request's history."""
        return None

    def _mended(self, preset: Preset) -> dict[str, Any]:
        return self.body

    def _add(self, role: str, slots: list[Slot], more: Sequence[str] = ()) -> None:
        parts = (*(container[key] for container, key in slots), *more)
        self.messages.append(Message(role, "".join(parts), parts if len(parts) > 1 else ()))
        self._slots.append(slots)

    @property
    def prompt(self) -> str:
        return next((m.text for m in reversed(self.messages) if m.role == "user"), "")

    @cached_property
    def hosted_tools(self) -> list[str]:
        """Those that the provider runs, or that have no name of the caller's choosing."""
        kinds = [t.get("type") for t in self.body.get("tools") or () if isinstance(t, dict)]
        if self.body.get("web_search_options") is not None:
            kinds.append("web_search")
        return [
            str(kind) for kind in kinds if kind not in (None, "function", "custom", "namespace")
        ]

    def opening(self) -> str:
        """What names a conversation that has no header: its user and its first messages."""
        digest = hashlib.sha256(strict_json.dumps(self.user))
        for message in self.messages:
            digest.update(strict_json.dumps(message[:2]))
            if message.role == "user":
                break
        return digest.hexdigest()

    def revise(self, revisions: Mapping[int, Revision]) -> None:
        for index, revision in revisions.items():
            slots = self._slots[index]
            texts = revision.split_like([container[key] for container, key in slots])
            for (container, key), text in zip(slots, texts, strict=True):
                container[key] = text
            self.messages[index] = Message(self.messages[index].role, revision.text)
            self._raw = None

    def coach(self, note: str | None) -> None:
        if note:
            self.note, self._raw = note, None
            self._add_note(note)

    def redraft(self, draft: Choice, objection: str) -> None:
        said = draft.text + "".join(call_as_text(call.name, call.arguments) for call in draft.calls)
        self._append(
            [{"role": "assistant", "content": said or "…"}, {"role": "user", "content": objection}]
        )
        self._raw = None

    def encode(self, route: Route) -> bytes:
        """The caller's own bytes, unless something had to change."""
        preset, model = route.provider.preset, route.model_for(self.model)
        body = self.body if preset is PLAIN else self._mended(preset)
        if model != self.model:
            body = body | {"model": model}
        is_same = body is self.body or body == self.body
        return self._raw if self._raw and is_same else strict_json.dumps(body)
