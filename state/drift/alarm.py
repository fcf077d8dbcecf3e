"""The alarm: a one-sided CUSUM on each value's score and on their weighted mean.

The constants were chosen with benchmarks/drift.py; docs/measurements.md has the results.
"""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from state.drift.falls import end_of_fall
from state.drift.shapes import Episode, Fall

MEAN = ""  # The weighted mean's name among the values, which no value can have.
ARMED_AFTER = 50
BASELINE_SPAN = 1000  # Older scores fade, so that a lasting improvement becomes the baseline.
MIN_DEVIATION = 0.15  # A flawless agent has no spread, which would make any dip infinite.
CLIP = 2.6  # in deviations; this is why one bad turn cannot raise the alarm
DOUBT = 1.5  # A young baseline may sit too high by chance, so it gets this many standard errors.
RECOVERY_ALLOWANCE = 0.35
RECOVERY_THRESHOLD = 7.0
_SET_ASIDE = 32
_RECENT_SCORES = 30
# The start of a fall is uncertain by up to this many audits, over the square of its depth
# in deviations.
_ONSET_DOUBT = 120


class Tuning(NamedTuple):
    allowance: float  # a fall of less than this, in deviations, is no evidence
    threshold: float


# A value is watched for a large fall. The mean is less noisy, and is watched for a slow slide.
FOR_VALUE = Tuning(0.55, 9.0)
FOR_MEAN = Tuning(0.35, 11.4)


class Moment(NamedTuple):
    audit: int
    at: float
    turn: str


class FurtherFall(Episode):
    alarm: str  # the ID of the alarm that it joined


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
    recent: list[float] = field(default_factory=list)  # the last scores of the run
    is_announced: bool = False  # whether an alert has told of this fall
    is_accepted: bool = False  # whether an operator has acknowledged a fall

    @property
    def is_armed(self) -> bool:
        return self.baseline[0] >= ARMED_AFTER

    @property
    def deviation(self) -> float:
        return max(math.sqrt(self.baseline[2]), MIN_DEVIATION)

    @property
    def run_mean(self) -> float:
        return self.run_total / self.run

    def may_hide(self, audits: int) -> bool:
        """Whether its noise could have hidden its fall for so many audits."""
        depth = self.baseline[1] - self.run_mean
        return audits * depth**2 < _ONSET_DOUBT * self.baseline[2]

    def learn(self, score: float) -> None:
        count, mean, variance = self.learnt
        count = min(count + 1, BASELINE_SPAN)
        gap = score - mean
        self.learnt = [count, mean + gap / count, (1 - 1 / count) * (variance + gap * gap / count)]
        if not self.evidence:  # A fall under way must not pull down what it is measured against.
            self.baseline = self.learnt

    def test(self, score: float, moment: Moment, tuning: Tuning) -> None:
        count, mean, _ = self.baseline
        if count < ARMED_AFTER:
            return
        fall = max(-CLIP, min(CLIP, (mean - score) / self.deviation))
        self.since = self.since or moment
        self.run += 1
        self.run_total += score
        self.recent = [*self.recent, score][-_RECENT_SCORES:]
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
        self.since = None
        self.run = 0
        self.recent = []
        self.fallen = self.is_announced = False

    def accept(self) -> None:
        """Make the place where the fall has ended the baseline."""
        level, variance = end_of_fall(self.recent, self.run_mean)
        self.learnt = self.baseline = [ARMED_AFTER, level, max(variance, self.baseline[2])]
        self.is_accepted = True


