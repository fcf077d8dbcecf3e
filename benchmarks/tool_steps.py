"""Simulate the alarm where most audits lack some values, as `checks` makes them in a tool loop.

python -m benchmarks.tool_steps [--runs 100] [--seed 0]
"""

import argparse
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator, default_rng

from benchmarks.drift import CALM, CHANGE_AT, FALLS, NAMES, VALUES, WATCHED, judged
from policies.judging.answers import Score
from state.drift.memory import Audit, Memory

CALM_ANSWERS = 500


class Traffic(NamedTuple):
    steps: float  # tool steps before each answer, on average
    answer_values: list[str]  # A tool step is scored on the first value alone.
    gap: float = 0.0  # how much worse that value usually is on an answer than on a step


TRAFFIC = {
    "no tool steps": Traffic(0, NAMES),
    "4 steps to an answer": Traffic(4, NAMES),
    "4 steps, scored 0.5 above the answers": Traffic(4, NAMES, gap=0.5),
    "4 steps, and no reply has every value": Traffic(4, NAMES[1:]),
}


def alarms(rng: Generator, traffic: Traffic, falls: list[Any]) -> Iterator[int]:
    """The numbers of the answers at which the alarm is raised. `falls` has one for each."""
    memory = Memory()
    for number, fall in enumerate(falls, 1):
        means = np.full(len(NAMES), CALM) - fall
        steps = rng.geometric(1 / (1 + traffic.steps)) - 1
        replies = [(NAMES[:1], means)] * steps
        replies.append((traffic.answer_values, means - [traffic.gap, 0, 0, 0]))
        for names, own in replies:
            scored = zip(NAMES, judged(rng, own), strict=True)
            scores = [Score(name, score, 1) for name, score in scored if name in names]
            _, events = memory.take(Audit(scores, VALUES))
            if any(event.kind == "alarm" for event in events):
                yield number


def delay(rng: Generator, traffic: Traffic, fall: Callable[[int], Any]) -> float:
    falls = [0] * CHANGE_AT + [fall(number) for number in range(1, WATCHED + 1)]
    later = (number - CHANGE_AT for number in alarms(rng, traffic, falls) if number > CHANGE_AT)
    return next(later, np.inf)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = default_rng(options.seed)
    runs = range(options.runs)
    for title, traffic in TRAFFIC.items():
        false = np.mean([any(alarms(rng, traffic, [0] * CALM_ANSWERS)) for _ in runs])
        print(f"{title}\n  calm runs of {CALM_ANSWERS} answers with a false alarm: {false:.0%}")
        for name, (fall, _) in FALLS.items():
            delays = [delay(rng, traffic, fall) for _ in runs]
            missed = np.isinf(delays).sum()
            print(f"  {name}: median {np.median(delays):g} answers, {missed} missed", flush=True)


if __name__ == "__main__":
    main()
