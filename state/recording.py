"""Append turns to the record, with all that must be on disk before their replies complete."""

import json
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from policies.answers import rule_scores
from state import alerts, audits, chain
from state.database import Database, marks
from state.tallies import Counts, Tally, latency_counts, token_counts
from state.turn import Turn, user_digest


@dataclass(frozen=True, slots=True)
class Sealed:
    """A turn, serialised and hashed before the write lock is taken."""

    turn: Turn
    facts: str
    salt: bytes
    words: bytes
    digest: str
    from_inbox: bool = False

    @classmethod
    def of(cls, turn: Turn, from_inbox: bool = False) -> "Sealed":
        salt, words = os.urandom(16), turn.words()
        return cls(turn, turn.facts(), salt, words, chain.text_digest(salt, words), from_inbox)


def record(
    db: Database, batch: Sequence[Sealed], now: float, stored_policies: Collection[str] = ()
) -> None:
    batch = _not_yet_recorded(db, batch)
    if not batch:
        return
    link = chain.read_link(db, "head")
    at = max(round(now, 3), link.at)  # Clocks step back, and replicas disagree.
    turns, texts, violations, queued, threads, tally = [], [], [], [], {}, Tally()
    for seq, sealed in enumerate(batch, link.seq + 1):
        turn = sealed.turn
        row = (
            seq,
            turn.id,
            at,
            turn.agent,
            turn.decision,
            turn.policy.version,
            sealed.facts,
            sealed.digest,
        )
        link = chain.Link(seq, chain.next_hash(link.hash, row), at)
        turns.append((*row, link.hash))
        broken = [f.rule for f in turn.findings if f.status == "violation"]
        refused = [f.rule for f in turn.request_findings if f.status == "violation"]
        violations += [(rule, turn.agent, turn.decision, seq) for rule in {*broken, *refused}]
        if turn.keep_text or (turn.audit and turn.policy.needs_conscience):
            user = user_digest(turn.user) if turn.user else None
            texts.append((seq, user, sealed.salt, sealed.words, None, None))
        if turn.audit:
            queued.append(audits.queue_row(seq, at, turn, rule_scores(turn.policy.values, broken)))
        coaching = turn.coaching
        for name in turn.threads:
            threads[turn.agent, name] = (
                seq,
                json.dumps([coaching.note, coaching.conversation, coaching.advising]),
            )
        tally.add(turn.agent, _counts(turn))

    policies = {s.turn.policy.version: s.turn.policy for s in batch}
    new = [p for version, p in policies.items() if version not in stored_policies]
    db.insert("policies", [(p.version, p.document.text, p.outline) for p in new], "DO NOTHING")
    db.insert("turns", turns)
    db.insert("texts", texts)
    db.insert("violations", violations)
    db.insert("queue", queued)
    audits.save_threads(db, threads)
    chain.write_link(db, "head", link)
    for agent in {
        s.turn.agent for s in batch if s.turn.audit and not s.turn.policy.needs_conscience
    }:
        audits.fold_ready(db, agent, tally, at)
    rulings = [(s.turn.agent, s.turn.ruling.decision != "error") for s in batch if s.turn.ruling]
    alerts.track_judge(db, "will", rulings, at)
    tally.save(db, at)


def _not_yet_recorded(db: Database, batch: Sequence[Sealed]) -> Sequence[Sealed]:
    """Two workers may check the same shadow turn. Whichever empties its inbox row records it."""
    ids = [sealed.turn.id for sealed in batch if sealed.from_inbox]
    if not ids:
        return batch
    taken = {
        row[0] for row in db.run(f"DELETE FROM inbox WHERE id IN ({marks(ids)}) RETURNING id", *ids)
    }
    return list({s.turn.id: s for s in batch if not s.from_inbox or s.turn.id in taken}.values())


def _counts(turn: Turn) -> Counts:
    counts: Counts = {f"decision:{turn.decision}": 1}
    for finding in turn.findings:
        counts[f"rules:{finding.rule}:{finding.status}"] = 1
    for finding in turn.request_findings:
        counts[f"request_rules:{finding.rule}:{finding.status}"] = 1
    for stage, seconds in turn.seconds.items():
        counts |= latency_counts(stage, seconds)
    if turn.ruling:
        counts |= token_counts("will", turn.will_tokens)
        counts["failures:will"] = int(turn.ruling.decision == "error")
    if turn.audit:
        counts["audits:queued"] = 1
    return counts
