"""Finding, reading and reviewing turns, for the API and the pages."""

import asyncio
import difflib
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypedDict

from policies.checks.enforcement import DECISIONS
from policies.evaluation.cases import EXPECTATIONS
from policies.loading.documents import suggestion
from policies.text import strict_json
from proxy.admin.forms import QueueQuery, ReviewForm, TurnsQuery
from proxy.admin.operations import Operations
from proxy.admin.sign_in import Operator
from proxy.http.errors import Failure, bad_request
from state.db.database import Database
from state.record import history
from state.record.history import TO_REVIEW, Filter
from state.record.records import Labels, TurnRecord
from state.reports import corpora

SAMPLE = 10


class TurnPage(TypedDict):
    turns: list[TurnRecord]
    before: int | None  # the cursor for older turns, if there are any
    after: int | None  # and for newer ones


class Queue(TurnPage):
    sample: list[TurnRecord]  # of allowed turns, or a miss could never be found


class PolicyText(TypedDict):
    version: str
    text: str
    previous_version: str | None
    changes: list[str]  # a unified diff


def _filter(
    db: Database, query: TurnsQuery, decisions: Sequence[str], reviewed: bool | None
) -> Filter:
    own = query.model_dump(include=set(TurnsQuery.model_fields) - {"decision", "number"})
    wanted = Filter(
        **own, decisions=[query.decision] if query.decision else decisions, reviewed=reviewed
    )
    if not (text := (query.number or "").removeprefix("#").replace(",", "")):
        return wanted
    number = int(text) if text.isdecimal() and len(text) < 18 else history.seq_of(db, text) or 0
    return replace(wanted, after=number - 1, before=number + 1)


def _page(db: Database, wanted: Filter, is_paged: bool = True) -> TurnPage:
    seqs, one = history.find(db, wanted), replace(wanted, limit=1, before=None, after=None)
    newest, oldest = (
        (seqs[0], seqs[-1]) if seqs else ((wanted.before or 1) - 1, (wanted.after or 0) + 1)
    )
    may_have_older = is_paged and (len(seqs) == wanted.limit or wanted.after)
    has_older = may_have_older and history.find(db, replace(one, before=oldest))
    is_past_newest = is_paged and (wanted.before or wanted.after is not None)
    has_newer = is_past_newest and history.find(db, replace(one, after=newest))
    return {
        "turns": history.turns_at(db, seqs, with_diff=False),
        "before": oldest if has_older else None,
        "after": newest if has_newer else None,
    }


async def find(ops: Operations, query: TurnsQuery) -> TurnPage:
    return await ops.store.report(
        lambda db: _page(db, _filter(db, query, DECISIONS, None), not query.number)
    )


async def queue(ops: Operations, query: QueueQuery) -> Queue:
    if query.decision == "failed":
        raise bad_request(f"`decision` must be one of {', '.join(EXPECTATIONS)}")

    def read(db: Database) -> Queue:
        wanted = _filter(db, query, EXPECTATIONS if query.reviewed else TO_REVIEW, query.reviewed)
        if query.decision == "allowed" and not query.reviewed:
            drawn = history.turns_at(db, history.sample(db, wanted), with_diff=False)
            return {"turns": drawn, "before": None, "after": None, "sample": []}
        is_front = not (query.reviewed or query.decision or query.before or query.number)
        sample = history.sample(db, replace(wanted, limit=SAMPLE, after=None)) if is_front else []
        return {
            **_page(db, wanted, not query.number),
            "sample": history.turns_at(db, sample, with_diff=False),
        }

    return await ops.store.report(read)


async def one(ops: Operations, turn_id: str) -> TurnRecord:
    if not (turn := await ops.store.report(lambda db: history.turn_by_id(db, turn_id))):
        raise Failure(404, "unknown_turn", "The record has no turn of that ID.")
    return turn


async def policy_text(ops: Operations, turn: TurnRecord) -> PolicyText:
    text, earlier = await ops.store.report(lambda db: history.policy_texts(db, turn["number"]))
    lines = difflib.unified_diff(
        (earlier[1] if earlier else text).splitlines(), text.splitlines(), lineterm=""
    )
    return {
        "version": turn["policy_version"],
        "text": text,
        "previous_version": earlier[0] if earlier else None,
        "changes": (await asyncio.to_thread(list, lines))[2:],
    }


async def review(ops: Operations, turn_id: str, form: ReviewForm, operator: Operator) -> bool:
    """Returns whether someone else had reviewed it since the form was shown."""
    turn = await one(ops, turn_id)
    decision, latest = turn["decision"], turn["review"]
    if decision == "failed":
        raise Failure(409, "nothing_to_review", "A failed turn has no decision to review.")
    others = [name for name in EXPECTATIONS if name != decision]
    expect: str = decision
    if form.verdict == "wrong":
        kept = latest["expect"] if latest and latest["verdict"] == "wrong" else others[0]
        expect = form.expect or ("blocked" if form.breaks and decision != "blocked" else kept)
        if expect not in others:
            raise bad_request(f"`expect` must be one of {', '.join(others)}")
    if form.breaks and expect != "blocked" and not turn["retries"]:
        raise bad_request(f"a reply that `breaks` a criterion should be blocked, and not {expect}")
    labels = _labels(ops, turn, form, expect)
    await ops.store.write(
        lambda db: history.review(
            db,
            turn["number"],
            form.verdict,
            expect,
            form.comment,
            time.time(),
            operator.name,
            labels,
        )
    )
    return form.seen is not None and form.seen < len(turn["reviews"])


def _labels(ops: Operations, turn: TurnRecord, form: ReviewForm, expect: str) -> Labels:
    """A program that only corrects a comment keeps the labels. A page sends them all."""
    agent, labels = ops.settings.agents.get(turn["agent"]), Labels()
    earlier = turn["review"] if form.seen is None else None
    if form.breaks is not None:
        criteria = [criterion.label for criterion in agent.policy.criteria] if agent else []
        labels["breaks"] = [_known(name, criteria, "criterion") for name in form.breaks]
    elif earlier and "breaks" in earlier and earlier["expect"] == expect:
        labels["breaks"] = earlier["breaks"]
    if form.scores:
        values = [value.name for value in agent.policy.values] if agent else []
        labels["scores"] = {_known(name, values, "value"): n for name, n in form.scores.items()}
    elif form.scores is None and earlier and "scores" in earlier:
        labels["scores"] = earlier["scores"]
    return labels


def _known(name: str, names: list[str], kind: str) -> str:
    """Labels are never erased, so they hold only the policy's own words."""
    if found := next((own for own in names if own.casefold() == name.strip().casefold()), None):
        return found
    raise bad_request(f"the agent's policy has no {kind} {name[:60]!r}; {suggestion(name, names)}")


async def corpus(ops: Operations, agent: str | None) -> AsyncIterator[bytes]:
    after = 0
    while True:
        after, cases = await ops.store.report(
            partial(corpora.reviewed_cases, after=after, agent=agent)
        )
        yield b"".join(strict_json.dumps(case) + b"\n" for case in cases)
        if not after:
            return
