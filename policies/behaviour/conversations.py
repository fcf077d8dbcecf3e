"""Which turns count. Those of one conversation are alike, so it counts once in each stage.

A stage is a stretch of a conversation, such as its 5th to 7th replies. Each stage is compared only
with itself. So its turns are independent of each other, and it does not matter how conversations
are interleaved, or that an opening differs from what follows.
"""

from bisect import bisect_right
from dataclasses import dataclass, field

from policies.behaviour.traits import Traits

# Where each begins. Odd and even places are both here, as calls and answers often take turns.
STAGES = (1, 2, 3, 5, 8, 13, 21, 34, 55, 89)
_LAP = 50  # In the last stage a conversation counts again after this many replies.
REMEMBERED = 500


@dataclass(slots=True)
class Conversations:
    places: dict[int, int] = field(default_factory=dict)  # of each one's last reply, oldest first

    def stage_of(self, traits: Traits) -> int | None:
        """Take in a turn. None if its conversation has already counted in this stage."""
        place = traits.get("depth", 0) + 1
        last = self.places.pop(traits["conversation"], 0)
        if traits.get("is_named"):
            place = max(place, last + 1)  # Its history may be trimmed, or kept by the provider.
        elif place <= last:
            last = 0  # It is another conversation, which opened in the same way.
        self.places[traits["conversation"]] = place
        if "continued_as" in traits:
            self.places[traits["continued_as"]] = place
        if len(self.places) > REMEMBERED:
            self.places = dict(list(self.places.items())[REMEMBERED // 5 :])
        stage = STAGES[bisect_right(STAGES, place) - 1]
        is_new_lap = stage == STAGES[-1] and place // _LAP > last // _LAP
        return stage if last < stage or is_new_lap else None
