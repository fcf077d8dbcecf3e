"""The alarm: a one-sided CUSUM on each value's score and on their weighted mean.

The constants were chosen with benchmarks/drift.py; docs/drift.md has the results.
"""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from state.record.records import Episode, Fall

MEAN = ""  # The weighted mean's name among the values, which no value can have.
ARMED_AFTER = 50
BASELINE_SPAN = 1000  # Older scores fade, so that a lasting improvement becomes the baseline.
MIN_DEVIATION = 0.15  # A flawless agent has no spread, which would make any dip infinite.
CLIP = 2.6  # in deviations; this is why one bad turn cannot raise the alarm
DOUBT = 1.5  # A young baseline may sit too high by chance, so it gets this many standard errors.
RECOVERY_ALLOWANCE = 0.35
RECOVERY_THRESHOLD = 7.0
_SET_ASIDE = 32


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
    scale: str = ""  # how its scores were made

    @property
    def is_armed(self) -> bool:
        return self.baseline[0] >= ARMED_AFTER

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
    weights: dict[str, float] = field(default_factory=dict)  # of the values in the mean
    episode: Episode | None = None
    # Watches of other scales. A judge's fallback, say, must not erase what the judge has taught.
    aside: dict[str, Watch] = field(default_factory=dict)

    def align(self, weights: Mapping[str, float], scales: Mapping[str, str] = {}) -> None:
        """Follow an edit to the values, their weights or the way in which they are scored."""
        mean = self.watches.get(MEAN) or Watch()
        values = {name: self._watch(name, scales.get(name, "")) for name in weights}
        # A value joins the mean once its own baseline is known, so the mean's can be worked out.
        counted = [name for name, watch in values.items() if watch.is_armed] or list(values)
        total = sum(weights[name] for name in counted)
        shares = {name: weights[name] / total for name in counted}
        is_same = shares.keys() == self.weights.keys() and all(
            math.isclose(share, self.weights[name]) and values[name] is self.watches.get(name)
            for name, share in shares.items()
        )
        if not is_same:
            fallen = self.episode["values"] if self.episode else ()
            if fallen and not any(values.get(name) is self.watches.get(name) for name in fallen):
                mean.calm()  # What pulled it down has left it.
            parts = [(share, values[name]) for name, share in shares.items()]
            mean = _reweighed(mean, parts) if parts[0][1].is_armed else Watch()
        self.watches, self.weights = values | {MEAN: mean}, shares

    def _watch(self, name: str, scale: str) -> Watch:
        watch = self.watches.get(name) or Watch(scale=scale)
        if watch.scale == scale:
            return watch
        self.aside[f"{watch.scale} {name}"] = watch
        other = self.aside.pop(f"{scale} {name}", None) or Watch(scale=scale)
        self.aside = dict(list(self.aside.items())[-_SET_ASIDE:])
        return other

    @property
    def has_fallen(self) -> bool:
        return any(watch.fallen for watch in self.watches.values())

    def observe(
        self,
        scores: Mapping[str, float],
        weights: Mapping[str, float],
        moment: Moment,
        scales: Mapping[str, str] = {},
    ) -> None:
        self.align(weights, scales)
        series = {**scores, MEAN: sum(share * scores[name] for name, share in self.weights.items())}
        for name, score in series.items():
            watch = self.watches[name]
            watch.test(score, moment, FOR_MEAN if name == MEAN else FOR_VALUE)
            if not self.episode or not watch.is_armed:
                watch.learn(score)
        if not self.has_fallen:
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
                "changes": [],
                "values": [],
                "falls": {},
                "overall": False,
            }
        falls = self._falls()
        ranked = sorted(falls, key=lambda name: falls[name]["now"] - falls[name]["baseline"])
        self.episode.update(
            {"values": ranked, "falls": falls, "overall": self.watches[MEAN].fallen}
        )

    def _falls(self) -> dict[str, Fall]:
        """The values that fell. When the mean did, also those that are pulling it down."""
        values = {name: watch for name, watch in self.watches.items() if name != MEAN}
        names = [name for name, watch in values.items() if watch.fallen]
        if self.watches[MEAN].fallen:
            bar = min(FOR_VALUE.threshold, max(watch.evidence for watch in values.values())) / 2
            names = [name for name, watch in values.items() if watch.evidence > bar]
        return {
            name: {
                "baseline": values[name].baseline[1],
                "now": values[name].run_total / values[name].run,
            }
            for name in names
        }

    def acknowledge(self) -> None:
        """Clear the alarm and accept the fallen scores as the baseline, or it would return."""
        for watch in self.watches.values():
            if watch.evidence >= FOR_VALUE.threshold / 2:
                watch.learnt = [ARMED_AFTER, watch.run_total / watch.run, watch.baseline[2]]
                watch.baseline = watch.learnt
            watch.calm()
        self.episode = None

    def baselines(self) -> dict[str, float]:
        return {name: watch.baseline[1] for name, watch in self.watches.items() if watch.is_armed}


def _reweighed(mean: Watch, parts: list[tuple[float, Watch]]) -> Watch:
    """The mean under other weights keeps its evidence, and takes its baseline from its parts."""
    count = min(watch.baseline[0] for _, watch in parts)
    level = sum(share * watch.baseline[1] for share, watch in parts)
    variance = max(mean.baseline[2], sum(share**2 * watch.baseline[2] for share, watch in parts))
    mean.run_total += mean.run * (level - mean.baseline[1])
    mean.learnt = mean.baseline = [count, level, variance]
    return mean


def id_of(episode: Episode) -> str:
    """It changes with the values, so that no one acknowledges a fall that they have not seen."""
    return hashlib.sha256(
        repr([episode["turn"], episode["raised"], sorted(episode["values"])]).encode()
    ).hexdigest()[:16]
