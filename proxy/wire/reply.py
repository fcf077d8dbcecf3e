"""What all wire formats share in reading a reply and writing a verdict into it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from policies.draft import Channel, Choice, Draft, Handling, Passage, ToolCall
from policies.enforcement import Verdict
from policies.fixes import Revision
from proxy.errors import BrokenStream, Failure, unreadable
from proxy.wire.frames import Frame, Path, Splitter
from proxy.wire.lanes import Lane, Mark, Part, SentTooMuch, Spot

# Identifiers and ciphertext: no one's words, and a pattern could match them only by chance.
_OPAQUE = frozenset(
    """id item_id call_id file_id container_id type role status format obfuscation signature
    thought_signature encrypted_content""".split()
)
_MEDIA = frozenset(["data", "result", "url", "image_url", "partial_image_b64"])
_BASE64 = re.compile(r"(data:[\w/+.-]+;base64,)?[A-Za-z0-9+/=]{200,}")
# Text in a form that rules cannot read. It goes when the text changes.
_COPIES = frozenset(["logprobs", "token_ids", "tokens", "completion_probabilities", "audio"])

# flows: a piece that may leave early. closes: a whole copy. stands: a string that is complete.
# extra: a piece of something that the provider added. marks: an offset.
Role = Literal["flows", "closes", "stands", "extra", "marks"]
Touch = tuple[Role, Lane, Part, Spot | Mark]


@dataclass(slots=True)
class Strand:
    """The lanes of one choice."""

    content: Lane = field(default_factory=lambda: Lane("content"))
    lanes: dict[Hashable, Lane] = field(default_factory=dict)
    copies: list[tuple[Frame, Path]] = field(default_factory=list)
    sources: list[Lane | None] = field(default_factory=list)  # of each passage in the draft

    def lane(self, key: Hashable, channel: Channel, handling: Handling = "mend") -> Lane:
        if (lane := self.lanes.get(key)) is None:
            lane = self.lanes[key] = Lane(channel, handling)
        return lane


def strings(value: Any, path: Path = (), name: str = "") -> Iterator[tuple[Path, str]]:
    """Every string under `value` that could hold a model's words."""
    if isinstance(value, str):
        if value and name not in _OPAQUE and not (name in _MEDIA and _BASE64.fullmatch(value)):
            yield path, value
    elif isinstance(value, dict):
        for key, child in value.items():
            yield from strings(child, (*path, key), key)
    elif isinstance(value, list):
        for index, child in enumerate(value):
            yield from strings(child, (*path, index), name)


def is_blank(value: Any) -> bool:
    return all(map(is_blank, value.values())) if isinstance(value, dict) else not value


def objects(value: Any, what: str) -> list[dict[str, Any]]:
    if value is None:
        return []
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise unreadable(f"{what} is not a list of objects")
    return value


def text_in(node: dict[str, Any], key: str) -> str:
    if not isinstance(value := node.get(key), str | None):
        raise unreadable(f"`{key}` is not text")
    return value or ""


def drop(frame: Frame, path: Path) -> None:
    if not path:
        frame.drop_labels()
    elif (parent := frame.edit(path[:-1])) is not None and (
        old := parent.get(path[-1])
    ) is not None:
        if path[-1] == "logprobs":
            parent["logprobs"] = [] if isinstance(old, list) else None
        elif isinstance(old, dict) and "usage" in old:  # Groq reports it in a field of its own.
            parent[path[-1]] = {"usage": old["usage"]}
        else:
            del parent[path[-1]]


