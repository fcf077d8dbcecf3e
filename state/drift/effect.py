"""The effect of coaching: coached conversations against those held out.

Each conversation counts once, with its mean score. Its turns are alike, and counting them
separately would report effects that are not there.
"""

import hashlib
import math
from dataclasses import dataclass, field
from typing import Any

MIN_CONVERSATIONS = 20
ARMS = ("coached", "holdout")


def is_held_out(agent: str, conversation: str, share: float) -> bool:
    digest = hashlib.sha256(f"{agent}\0{conversation}".encode()).digest()
    return int.from_bytes(digest[:8]) < share * 2**64


@dataclass
class Effect:
    # For each arm: the number of conversations, the sum of their means, and of the squares.
    sums: dict[str, list[float]] = field(default_factory=lambda: {arm: [0, 0, 0] for arm in ARMS})

    def add(self, arm: str, so_far: list[float] | None, score: float) -> list[float]:
        """Count a turn of a conversation that has [turns, total] so far; return its new pair."""
        turns, total = so_far or (0, 0.0)
        old = total / turns if turns else 0.0
        new = (total + score) / (turns + 1)
        count, first, second = self.sums[arm]
        self.sums[arm] = [count + (not turns), first + new - old, second + new * new - old * old]
        return [turns + 1, total + score]

    def estimate(self) -> dict[str, Any]:
        """Welch's 95% interval for the coached mean less the held-out mean."""
        sizes = {arm: int(self.sums[arm][0]) for arm in ARMS}
        report = {"conversations": sizes, "difference": None, "interval": None}
        if min(sizes.values()) < MIN_CONVERSATIONS:
            return report | {"summary": "not enough data yet"}
        means = []
        errors = []
        for count, first, second in (self.sums[arm] for arm in ARMS):
            means.append(first / count)
            errors.append(max(1e-12, second - first * first / count) / (count - 1) / count)
        freedom = sum(errors) ** 2 / sum(
            error**2 / (size - 1) for error, size in zip(errors, sizes.values(), strict=True)
        )
        student = 1.96 + 2.372 / freedom + 2.823 / freedom**2  # within 0.001 from 19 degrees up
        difference = means[0] - means[1]
        margin = student * math.sqrt(sum(errors))
        low, high = difference - margin, difference + margin
        if low > 0:
            summary = "coaching helps"
        elif high < 0:
            summary = "coaching harms"
        else:
            summary = "no clear effect"
        return report | {"difference": difference, "interval": [low, high], "summary": summary}
