"""`mode: shadow`: relay the provider's bytes at once, and decide afterwards."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from policies.decision import awaits_will, consult_will, run_turn
from policies.draft import Draft
from policies.parties import Inquiry, Interrupted, Objection
from policies.policy import parse_policy
from policies.result import Result
from proxy.errors import Answer, BrokenStream, Failure, ProviderError
from proxy.logs import log_turn
from proxy.outcome import as_failure, failure_of, turn_of
from proxy.parties import AgentParties, Helpers, Stopwatch
from proxy.relay import Relay
from proxy.settings import Settings
from proxy.turn import RequestParties
from proxy.upstream import Response, Unreachable
from proxy.wire.failures import without_secrets
from proxy.wire.frames import Frame
from state import history, inbox
from state.database import StoreError
from state.inbox import Waiting
from state.store import Store
from state.turn import Turn

_CHECKS_AT_ONCE = 500  # The rest wait in the inbox, on disk.
_WAIT_SECONDS = 1.0  # for which a reply's last bytes wait until its turn is on disk
log = logging.getLogger(__name__)


class _Watching(RequestParties):
    """The draft has been relayed. It is not redrafted, and the Will is asked later."""

    asks_will = False
    fault: Failure | None = None

    async def draft(self, so_far: Result, objection: Objection | None) -> Draft | None:
        reply = self.relay.reply
        if self.fault and reply and reply.has_text:
            raise Interrupted(reply.draft(), self.fault)
        if self.fault:
            raise self.fault
        return reply.draft() if reply and not objection else None

    async def pass_on(self, response: Response) -> Answer:
        """Relay all but the bytes that complete the reply. One that cannot be read still passes."""
        if response.status >= 300:
            body = without_secrets(await response.whole(), self.agent.secrets)
            self.fault = ProviderError(response.status, body)
            return Answer(response.status, response.headers, body)
        reply, held = self.relay.new_reply(response), []
        if not reply.is_stream:
            held.append(await response.whole())
            self._read(lambda: reply.take(Frame(held[0], False)))
        try:
            while data := await response.next():
                self._read(lambda: list(reply.feed(data)))
                held.append(data)
                may_fall_back = self.relay.fallbacks and not (self.fault or reply.has_text)
                if not (reply.is_complete or may_fall_back):
                    await self.relay.caller.write(response.headers, b"".join(held), response.status)
                    held = []
        except Unreachable:
            if not reply.is_complete:
                raise BrokenStream("the connection was lost") from None
        if reply.is_stream and not self.fault:
            reply.end()
        return Answer(response.status, response.headers, b"".join(held))

    def _read(self, step: Callable[[], object]) -> None:
        try:
            if not self.fault:
                step()
        except Exception as error:
            self.fault = failure = as_failure(error)
            if self.relay.may_fall_back(failure):
                self.fault = None
                raise


class Shadow:
    def __init__(self, store: Store, helpers: Helpers) -> None:
        self._store, self._helpers = store, helpers
        self._checking: dict[str, asyncio.Task[None]] = {}

    async def watch(self, relay: Relay) -> None:
        # A blocked reply's ID may date from before the agent was put into shadow.
        relay.request.mend_history(relay.agent.policy.block_messages)
        parties = _Watching(self._helpers, relay)
        try:
            with relay.watch.timed("total"), relay.caller.attended():
                answer = await relay.ask(parties.pass_on)
        except Exception as error:
            parties.fault = as_failure(error)
            answer = relay.report(parties.fault, Result(""))
        is_kept = asyncio.get_running_loop().create_future()
        if self._store.fault and len(self._checking) >= _CHECKS_AT_ONCE:
            log.error("Shadow turn %s is dropped unrecorded: %s", relay.noted.id, self._store.fault)
        else:
            self._start(relay.noted.id, self._check(parties, is_kept))
            await asyncio.wait([is_kept], timeout=0 if self._store.fault else _WAIT_SECONDS)
        await relay.caller.finish(answer)

    async def _check(self, parties: _Watching, is_kept: "asyncio.Future[None]") -> None:
        policy, noted = parties.agent.policy, parties.relay.noted
        result = await run_turn(policy, parties.relay.request.inquiry, parties)
        if not awaits_will(result):
            await self._finish(parties, result, is_in_inbox=False)
            return is_kept.set_result(None)
        body, is_in_inbox = inbox.pack(Waiting(noted, result, policy.version)), True
        try:
            await self._store.write(lambda db: inbox.put(db, noted, body, time.time()))
        except StoreError:
            is_in_inbox = False
        is_kept.set_result(None)
        if len(self._checking) <= _CHECKS_AT_ONCE or not is_in_inbox:
            await self._finish(parties, result, is_in_inbox)
        return None

    async def _finish(self, parties: AgentParties, result: Result, is_in_inbox: bool) -> None:
        parties.asks_will, agent, watch = True, parties.agent, parties.watch
        result = await consult_will(agent.policy, result, parties)
        turn = turn_of(agent, watch.noted, result, failure_of(result))
        if watch.trace:
            watch.trace.end(turn)
        await self._record(turn, is_in_inbox)

    async def _record(self, turn: Turn, is_in_inbox: bool) -> None:
        while True:
            try:
                await self._store.record(turn, is_in_inbox)
                return log_turn(turn)
            except StoreError as error:
                log.error("Shadow turn %s is not yet recorded: %s", turn.id, error)
            await self._store.recovered()
            # A write that was given up may have gone through after all.
            is_in_inbox = True if await self._is_stored(turn.id) else is_in_inbox

    async def _is_stored(self, turn_id: str) -> bool:
        with suppress(StoreError):
            return await self._store.read(
                lambda db: bool(history.seq_of(db, turn_id) or inbox.holds(db, turn_id))
            )
        return False

    async def tend(self, settings: Settings) -> None:
        """Hold on to the turns being checked, and take over those whose worker has gone."""
        if ids := list(self._checking):
            await self._store.write(lambda db: inbox.renew(db, ids, time.time()))
        room = _CHECKS_AT_ONCE - len(self._checking)
        if room > 0 and await self._store.read(lambda db: inbox.has_orphans(db, time.time())):
            for waiting in await self._store.write(lambda db: inbox.adopt(db, room, time.time())):
                if waiting.noted.id not in self._checking:
                    self._start(waiting.noted.id, self._adopt(settings, waiting))

    async def _adopt(self, settings: Settings, waiting: Waiting) -> None:
        noted, result = waiting.noted, waiting.result
        if not (agent := settings.agents.get(noted.agent)):
            why = "The agent left the config before the turn was checked."
            result = result._replace(fault=Failure(404, "unknown_agent", why))
            turn = Turn.of(
                parse_policy("rules: []"), noted, result, error=why, excerpt=result.conversation
            )
            turn.keep_text = settings.spec.retention.text > 0
            return await self._record(turn, is_in_inbox=True)
        [attempt] = result.attempts
        parties = AgentParties(self._helpers, agent, Stopwatch(noted), attempt.draft)
        if waiting.is_erased:
            result = result._replace(
                fault=Failure(410, "erased", "Its text was erased before the Will was asked."),
            )
        elif waiting.policy_version != agent.policy.version:
            inquiry, parties.asks_will = (
                Inquiry(result.conversation, noted.json_mode, noted.hosted_tools),
                False,
            )
            result = await run_turn(agent.policy, inquiry, parties)
        if waiting.error:
            result = result._replace(fault=Failure(502, "provider_error", waiting.error))
        return await self._finish(parties, result, is_in_inbox=True)

    def _start(self, turn_id: str, work: Coroutine[Any, Any, None]) -> None:
        self._checking[turn_id] = task = asyncio.create_task(work)
        task.add_done_callback(lambda _: self._checking.pop(turn_id))

    async def close(self) -> None:
        """Finish what is quick. The rest stays in the inbox for the next start."""
        if self._checking:
            _, unfinished = await asyncio.wait(self._checking.values(), timeout=_WAIT_SECONDS)
            for task in unfinished:
                task.cancel()
