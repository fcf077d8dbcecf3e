"""Format 3. docs/architecture.md says what each table holds."""

import json

from state.db.database import Database
from state.record import names


def migrate(db: Database) -> None:
    _rename_incidents(db)
    _add_aliases(db)
    _add_erasures(db)
    _add_shadow_verdicts(db)
    _add_behaviour(db)
    _add_candidates(db)
    _add_unrecorded(db)
    _add_approvals(db)


def _rename_incidents(db: Database) -> None:
    db.run("ALTER TABLE troubles RENAME TO incidents")
    db.run("ALTER TABLE incidents ADD COLUMN since DOUBLE PRECISION")
    db.run("ALTER TABLE incidents ADD COLUMN cause TEXT NOT NULL DEFAULT ''")


def _add_aliases(db: Database) -> None:
    db.run(
        f"""CREATE TABLE aliases (
            seq {db.types["int"]}, kind TEXT, digest TEXT NOT NULL, PRIMARY KEY (seq, kind)
        ) {db.types["keyed"]}"""
    )
    db.run("CREATE INDEX aliases_by_digest ON aliases (digest)")
    query = (
        "SELECT seq, user_digest, conversation_digest, body FROM texts "
        "WHERE seq > ? ORDER BY seq LIMIT 200"
    )
    last = 0
    while rows := db.run(query, last):
        last = rows[-1][0]
        shown: list[tuple[int, names.Kind, str | None, str | None]] = []
        for seq, user_digest, conversation_digest, body in rows:
            try:
                words = json.loads(body)
            except ValueError:  # `verify` names a damaged turn. It must not stop the upgrade.
                continue
            shown.append((seq, "user", words.get("user"), user_digest))
            shown.append((seq, "conversation", words.get("name"), conversation_digest))
        names.add_aliases(db, shown)


def _add_unrecorded(db: Database) -> None:
    db.run(
        f"""CREATE TABLE unrecorded (
            id TEXT PRIMARY KEY, agent TEXT NOT NULL, at DOUBLE PRECISION NOT NULL,
            until DOUBLE PRECISION NOT NULL, tokens {db.types["int"]} NOT NULL
        ) {db.types["keyed"]}"""
    )
    db.run("CREATE INDEX unrecorded_by_agent ON unrecorded (agent, until)")


def _add_behaviour(db: Database) -> None:
    db.run(
        "CREATE TABLE behaviour (agent TEXT PRIMARY KEY, "
        "report TEXT NOT NULL, watcher TEXT NOT NULL)"
    )
    # Earlier turns have no signals, so the watchers need not read them.
    newest = db.value("SELECT max(seq) FROM turns") or 0
    db.insert("meta (name, value)", [("watched", json.dumps([newest, 0]))])


def _add_candidates(db: Database) -> None:
    integer = db.types["int"]
    blob = db.types["blob"]
    db.run(
        f"""CREATE TABLE pairs (
            seq {integer} PRIMARY KEY, agent TEXT NOT NULL, comparison TEXT NOT NULL,
            distance DOUBLE PRECISION NOT NULL, due DOUBLE PRECISION, attempts {integer} NOT NULL,
            padding {blob} NOT NULL, body {blob} NOT NULL
        )"""
    )
    db.run("CREATE INDEX pairs_by_due ON pairs (due) WHERE due IS NOT NULL")
    db.run("CREATE INDEX pairs_by_distance ON pairs (comparison, distance, seq)")
    db.run(
        """CREATE TABLE comparisons (
            id TEXT PRIMARY KEY, started DOUBLE PRECISION NOT NULL, body TEXT NOT NULL
        )"""
    )


def _add_erasures(db: Database) -> None:
    db.run(
        "CREATE TABLE erasures (id TEXT PRIMARY KEY, at DOUBLE PRECISION NOT NULL) "
        + db.types["keyed"]
    )


def _add_approvals(db: Database) -> None:
    blob = db.types["blob"]
    db.run(
        f"""CREATE TABLE approvals (
            id TEXT PRIMARY KEY, agent TEXT NOT NULL, at DOUBLE PRECISION NOT NULL,
            expires DOUBLE PRECISION NOT NULL, due DOUBLE PRECISION NOT NULL,
            outcome TEXT, who TEXT, user_digest TEXT, conversation_digest TEXT,
            padding {blob}, body {blob}
        )"""
    )


def _add_shadow_verdicts(db: Database) -> None:
    db.run(
        f"""CREATE TABLE shadow_verdicts (
            seq {db.types["int"]} PRIMARY KEY, at DOUBLE PRECISION NOT NULL, verdicts TEXT NOT NULL
        )"""
    )
