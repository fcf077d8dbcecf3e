"""The shapes of an alarm: as it is stored, and as the API and the pages are given it."""

from typing import NotRequired, TypedDict

from policies.causes.wording import Explanation

Change = TypedDict("Change", {"kind": str, "from": str | None, "to": str, "audit": int})


class Fall(TypedDict):
    baseline: float
    now: float  # the mean since it began to fall


class Onset(TypedDict):
    since: float
    since_audit: int
    changes: list[Change]
    explanation: NotRequired[Explanation]
    explained: NotRequired[int]  # how many audits since the onset that rests on


class Episode(Onset):
    first_turn: str
    raised: float
    turn: str
    values: list[str]
    falls: dict[str, Fall]
    overall: bool
    onsets: NotRequired[dict[str, Onset]]


class FallRecord(Fall, Explanation):
    since: str
    changes: list[Change]
    cause: str


class AlarmRecord(Explanation):
    id: str
    summary: str
    values: list[str]
    falls: dict[str, FallRecord]
    overall: bool
    since: str
    since_audit: int
    raised: str
    first_turn: str
    turn: str
    changes: list[Change]
