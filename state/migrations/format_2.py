"""Text that erases without a trace, reviews that add up, and audits and reviews in the chain."""

import json
import secrets

from state.db.database import Database
from state.db.meta import get_meta, set_meta
from state.record import chain
from state.stored.details import name_digest


def migrate(db: Database) -> None:
    integer = db.types["int"]
    blob = db.types["blob"]
    for statement in (
        f"""CREATE TABLE texts_2 (
            seq {integer} PRIMARY KEY, user_digest TEXT, conversation_digest TEXT,
            trace_digest TEXT, salt {blob} NOT NULL, padding {blob} NOT NULL,
            body {blob} NOT NULL, reasons {blob}, comment {blob}
        )""",
        f"""CREATE TABLE inbox_2 (
            id TEXT PRIMARY KEY, agent TEXT NOT NULL, due DOUBLE PRECISION NOT NULL,
            user_digest TEXT, conversation_digest TEXT, erased {integer} NOT NULL,
            padding {blob} NOT NULL, body {blob} NOT NULL
        )""",
        f"""CREATE TABLE reviews_2 (
            seq {integer}, number {integer}, at DOUBLE PRECISION NOT NULL, verdict TEXT NOT NULL,
            expect TEXT NOT NULL, reviewer TEXT NOT NULL, labels TEXT NOT NULL,
            comment_digest TEXT NOT NULL, PRIMARY KEY (seq, number)
        )""",
        """INSERT INTO reviews_2
            (seq, number, at, verdict, expect, reviewer, labels, comment_digest)
            SELECT seq, 1, at, verdict, expect, '', '{}', '' FROM reviews""",
        f"""CREATE TABLE links (
            number {integer} PRIMARY KEY, after_turn {integer} NOT NULL, kind TEXT NOT NULL,
            seq {integer} NOT NULL, digest TEXT NOT NULL, hash TEXT NOT NULL
        )""",
        """CREATE TABLE actions (
            at DOUBLE PRECISION NOT NULL, who TEXT NOT NULL, kind TEXT NOT NULL,
            agent TEXT NOT NULL, detail TEXT NOT NULL
        )""",
        "CREATE INDEX actions_by_time ON actions (at)",
        "ALTER TABLE queue RENAME COLUMN strikes TO own_failures",
        "UPDATE queue SET own_failures = 0",
        "CREATE INDEX turns_not_allowed ON turns (decision, seq) WHERE decision <> 'allowed'",
        "CREATE INDEX violations_by_rule ON violations (rule, seq)",
    ):
        db.run(statement)
    _move_texts(db)
    _move_inbox(db)
    for table in ("texts", "inbox", "reviews"):
        db.run(f"DROP TABLE {table}")  # This also clears what format 1 left in its pages' gaps.
        db.run(f"ALTER TABLE {table}_2 RENAME TO {table}")
    for name in ("user", "conversation", "trace"):
        column = f"{name}_digest"
        db.run(f"CREATE INDEX texts_by_{name} ON texts ({column}) WHERE {column} IS NOT NULL")
    db.run(
        "INSERT INTO violations (rule, agent, decision, seq) "
        "SELECT 'will', agent, decision, seq FROM turns WHERE facts LIKE ? OR facts NOT LIKE ? "
        "ON CONFLICT DO NOTHING",
        '%,"will":"violation",%',
        '%,"retries":0,%',
    )
    set_meta(db, "placeholder_key", secrets.token_hex(32))
    if get_meta(db, "anchor"):  # Format 1 kept no proof of when the pruned turns were recorded.
        chain.append(db, "anchor", [chain.read_link(db, "anchor")])


def _move_texts(db: Database) -> None:
    columns = "seq, user_digest, salt, body, reasons, comment"
    while rows := db.run(f"SELECT {columns} FROM texts ORDER BY seq LIMIT 200"):
        moved = []
        for *row, comment in rows:
            comments = comment and b"[%s]" % comment
            size = sum(len(cell or b"") for cell in (*row[3:], comments))
            moved.append((*row, comments, db.padding(size)))
        db.insert(f"texts_2 ({columns}, padding)", moved)
        db.run("DELETE FROM texts WHERE seq <= ?", rows[-1][0])  # The copy reuses their room.


def _move_inbox(db: Database) -> None:
    for turn_id, agent, due, body in db.run("SELECT id, agent, due, body FROM inbox"):
        user = name_digest(json.loads(body)["more"][0])
        db.insert(
            "inbox_2 (id, agent, due, user_digest, erased, padding, body)",
            [(turn_id, agent, due, user, 0, db.padding(len(body)), body)],
        )
