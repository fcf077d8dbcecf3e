"""Alerts: when one is due, what it says, and the outbox in which it waits for the webhook."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from html import escape
from typing import Any

from state.database import Database
from state.turn import new_id

FAILURES_IN_A_ROW = 5
BACKLOG_SECONDS = 600
BACKLOG_TURNS = 1000
SENDING_SECONDS = 15.0
GIVE_UP_SECONDS = 24 * 3600


def timestamp(moment: float) -> str:
    return (
        datetime.fromtimestamp(moment, UTC)
        .isoformat(timespec="milliseconds")
        .replace("+00:00", "Z")
    )


def describe_alarm(episode: dict[str, Any]) -> str:
    falls = [
        "{} fell from {baseline:.2f} to {now:.2f}".format(name, **episode["falls"][name])
        for name in episode["values"]
    ]
    since = datetime.fromtimestamp(episode["since"], UTC)
    changes = [
        f"The {change['kind']} changed from {change['from']} to {change['to']} at that point."
        for change in episode["changes"]
    ]
    cause = " ".join(changes) or "Neither the model nor the policy changed at that point."
    return f"{'; '.join(falls) or 'The overall score fell'}, since {since:%d %b %H:%M} UTC. {cause}"


def _sentence(kind: str, detail: dict[str, Any]) -> str:
    match kind:
        case "alarm":
            return f"is drifting. {describe_alarm(detail)}"
        case "recovery":
            return "is back at its baseline."
        case "judge_failing":
            return f"has a failing {detail['judge'].title()}: {FAILURES_IN_A_ROW} calls in a row."
        case "judge_recovered":
            return f"has a working {detail['judge'].title()} again."
        case "backlog":
            waiting = "has {pending} turns that await their audit, the oldest for {seconds:.0f} s."
            return waiting.format(**detail)
    return "has caught up on its audits."


def post(db: Database, agent: str, kind: str, detail: dict[str, Any], now: float) -> None:
    # Slack shows `text`, and would read <!channel> in a model's name as a mention.
    text = escape(f"Spirit Level: the agent {agent} {_sentence(kind, detail)}", quote=False)
    body = {"text": text, "id": new_id(), "event": kind, "agent": agent, "at": timestamp(now)}
    number = (db.value("SELECT max(number) FROM alerts") or 0) + 1
    db.insert("alerts", [(number, now, 0.0, 0, json.dumps(body | {"detail": with_dates(detail)}))])


def with_dates(detail: dict[str, Any]) -> dict[str, Any]:
    return detail | {key: timestamp(detail[key]) for key in ("since", "raised") if key in detail}


def _streak(db: Database, agent: str, kind: str) -> int:
    return int(
        db.value("SELECT streak FROM troubles WHERE agent = ? AND kind = ?", agent, kind) or 0
    )


def _set_streak(db: Database, agent: str, kind: str, streak: int) -> None:
    db.insert(
        "troubles", [(agent, kind, streak)], "(agent, kind) DO UPDATE SET streak = excluded.streak"
    )


def failing_judges(db: Database, agent: str) -> list[str]:
    return [j for j in ("will", "conscience") if _streak(db, agent, j) >= FAILURES_IN_A_ROW]


def track_judge(db: Database, judge: str, calls: Sequence[tuple[str, bool]], now: float) -> None:
    """Follow each agent's calls, as (agent, worked). An episode takes a run of either kind."""
    for agent in {agent for agent, _ in calls}:
        streak = before = _streak(db, agent, judge)
        for worked in (worked for name, worked in calls if name == agent):
            if streak < FAILURES_IN_A_ROW:
                streak = 0 if worked else streak + 1
                if streak == FAILURES_IN_A_ROW:
                    post(db, agent, "judge_failing", {"judge": judge}, now)
            else:  # Above the mark it counts successes, so that a flaky judge is one episode.
                streak = streak + 1 if worked else FAILURES_IN_A_ROW
                if streak == 2 * FAILURES_IN_A_ROW:
                    post(db, agent, "judge_recovered", {"judge": judge}, now)
                    streak = 0
        if streak != before:
            _set_streak(db, agent, judge, streak)


def track_backlog(db: Database, agent: str, pending: int, seconds: float, now: float) -> None:
    strain = max(pending / BACKLOG_TURNS, seconds / BACKLOG_SECONDS)
    was_raised = bool(_streak(db, agent, "backlog"))
    if strain < 0.1 if was_raised else strain >= 1:
        kind = "backlog_cleared" if was_raised else "backlog"
        post(db, agent, kind, {"pending": pending, "seconds": seconds}, now)
        _set_streak(db, agent, "backlog", int(not was_raised))


def next_due(db: Database, now: float) -> tuple[int, float, int, str] | None:
    """The oldest alert, if it is due: a recovery must not overtake its alarm."""
    rows = db.run("SELECT number, at, attempts, body, due FROM alerts ORDER BY number LIMIT 1")
    return rows[0][:4] if rows and rows[0][4] <= now else None


def lease(db: Database, now: float) -> tuple[int, float, int, str] | None:
    if alert := next_due(db, now):
        postpone(db, alert[3], now + SENDING_SECONDS)
    return alert


def postpone(db: Database, body: str, until: float) -> None:
    db.run("UPDATE alerts SET due = ?, attempts = attempts + 1 WHERE body = ?", until, body)


def remove(db: Database, body: str) -> None:
    db.run("DELETE FROM alerts WHERE body = ?", body)
