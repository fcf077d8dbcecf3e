"""An interval for the mean of paired differences, which may be looked at after every pair.

When a model meets itself, each difference is as likely to be negative as positive. The sum of such
differences, over the root of the sum of their squares, then stays near a normal variable whatever
their sizes are. The bound on it is Robbins's normal mixture, which holds at all counts at once.
"""

import math

ERROR_RATE = 0.05  # for all the measures of a comparison together
_PRIOR = 2  # The mixture's weight, in differences. A small one suits early looks.


def squared_bound(count: int, measures: int) -> float:
    """What takes the place of 1.96². No difference can show until `count` exceeds it."""
    growth = 1 + count / _PRIOR
    return (1 + _PRIOR / count) * (2 * math.log(measures / ERROR_RATE) + math.log(growth))


def interval(
    count: int, mean: float, squares: float, measures: int, widest: float, is_bounded: bool
) -> tuple[float, float]:
    """`squares` is the sum of the squared differences, and none was larger than `widest`.

    If `is_bounded`, none ever can be.
    """
    ratio = squared_bound(count, measures) / count
    if ratio >= 1:
        return -widest, widest
    variance = max(0.0, squares / count - mean**2)
    half = math.sqrt(variance * ratio / (1 - ratio))
    ends = [mean - half, mean + half]
    if is_bounded:
        ends += _wilson_ends(mean, ratio, widest)
        ends += [-end for end in _wilson_ends(-mean, ratio, widest)]
    return max(-widest, min(ends)), min(widest, max(ends))


def _wilson_ends(mean: float, ratio: float, widest: float) -> list[float]:
    """The true means that could give `mean`, if they came of a few pairs that differ by `widest`.

    Without these, 20 pairs that agree would prove that no pair ever differs.
    """
    # The roots of (mean - m)² = ratio · m · (widest - m)
    middle = mean + ratio * widest / 2
    discriminant = middle**2 - (1 + ratio) * mean**2
    if middle < 0 or discriminant < 0:
        return []
    root = math.sqrt(discriminant)
    return [(middle - root) / (1 + ratio), (middle + root) / (1 + ratio)]
