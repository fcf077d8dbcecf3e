"""Everything that Spirit remembers of one agent, and how one audit changes it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from policies.answers import Score
from policies.language import Value
from state import spirit
from state.alarm import Alarm, Moment, Watch
from state.effect import Effect
from state.note import Note

# A model or policy is new if no audit this recent had it. Agents that mix models change none.
_FAMILIAR_FOR = 50
# The start of a fall is an estimate, so a change this many audits before it still counts.
_ONSET_SLACK = 15


class Audit(NamedTuple):
    """A scored turn, with the settings that it ran under."""

    scores: Sequence[Score]
    values: Sequence[Value]
    beta: float = 0.9
    steady: bool = True
    at: float = 0.0
    turn: str = ""
    model: str = ""
    policy: str = ""


class Event(NamedTuple):
    kind: str  # alarm, recovery, acknowledged, reset, note, model or policy
    detail: dict[str, Any]


@dataclass
class Memory:
    audited: int = 0
    averages: spirit.Averages = field(default_factory=dict)
    coherence: int | None = None
    drift: float | None = None
    note: Note = field(default_factory=Note)
    alarm: Alarm = field(default_factory=Alarm)
    effect: Effect = field(default_factory=Effect)
    familiar: dict[str, dict[str, int]] = field(default_factory=lambda: {"model": {}, "policy": {}})
    changes: list[dict[str, Any]] = field(default_factory=list)

    def take(self, audit: Audit) -> tuple[spirit.Reading, list[Event]]:
        self.audited += 1
        weights = spirit.weights_of(audit.values)
        reading = spirit.fold_in(self.averages, weights, audit.scores, audit.beta)
        self.coherence, self.drift = reading.coherence, reading.drift
        events = self._notice("model", audit.model) + self._notice("policy", audit.policy)

        levels = spirit.levels_of(self.averages, weights)
        if self.note.update(audit.values, levels, reading, self.audited, audit.steady):
            events.append(Event("note", {"values": list(self.note.advice)}))

        before = self.alarm.episode
        scores = {score.value: score.score for score in audit.scores}
        self.alarm.observe(scores, weights, Moment(self.audited, audit.at, audit.turn))
        if (episode := self.alarm.episode) and not before:
            onset = episode["since_audit"] - _ONSET_SLACK
            episode["changes"] = [change for change in self.changes if change["audit"] >= onset]
            events.append(Event("alarm", dict(episode)))
        elif before and not episode:
            events.append(Event("recovery", {"since": before["since"]}))
        return reading, events

    def _notice(self, kind: str, name: str) -> list[Event]:
        seen = self.familiar[kind]
        is_new = bool(seen) and name not in seen
        change = {
            "kind": kind,
            "from": next(reversed(seen), None),
            "to": name,
            "audit": self.audited,
        }
        seen = {
            key: n for key, n in seen.items() if key != name and self.audited - n < _FAMILIAR_FOR
        }
        self.familiar[kind] = seen | {name: self.audited}
        if not is_new:
            return []
        self.changes = [*self.changes[-9:], change]
        return [Event(kind, change)]

    def to_json(self) -> str:
        return json.dumps(self, default=vars)

    @classmethod
    def from_json(cls, text: str) -> "Memory":
        data = json.loads(text)
        watches = {name: Watch(**watch) for name, watch in data["alarm"]["watches"].items()}
        parts = {
            "note": Note(**data["note"]),
            "alarm": Alarm(**data["alarm"] | {"watches": watches}),
            "effect": Effect(**data["effect"]),
        }
        return cls(**data | parts)
