"""Feed recorded turns to their agents' watchers: once each, in order, whichever worker does it.

The work is done from a snapshot, and outside the write lock. It is saved only if the bookmark has
not moved meanwhile, so all workers and replicas agree.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from policies.behaviour.traits import Traits
from policies.behaviour.watcher import Watcher
from state.alerting import alerts
from state.behaviour import reporting
from state.behaviour.shapes import ChangeRecord
from state.db.database import Database
from state.db.meta import get_meta, set_meta
from state.record import actions

BATCH = 2000
_BOOKMARK = "watched"
# Parsing only this part of a turn's facts takes a quarter of the time. No text can pass for it,
# since JSON escapes the quotes in a string.
_KEY = '"behaviour":'
_TRAITS = _KEY + '{"length":'
_DECODER = json.JSONDecoder()


class Bookmark(NamedTuple):
    turn: int  # the last that the watchers have had
    accepted: int  # how many changes operators have accepted, since that also alters a watcher


class Event(NamedTuple):
    agent: str
    at: float
    kind: str
    detail: Mapping[str, Any]


@dataclass
class Progress:
    start: Bookmark
    last_turn: int
    is_behind: bool  # More turns wait.
    rows: list[tuple[str, str, str]] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)


def advance(db: Database, now: float) -> Progress | None:
    """Work through the next batch of turns, writing nothing. None if there are none."""
    start = _bookmark(db)
    query = "SELECT seq, at, agent, facts FROM turns WHERE seq > ? ORDER BY seq LIMIT ?"
    rows = db.run(query, start.turn, BATCH)
    if not rows:
        return None
    by_agent: dict[str, list[tuple[int, float, Traits]]] = {}
    for turn, at, agent, facts in rows:
        if (place := facts.rfind(_TRAITS)) >= 0:
            traits, _ = _DECODER.raw_decode(facts, place + len(_KEY))
            by_agent.setdefault(agent, []).append((turn, at, traits))
    progress = Progress(start, rows[-1][0], is_behind=len(rows) == BATCH)
    for agent, turns in by_agent.items():
        _watch(db, agent, turns, progress, now)
    return progress


def _watch(
    db: Database, agent: str, turns: list[tuple[int, float, Traits]], progress: Progress, now: float
) -> None:
    watcher = _load(db, agent)
    record: ChangeRecord | None = None
    if watcher.change:
        record = reporting.behaviour_of(db, agent)["change"]
    for turn, at, traits in turns:
        earlier = watcher.change
        watcher.observe(turn, traits)
        if watcher.change is earlier:
            continue
        if watcher.change:
            record = reporting.change_record(db, watcher, watcher.change, None, now)
            progress.events.append(Event(agent, at, "behaviour_changed", record))
        elif record:
            detail = {"id": record["id"], "summary": record["summary"]}
            progress.events.append(Event(agent, at, "behaviour_returned", detail))
            record = None
    if watcher.change:
        record = reporting.change_record(db, watcher, watcher.change, record, now)
    progress.rows.append(_row(agent, watcher, record))


def save(db: Database, progress: Progress, now: float) -> None:
    """Nothing is saved if another worker, or an operator, came first."""
    if _bookmark(db) != progress.start:
        return
    _store(db, progress.rows, progress.start._replace(turn=progress.last_turn))
    for event in progress.events:
        _note(db, event)
        alerts.post(db, event.agent, event.kind, event.detail, now)


def accept(db: Database, agent: str, now: float, by: str = "", seen: str | None = None) -> bool:
    """False if there is no change, or if it is not the one that was `seen`."""
    change = reporting.behaviour_of(db, agent)["change"]
    if not change or seen not in (None, change["id"]):
        return False
    watcher = _load(db, agent)
    watcher.accept()
    bookmark = _bookmark(db)
    _store(db, [_row(agent, watcher, None)], bookmark._replace(accepted=bookmark.accepted + 1))
    detail = {"id": change["id"], "summary": change["summary"], "by": by}
    _note(db, Event(agent, now, "behaviour_accepted", detail))
    actions.note(db, now, by, "accept", agent, ", ".join(own["name"] for own in change["signals"]))
    return True


def _bookmark(db: Database) -> Bookmark:
    return Bookmark(*json.loads(get_meta(db, _BOOKMARK) or "[0, 0]"))


def _load(db: Database, agent: str) -> Watcher:
    stored = db.value("SELECT watcher FROM behaviour WHERE agent = ?", agent)
    return Watcher.from_json(json.loads(stored)) if stored else Watcher()


def _row(agent: str, watcher: Watcher, change: ChangeRecord | None) -> tuple[str, str, str]:
    report = json.dumps(reporting.report_of(watcher, change))
    return agent, report, json.dumps(watcher.to_json(), separators=(",", ":"))


def _store(db: Database, rows: list[tuple[str, str, str]], bookmark: Bookmark) -> None:
    replace = "(agent) DO UPDATE SET report = excluded.report, watcher = excluded.watcher"
    db.insert("behaviour (agent, report, watcher)", rows, replace)
    set_meta(db, _BOOKMARK, json.dumps(bookmark))


def _note(db: Database, event: Event) -> None:
    row = (event.agent, event.at, event.kind, json.dumps(event.detail))
    db.insert("events (agent, at, kind, detail)", [row])
