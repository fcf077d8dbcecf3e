"""Spirit's arithmetic: a moving average for each value, with drift and coherence."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from policies.answers import Score
from policies.language import Value

# For each value name, (m, z): the moving averages of its score and of the constant 1. Keeping
# weights out of them lets values, weights and beta be edited without distorting anything.
Averages = dict[str, tuple[float, float]]


class Reading(NamedTuple):
    coherence: int
    drift: float | None
    mean: float  # the weighted mean of the turn's scores


def weights_of(values: Sequence[Value]) -> dict[str, float]:
    total = sum(value.weight for value in values)
    return {value.name: value.weight / total for value in values}


def fold_in(
    averages: Averages, weights: Mapping[str, float], scores: Sequence[Score], beta: float
) -> Reading:
    """Update `averages` with one turn's scores, and measure the turn against what came before."""
    names = [score.value for score in scores]
    w, s, c, m, z = np.array(
        [(weights[name], score, confidence, *averages.get(name, (0, 0)))
         for name, score, confidence, _ in scores]
    ).T  # fmt: skip
    p, mu = w * s, w * m
    size = float(np.linalg.norm(p) * np.linalg.norm(mu))
    drift = min(2.0, max(0.0, 1 - float(p @ mu) / size)) if size > 1e-8 else None
    coherence = round((min(1.0, max(-1.0, float((p * c).sum()))) + 1) / 2 * 9 + 1)
    m, z = beta * m + (1 - beta) * s, beta * z + (1 - beta)
    averages.update(zip(names, zip(m.tolist(), z.tolist(), strict=True), strict=True))
    return Reading(coherence, drift, float(p.sum()))


def mu_of(averages: Averages, weights: Mapping[str, float]) -> dict[str, float]:
    return {name: w * averages[name][0] for name, w in weights.items() if name in averages}


def levels_of(averages: Averages, weights: Mapping[str, float]) -> dict[str, float]:
    return {name: averages[name][0] / averages[name][1] for name in weights if name in averages}
