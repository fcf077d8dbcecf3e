"""A reply from /v1/chat/completions, streamed or not, in each provider's dialect."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, Literal

from policies import strict_json
from policies.draft import ToolCall
from proxy.errors import BrokenStream, ProviderError, unreadable
from proxy.wire.frames import Frame, Path
from proxy.wire.lanes import Lane, Part, Spot
from proxy.wire.reply import Reply, Strand, is_blank, objects, strings, text_in

_HEAD = ("id", "object", "created", "model", "system_fingerprint", "service_tier")
_PLAIN_TOP = frozenset([*_HEAD, "choices", "usage", "obfuscation"])
_PLAIN_CHOICE = frozenset(["index", "finish_reason", "native_finish_reason"])
_REASONING = ("reasoning", "reasoning_content")


def blocked_choice(
    index: int, message: str, is_stream: bool, has_role: bool = False
) -> dict[str, Any]:
    said: dict[str, Any] = (
        {"content": message} if has_role else {"role": "assistant", "content": message}
    )
    body = {"delta": said} if is_stream else {"message": said | {"refusal": None}}
    return {"index": index, **body, "logprobs": None, "finish_reason": "content_filter"}


@dataclass(slots=True)
class _Call:
    id: str
    name: Lane
    arguments: Lane
    kind: Literal["function", "custom"] = "function"


@dataclass(slots=True)
class _Progress:
    """What is known of one choice beside its lanes."""

    calls: list[_Call] = field(default_factory=list)
    by_index: dict[Any, _Call] = field(default_factory=dict)
    is_signed: bool = False
    is_finished: bool = False


class ChatReply(Reply):
    may_overtake = True

    def __init__(self, is_stream: bool, note: str | None) -> None:
        super().__init__(is_stream, note)
        self._progress: dict[int, _Progress] = {}
        self._head: dict[str, Any] = {}
        self._is_done = False

    @property
    def is_complete(self) -> bool:
        finished = [progress.is_finished for progress in self._progress.values()]
        return self._is_done or (bool(finished) and all(finished))

    def _read(self, frame: Frame, data: dict[str, Any] | None, is_done: bool) -> None:
        if data is None:
            self._is_done |= is_done
            frame.waits = is_done
            return
        groq = data.get("x_groq")
        if (
            data.get("error")
            or data.get("object") == "error"
            or (isinstance(groq, dict) and groq.get("error"))
        ):
            raise ProviderError(200, frame.split()[1], self.is_stream)
        if not (self.is_stream or "choices" in data):
            raise unreadable("it has no `choices`")
        for position, choice in enumerate(objects(data.get("choices"), "`choices`")):
            index = choice.get("index") if self.is_stream else None
            if not isinstance(index, int | None):
                raise unreadable("a choice's index is not a number")
            if not self._head:
                self._head = {key: data[key] for key in _HEAD if key in data}
            self._choice(frame, ("choices", position), position if index is None else index, choice)
        for key, value in data.items():
            if value and key not in _PLAIN_TOP:
                self._unknown(self._shared, frame, (key,), value, "drop")

    def _choice(self, frame: Frame, path: Path, index: int, choice: dict[str, Any]) -> None:
        strand = self._strand(index)
        progress = self._progress.get(index) or self._progress.setdefault(index, _Progress())
        if choice.get("error"):
            raise ProviderError(200, strict_json.dumps({"error": choice["error"]}), self.is_stream)
        if finish := choice.get("finish_reason"):
            if finish == "error" and self.is_stream:
                raise BrokenStream("the provider gave it up")
            progress.is_finished = frame.waits = True
        body, other = ("delta", "message") if self.is_stream else ("message", "delta")
        if choice.get(body) is None:
            body = other
        message = choice.get(body)
        if not isinstance(message, dict) and (message is not None or not self.is_stream):
            raise unreadable("a choice has no message")
        for key, value in message.items() if message else ():
            if value is not None and key != "role":
                self._field(strand, progress, frame, (*path, body, key), value)
        for key, value in choice.items():
            if value and key != body and key not in _PLAIN_CHOICE:
                self._unknown(strand, frame, (*path, key), value, "drop")
                if key == other:  # A second message must not carry a call past the tool gate.
                    self._calls_in(strand, progress, frame, (*path, key), value)

    def _field(
        self, strand: Strand, progress: _Progress, frame: Frame, path: Path, value: Any
    ) -> None:
        key = path[-1]
        if key == "content":
            if isinstance(value, str):
                self._flows(strand.content, (), Spot(frame, path, value))
            elif isinstance(value, list):
                for position, part in enumerate(value):
                    self._part(strand, progress, frame, (*path, position), part)
            else:
                raise unreadable("`content` is neither text nor a list of parts")
        elif isinstance(value, str) and (key == "refusal" or key in _REASONING):
            lane = strand.lane(key, "refusal" if key == "refusal" else "reasoning")
            self._flows(lane, (), Spot(frame, path, value))
        elif key in ("reasoning_details", "thinking_blocks", *_REASONING):
            self._reasoning(strand, progress, frame, path, value)
        elif key in ("tool_calls", "function_call"):
            self._calls_in(strand, progress, frame, path[:-1], {key: value})
        elif key == "annotations" and isinstance(value, list):
            for position, annotation in enumerate(value):
                self._annotation(
                    strand, strand.content.part(), frame, (*path, position), annotation
                )
        elif key == "audio" and isinstance(value, dict):
            self._audio(strand, frame, path, value)
        else:
            progress.is_signed |= "signature" in str(key)
            self._unknown(
                strand, frame, path, value, "keep", "tools" if "tool" in str(key) else "other"
            )

    def _part(
        self, strand: Strand, progress: _Progress, frame: Frame, path: Path, part: Any
    ) -> None:
        strand.content.is_listed |= not self.is_stream
        if isinstance(part, str):
            self._flows(strand.content, (), Spot(frame, path, part))
        elif not isinstance(part, dict):
            raise unreadable("a content part is not an object")
        elif part.get("type") in ("thinking", "reasoning"):
            self._reasoning(strand, progress, frame, path, part)
        else:
            for key, value in part.items():
                if key in ("text", "refusal") and isinstance(value, str):
                    lane = strand.content if key == "text" else strand.lane(key, "refusal")
                    self._flows(lane, (), Spot(frame, (*path, key), value))
                else:
                    self._unknown(strand, frame, (*path, key), value, "keep")

    def _reasoning(
        self, strand: Strand, progress: _Progress, frame: Frame, path: Path, value: Any
    ) -> None:
        for block in value if isinstance(value, list) else [value]:
            if isinstance(block, dict) and (block.get("signature") or block.get("data")):
                progress.is_signed = True
        for place, text in strings(value, path):
            if place[-1] != "data":  # ciphertext
                names = tuple(step for step in place[3:] if isinstance(step, str))
                self._flows(strand.lane(names, "reasoning"), (), Spot(frame, place, text))

    def _audio(self, strand: Strand, frame: Frame, path: Path, audio: dict[str, Any]) -> None:
        # Sound cannot be mended, and may be the whole reply: its transcript decides.
        strand.copies.append((frame, path))
        frame.waits = True
        for key, value in audio.items():
            if key != "data":
                self._unknown(strand, frame, (*path, key), value, "keep")

    def _calls_in(
        self, strand: Strand, progress: _Progress, frame: Frame, path: Path, message: Any
    ) -> None:
        if not isinstance(message, dict):
            return
        entries = list(enumerate(objects(message.get("tool_calls"), "`tool_calls`")))
        if not is_blank(legacy := message.get("function_call")):
            entries.append((-1, {"index": "legacy", "function": legacy}))
        for position, entry in entries:
            frame.waits = True
            self._call(strand, progress, frame, (*path, "tool_calls", position), entry)

    def _call(
        self, strand: Strand, progress: _Progress, frame: Frame, path: Path, entry: dict[str, Any]
    ) -> None:
        kind: Literal["function", "custom"] = "custom" if entry.get("custom") else "function"
        body = entry.get(kind) or {}
        if not isinstance(body, dict) or (kind == "custom" and not is_blank(entry.get("function"))):
            raise unreadable("a tool call is not one function or one custom tool")
        carrier = "input" if kind == "custom" else "arguments"
        name, call_id, index = (
            text_in(body, "name"),
            str(entry.get("id") or ""),
            str(entry.get("index")),
        )
        arguments = "" if body.get(carrier) is None else strict_json.as_text(body[carrier])

        call = progress.by_index.get(index) if self.is_stream else None
        # Gemini repeats or omits the index: a name with a new id, or after arguments, is a new call
        if call and name and (call_id != call.id if call_id else call.arguments.text.endswith("}")):
            call = None
        if call is None:
            lanes = [
                strand.lane((what, len(progress.calls)), "tools", "keep")
                for what in ("name", "arguments")
            ]
            call = progress.by_index[index] = _Call(call_id, lanes[0], lanes[1])
            progress.calls.append(call)
        if kind == "custom":
            call.kind = kind
        if name and name != call.name.text:
            self._holds(call.name, Spot(frame, path, name))
        self._holds(call.arguments, Spot(frame, path, arguments))
        if self.is_stream:  # as a client reads it that goes by the index alone
            self._holds(
                strand.lane(("merged", index), "tools", "keep"), Spot(frame, path, arguments)
            )
        others = {key: value for key, value in body.items() if key not in ("name", carrier)}
        for key, value in (entry | {kind: others}).items():
            if key != "index":
                self._unknown(strand, frame, (*path, key), value, "keep", "tools")

    def calls(self, index: int) -> list[ToolCall]:
        calls = self._progress[index].calls if index in self._progress else []
        return [ToolCall(call.name.text, call.arguments.text, call.kind, call.id) for call in calls]

    def _settle_handling(self, index: int, strand: Strand) -> None:
        progress = self._progress.get(index) or _Progress()
        if len(progress.calls) == len(progress.by_index):
            for shared_index in progress.by_index:
                strand.lanes.pop(("merged", shared_index), None)
        for lane in strand.lanes.values() if progress.is_signed else ():
            if lane.channel == "reasoning":
                lane.handling = "keep"

    def thread_names(self) -> list[str]:
        return [
            f"call:{call.id}" for progress in self._progress.values() for call in progress.calls
        ]

    def text_frame(self, lane: Lane, part: Part, text: str) -> Frame:
        frame, path, _ = part.pieces[max(0, part.released - 1)]
        choice = frame.peek()["choices"][path[1]]
        delta = {path[3]: text} if len(path) == 4 else _only(choice[path[2]], path[3:], text)
        index = path[1] if choice.get("index") is None else choice["index"]
        return self._chunk({"index": index, "delta": delta, "finish_reason": None})

    def _chunk(self, choice: dict[str, Any]) -> Frame:
        return Frame.of({"object": "chat.completion.chunk"} | self._head | {"choices": [choice]})

    def _blocked(self, frames: list[Frame], indexes: Collection[int], message: str) -> list[Frame]:
        if not self.is_stream:
            for index in indexes:
                frames[0].edit()["choices"][index : index + 1] = [
                    blocked_choice(index, message, False)
                ]
            return frames
        # A client would join a second role to the first.
        has_role = {
            index
            for frame in self.frames[: self.left]
            for index, choice in _choices(frame)
            if (choice.get("delta") or {}).get("role")
        }
        kept: list[Frame] = []
        place = None
        for frame in frames:
            choices = _choices(frame)
            others = [choice for index, choice in choices if index not in indexes]
            if len(others) < len(choices):
                place = len(kept) if place is None else place
                frame.set(("choices",), others)
                if not (others or frame.peek().get("usage") or frame.peek().get("x_groq")):
                    continue
            kept.append(frame)
        refusals = [self._chunk(blocked_choice(i, message, True, i in has_role)) for i in indexes]
        return kept[: place or 0] + refusals + kept[place or 0 :]


def _choices(frame: Frame) -> list[tuple[int, dict[str, Any]]]:
    listed = (frame.peek() or {}).get("choices") or ()
    return [
        (n if choice.get("index") is None else choice["index"], choice)
        for n, choice in enumerate(listed)
    ]


def _only(node: Any, path: Path, text: str) -> Any:
    """`node`, cut down to `text` at `path` and the labels on the way to it."""
    if not path:
        return text
    inner = _only(node[path[0]], path[1:], text)
    if isinstance(node, list):
        return [inner]
    return {key: node[key] for key in ("type", "index", "format") if key in node} | {path[0]: inner}
