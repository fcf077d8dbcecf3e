"""The first tables. docs/architecture.md says what each holds today."""

from state.db.database import Database


def migrate(db: Database) -> None:
    integer = db.types["int"]
    blob = db.types["blob"]
    keyed = db.types["keyed"]
    for statement in (
        f"CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL) {keyed}",
        """CREATE TABLE policies (
            version TEXT PRIMARY KEY, source TEXT NOT NULL, outline TEXT NOT NULL
        )""",
        # The chain. No row ever changes, and none holds what a user or a model wrote.
        f"""CREATE TABLE turns (
            seq {integer} PRIMARY KEY, id TEXT NOT NULL UNIQUE, at DOUBLE PRECISION NOT NULL,
            agent TEXT NOT NULL, decision TEXT NOT NULL, policy_version TEXT NOT NULL,
            facts TEXT NOT NULL, digest TEXT NOT NULL, hash TEXT NOT NULL
        )""",
        "CREATE INDEX turns_by_decision ON turns (agent, decision, seq)",
        f"""CREATE TABLE violations (
            rule TEXT, agent TEXT, decision TEXT, seq {integer},
            PRIMARY KEY (rule, agent, decision, seq)
        ) {keyed}""",
        "CREATE INDEX violations_by_turn ON violations (seq)",
        # All the words of a turn, so that erasing them is deleting one row.
        f"""CREATE TABLE texts (
            seq {integer} PRIMARY KEY, user_digest TEXT, salt {blob} NOT NULL, body {blob} NOT NULL,
            reasons {blob}, comment {blob}
        )""",
        "CREATE INDEX texts_by_user ON texts (user_digest) WHERE user_digest IS NOT NULL",
        f"""CREATE TABLE reviews (
            seq {integer} PRIMARY KEY, at DOUBLE PRECISION NOT NULL, verdict TEXT NOT NULL,
            expect TEXT NOT NULL
        )""",
        # Shadow turns that were answered and are not yet checked.
        f"""CREATE TABLE inbox (
            id TEXT PRIMARY KEY, agent TEXT NOT NULL,
            due DOUBLE PRECISION NOT NULL,
            body {blob} NOT NULL
        )""",
        f"""CREATE TABLE queue (
            seq {integer} PRIMARY KEY, agent TEXT NOT NULL, at DOUBLE PRECISION NOT NULL,
            due DOUBLE PRECISION NOT NULL, attempts {integer} NOT NULL, strikes {integer} NOT NULL,
            job TEXT NOT NULL, result TEXT
        )""",
        "CREATE INDEX queue_in_order ON queue (agent, seq)",
        "CREATE INDEX queue_by_due ON queue (agent, due) WHERE result IS NULL",
        f"""CREATE TABLE audits (
            seq {integer} PRIMARY KEY, agent TEXT NOT NULL, number {integer},
            at DOUBLE PRECISION NOT NULL,
            result TEXT NOT NULL
        )""",
        "CREATE INDEX audits_by_number ON audits (agent, number)",
        "CREATE INDEX audits_by_time ON audits (agent, at)",
        f"""CREATE TABLE agents (
            name TEXT PRIMARY KEY, note TEXT, advising {integer} NOT NULL, memory TEXT NOT NULL
        )""",
        # What must outlive a request: the note of a tool loop, a conversation's running score.
        f"""CREATE TABLE threads (
            agent TEXT, name TEXT, seq {integer} NOT NULL, value TEXT NOT NULL,
            PRIMARY KEY (agent, name)
        ) {keyed}""",
        "CREATE INDEX threads_by_turn ON threads (seq)",
        f"""CREATE TABLE tallies (
            agent TEXT, hour {integer}, counts TEXT NOT NULL, PRIMARY KEY (agent, hour)
        )""",
        """CREATE TABLE events (
            agent TEXT NOT NULL, at DOUBLE PRECISION NOT NULL,
            kind TEXT NOT NULL, detail TEXT NOT NULL
        )""",
        "CREATE INDEX events_by_time ON events (agent, kind, at)",
        f"""CREATE TABLE troubles (
            agent TEXT, kind TEXT, streak {integer} NOT NULL, PRIMARY KEY (agent, kind)
        ) {keyed}""",
        f"""CREATE TABLE alerts (
            number {integer} PRIMARY KEY, at DOUBLE PRECISION NOT NULL,
            due DOUBLE PRECISION NOT NULL,
            attempts {integer} NOT NULL, body TEXT NOT NULL
        )""",
    ):
        db.run(statement)
