"""The stored format, and opening a database at it."""

from pathlib import Path

from state.database import Database, StoreError
from state.sqlite import Sqlite

# Append only. A database of format N has had the first N of these. Each new one needs a
# sample in tests/state/formats, and must keep rows whole: inserts name no columns.
MIGRATIONS = [
    """
    CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL) {keyed};
    CREATE TABLE policies (version TEXT PRIMARY KEY, source TEXT NOT NULL, outline TEXT NOT NULL);

    -- The chain. No row ever changes, and none holds what a user or a model wrote.
    CREATE TABLE turns (
        seq {int} PRIMARY KEY, id TEXT NOT NULL UNIQUE, at DOUBLE PRECISION NOT NULL,
        agent TEXT NOT NULL, decision TEXT NOT NULL, policy_version TEXT NOT NULL,
        facts TEXT NOT NULL, digest TEXT NOT NULL, hash TEXT NOT NULL
    );
    CREATE INDEX turns_by_decision ON turns (agent, decision, seq);
    CREATE TABLE violations (
        rule TEXT, agent TEXT, decision TEXT, seq {int}, PRIMARY KEY (rule, agent, decision, seq)
    ) {keyed};
    CREATE INDEX violations_by_turn ON violations (seq);

    -- All the words of a turn, so that erasing them is deleting one row.
    CREATE TABLE texts (
        seq {int} PRIMARY KEY, user_digest TEXT, salt {blob} NOT NULL, body {blob} NOT NULL,
        reasons {blob}, comment {blob}
    );
    CREATE INDEX texts_by_user ON texts (user_digest) WHERE user_digest IS NOT NULL;
    CREATE TABLE reviews (
        seq {int} PRIMARY KEY, at DOUBLE PRECISION NOT NULL, verdict TEXT NOT NULL,
        expect TEXT NOT NULL
    );

    -- Shadow turns that were answered and are not yet checked.
    CREATE TABLE inbox (
        id TEXT PRIMARY KEY, agent TEXT NOT NULL, due DOUBLE PRECISION NOT NULL,
        body {blob} NOT NULL
    );
    CREATE TABLE queue (
        seq {int} PRIMARY KEY, agent TEXT NOT NULL, at DOUBLE PRECISION NOT NULL,
        due DOUBLE PRECISION NOT NULL, attempts {int} NOT NULL, strikes {int} NOT NULL,
        job TEXT NOT NULL, result TEXT
    );
    CREATE INDEX queue_in_order ON queue (agent, seq);
    CREATE INDEX queue_by_due ON queue (agent, due) WHERE result IS NULL;
    CREATE TABLE audits (
        seq {int} PRIMARY KEY, agent TEXT NOT NULL, number {int}, at DOUBLE PRECISION NOT NULL,
        result TEXT NOT NULL
    );
    CREATE INDEX audits_by_number ON audits (agent, number);
    CREATE INDEX audits_by_time ON audits (agent, at);

    CREATE TABLE agents (
        name TEXT PRIMARY KEY, note TEXT, advising {int} NOT NULL, memory TEXT NOT NULL
    );
    -- What must outlive a request: the note of a tool loop, a conversation's running score.
    CREATE TABLE threads (
        agent TEXT, name TEXT, seq {int} NOT NULL, value TEXT NOT NULL, PRIMARY KEY (agent, name)
    ) {keyed};
    CREATE INDEX threads_by_turn ON threads (seq);
    CREATE TABLE tallies (agent TEXT, hour {int}, counts TEXT NOT NULL, PRIMARY KEY (agent, hour));
    CREATE TABLE events (
        agent TEXT NOT NULL, at DOUBLE PRECISION NOT NULL, kind TEXT NOT NULL, detail TEXT NOT NULL
    );
    CREATE INDEX events_by_time ON events (agent, kind, at);
    CREATE TABLE troubles (
        agent TEXT, kind TEXT, streak {int} NOT NULL, PRIMARY KEY (agent, kind)
    ) {keyed};
    CREATE TABLE alerts (
        number {int} PRIMARY KEY, at DOUBLE PRECISION NOT NULL, due DOUBLE PRECISION NOT NULL,
        attempts {int} NOT NULL, body TEXT NOT NULL
    )
    """
]
TABLES = (
    *("meta", "policies", "turns", "violations", "texts", "reviews", "inbox", "queue", "audits"),
    *("agents", "threads", "tallies", "events", "troubles", "alerts"),
)


def is_postgres(location: str) -> bool:
    return location.startswith(("postgresql://", "postgres://"))


def connect(location: str) -> Database:
    if not is_postgres(location):
        if "://" in location:
            raise StoreError(
                "a database is a file's path, or an address that starts with postgresql://"
            )
        return Sqlite(Path(location))
    try:
        from state.postgres import Postgres
    except ImportError:
        raise StoreError("PostgreSQL needs the postgres extra: pip install '.[postgres]'") from None
    return Postgres(location)


def open_database(location: str) -> Database:
    """Connect, and bring the database to this release's format."""
    db = connect(location)
    try:
        is_behind = _format_of(db) < len(MIGRATIONS)
        db.prepare()
        if is_behind:
            with db.transaction(write=True):
                _migrate(db)
    except StoreError:
        db.close()
        raise
    return db


def _format_of(db: Database) -> int:
    found = int(get_meta(db, "format") or 0) if db.has_table("meta") else 0
    if found > len(MIGRATIONS):
        raise StoreError(
            f"the database has format {found}, from a newer release; this one reads up to "
            f"{len(MIGRATIONS)}. Nothing was changed. Upgrade Spirit Level, or restore a backup."
        )
    return found


def _migrate(db: Database) -> None:
    # Read again under the lock, since another worker may have come first.
    for script in MIGRATIONS[_format_of(db) :]:
        for statement in script.format(**db.types).split(";"):
            db.run(statement)
    set_meta(db, "format", str(len(MIGRATIONS)))


def get_meta(db: Database, name: str) -> str | None:
    value: str | None = db.value("SELECT value FROM meta WHERE name = ?", name)
    return value


def set_meta(db: Database, name: str, value: str) -> None:
    db.insert("meta", [(name, value)], "(name) DO UPDATE SET value = excluded.value")
