"""Calls as programs for 0.1 and 0.2 make them, with old names, keywords and attributes."""

import importlib
import json
from contextlib import closing
from pkgutil import resolve_name as old

import pytest

from policies.judging.answers import Score
from policies.turn.draft import Choice, Message
from state.db.schema import open_database
from state.jobs import inbox, queue
from state.record.recording import Sealed, record
from state.stored.turn import Turn
from tests.samples import BIRDS, VALUES, policy_of


def new_turn(**more):
    said = {"excerpt": [Message("user", "Hi")], "draft": (Choice.of("Yo"),), "delivered": "Yo"}
    return Turn("agent", policy_of(**VALUES), decision="allowed", **said | more)


@pytest.fixture
def db(tmp_path):
    with closing(open_database(str(tmp_path / "record.db"))) as opened, opened.transaction(True):
        yield opened


def test_a_turn_runs_under_the_old_names():
    case = old("policies.cases:case_of")(0, {"reply": "A falcon.", "prompt": "Hi"}.items())
    assert isinstance(case.inquiry, old("policies.parties:Inquiry"))
    sequence = old("policies.decision:run_turn")(
        policy_of(**BIRDS),
        inquiry=case.inquiry,
        parties=old("policies.parties:Parties")(case.draft),
    )
    assert old("policies.decision:without_waiting")(sequence).text == "A bird."
    assert old("policies.folding:Text")("x", patience=3).patience == 3


def test_a_star_import_and_a_name_that_never_was():
    exec("from policies.parties import *", names := {})
    assert {"Parties", "Inquiry", "Objection"} <= names.keys()
    with pytest.raises(ImportError):
        importlib.import_module("policies.nothing")
    with pytest.raises(AttributeError):
        old("policies.policy:nothing")


def test_the_queue_and_the_history_of_0_1(db):
    audit = {"beta": 0.9, "steady": True}
    record(db, [Sealed.of(new_turn(audit=audit)) for _ in range(3)], 100.0)
    assert old("state.queue:agents_with_work")(db, 200) == (["agent"], [])
    first, second, third = old("state.queue:claim")(db, "agent", 3, 200, False)
    assert old("state.queue:witness")(db, first) is None

    def finish(job, care):
        scores = [Score("Care", care, 1), Score("Truth", 1, 1)]
        queue.settle(db, [queue.Outcome(job, "done", scores)], (), 200)

    finish(second, -1)
    assert old("state.queue:witness")(db, first).seq == 2
    finish(first, 0)
    finish(third, 1)
    assert old("state.trends:weakest_turns")(db, "agent", ["Care"]) == [2, 1]
    assert old("state.trends:weakest_turns")(db, "agent", names=["Care"], count=1) == [2]
    assert [row[0] for row in old("state.history:page_after")(db, 1, "agent")] == [2, 3]
    assert old("state.history:page_after")(db, 0, reviewed=True) == []
    assert old("state.alerts:failing_judges")(db, "agent") == []


def test_a_turn_that_is_packed_as_in_0_1_waits_in_the_inbox(db):
    turn = new_turn(user="u-1", mode="shadow")
    body = old("state.inbox:pack")(turn=turn)
    old("state.inbox:put")(db, turn=turn, body=body, now=0)
    assert old("state.inbox:unpack")(new_turn(), json.loads(body)).user == "u-1"
    [waiting] = inbox.adopt(db, 1, 100)
    assert (waiting.noted.id, waiting.result.attempts[0].draft[0].text) == (turn.id, "Yo")
