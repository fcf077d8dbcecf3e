"""The database as an event loop uses it: one writer thread with group commit, and readers."""

import asyncio
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from state.database import Database, StoreError
from state.recording import Sealed, record
from state.schema import connect, get_meta, open_database, set_meta
from state.turn import Turn

Result = TypeVar("Result")
Work = Sealed | Callable[[Database], Any]
Entry = tuple[Work, "asyncio.Future[Any]"]

_BATCH = 500
_GATHER_SECONDS = 0.003  # A commit costs more than its rows do, so under load it waits for more.


class Store:
    def __init__(self, location: str) -> None:
        self.fault: str | None = None  # why the last write failed, until one succeeds
        self._location = location
        self._db = open_database(location)
        self._loop = asyncio.get_running_loop()
        self._entries: queue.SimpleQueue[Entry | None] = queue.SimpleQueue()
        self._stored_policies: set[str] = set()
        self._local = threading.local()
        self._connections = [self._db]
        # Apart, so that a heavy page never keeps a request waiting for its note.
        self._quick, self._slow = ThreadPoolExecutor(2, "read"), ThreadPoolExecutor(2, "report")
        self._writer = threading.Thread(target=self._write_forever, name="write", daemon=True)
        self._writer.start()

    def record(self, turn: Turn, from_inbox: bool = False) -> "asyncio.Future[None]":
        """Done once the turn is on disk. It is written even if the future is cancelled."""
        return self._submit(Sealed.of(turn, from_inbox))

    def write(self, job: Callable[[Database], Result]) -> "asyncio.Future[Result]":
        return self._submit(job)

    async def read(self, job: Callable[[Database], Result]) -> Result:
        return await self._loop.run_in_executor(self._quick, self._read, job)

    async def report(self, job: Callable[[Database], Result]) -> Result:
        return await self._loop.run_in_executor(self._slow, self._read, job)

    async def probe(self) -> None:
        """Raise StoreError unless a write reaches the disk."""
        await self.write(lambda db: set_meta(db, "probed", str(time.time())))

    async def check(self) -> None:
        """Raise StoreError unless turns can be recorded. It writes only after a fault."""
        await (self.probe() if self.fault else self.read(lambda db: get_meta(db, "probed")))

    async def scrub(self) -> bool:
        return await self._loop.run_in_executor(self._slow, lambda: self._reader().scrub())

    async def close(self) -> None:
        self._entries.put(None)
        for stop in (self._writer.join, self._quick.shutdown, self._slow.shutdown):
            await asyncio.to_thread(stop)
        for db in self._connections:
            db.close()

    def _submit(self, work: Work) -> "asyncio.Future[Any]":
        future = self._loop.create_future()
        self._entries.put((work, future))
        return future

    def _reader(self) -> Database:
        if not hasattr(self._local, "db"):
            self._local.db = connect(self._location)
            self._connections.append(self._local.db)
        db: Database = self._local.db
        return db

    def _read(self, job: Callable[[Database], Result]) -> Result:
        db = self._reader()
        with db.transaction():
            return job(db)

    def _write_forever(self) -> None:
        is_busy = False
        while True:
            entries = [self._entries.get()]
            if is_busy:
                time.sleep(_GATHER_SECONDS)
            while len(entries) < _BATCH and not self._entries.empty():
                entries.append(self._entries.get())
            is_busy = len(entries) > 2
            if batch := [entry for entry in entries if entry]:
                self._commit(batch)
            if None in entries:
                return
            del entries, batch  # or the last turns stay in memory while the queue is idle

    def _commit(self, batch: list[Entry]) -> None:
        turns = [work for work, _ in batch if isinstance(work, Sealed)]
        has_begun = False
        try:
            with self._db.transaction(write=True):
                has_begun = True
                results = [None if isinstance(w, Sealed) else w(self._db) for w, _ in batch]
                record(self._db, turns, time.time(), self._stored_policies)
                has_begun = False  # A commit that fails may still have happened: never redo it.
        except Exception as error:
            if has_begun and len(batch) > 1:  # One bad entry must not fail the others.
                for entry in batch:
                    self._commit([entry])
                return
            if isinstance(error, StoreError):
                self.fault = str(error)
            results = [error] * len(batch)
        else:
            self.fault = None
            self._stored_policies.update(s.turn.policy.version for s in turns if not s.from_inbox)
        self._loop.call_soon_threadsafe(_resolve, batch, results)


def _resolve(batch: list[Entry], results: list[Any]) -> None:
    for (_, future), result in zip(batch, results, strict=True):
        if future.cancelled():
            continue
        if isinstance(result, Exception):
            future.set_exception(result)
        else:
            future.set_result(result)
