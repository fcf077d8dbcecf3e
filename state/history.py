"""Read recorded turns, in the shape that the admin API and `export` give them, and review them."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from policies import strict_json
from policies.diff import diff
from policies.enforcement import DECISIONS
from state import chain, tallies
from state.alerts import timestamp
from state.database import Database, Row, marks
from state.turn import Exchange

TO_REVIEW = ("blocked", "escalated")
PAGE = 50

_SELECT = """
SELECT t.seq, t.id, t.at, t.agent, t.decision, t.policy_version, t.facts, t.hash, p.outline,
       x.body, x.reasons, x.comment, a.result, r.at, r.verdict, r.expect, q.seq
FROM turns t LEFT JOIN policies p ON p.version = t.policy_version
LEFT JOIN texts x ON x.seq = t.seq LEFT JOIN audits a ON a.seq = t.seq
LEFT JOIN reviews r ON r.seq = t.seq LEFT JOIN queue q ON q.seq = t.seq
"""
_outline = lru_cache(maxsize=64)(json.loads)


@dataclass(frozen=True, slots=True)
class Filter:
    agent: str | None = None
    decisions: Sequence[str] = DECISIONS
    rule: str | None = None
    since: float | None = None
    until: float | None = None
    before: int | None = None  # a turn's number: the cursor for paging
    reviewed: bool | None = None
    limit: int = PAGE


def seq_of(db: Database, turn_id: str) -> int | None:
    is_plausible = turn_id.isascii() and turn_id.isalnum()
    return db.value("SELECT seq FROM turns WHERE id = ?", turn_id) if is_plausible else None


def turn_by_id(db: Database, turn_id: str) -> dict[str, Any] | None:
    seq = seq_of(db, turn_id)
    return turns_at(db, [seq])[0] if seq else None


def turns_at(db: Database, seqs: Sequence[int], with_diff: bool = True) -> list[dict[str, Any]]:
    rows = (
        db.run(f"{_SELECT} WHERE t.seq IN ({marks(seqs)}) ORDER BY t.seq DESC", *seqs)
        if seqs
        else []
    )
    return [_shaped(row, with_diff) for row in rows]


def find(db: Database, wanted: Filter) -> list[int]:
    """The newest matching turns. One short index scan for each agent and decision."""
    low = chain.first_seq_from(db, wanted.since) if wanted.since else 0
    high = min(
        wanted.before or 2**62, chain.first_seq_from(db, wanted.until) if wanted.until else 2**62
    )
    table, by_rule = ("violations", "rule = ? AND") if wanted.rule else ("turns", "")
    if wanted.reviewed:
        return _find_reviewed(db, wanted, low, high)
    unreviewed = "AND NOT EXISTS (SELECT 1 FROM reviews r WHERE r.seq = t.seq)"
    reviewed = unreviewed if wanted.reviewed is False else ""
    query = (
        f"SELECT seq FROM {table} t WHERE {by_rule} agent = ? AND decision = ? "
        f"AND seq >= ? AND seq < ? {reviewed} ORDER BY seq DESC LIMIT ?"
    )
    rule = [wanted.rule] if wanted.rule else []
    found = [
        seq
        for agent in ([wanted.agent] if wanted.agent else tallies.known_agents(db))
        for decision in wanted.decisions
        for (seq,) in db.run(query, *rule, agent, decision, low, high, wanted.limit)
    ]
    return sorted(found, reverse=True)[: wanted.limit]


def _find_reviewed(db: Database, wanted: Filter, low: int, high: int) -> list[int]:
    """Reviews are few, so the search starts from them."""
    tests, values = [f"t.decision IN ({marks(wanted.decisions)})"], [*wanted.decisions]
    if wanted.agent:
        tests.append("t.agent = ?")
        values.append(wanted.agent)
    if wanted.rule:
        tests.append("EXISTS (SELECT 1 FROM violations v WHERE v.seq = t.seq AND v.rule = ?)")
        values.append(wanted.rule)
    query = (
        "SELECT r.seq FROM reviews r CROSS JOIN turns t WHERE t.seq = r.seq AND r.seq >= ? "
        f"AND r.seq < ? AND {' AND '.join(tests)} ORDER BY r.seq DESC LIMIT ?"
    )
    return [seq for (seq,) in db.run(query, low, high, *values, wanted.limit)]


def page_after(
    db: Database, seq: int, agent: str | None = None, reviewed: bool = False
) -> list[Row]:
    narrowed = (
        " AND t.seq IN (SELECT seq FROM reviews)" * reviewed
        + " AND t.agent || '' = ?" * bool(agent)
    )
    return db.run(
        f"{_SELECT} WHERE t.seq > ?{narrowed} ORDER BY t.seq LIMIT 200", seq, *filter(None, [agent])
    )


def oldest_first(
    db: Database, agent: str | None = None
) -> Iterator[tuple[dict[str, Any], Exchange | None]]:
    """Every turn, read in pages, so that no long transaction holds the database."""
    seq = 0
    while rows := page_after(db, seq, agent):
        seq = rows[-1][0]
        for row in rows:
            yield _shaped(row), Exchange.from_words(json.loads(row[9])) if row[9] else None


def reviewed_cases(db: Database, after: int, agent: str | None) -> tuple[int, list[dict[str, Any]]]:
    """One page of the reviewed turns as a corpus, and the cursor for the next; 0 at the end."""
    rows = page_after(db, after, agent, reviewed=True)
    turns = [_shaped(row, with_diff=False) for row in rows]
    cases = [
        {key: turn[key] for key in ("id", "agent", "system", "prompt", "tool_calls")}
        | {
            "reply": turn["draft"],
            "expect": turn["review"]["expect"],
            "comment": turn["review"]["comment"],
        }
        for turn in turns
        if not turn["erased"]
    ]
    return rows[-1][0] if rows else 0, cases


def review(db: Database, seq: int, verdict: str, expect: str, comment: str, now: float) -> None:
    db.run("DELETE FROM reviews WHERE seq = ?", seq)
    db.insert("reviews", [(seq, now, verdict, expect)])
    db.run("UPDATE texts SET comment = ? WHERE seq = ?", strict_json.dumps(comment), seq)


def _shaped(row: Row, with_diff: bool = True) -> dict[str, Any]:
    seq, turn_id, at, agent, decision, version, stored_facts, link, outline = row[:9]
    body, reasons, comment, audit, reviewed_at, verdict, expect, queued = row[9:]
    facts, words = json.loads(stored_facts), json.loads(body or "{}")
    turn = {"id": turn_id, "number": seq, "at": timestamp(at), "agent": agent, "decision": decision}
    turn |= facts | {"policy_version": version, "hash": link, "erased": not words}
    turn |= _said(words, with_diff and decision != "failed")
    for section in ("rules", "request_rules"):
        explanations = _outline(outline or "{}").get(section, {})
        turn[section] = [
            {"rule": rule, "severity": severity, "status": status, "span": None}
            | {"explanation": explanations.get(rule, "")}
            | words.get(section, {}).get(rule, {})
            for rule, severity, status in facts[section]
        ]
    turn["will"] = facts["will"] and {"decision": facts["will"], "reason": words.get("will")}
    unscored = dict.fromkeys(["scores", "coherence", "drift", "mu"])
    turn["audit"] = audit and unscored | json.loads(audit) | {
        "reasons": json.loads(reasons or "{}")
    }
    turn["audit_pending"] = queued is not None
    turn["review"] = verdict and {
        "verdict": verdict,
        "expect": expect,
        "comment": json.loads(comment or '""'),
        "at": timestamp(reviewed_at),
    }
    return turn


def _said(words: dict[str, Any], with_diff: bool) -> dict[str, Any]:
    if not words:
        gone = dict.fromkeys(["system", "prompt", "draft", "delivered", "note"])
        return gone | {"conversation": [], "tool_calls": [], "other_text": [], "diff": []}
    exchange = Exchange.from_words(words)
    latest = {message.role: message.text for message in exchange.conversation}
    draft = exchange.draft[0].text if exchange.draft else ""
    delivered = draft if words["delivered"] is None else words["delivered"]
    return {
        "system": latest.get("system", ""),
        "prompt": latest.get("user", ""),
        "conversation": [{"role": role, "text": text} for role, text, _ in exchange.conversation],
        "draft": draft,
        "delivered": delivered,
        "diff": diff(draft, delivered) if with_diff else [],
        "tool_calls": [
            {"name": call.name, "arguments": call.arguments, "kind": call.kind}
            for choice in exchange.draft[:1]
            for call in choice.calls
        ],
        "other_text": [
            {"choice": number, "channel": passage.channel, "text": passage.text}
            for number, choice in enumerate(exchange.draft)
            for passage in choice.passages
            if passage.text and (number or (passage.channel != "tools" and passage.text != draft))
        ],
        "note": words["note"],
    }
