"""Databases that freeze, fill up or hold on to text, and callers that hang up or stall."""

import resource
import socket
import sqlite3
import threading
from contextlib import closing

import pytest

from tests.harness import eventually, replies
from tests.harness.process import asking
from tests.proxy.turns.test_doors import on_disk
from tests.samples import BIRDS, VALUES, forbid


def test_a_frozen_postgres_is_refused_unpaid_and_obeys_sigterm(serve, launch, provider, postgres):
    proxy = serve(VALUES, {"database": postgres.new_database()})
    other = launch()
    proxy.chat(), proxy.settled()
    with postgres.frozen():
        assert [proxy.chat().status for _ in range(3)] == [503] * 3
        assert proxy.request("GET", "/readyz").status == 503 and len(provider.seen["model"]) == 1
        assert other.stop() == 0
    eventually(lambda: proxy.chat().status == 200)
    assert "does not answer" in proxy.log and proxy.run("verify").returncode == 0


def test_on_a_full_disk_no_provider_is_paid_until_a_real_write_succeeds(serve, provider):
    proxy, unlimited = serve(), resource.RLIM_INFINITY
    proxy.chat()
    size = (proxy.folder / "spiritlevel.db-wal").stat().st_size
    resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE, (size + 20_000, unlimited))
    eventually(lambda: proxy.chat().status == 503)
    paid = len(provider.seen["model"])
    assert {proxy.chat().status for _ in range(30)} == {503} and len(provider.seen["model"]) == paid
    resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    eventually(lambda: proxy.chat().status == 200)


def test_text_that_expires_under_a_reader_goes_once_the_reader_does(serve):
    proxy = serve(top={"retention": {"text": "1s"}})
    reply = proxy.chat("fleeting words")
    with closing(sqlite3.connect(proxy.folder / "spiritlevel.db", isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM turns").fetchall()
        eventually(lambda: proxy.turn(reply)["erased"])
    eventually(lambda: b"fleeting" not in on_disk(proxy))


@pytest.mark.parametrize("agent", [{"mode": "shadow"}, {"stream": "early"}])
def test_what_a_caller_read_before_hanging_up_is_recorded_and_checked(serve, provider, agent):
    proxy, never = serve(BIRDS, **agent), threading.Event()
    provider.says([replies.chunk({"content": "It is maybe so. "}), lambda: never.wait(30)])
    connection = proxy.send("POST", "/v1/chat/completions", asking(stream=True))
    with closing(connection), closing(connection.getresponse()) as answer:
        assert b"maybe" in answer.read1()
    [turn] = eventually(lambda: proxy.admin("turns?rule=maybe").json["turns"])
    never.set()
    assert (turn["decision"], turn["delivered"]) == ("failed", "It is maybe so. ")


def test_a_stalled_reader_still_counts_as_in_flight(serve, provider):
    proxy = serve(top={"limits": {"in_flight": 1}})
    provider.says("x" * 16_000_000)
    with closing(proxy.send("POST", "/v1/chat/completions", asking())) as connection:
        connection.sock.recv(1, socket.MSG_PEEK)
        assert proxy.chat().json["error"]["code"] == "overloaded"
    eventually(lambda: proxy.chat().status == 200)


def test_too_many_messages_are_refused(serve):
    proxy = serve({"request_rules": [forbid("cat")]})
    statuses = [
        proxy.chat(messages=asking()["messages"] * count).status for count in (20_000, 20_001)
    ]
    assert statuses == [200, 413]
