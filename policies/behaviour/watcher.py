"""Learn how one agent usually replies, and notice a lasting change and its end."""

from dataclasses import dataclass, field
from typing import Any, Self

from policies.behaviour import steps
from policies.behaviour.conversations import Conversations
from policies.behaviour.fisher import Share, surprise
from policies.behaviour.history import History
from policies.behaviour.steps import Move
from policies.behaviour.traits import Traits

ARMED_AFTER = 100  # turns
MEMORY = 608  # turns of each stage. It is a multiple of every stride, and so is `_FORGOTTEN`.
_FORGOTTEN = 64  # at once
LEAD_IN = 120  # turns that a change keeps from before it, in which to look for its causes
_LEAST_RETURN = 16
# Surprises. A signal has moved at the first, and may be as usual below the second.
CLEAR = 9.0
_DOUBTFUL = 4.5


@dataclass(slots=True)
class Change:
    stage: int  # in which it was noticed
    first_turn: int
    noticed_turn: int
    column: str  # that showed it
    is_rise: bool
    lead_in: History


@dataclass(slots=True)
class Watcher:
    seen: int = 0
    conversations: Conversations = field(default_factory=Conversations)
    # By stage. During a change, `recent` begins at its onset and `usual` holds what came before.
    recent: dict[int, History] = field(default_factory=dict)
    usual: dict[int, History] = field(default_factory=dict)
    change: Change | None = None

    @property
    def is_armed(self) -> bool:
        longest = max(map(len, self.recent.values()), default=0)
        return self.seen >= ARMED_AFTER and longest >= steps.LEAST_BEFORE

    def observe(self, turn: int, traits: Traits) -> None:
        """Take in the turn with that number. Afterwards `change` may be another, or None."""
        self.seen += 1
        stage = self.conversations.stage_of(traits, self.seen)
        if stage is None:
            return
        history = self.recent.get(stage)
        if history is None:
            history = self.recent[stage] = History()
        history.add(turn, traits["length"], traits["signals"])
        count = len(history.turns)
        if count % steps.STRIDE:
            return
        if count > MEMORY:
            history = self.recent[stage] = history.part(_FORGOTTEN)
        if not self.change:
            if self.seen > ARMED_AFTER:
                self._look_for_change(stage, history)
        elif self.change.stage == stage:
            self._follow_change(self.change, history)

    def accept(self) -> None:
        """What has been seen since the change began becomes the usual."""
        self.change = None
        self.usual = {}
        for stage, history in self.recent.items():
            while step := steps.find_step(history):  # or it would be reported at once
                history = history.since(steps.start_of(step, history))
            self.recent[stage] = history

    def _look_for_change(self, stage: int, history: History) -> None:
        if step := steps.find_step(history, steps.windows_due(len(history))):
            first_turn = steps.start_of(step, history)
            self.usual = {key: own.before(first_turn) for key, own in self.recent.items()}
            self._begin(stage, step, first_turn)

    def _begin(self, stage: int, step: Move, first_turn: int) -> None:
        history = self.recent[stage]
        lead_in = history.before(first_turn).part(-LEAD_IN)
        noticed_turn = history.turns[-1]
        self.change = Change(stage, first_turn, noticed_turn, step.column, step.is_rise, lead_in)
        self.recent = {key: own.since(first_turn) for key, own in self.recent.items()}

    def _follow_change(self, change: Change, history: History) -> None:
        usual = self.usual[change.stage]
        windows = steps.windows_due(len(history))
        for window in windows:
            if _LEAST_RETURN <= window < len(history) and _is_back(change, usual, history, window):
                self._end(history.turns[-window])
                return
        # A change that no one has accepted must not hide the next one.
        if step := steps.find_step(history, windows):
            first_turn = steps.start_of(step, history)
            if _is_further(step, usual, history.since(first_turn)):
                self._begin(change.stage, step, first_turn)

    def _end(self, first_usual_turn: int) -> None:
        for stage, history in self.recent.items():
            usual = self.usual.get(stage) or History()
            self.recent[stage] = usual.then(history.since(first_usual_turn)).part(-MEMORY)
        self.change = None
        self.usual = {}

    def to_json(self) -> dict[str, Any]:
        change = self.change
        return {
            "seen": self.seen,
            "conversations": list(self.conversations.places),
            "places": list(self.conversations.places.values()),
            "recent": [[stage, history.to_json()] for stage, history in self.recent.items()],
            "usual": [[stage, history.to_json()] for stage, history in self.usual.items()],
            "change": change
            and {
                "stage": change.stage,
                "first_turn": change.first_turn,
                "noticed_turn": change.noticed_turn,
                "column": change.column,
                "is_rise": change.is_rise,
                "lead_in": change.lead_in.to_json(),
            },
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        places = dict(zip(stored["conversations"], stored["places"], strict=True))
        watcher = cls(stored["seen"], Conversations(places))
        watcher.recent = {stage: History.from_json(own) for stage, own in stored["recent"]}
        watcher.usual = {stage: History.from_json(own) for stage, own in stored["usual"]}
        if change := stored["change"]:
            watcher.change = Change(
                stage=change["stage"],
                first_turn=change["first_turn"],
                noticed_turn=change["noticed_turn"],
                column=change["column"],
                is_rise=change["is_rise"],
                lead_in=History.from_json(change["lead_in"]),
            )
        return watcher


def _is_back(change: Change, usual: History, history: History, window: int) -> bool:
    """Whether the latest turns are as usual, and not merely too few to show the change."""
    count = len(history)
    bits = history.column(change.column)
    latest = Share((bits >> count - window).bit_count(), window)
    earlier = Share(bits.bit_count() - latest.hits, count - window)
    if surprise(usual.share(change.column), latest) >= _DOUBTFUL:
        return False
    if surprise(earlier, latest) < CLEAR and window < steps.WINDOWS[-1]:
        return False
    return not steps.moves_between(usual, history.part(-window), CLEAR)


def _is_further(step: Move, usual: History, after: History) -> bool:
    """Whether a step during a change leads away from the usual, or just back towards it."""
    before = usual.share(step.column)
    now = after.share(step.column)
    return (now.rate > before.rate) == step.is_rise and surprise(before, now) >= CLEAR
