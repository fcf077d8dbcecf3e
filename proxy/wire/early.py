"""`stream: early`: let a reply's frames out, in order, as soon as no verdict could change them.

Whatever is still here when the stream ends goes out with the verdict, through `Reply.render`.
"""

import sys
from collections import deque
from dataclasses import dataclass, field

from policies.draft import Passage
from policies.enforcement import is_clean
from policies.gate import Gate
from policies.patterns import PatternTimeout
from policies.policy import Policy
from policies.predicates import Context
from proxy.wire.frames import Frame
from proxy.wire.lanes import Lane, Mark, Part, Spot
from proxy.wire.reply import Reply, Touch


@dataclass(slots=True)
class _Flow:
    """One lane on its way through a gate."""

    gate: Gate
    part: Part  # the one that is being written
    starts: dict[Part, int]
    ends: dict[Part, int] = field(default_factory=dict)
    read: int = 0
    unchecked: list[str] = field(default_factory=list)  # read, and not yet given to the gate
    cleared: str = ""  # by the gate, and not yet sent
    sent: int = 0

    def feed(self, part: Part, text: str) -> None:
        if part is not self.part:
            if part in self.starts:  # Interleaved parts are not read in the order they arrive.
                self.gate.freeze()
            else:
                self.ends[self.part] = self.starts[part] = self.read
                self.part = part
        self.read += len(text)
        self.unchecked.append(text)

    def check(self) -> None:
        if self.unchecked:
            text, self.unchecked = "".join(self.unchecked), []
            self.cleared += self.gate.feed(text)

    def take(self, part: Part, most: int = sys.maxsize) -> str:
        end = self.gate.locate(self.ends[part]) if part in self.ends else None
        size = most if end is None else min(most, max(0, end - self.sent))
        text, self.cleared = self.cleared[:size], self.cleared[size:]
        self.sent += len(text)
        part.sent.append(text)
        return text

    def locate(self, part: Part, offset: int) -> int | None:
        start = self.starts.get(part, self.read + 1)
        first, last = self.gate.locate(start), self.gate.locate(start + offset)
        return None if first is None or last is None else last - first


class Early:
    def __init__(self, reply: Reply, policy: Policy, context: Context) -> None:
        self._reply, self._policy, self._context = reply, policy, context
        self._flows: dict[Lane, _Flow] = {}
        self._clean: dict[Lane, bool] = {}
        self._queue: deque[tuple[Frame, list[Touch]]] = deque()
        self._is_stalled = False  # behind a frame that waits; text may still overtake it
        self._has_given_up = False
        self._out: list[bytes] = []

    def feed(self, data: bytes) -> bytes:
        """Take more of the provider's stream, and return what may now leave."""
        reply = self._reply
        # All frames are read before any is released. The gate then runs once for a burst, and
        # nothing counts as sent when a later frame turns out to be an error.
        arrived = [(frame, reply.touched) for frame in reply.feed(data)]
        if not self._has_given_up:
            try:
                self._take(arrived)
            except PatternTimeout:  # The verdict has more patience, and a thread to spend it in.
                self._has_given_up = True
        if reply.may_overtake and reply.left < len(reply.frames) and not reply.is_complete:
            for lane, flow in self._flows.items():
                if flow.cleared:
                    self._send_more(lane, flow.part, flow.take(flow.part))
        out, self._out = self._out, []
        return b"".join(out)

    def _take(self, arrived: list[tuple[Frame, list[Touch]]]) -> None:
        for _, touches in arrived:
            for role, lane, part, spot in touches:
                if role == "flows" and isinstance(spot, Spot):
                    self._flow(lane, part).feed(part, spot.text)
        for flow in self._flows.values():
            flow.check()
        if not self._is_stalled:
            self._queue += arrived
            self._release()

    def _flow(self, lane: Lane, part: Part) -> _Flow:
        if (flow := self._flows.get(lane)) is None:
            # Whether reasoning is signed, and so must not be mended, shows only at its end.
            like = Passage(lane.channel, "", "keep" if lane.channel == "reasoning" else "mend")
            flow = self._flows[lane] = _Flow(
                Gate(self._policy, like, self._context), part, {part: 0}
            )
        return flow

    def _release(self) -> None:
        while self._queue:
            frame, touches = self._queue[0]
            ready = [self._is_ready(*touch) for touch in touches if touch[0] != "flows"]
            if frame.waits or False in ready:
                self._is_stalled = True
                self._queue.clear()
            if self._is_stalled or None in ready:
                return
            for touch in touches:
                self._settle(*touch)
            self._queue.popleft()
            self._out.append(self._reply.emit(frame))
            self._reply.left += 1

    def _is_ready(self, role: str, lane: Lane, part: Part, spot: Spot | Mark) -> bool | None:
        """True if it can leave now, False if not before the verdict, None if that is still open."""
        flow = self._flows.get(lane)
        if isinstance(spot, Mark):
            return bool(flow and flow.locate(part, spot.offset) is not None) or None
        if (
            role == "extra"
        ):  # Only what every chunk repeats is known not to be part of a longer text.
            return spot.text == part.pieces[0].text and self._is_clean(
                lane, spot.text, spot.text * 2
            )
        if role == "stands":
            return self._is_clean(lane, spot.text) and (
                lane.channel != "tools" or not self._policy.tools
            )
        if lane.channel == "reasoning":
            return spot.text == part.text and self._is_clean(lane, spot.text)
        # A fix may still append to the last part, and a match may run on into the next.
        if not (flow and part in flow.ends and flow.locate(part, len(spot.text)) is not None):
            return None
        return spot.text == part.text

    def _is_clean(self, lane: Lane, text: str, *also: str) -> bool:
        if lane not in self._clean:
            self._clean[lane] = is_clean(
                self._policy, Passage(lane.channel, text, "keep", also), self._context
            )
        return self._clean[lane]

    def _settle(self, role: str, lane: Lane, part: Part, spot: Spot | Mark) -> None:
        flow = self._flows.get(lane)
        if not flow:
            return
        if isinstance(spot, Mark):
            spot.write(flow.locate(part, spot.offset) or 0)
        elif role == "flows":
            # A piece that has a successor takes only its own length, so clean frames stay whole.
            is_newest = spot is part.pieces[-1]
            spot.write(flow.take(part) if is_newest else flow.take(part, len(spot.text)))
            part.released += 1
        elif lane.channel == "reasoning":
            flow.gate.freeze()
            flow.cleared = ""
            part.sent.append(rest := spot.text[sum(map(len, part.sent)) :])
            self._send_more(lane, part, rest)
        else:
            self._send_more(lane, part, flow.take(part))
            spot.write("".join(part.sent))

    def _send_more(self, lane: Lane, part: Part, text: str) -> None:
        if text:
            self._out.append(self._reply.emit(self._reply.text_frame(lane, part, text)))
