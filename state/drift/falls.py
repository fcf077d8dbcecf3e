"""Where a fall has got to, which becomes the baseline when it is acknowledged."""

import math
import statistics
from collections.abc import Sequence

_CLEAR = 2.5  # standard errors


def end_of_fall(recent: Sequence[float], whole_mean: float) -> tuple[float, float]:
    """The level and the variance at which a fall ends, from its last scores and its mean."""
    count = len(recent)
    if count < 3:
        return whole_mean, 0.0
    places = range(count)
    slope, start = statistics.linear_regression(places, recent)
    squares = sum((score - start - slope * place) ** 2 for place, score in enumerate(recent))
    variance = squares / (count - 2)
    mean_error = math.sqrt(variance / count)
    if abs(slope) > _CLEAR * mean_error / statistics.pstdev(places):  # It is still sliding.
        end = start + slope * places[-1]
        return max(min(recent), min(max(recent), end)), variance
    mean = statistics.fmean(recent)
    # The mean of the whole fall is the less noisy, unless the scores have since moved on.
    has_moved_on = abs(mean - whole_mean) > _CLEAR * mean_error
    return mean if has_moved_on else whole_mean, variance
