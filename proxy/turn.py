"""One governed turn, from top to bottom."""

import asyncio

from policies.questions import REDRAFT
from proxy.checks import Checks
from proxy.coaching import coaching_for, is_coached, thread_keys
from proxy.errors import Answer
from proxy.outcome import fail, log_turn
from proxy.relay import Relay
from state.database import StoreError
from state.store import Store


async def govern(store: Store, relay: Relay, checks: Checks) -> None:
    """Decide, record, and only then complete the reply."""
    turn, caller = relay.turn, relay.caller
    try:
        with checks.timed("total"), caller.attended(keep_alive=relay.request.is_stream):
            answer = await _decide(store, relay, checks)
    except (Exception, asyncio.CancelledError) as error:
        answer = relay.report(fail(turn, error), checks.context)
        relay.keep_what_left()
    try:
        await store.record(turn)
    except StoreError as error:
        if turn.decision != "failed":
            answer = relay.report(fail(turn, error), checks.context)
    caller.own_headers.append((b"x-spiritlevel-decision", turn.decision.encode()))
    await caller.finish(answer)
    log_turn(turn)


async def _decide(store: Store, relay: Relay, checks: Checks) -> Answer:
    agent, request, turn = relay.agent, relay.request, relay.turn
    if store.fault:  # Pay for no reply that could not be recorded.
        await store.probe()

    screening = await checks.request_rules(request.hosted_tools)
    if screening.decision == "blocked":
        turn.decision = "blocked"
        return relay.refuse()
    request.revise(screening.revisions)

    turn.coaching = await coaching_for(store, agent, request, relay.caller.headers)
    request.coach(turn.coaching.note)

    while True:
        with checks.timed("provider"):
            reply = await relay.draft(checks.context)
        verdicts = await checks.rules(reply.draft())
        verdicts = await checks.will(verdicts)
        vetoed = next((verdict for verdict in verdicts if verdict.vetoed), None)
        if not (vetoed and turn.ruling) or turn.retries == agent.policy.will.retries:
            break
        request.redraft(vetoed.fixed, REDRAFT.format(reason=f'"{turn.ruling.reason}"'))
        turn.retries += 1

    turn.decision = checks.decision(verdicts)
    if is_coached(agent):
        turn.threads = thread_keys(request, reply.thread_names())
    return relay.deliver(reply, verdicts)
