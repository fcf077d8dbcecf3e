"""Fisher's exact test: whether two shares differ by more than chance would make them."""

import math
from typing import NamedTuple

_NEGLIGIBLE = 1e-4


class Share(NamedTuple):
    hits: int
    total: int

    @property
    def rate(self) -> float:
        return self.hits / self.total if self.total else 0.0


def surprise(first: Share, second: Share) -> float:
    """-ln of the one-sided p-value. It is 7 at one in a thousand, and 14 at one in a million."""
    if not (first.total and second.total) or first.rate == second.rate:
        return 0.0
    low, high = (first, second) if first.rate < second.rate else (second, first)
    chance = _ln_choose(*low) + _ln_choose(*high)
    chance -= _ln_choose(low.hits + high.hits, low.total + high.total)
    # The tables that are more extreme, each as a multiple of the one before it.
    tail = term = 1.0
    for moved in range(min(low.hits, high.total - high.hits)):
        term *= (low.hits - moved) / (low.total - low.hits + moved + 1)
        term *= (high.total - high.hits - moved) / (high.hits + moved + 1)
        tail += term
        if term < _NEGLIGIBLE:
            break
    return -chance - math.log(tail)


def likelihood(share: Share) -> float:
    """ln of the chance of its turns, in their order, averaged over every possible rate."""
    misses = share.total - share.hits
    return math.lgamma(share.hits + 0.5) + math.lgamma(misses + 0.5) - math.lgamma(share.total + 1)


def _ln_choose(chosen: int, total: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)
