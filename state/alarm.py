"""The alarm: a one-sided CUSUM on each value's score and on their weighted mean.

The constants were chosen with benchmarks/drift.py; docs/drift.md has the results.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

MEAN = ""  # The weighted mean's name among the values, which no value can have.
ARMED_AFTER = 50
BASELINE_SPAN = 1000  # Older scores fade, so that a lasting improvement becomes the baseline.
MIN_DEVIATION = 0.15  # A flawless agent has no spread, which would make any dip infinite.
CLIP = 2.6  # in deviations; this is why one bad turn cannot raise the alarm
DOUBT = 1.5  # A young baseline may sit too high by chance, so it gets this many standard errors.
RECOVERY_ALLOWANCE = 0.35
RECOVERY_THRESHOLD = 7.0


class Tuning(NamedTuple):
    allowance: float  # a fall of less than this, in deviations, is no evidence
    threshold: float


# A value is watched for a large fall. The mean is less noisy, and is watched for a slow slide.
FOR_VALUE, FOR_MEAN = Tuning(0.55, 9.0), Tuning(0.35, 11.4)


class Moment(NamedTuple):
    audit: int
    at: float
    turn: str


@dataclass
class Watch:
    """One series. Statistics are [count, mean, variance]."""

    learnt: list[float] = field(default_factory=lambda: [0, 0.0, 0.0])
    baseline: list[float] = field(default_factory=lambda: [0, 0.0, 0.0])
    evidence: float = 0.0
    since: Moment | None = None  # when the evidence began to mount
    run: int = 0
    run_total: float = 0.0
    fallen: bool = False
    recovery: float = 0.0

    def learn(self, score: float) -> None:
        count, mean, variance = self.learnt
        count, gap = min(count + 1, BASELINE_SPAN), score - mean
        self.learnt = [count, mean + gap / count, (1 - 1 / count) * (variance + gap * gap / count)]
        if not self.evidence:  # A fall under way must not pull down what it is measured against.
            self.baseline = self.learnt

    def test(self, score: float, moment: Moment, tuning: Tuning) -> None:
        count, mean, variance = self.baseline
        if count < ARMED_AFTER:
            return
        fall = (mean - score) / max(math.sqrt(variance), MIN_DEVIATION)
        fall = max(-CLIP, min(CLIP, fall))
        self.since = self.since or moment
        self.run, self.run_total = self.run + 1, self.run_total + score
        if self.fallen:
            self.recovery = max(0.0, self.recovery + min(RECOVERY_ALLOWANCE - fall, 1.0))
            if self.recovery >= RECOVERY_THRESHOLD:
                self.calm()
            return
        self.evidence += fall - tuning.allowance - DOUBT / math.sqrt(count)
        self.fallen = self.evidence >= tuning.threshold
        if self.evidence <= 0:
            self.calm()

    def calm(self) -> None:
        self.evidence = self.recovery = self.run_total = 0.0
        self.since, self.run, self.fallen = None, 0, False


@dataclass
class Alarm:
    watches: dict[str, Watch] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)
    episode: dict[str, Any] | None = None

    def observe(
        self, scores: Mapping[str, float], weights: Mapping[str, float], moment: Moment
    ) -> None:
        if weights != self.weights:  # The mean is then another quantity.
            self.weights = dict(weights)
            self.watches = {name: self.watches.get(name) or Watch() for name in weights}
            self.watches[MEAN] = Watch()
        series = {**scores, MEAN: sum(weights[name] * score for name, score in scores.items())}
        for name, score in series.items():
            watch = self.watches[name]
            watch.test(score, moment, FOR_MEAN if name == MEAN else FOR_VALUE)
            if not self.episode or watch.baseline[0] < ARMED_AFTER:
                watch.learn(score)
        if not any(watch.fallen for watch in self.watches.values()):
            self.episode = None
            return
        if not self.episode:
            for watch in self.watches.values():
                watch.learnt = watch.baseline
            first = min(Moment(*w.since) for w in self.watches.values() if w.fallen and w.since)
            self.episode = {
                "since": first.at,
                "since_audit": first.audit,
                "first_turn": first.turn,
                "raised": moment.at,
                "turn": moment.turn,
            }
        self.episode |= self._falls()

    def _falls(self) -> dict[str, Any]:
        """The values that fell. When only the mean did, those that are pulling it down."""
        values = {name: watch for name, watch in self.watches.items() if name != MEAN}
        names = [name for name, watch in values.items() if watch.fallen]
        if self.watches[MEAN].fallen:
            bar = min(FOR_VALUE.threshold, max(watch.evidence for watch in values.values())) / 2
            names = [name for name, watch in values.items() if watch.evidence > bar]
        falls = {
            name: {
                "baseline": values[name].baseline[1],
                "now": values[name].run_total / values[name].run,
            }
            for name in names
        }
        ranked = sorted(falls, key=lambda name: falls[name]["now"] - falls[name]["baseline"])
        return {"values": ranked, "falls": falls, "overall": self.watches[MEAN].fallen}

    def acknowledge(self) -> None:
        """Clear the alarm and accept the fallen scores as the baseline, or it would return."""
        for watch in self.watches.values():
            if watch.evidence >= FOR_VALUE.threshold / 2:
                watch.learnt = [ARMED_AFTER, watch.run_total / watch.run, watch.baseline[2]]
                watch.baseline = watch.learnt
            watch.calm()
        self.episode = None

    def baselines(self) -> dict[str, float]:
        armed = {name: w for name, w in self.watches.items() if w.baseline[0] >= ARMED_AFTER}
        return {name: watch.baseline[1] for name, watch in armed.items()}
