"""`mode: shadow`: relay the provider's bytes at once, and run the checks afterwards."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Sequence
from typing import Any

from policies.policy import parse_policy
from proxy.checks import Checks
from proxy.errors import Answer, BrokenStream, Failure, ProviderError
from proxy.judges import Judges
from proxy.outcome import fail, log_turn
from proxy.relay import Relay
from proxy.settings import Settings
from proxy.upstream import Response, Unreachable
from proxy.wire.failures import without_secrets
from proxy.wire.frames import Frame
from state import inbox
from state.database import StoreError
from state.store import Store
from state.turn import Turn

_CHECKS_AT_ONCE = 500  # The rest wait in the inbox, on disk.
_STORE_PATIENCE = 1.0
log = logging.getLogger(__name__)


class Shadow:
    def __init__(self, store: Store, judges: Judges) -> None:
        self._store, self._judges = store, judges
        self._checking: dict[str, asyncio.Task[None]] = {}

    async def watch(self, relay: Relay, checks: Checks) -> None:
        turn = relay.turn
        try:
            with checks.timed("total"), checks.timed("provider"), relay.caller.attended():
                answer = await _pass_on(relay)
        except (Exception, asyncio.CancelledError) as error:
            answer = relay.report(fail(turn, error), checks.context)
        body = inbox.pack(turn)
        kept = self._store.write(lambda db: inbox.put(db, turn, body, time.time()))
        if len(self._checking) < _CHECKS_AT_ONCE:
            self._start(turn, checks, relay.request.hosted_tools, kept)
        else:
            kept.add_done_callback(lambda done: _report_loss(turn, done.exception()))
        await asyncio.wait([kept], timeout=0 if self._store.fault else _STORE_PATIENCE)
        await relay.caller.finish(answer)

    async def tend(self, settings: Settings) -> None:
        """Hold on to the turns being checked, and take over those whose worker has gone."""
        if ids := list(self._checking):
            await self._store.write(lambda db: inbox.renew(db, ids, time.time()))
        room = _CHECKS_AT_ONCE - len(self._checking)
        if room > 0 and await self._store.read(lambda db: inbox.has_orphans(db, time.time())):
            for orphan in await self._store.write(lambda db: inbox.adopt(db, room, time.time())):
                if orphan[0] not in self._checking:
                    self._adopt(settings, *orphan)

    async def close(self) -> None:
        """Finish what is quick. The rest stays in the inbox for the next start."""
        if self._checking:
            _, unfinished = await asyncio.wait(self._checking.values(), timeout=_STORE_PATIENCE)
            for task in unfinished:
                task.cancel()

    def _adopt(self, settings: Settings, turn_id: str, name: str, packed: dict[str, Any]) -> None:
        agent = settings.agents.get(name)
        policy = agent.policy if agent else parse_policy("rules: []", "none", {})
        turn = inbox.unpack(Turn(name, policy, mode="shadow", id=turn_id), packed)
        turn.keep_text = settings.spec.retention.text > 0
        if not agent:
            turn.error = "The agent left the config before the turn was checked."
        checks = Checks(self._judges, agent, turn, turn.excerpt, None) if agent else None
        self._start(turn, checks, (), None)

    def _start(
        self, turn: Turn, checks: Checks | None, hosted: Sequence[str], kept: Awaitable[None] | None
    ) -> None:
        self._checking[turn.id] = task = asyncio.create_task(
            self._check(turn, checks, hosted, kept)
        )
        task.add_done_callback(lambda _: self._checking.pop(turn.id))

    async def _check(
        self, turn: Turn, checks: Checks | None, hosted: Sequence[str], kept: Awaitable[None] | None
    ) -> None:
        is_in_inbox = True
        try:
            if kept:
                await kept
        except StoreError:
            is_in_inbox = False
        try:
            if checks and not turn.error:
                await checks.request_rules(hosted)
                turn.decision = checks.decision(await checks.will(await checks.rules(turn.draft)))
        except Exception as error:
            fail(turn, error)
        turn.delivered = turn.draft[0].text if turn.draft else ""
        while True:
            try:
                await self._store.record(turn, is_in_inbox)
                return log_turn(turn)
            except StoreError as error:
                log.error("Shadow turn %s is not yet recorded: %s", turn.id, error)
                await asyncio.sleep(5)


def _report_loss(turn: Turn, error: BaseException | None) -> None:
    if error:
        log.error("Shadow turn %s is dropped unrecorded: %s", turn.id, error)


async def _pass_on(relay: Relay) -> Answer:
    """Relay all but the bytes that complete the reply. A reply that cannot be read still passes."""
    with await relay.open() as response:
        if response.status >= 300:
            body = without_secrets(await response.whole(), relay.agent.secrets)
            fail(relay.turn, ProviderError(response.status, body))
            return Answer(response.status, response.headers, body)
        relay.reply = reply = relay.request.new_reply(relay.is_stream(response))
        rest = await (_stream(relay, response) if reply.is_stream else response.whole())
    try:
        if not reply.is_stream:
            reply.take(Frame(rest, False))
        elif not relay.turn.error:
            reply.end()
        relay.turn.draft = reply.draft()
    except BrokenStream:
        raise
    except Exception as error:
        fail(relay.turn, error)
    return Answer(response.status, response.headers, rest)


async def _stream(relay: Relay, response: Response) -> bytes:
    reply, held = relay.reply, []
    assert reply
    try:
        while data := await response.next():
            try:
                for _ in () if relay.turn.error else reply.feed(data):
                    pass
            except Failure as failure:
                fail(relay.turn, failure)
            if reply.is_complete:
                held.append(data)
            else:
                await relay.caller.write(response.headers, data, response.status)
    except Unreachable:
        if not reply.is_complete:
            raise BrokenStream("the connection was lost") from None
    return b"".join(held)
