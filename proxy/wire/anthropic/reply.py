"""A reply from Anthropic's /v1/messages, streamed or not."""

from collections.abc import Collection, Mapping
from typing import Any, Literal

from policies.text import strict_json
from policies.turn.draft import ToolCall
from proxy.http.errors import ProviderError, unreadable
from proxy.wire.anthropic import blocked
from proxy.wire.frames import Frame, Path
from proxy.wire.reply import ChoiceFields, Reply, objects, strings, text_in
from proxy.wire.text_fields import Boundary, Fragment, Part, TextField, fragment_of

Json = dict[str, Any]

_PLAIN_MESSAGE = frozenset("id type role model content usage stop_reason stop_sequence".split())
_CUT_OFF_ENDINGS = ("max_tokens", "model_context_window_exceeded")
_DELTAS = {"text_delta": "text", "thinking_delta": "thinking", "input_json_delta": "partial_json"}


def signature_of(block: Json) -> str:
    key = {"thinking": "signature", "redacted_thinking": "data"}.get(str(block.get("type")))
    return str(block.get(key) or "") if key else ""


def _hosted_name(kind: str, name: str) -> str:
    """The tool that a request offers to get this call."""
    if kind == "mcp_tool_use":
        return "mcp"
    return "code_execution" if name.endswith("_code_execution") else name


