"""Shadow turns that await the Will, kept so that a crash loses none."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple

from policies.checks.enforcement import Finding
from policies.checks.screening import Screening
from policies.text import strict_json
from policies.text.patterns import Span
from policies.turn.draft import Choice, Message
from policies.turn.result import Attempt, Result
from state.db.database import Database, marks
from state.jobs.queue import LEASE_SECONDS
from state.record.turn import Exchange, Origin, TurnDetails, name_digest


class Waiting(NamedTuple):
    details: TurnDetails
    result: Result  # as far as the Will
    policy_version: str  # that made the result; none if no rule has run yet
    error: str | None = None
    is_erased: bool = False


def pack(waiting: Waiting) -> bytes:
    result, [attempt] = waiting.result, waiting.result.attempts
    return strict_json.dumps(
        {
            "noted": asdict(waiting.details),
            "policy": waiting.policy_version,
            "blocked_message": attempt.message or result.blocked_message,
            "conversation": [message[:2] for message in result.conversation],
            "screening": [result.screening.findings, result.screening.decision],
            "masked": result.masked,
            "findings": attempt.findings,
            "decisions": attempt.decisions,
            "drafts": [
                [choice.to_json() for choice in own] for own in (attempt.draft, attempt.fixed)
            ],
            "for_will": [[number, choice.to_json()] for number, choice in attempt.for_will.items()],
        }
    )


def _unpack(turn_id: str, agent: str, body: bytes, erased: int = 0) -> Waiting:
    packed = json.loads(body)
    if "more" in packed:
        return _of_format_1(turn_id, agent, packed)
    draft, fixed = (tuple(map(Choice.from_json, own)) for own in packed["drafts"])
    for_will = {number: Choice.from_json(choice) for number, choice in packed["for_will"]}
    result = Result(
        packed["blocked_message"],
        tuple(Message(role, text) for role, text in packed["conversation"]),
        Screening(_findings(packed["screening"][0]), packed["screening"][1]),
        packed["masked"],
        (
            Attempt(
                draft, _findings(packed["findings"]), tuple(packed["decisions"]), fixed, for_will
            ),
        ),
    )
    details = TurnDetails(**packed["noted"] | {"origin": Origin(*packed["noted"]["origin"])})
    return Waiting(details, result, packed["policy"], is_erased=bool(erased))


def _findings(rows: list[list[Any]]) -> tuple[Finding, ...]:
    return tuple(Finding(*row)._replace(span=row[4] and Span(*row[4])) for row in rows)


def _of_format_1(turn_id: str, agent: str, packed: dict[str, Any]) -> Waiting:
    facts, exchange, (user, model) = (
        packed["facts"],
        Exchange.from_words(packed["words"]),
        packed["more"],
    )
    details = TurnDetails(agent, facts["route"], "shadow", model, facts["json_mode"], id=turn_id)
    details.origin, details.provider, details.model = (
        Origin(user),
        facts["provider"],
        facts["model"],
    )
    details.seconds = {stage: spent / 1000 for stage, spent in facts["ms"].items()}
    unchecked = Attempt(exchange.draft, decisions=("failed",))
    result = Result("", tuple(exchange.conversation), attempts=(unchecked,))
    return Waiting(details, result, "", facts["error"])


def put(db: Database, details: TurnDetails, body: bytes, now: float) -> None:
    digests = details.origin.user_digest, details.origin.conversation_digest
    db.insert(
        "inbox (id, agent, due, user_digest, conversation_digest, erased, padding, body)",
        [
            (
                details.id,
                details.agent,
                now + LEASE_SECONDS,
                *digests,
                0,
                db.padding(len(body)),
                body,
            )
        ],
    )


def renew(db: Database, ids: Sequence[str], now: float) -> None:
    db.run(f"UPDATE inbox SET due = ? WHERE id IN ({marks(ids)})", now + LEASE_SECONDS, *ids)


def holds(db: Database, turn_id: str) -> bool:
    return bool(db.run("SELECT 1 FROM inbox WHERE id = ?", turn_id))


def has_orphans(db: Database, now: float) -> bool:
    return bool(db.run("SELECT 1 FROM inbox WHERE due <= ? LIMIT 1", now))


def adopt(db: Database, count: int, now: float) -> list[Waiting]:
    """Lease turns whose worker has gone."""
    rows = db.run(
        "UPDATE inbox SET due = ? WHERE id IN (SELECT id FROM inbox WHERE due <= ? "
        "ORDER BY id LIMIT ?) RETURNING id, agent, body, erased",
        *(now + LEASE_SECONDS, now, count),
    )
    return [_unpack(*row) for row in sorted(rows)]


def ids_of(
    db: Database, user: str | None, conversation: str | None, ids: Sequence[str]
) -> list[str]:
    query = (
        "SELECT id FROM inbox WHERE erased = 0 AND (user_digest = ? OR conversation_digest = ? "
        f"OR id IN ({marks(ids) or 'NULL'}))"
    )
    return [
        turn_id for (turn_id,) in db.run(query, name_digest(user), name_digest(conversation), *ids)
    ]


def erase(db: Database, ids: Sequence[str]) -> int:
    """The row stays without its words, and tells whoever records the turn to leave them out."""
    rows = db.run(f"SELECT id, agent, body FROM inbox WHERE id IN ({marks(ids) or 'NULL'})", *ids)
    for row in rows:
        details, result, version, *_ = _unpack(*row)
        [attempt], screening = result.attempts, result.screening
        bare = result._replace(
            conversation=(),
            screening=replace(
                screening, findings=[f._replace(span=None) for f in screening.findings]
            ),
            attempts=(
                Attempt(
                    (), tuple(f._replace(span=None) for f in attempt.findings), attempt.decisions
                ),
            ),
        )
        body = pack(Waiting(replace(details, origin=Origin(), hosted_tools=()), bare, version))
        db.run(
            "UPDATE inbox SET erased = 1, user_digest = NULL, conversation_digest = NULL, "
            "body = ? WHERE id = ?",
            *(body, details.id),
        )
    return len(rows)
