"""SQLite: the default, for one machine."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from state.database import LOCK_SECONDS, Database, Row, StoreError


class Sqlite(Database):
    types: ClassVar = {"int": "INTEGER", "blob": "BLOB", "keyed": "WITHOUT ROWID"}
    begin_write = "BEGIN IMMEDIATE"
    begin_read = "BEGIN"

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            # Opening a file that exists, only to close it, would drop this process's locks on it.
            with suppress(FileExistsError):
                path.touch(0o600, exist_ok=False)
            self._connection = sqlite3.connect(
                path, timeout=LOCK_SECONDS, isolation_level=None, check_same_thread=False
            )
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"cannot open the database {path}: {error}") from None
        for pragma in ("synchronous=FULL", "secure_delete=ON", "journal_size_limit=67108864"):
            self.run(f"PRAGMA {pragma}")

    def run(self, sql: str, *parameters: object) -> list[Row]:
        try:
            return self._connection.execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            raise StoreError(f"{self._path.name}: {error}") from None

    def pages(self, sql: str) -> Iterator[list[Row]]:
        try:
            cursor = self._connection.execute(sql)
            while rows := cursor.fetchmany(500):
                yield rows
        except sqlite3.Error as error:
            raise StoreError(f"{self._path.name}: {error}") from None

    def has_table(self, name: str) -> bool:
        return bool(self.run("SELECT 1 FROM sqlite_master WHERE name = ?", name))

    def prepare(self) -> None:
        # This one statement gives up at once when another process is at it too.
        for _ in range(LOCK_SECONDS * 20):
            with suppress(StoreError):
                self.run("PRAGMA journal_mode=WAL")
                return
            time.sleep(0.05)
        self.run("PRAGMA journal_mode=WAL")

    def scrub(self) -> bool:
        self.run("PRAGMA busy_timeout=250")  # Writers wait for as long as this does.
        try:
            return not self.value("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            self.run(f"PRAGMA busy_timeout={LOCK_SECONDS * 1000}")

    def close(self) -> None:
        self._connection.close()
