"""An agent's `behaviour`, as it is stored and as the API gives it."""

from typing import Literal, TypedDict

from policies.behaviour.describing import Moved, Usual
from policies.causes.wording import Examples, Explanation


class ChangeRecord(Explanation):
    id: str
    since: str
    noticed: str
    summary: str
    signals: list[Moved]
    cause: str  # the explanation, in sentences
    stage: int  # It was seen in this reply of its conversations, counting from 1.
    compared: int  # how many turns since the onset its figures rest on
    turns: Examples


class Behaviour(TypedDict):
    state: Literal["off", "learning", "steady", "changed"]
    turns: int
    usual: Usual | None
    change: ChangeRecord | None
