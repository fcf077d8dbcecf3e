"""An agent's quota. It is read from the record, so it holds across workers and costs no write."""

import asyncio
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from proxy.configuration.config import QuotaSpec
from proxy.http.errors import Failure
from state.db.database import StoreError
from state.record.turn import TurnDetails
from state.reports import trends
from state.store import Store

FRESH_SECONDS = 1.0
_DAY = 86400


@dataclass(slots=True)
class _Spending:
    read_at: float = 0.0
    requests: int = 0
    oldest: float = 0.0  # of those requests
    tokens: int = 0
    in_flight: int = 0
    unread: list[int] = field(default_factory=list)  # the tokens of each turn since the reading
    reading: asyncio.Lock = field(default_factory=asyncio.Lock)


class Quotas:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._agents: dict[str, _Spending] = {}

    async def require_room(self, agent: str, quota: QuotaSpec) -> None:
        """Follow it with `counting`, with no wait between the two."""
        own = self._agents.setdefault(agent, _Spending())
        async with own.reading:
            if (now := time.time()) - own.read_at > FRESH_SECONDS:
                seen = len(own.unread)
                # A shadow agent answers while the database is away, on what it read last.
                with suppress(StoreError):
                    if not self._store.fault:
                        reading = await self._store.read(lambda db: trends.spending(db, agent, now))
                        own.requests, own.oldest, own.tokens = reading
                        own.read_at, own.unread = now, own.unread[seen:]
        if quota.tokens_per_day and own.tokens + sum(own.unread) >= quota.tokens_per_day:
            raise _exceeded(f"{quota.tokens_per_day:,} tokens a day", _DAY - now % _DAY)
        most = quota.requests_per_minute
        if most and own.requests + len(own.unread) + own.in_flight >= most:
            raise _exceeded(f"{most:,} requests a minute", own.oldest + 60 - now)

    @contextmanager
    def counting(self, details: TurnDetails) -> Iterator[None]:
        own = self._agents[details.agent]
        own.in_flight += 1
        try:
            yield
        finally:
            own.in_flight -= 1
            own.unread.append(sum(details.usage))


def _exceeded(what: str, seconds: float) -> Failure:
    why = f"The agent has used its quota of {what}."
    return Failure(429, "quota_exceeded", why, max(1, math.ceil(seconds)))