class MessagesReply(Reply):
    may_overtake = False

    def __init__(self, is_stream: bool, note: str | None, json_mode: bool = False) -> None:
        super().__init__(is_stream, note, json_mode)
        self._own = self._fields_of(0)
        self._head["usage"] = {}
        self._kinds: dict[int, str] = {}
        self._calls: dict[int, tuple[str, Literal["function", "hosted"], str]] = {}
        self._signatures: dict[int, str] = {}
        self._is_over = False

    @property
    def is_complete(self) -> bool:
        return self._is_over

    def _read(self, frame: Frame, data: Json | None, is_done: bool) -> None:
        if data is None:
            frame.waits = is_done
        elif data.get("error") or data.get("type") == "error":
            raise ProviderError(200, frame.split()[1], self.is_stream)
        elif self.is_stream:
            self._event(frame, data)
        elif "content" in data:
            self._message(frame, (), data)
        else:
            raise unreadable("it has no `content`")

    def _event(self, frame: Frame, event: Json) -> None:
        kind, index, known = text_in(event, "type"), event.get("index"), ""
        if kind.startswith("content_block_"):
            # Clients go by a block's place in their list, so an index must mean the same to all.
            is_new = kind == "content_block_start"
            if not isinstance(index, int) or is_new == (index in self._kinds):
                raise unreadable("a content block is missing, or begins twice")
            if kind == "content_block_stop":
                self._stop(frame, index)
            else:
                known = "content_block" if is_new else "delta"
                [body] = objects([event.get(known)], f"`{known}`")
                (self._block if is_new else self._delta)(frame, (known,), index, body)
        elif kind in ("message_start", "message_delta"):
            known = "message" if kind == "message_start" else "delta"
            self._message(frame, (known,), objects([event.get(known) or {}], f"`{known}`")[0])
            self._count(event.get("usage"))
        frame.waits |= kind in ("message_delta", "message_stop")
        self._is_over |= kind == "message_stop"
        self._extras(self._shared, frame, (), event, {"type", "index", "usage", known})

    def _message(self, frame: Frame, path: Path, message: Json) -> None:
        self._head |= {key: message[key] for key in ("id", "model") if key in message}
        self._count(message.get("usage"))
        if ending := message.get("stop_reason"):
            self.is_cut_off = ending in _CUT_OFF_ENDINGS
            self.is_refusal = ending == "refusal"
        for block in objects(message.get("content"), "`content`"):
            index = len(self._kinds)
            self._block(frame, (*path, "content", index), index, block)
            frame.waits = True
        self._extras(self._shared, frame, path, message, _PLAIN_MESSAGE)

    def _count(self, usage: Any) -> None:
        if isinstance(usage, dict):
            self._head["usage"] |= {key: value for key, value in usage.items() if value is not None}
            read = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
            self._note_usage(self._head["usage"], read, "output_tokens")

    def _extras(
        self, fields: ChoiceFields, frame: Frame, path: Path, node: Json, known: Collection[str]
    ) -> None:
        for key, value in node.items():
            if value and key not in known:
                self._unknown(
                    fields, frame, (*path, key), value, "drop" if fields is self._shared else "keep"
                )

    def _block(self, frame: Frame, path: Path, index: int, block: Json) -> None:
        self._kinds[index] = kind = text_in(block, "type")
        if signature := signature_of(block):
            self._signatures[index] = signature
        if kind in ("text", "thinking"):
            self._text(kind, index, Fragment(frame, (*path, kind), text_in(block, kind)))
            self._cites(frame, (*path, "citations"), index, block.get("citations"))
            self._extras(self._own, frame, path, block, {kind, "citations"})
        elif kind.endswith("tool_use"):
            name, call_id = text_in(block, "name"), str(block.get("id") or "")
            is_own = kind == "tool_use"
            self._calls[index] = (
                (name, "function", call_id)
                if is_own
                else (_hosted_name(kind, name), "hosted", call_id)
            )
            self._stands(self._own, Fragment(frame, (*path, "name"), name), "tools")
            part, frame.waits = self._arguments(index).part(), True
            if block.get("input"):
                part.wholes.append(fragment_of(frame, (*path, "input"), block["input"]))
            self._extras(self._own, frame, path, block, {"name", "input"})
        elif kind != "redacted_thinking":
            # What a hosted tool found, or a block of a later version.
            for place, text in strings(block, path):
                self._stands(
                    self._own, Fragment(frame, place, text), "tools" if "tool" in kind else "other"
                )

    def _delta(self, frame: Frame, path: Path, index: int, delta: Json) -> None:
        key = _DELTAS.get(text_in(delta, "type"), "")
        fragment = Fragment(frame, (*path, key), text_in(delta, key))
        if key == "partial_json":
            self._holds(self._arguments(index), fragment)
        elif key:
            self._text(key, index, fragment)
        elif signature := delta.get("signature"):
            self._signatures[index] = str(signature)
        self._cites(frame, (*path, "citation"), index, delta.get("citation"))
        self._extras(self._own, frame, path, delta, {key, "citation"})

    def _text(self, kind: str, index: int, fragment: Fragment) -> None:
        if kind == "text":
            self._flows(self._own.content, (index,), fragment)
            return
        # Thinking leaves whole or not at all: a client could not send half of it back.
        text_field = self._own.other(("thinking", index), "reasoning")
        text_field.part().pieces.append(fragment)
        self.arrivals.append(("seals", text_field, text_field.part(), fragment))

    def _stop(self, frame: Frame, index: int) -> None:
        if thinking := self._own.others.get(("thinking", index)):
            thinking.part().is_closed = True
        if part := self._own.content.parts.get((index,)):
            self.arrivals.append(
                ("closes", self._own.content, part, Boundary(frame, (), part.text))
            )

    def _cites(self, frame: Frame, path: Path, index: int, citations: Any) -> None:
        for place, text in strings(citations, path):
            if place[-1] != "encrypted_index":
                self._stands(self._own, Fragment(frame, place, text), "other")

    def _arguments(self, index: int) -> TextField:
        return self._own.other(("arguments", index), "tools", "keep")

    def calls(self, index: int) -> list[ToolCall]:
        return [
            ToolCall(name, passage.text or "{}", kind, call_id, str(number))
            for number, (name, kind, call_id) in self._calls.items()
            for passage in self._arguments(number).passages()
        ]

    def _settle_handling(self, index: int, fields: ChoiceFields) -> None:
        for number in self._signatures:
            if text_field := fields.others.get(("thinking", number)):
                text_field.handling = "keep"

    def thread_names(self) -> list[str]:
        calls = [
            f"call:{call_id}" for _, kind, call_id in self._calls.values() if kind == "function"
        ]
        return calls + [f"thinking:{signature}" for signature in self._signatures.values()]

    def text_frame(self, text_field: TextField, part: Part, text: str) -> Frame:
        index = part.pieces[-1].frame.peek()["index"]
        delta = {"type": "text_delta", "text": text}
        return Frame.of(
            {"type": "content_block_delta", "index": index, "delta": delta}, "content_block_delta"
        )

    def _blocked(self, frames: list[Frame], messages: Mapping[int, str]) -> list[Frame]:
        whole = blocked.refused(self._head, messages[0], self._json_mode)
        if not self.is_stream:
            return [Frame(strict_json.dumps(whole), False)]
        sent = [event for frame in self.frames[: self.left] if (event := frame.peek())]
        return [Frame.of(event, event["type"]) for event in blocked.events(sent, whole)]
