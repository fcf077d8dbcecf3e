"""Format 3. docs/architecture.md says what each table holds."""

from state.db.database import Database


def migrate(db: Database) -> None:
    _rename_incidents(db)


def _rename_incidents(db: Database) -> None:
    db.run("ALTER TABLE troubles RENAME TO incidents")
