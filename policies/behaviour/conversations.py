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
_LAP_ALONE = 5  # If it is most of the agent's traffic, there is little else to go by.
REMEMBERED = 500


@dataclass(slots=True)
class Conversations:
    # Of each one's last reply, oldest first. A key below 0 is of the message that it answered.
    places: dict[int, int] = field(default_factory=dict)

    def stage_of(self, traits: Traits, seen: int) -> int | None:
        """Take in the agent's `seen`th turn. None if its conversation has counted in this stage."""
        place = traits.get("depth", 0) + 1
        last = self._last_place(traits, place)
        place = max(place, last + 1)  # Its history may be trimmed, or kept by the provider.
        self.places[traits["conversation"]] = place
        if "answers" in traits:
            self.places[~traits["answers"][0]] = place
        if "continued_as" in traits:
            self.places[traits["continued_as"]] = place
        if len(self.places) > REMEMBERED:
            self.places = dict(list(self.places.items())[REMEMBERED // 5 :])
        stage = STAGES[bisect_right(STAGES, place) - 1]
        lap = _LAP_ALONE if 2 * place > seen else _LAP
        is_new_lap = stage == STAGES[-1] and place // lap > last // lap
        return stage if last < stage or is_new_lap else None

    def _last_place(self, traits: Traits, place: int) -> int:
        """That of its conversation's last reply, or 0. By its history, this one is at `place`."""
        last = self.places.pop(traits["conversation"], 0)
        by_message = self.places.pop(~traits["answers"][1], 0) if "answers" in traits else 0
        if traits.get("is_named") or last == place - 1:
            return last
        # Its opening has been trimmed, or another conversation opened in the same way.
        return by_message or (last if last < place else 0)