@dataclass
class Alarm:
    watches: dict[str, Watch] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)  # of the values in the mean
    episode: Episode | None = None
    # Watches of other scales. A judge's fallback, say, must not erase what the judge has taught.
    aside: dict[str, Watch] = field(default_factory=dict)
    for_mean: dict[str, float] = field(default_factory=dict)  # each value's newest unused score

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
            self.for_mean = {}
            fallen = self.episode["values"] if self.episode else ()
            if fallen and not any(values.get(name) is self.watches.get(name) for name in fallen):
                mean.calm()  # What pulled it down has left it.
            parts = [(share, values[name]) for name, share in shares.items()]
            mean = _reweighed(mean, parts) if parts[0][1].is_armed else Watch()
        self.watches = values | {MEAN: mean}
        self.weights = shares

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
        series = dict(scores)
        # A mean of fewer values would be another series, so it waits until each has been scored.
        self.for_mean |= scores
        if self.weights.keys() <= self.for_mean.keys():
            series[MEAN] = sum(share * self.for_mean[name] for name, share in self.weights.items())
            self.for_mean = {}
        for name, score in series.items():
            watch = self.watches[name]
            watch.test(score, moment, FOR_MEAN if name == MEAN else FOR_VALUE)
            if not self.episode or not watch.is_armed:
                watch.learn(score)
        if not self.has_fallen:
            self.episode = None
            return
        is_new = not self.episode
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
        self._list_falls(self.episode)
        if is_new:
            for name in self.episode["values"]:
                self.watches[name].is_announced = True

    def _list_falls(self, episode: Episode) -> None:
        """The values that fell, and those that are falling with them. The deepest comes first."""
        values = {name: watch for name, watch in self.watches.items() if name != MEAN}
        has_mean_fallen = self.watches[MEAN].fallen
        bar = min(FOR_VALUE.threshold, max(watch.evidence for watch in values.values())) / 2
        falls: dict[str, Fall] = {}
        for name, watch in values.items():
            # In a long alarm, a sound value would pass the bar now and then by chance.
            began_with_it = watch.since and Moment(*watch.since).at <= episode["raised"]
            if watch.fallen or (watch.evidence > bar and (has_mean_fallen or began_with_it)):
                falls[name] = {"baseline": watch.baseline[1], "now": watch.run_mean}
        episode["values"] = sorted(falls, key=lambda n: falls[n]["now"] - falls[n]["baseline"])
        episode["falls"] = falls
        episode["overall"] = has_mean_fallen

    def further_falls(self, moment: Moment) -> list[FurtherFall]:
        """Values that have just fallen during the alarm, each as an episode of its own."""
        episode = self.episode
        if not episode:
            return []
        further: list[FurtherFall] = []
        for name in episode["values"]:
            watch = self.watches[name]
            if watch.is_announced or not (watch.fallen and watch.since):
                continue
            # Once several are told of, the stragglers of that same fall would only repeat the news.
            is_general = sum(own.is_announced for own in self.watches.values()) > 1
            watch.is_announced = True
            start = Moment(*watch.since)
            if is_general and watch.may_hide(start.audit - episode["since_audit"]):
                continue
            onset = episode["onsets"][name]
            further.append(
                {
                    **onset,
                    "alarm": id_of(episode),
                    "first_turn": start.turn,
                    "raised": moment.at,
                    "turn": moment.turn,
                    "values": [name],
                    "falls": {name: episode["falls"][name]},
                    "overall": False,
                    "onsets": {name: onset},
                }
            )
        return further

    def keep_only(self, weights: Mapping[str, float]) -> None:
        """Drop the values that have left the policy, without waiting for an audit."""
        if weights:
            self.align(weights, {name: watch.scale for name, watch in self.watches.items()})
        else:
            self.watches = {}
            self.weights = {}
        if self.episode and self.has_fallen:
            self._list_falls(self.episode)
        else:
            self.episode = None

    def acknowledge(self) -> None:
        """Clear the alarm and accept the fallen scores as the baseline, or it would return."""
        named = self.episode["values"] if self.episode else ()
        for name, watch in self.watches.items():
            if watch.run and (name in named or watch.evidence >= FOR_VALUE.threshold / 2):
                watch.accept()
            watch.calm()
        self.episode = None

    def baselines(self) -> dict[str, float]:
        return {name: watch.baseline[1] for name, watch in self.watches.items() if watch.is_armed}


def _reweighed(mean: Watch, parts: list[tuple[float, Watch]]) -> Watch:
    """The mean under other weights keeps its evidence, and takes its baseline from its parts."""
    count = min(watch.baseline[0] for _, watch in parts)
    level = sum(share * watch.baseline[1] for share, watch in parts)
    variance = max(mean.baseline[2], sum(share**2 * watch.baseline[2] for share, watch in parts))
    shift = level - mean.baseline[1]
    mean.run_total += mean.run * shift
    mean.recent = [score + shift for score in mean.recent]
    mean.learnt = mean.baseline = [count, level, variance]
    return mean


def id_of(episode: Episode) -> str:
    """It changes with the values, so that no one acknowledges a fall that they have not seen."""
    if joined := episode.get("alarm"):
        return str(joined)
    facts = [episode["turn"], episode["raised"], sorted(episode["values"])]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