class Reply(ABC):
    may_overtake: ClassVar[bool]  # whether text may leave ahead of earlier frames that wait

    def __init__(self, is_stream: bool, note: str | None) -> None:
        self.is_stream = is_stream
        self.frames: list[Frame] = []
        self.left = 0  # how many frames have gone to the caller
        self.touched: list[Touch] = []  # by the frame that was read last
        self._note = note
        self._splitter = Splitter()
        self._strands: dict[int, Strand] = {}
        self._shared = Strand()  # what belongs to no one choice

    @property
    @abstractmethod
    def is_complete(self) -> bool: ...

    @abstractmethod
    def thread_names(self) -> list[str]:
        """Identifiers by which a later request continues this reply."""

    @abstractmethod
    def text_frame(self, lane: Lane, part: Part, text: str) -> Frame:
        """A new frame with more text for a part."""

    @abstractmethod
    def _read(self, frame: Frame, data: dict[str, Any] | None, is_done: bool) -> None: ...

    @abstractmethod
    def calls(self, index: int) -> list[ToolCall]: ...

    @abstractmethod
    def _blocked(self, frames: list[Frame], indexes: Collection[int], message: str) -> list[Frame]:
        """`frames`, with nothing left of those choices but `message`."""

    def _settle_handling(self, index: int, strand: Strand) -> None:  # noqa: B027
        """Decide what only the whole reply shows, such as whether reasoning is signed."""

    def sent_text(self) -> str:
        """What has left early of the first choice's content."""
        parts = self._strands[min(self._strands)].content.parts.values() if self._strands else ()
        return "".join(text for part in parts for text in part.sent)

    def emit(self, frame: Frame) -> bytes:
        return frame.to_bytes()

    def feed(self, data: bytes) -> Iterator[Frame]:
        """Read more of a stream. `touched` describes each frame while it is yielded."""
        for frame in self._splitter.feed(data):
            self.take(frame)
            yield frame

    def end(self) -> None:
        if rest := self._splitter.rest():
            try:
                rest.read()
            except Failure:
                raise BrokenStream from None
            self.take(rest)
        if not self.is_complete:
            raise BrokenStream

    def take(self, frame: Frame) -> None:
        self.touched = []
        labels, data, is_done = frame.read()
        self._read(frame, data, is_done)
        for label in labels:
            text = label.decode(errors="replace")
            if not (data and text.removeprefix("event:").strip() == data.get("type")):
                self._stands(self._shared, Spot(frame, (), text), "other", "drop").roots.append(
                    (frame, ())
                )
        self.frames.append(frame)

    def _strand(self, index: int) -> Strand:
        if (strand := self._strands.get(index)) is None:
            strand = self._strands[index] = Strand()
        return strand

    def _flows(self, lane: Lane, place: tuple[int, ...], spot: Spot) -> None:
        if spot.text:
            part = lane.part(place)
            part.pieces.append(spot)
            self.touched.append(("flows", lane, part, spot))

    def _holds(self, lane: Lane, spot: Spot) -> None:
        if spot.text:
            lane.part().pieces.append(spot)
            spot.frame.waits = True

    def _stands(
        self, strand: Strand, spot: Spot, channel: Channel, handling: Handling = "keep"
    ) -> Lane:
        lane = strand.lane((channel, handling, spot.text), channel, handling)
        if not lane.parts:
            lane.part().wholes.append(spot)
        self.touched.append(("stands", lane, lane.part(), spot))
        return lane

    def _annotation(self, strand: Strand, part: Part, frame: Frame, path: Path, node: Any) -> None:
        for place, text in strings(node, path):
            self._stands(strand, Spot(frame, place, text), "other")
        if isinstance(node, dict) and isinstance(node.get("url_citation"), dict):
            path, node = (*path, "url_citation"), node["url_citation"]
        for key in ("start_index", "end_index", "index") if isinstance(node, dict) else ():
            if isinstance(offset := node.get(key), int) and offset >= 0:
                part.marks.append(mark := Mark(frame, (*path, key), offset))
                self.touched.append(("marks", strand.content, part, mark))

    def _unknown(
        self,
        strand: Strand,
        frame: Frame,
        root: Path,
        value: Any,
        handling: Handling,
        channel: Channel = "other",
    ) -> None:
        """A field that this format does not define. Strings at the same place in it are joined."""
        name = str(root[-1])
        if name in _COPIES and not is_blank(value):
            strand.copies.append((frame, root))
            frame.waits = True
        for path, text in strings(value, root, name):
            if self._note and self._note in text and handling == "drop":  # an echo of the prompt
                frame.set(
                    path, text := text.replace(f"\n\n{self._note}", "").replace(self._note, "")
                )
            key = (handling, *(step for step in path[len(root) - 1 :] if isinstance(step, str)))
            lane = strand.lane(key, channel, handling)
            lane.is_listed = True
            lane.part().pieces.append(spot := Spot(frame, path, text))
            if handling == "drop":
                lane.roots.append((frame, root))
                self.touched.append(("extra", lane, lane.part(), spot))
            else:
                frame.waits = True

    def draft(self) -> Draft:
        choices: list[Choice] = []
        for index in sorted(self._strands) or [0]:
            strand = self._strand(index)
            self._settle_handling(index, strand)
            lanes = [strand.content, *strand.lanes.values()]
            passages: list[Passage] = []
            strand.sources = []
            for lane in lanes if choices else [*lanes, *self._shared.lanes.values()]:
                own, *others = lane.passages()
                if own.text or lane is strand.content:
                    passages += [own, *others]
                    strand.sources += [lane, *[None] * len(others)]
            choices.append(Choice(tuple(passages), tuple(self.calls(index))))
        return tuple(choices)

    def render(self, verdicts: Sequence[Verdict], blocked_message: str) -> bytes:
        """All that has not yet left, as the verdicts on `draft()` would have it."""
        blocked, additions = [], []
        for index, verdict in zip(sorted(self._strands), verdicts, strict=True):
            if verdict.blocked:
                blocked.append(index)
            elif verdict.revisions or self.left:
                additions += self._revise(self._strands[index], verdict)
        if blocked or any(verdict.revisions for verdict in verdicts):
            for frame, path in self._shared.copies:
                drop(frame, path)
        frames = additions + self.frames[self.left :]
        if blocked:
            for lane in self._shared.lanes.values():
                for frame, path in lane.roots:
                    drop(frame, path)
            frames = self._blocked(frames, blocked, blocked_message)
        return b"".join([self.emit(frame) for frame in frames])

    def _revise(self, strand: Strand, verdict: Verdict) -> list[Frame]:
        additions = []
        for frame, path in strand.copies if verdict.revisions else ():
            drop(frame, path)
        for number, lane in enumerate(strand.sources):
            revision = verdict.revisions.get(number)
            if lane and revision and lane.handling == "drop":
                for frame, path in lane.roots:
                    drop(frame, path)
            elif lane and (
                revision or any(part.released or part.sent for part in lane.parts.values())
            ):
                try:
                    unplaced = list(lane.write(revision or Revision(lane.text)))
                except SentTooMuch:
                    raise BrokenStream("text that had left was then changed") from None
                additions += [self.text_frame(lane, part, text) for part, text in unplaced]
        return additions
