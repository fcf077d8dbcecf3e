"""What one worker keeps for as long as it runs, and the chores that it repeats."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

from proxy.alerting import send_alerts
from proxy.auditor import Auditor
from proxy.judges import Judges
from proxy.shadow import Shadow
from proxy.source import LiveSettings
from proxy.upstream import Upstream
from state import alerts, queue, retention, tallies
from state.database import Database, StoreError
from state.store import Store

log = logging.getLogger(__name__)


class Services:
    def __init__(self, live: LiveSettings) -> None:
        self.live = live
        self.store = store = Store(live.current.database)
        self.upstream = Upstream()
        self.judges = Judges(self.upstream)
        self.auditor = Auditor(store, self.judges)
        self.shadow = Shadow(store, self.judges)
        self._chores = [
            _repeat(0.01, lambda: self.auditor.work(live.current)),
            _repeat(0.5, lambda: asyncio.to_thread(live.refresh)),
            _repeat(0.5, lambda: send_alerts(store, self.upstream, live.current.spec.alerts)),
            _repeat(1, lambda: self.shadow.tend(live.current)),
            _repeat(5, lambda: store.write(_watch_backlog)),
            _repeat(1, self._expire),
        ]

    async def close(self) -> None:
        for chore in self._chores:
            chore.cancel()
        await self.shadow.close()
        await self.auditor.close()
        await self.store.close()
        await self.upstream.close()

    async def _expire(self) -> None:
        keep, is_changed = self.live.current.spec.retention, False
        while await self.store.write(
            lambda db: retention.expire(db, keep.text, keep.turns, time.time())
        ):
            is_changed = True
            await asyncio.sleep(0.05)
        if is_changed or not keep.text:
            await self.store.scrub()
        await asyncio.sleep(min(30, keep.text or 30, keep.turns))


def _watch_backlog(db: Database) -> None:
    now = time.time()
    for agent in tallies.known_agents(db):
        pending, seconds = queue.backlog(db, agent, tallies.counts_of(db, agent), now)
        alerts.track_backlog(db, agent, pending, seconds, now)
        if seconds > queue.GIVE_UP_SECONDS:
            queue.give_up_on_old(db, now)


def _repeat(pause: float, chore: Callable[[], Awaitable[None]]) -> "asyncio.Task[None]":
    async def forever() -> None:
        told = None
        while True:
            try:
                await chore()
                told = None
            except StoreError as error:
                if told != str(error):
                    log.error("Background work waits for the database: %s", told := str(error))
            except Exception:
                log.exception("Background work failed, and is tried again.")
                told = "failed"
            await asyncio.sleep(max(pause, 1) if told else pause)

    return asyncio.create_task(forever())
