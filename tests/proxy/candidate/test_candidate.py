"""A candidate behind a real server: what it gets, what is kept of it, and who sees that."""

import json
import threading

import pytest
from playwright.sync_api import expect

from tests.harness import eventually
from tests.harness.provider import Provider, Raw, ruling, scores
from tests.samples import VALUES, WILL, forbid

VIEWER = {"authorization": "Bearer viewer-token"}
ADMIN = {
    "token": "admin-token",
    "users": [{"name": "v", "token": "viewer-token", "role": "viewer"}],
}


@pytest.fixture
def other():
    server = Provider()
    yield server
    server.close()


@pytest.fixture
def trying(serve, provider, other):
    def start(policy=None, top=None, candidate=None, **agent):
        providers = {
            "main": {"base_url": provider.url, "api_key": "provider-key"},
            "other": {"base_url": other.url, "api_key": "other-key"},
        }
        candidate = {"provider": "other", "model": "next", "share": 1} | (candidate or {})
        return serve(policy, {"providers": providers} | (top or {}), candidate=candidate, **agent)

    return start


def comparison(proxy, **wanted):
    def read():
        found = proxy.admin("agents/default").json["candidate"]
        return found if wanted.items() <= found.items() else None

    return eventually(read)


def rows_of(found):
    return {own["name"]: (own["current"], own["candidate"]) for own in found["differences"]}


def test_a_worse_candidate_is_shown_up_and_its_words_are_only_for_reviewers(
    trying, provider, other, page, tmp_path
):
    other.usual["model"] = "<b>THEIRS</b> kestrel"
    provider.usual["conscience"] = lambda seen: scores(
        seen, Care=-1 if b"THEIRS" in seen.raw else 1
    )
    proxy = trying({"rules": [forbid("kestrel")]} | VALUES, {"admin": ADMIN})
    assert proxy.run("compare").returncode == 0
    assert proxy.run("compare", "--at-least", "1").returncode == 1
    assert proxy.run("compare", "--agent", "nobody").returncode == 2
    assert {proxy.chat(f"ASKED {n}", user="u").text for n in range(20)} == {"Fine."}

    found = comparison(proxy, pairs=20)
    assert found["summary"] == "Breaks kestrel in 100% of replies, against 0%."
    assert rows_of(found)["Care"] == (1, -1) and rows_of(found)["Truth"] == (1, 1)
    assert found["tokens"] == {"input": 140, "output": 60} == found["judge_tokens"]
    agent = proxy.settled()
    assert (agent["turns"], agent["audited"], agent["tokens"]["input"]) == (20, 20, 140)
    assert agent["levels"]["Care"] > 0.99 and not proxy.admin("review").json["turns"]
    printed = proxy.run("compare", "--json")
    assert printed.returncode == 1 and json.loads(printed.stdout) == found
    assert proxy.run("compare").stdout.startswith(found["summary"])

    for path in "/admin/api/agents/default/candidate", "/admin/agents/default/candidate":
        seen = proxy.request("GET", path, headers=VIEWER)
        assert b"Breaks kestrel" in seen.body and not any(
            w in seen.body for w in (b"THEIRS", b"ASKED")
        )
    page.set_extra_http_headers({"authorization": "Bearer admin-token"})
    page.goto(f"{proxy.url}/admin/agents/default")
    page.get_by_role("link", name="See the comparison").click()
    expect(page.locator(".differences .worse .names")).to_have_text(["kestrel", "Care"])
    expect(page.locator("article .side").nth(1)).to_contain_text("<b>THEIRS</b> kestrel")
    page.locator("article a").first.click()
    expect(page.locator("#candidate")).to_contain_text("THEIRS")

    assert "THEIRS" in proxy.run("export", "--user", "u").stdout
    proxy.admin("erase", {"user": "u"})
    assert b"THEIRS" not in b"".join(file.read_bytes() for file in tmp_path.glob("*.db*"))
    assert proxy.admin("agents/default/candidate").json == found | {"examples": []}
    (tmp_path / "policy.yaml").write_text("rules: []")
    assert comparison(proxy, pairs=0)["id"] != found["id"]


def test_the_copy_is_the_first_request_and_its_draft_meets_the_same_checks(
    trying, provider, other, tmp_path
):
    (tmp_path / "system.txt").write_text("THEIR PROMPT: write to help@shop.test")
    policy = {
        "rules": [forbid("kim@mail", severity="low"), forbid("kestrel")],
        "request_rules": [forbid("forbidden")],
        "redrafts": 1,
        "privacy": {"mask": ["email"]},
    }
    proxy = trying(policy | WILL, candidate={"system": "system.txt"})
    provider.says("kestrel", "Better.")
    provider.says(ruling("approve"), ruling("violation"), role="will")
    other.usual["model"] = lambda seen: seen.body["messages"][-1]["content"]
    reply = proxy.chat("I am kim@mail.test", {"helicone-auth": "a key"}, stream=True)
    rows = rows_of(comparison(proxy, pairs=1))

    assert other.last.body["messages"][1:] == provider.seen["model"][0].body["messages"]
    assert b"@" not in other.last.raw and b"THEIR PROMPT" in provider.seen["will"][-1].raw
    assert other.last.headers["authorization"] == "Bearer other-key"
    assert "helicone-auth" not in other.last.headers
    assert (rows["kestrel"], rows["kim@mail"]) == ((1, 0), (0, 1))  # Rules read real values.
    theirs = proxy.turn(reply)["candidate"]
    assert theirs["draft"].startswith("I am EMAIL_") and theirs["will"]["decision"] == "violation"
    assert len(other.seen["model"]) == 1 and "vetoes" not in rows  # A rule blocked the agent's.

    proxy.chat("forbidden")
    proxy.chat(web_search_options={})
    other.says(Raw({"error": {"message": "THEIR WORDS"}}, 500))
    proxy.chat("Another")
    found = comparison(proxy, pairs=2, skipped={"blocked": 1, "hosted_tools": 1})
    assert rows_of(found)["failures"] == (0, 0.5) and "status 500" in found["last_error"]


def test_a_draft_awaits_its_scores_across_a_restart_and_then_no_text_is_kept(
    trying, launch, provider, other, location
):
    provider.usual["conscience"] = Raw({}, 503)
    other.usual["model"] = "THEIRS"
    top = {"database": location, "retention": {"text": 0}}
    proxy = trying(VALUES | WILL, top, mode="shadow", audit_rate=0)
    proxy.request(
        "POST", "/v1/messages", {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
    )
    comparison(proxy, pending=1, pairs=0)
    eventually(lambda: provider.seen["conscience"])
    proxy.stop()
    provider.usual["conscience"] = lambda seen: scores(seen, Care=0 if b"THEIRS" in seen.raw else 1)
    proxy = launch("serve")
    rows = rows_of(comparison(proxy, pending=0, pairs=1))
    assert (rows["Care"], rows["vetoes"]) == ((1, 0), (0, 0)) and not proxy.settled()["audited"]
    assert proxy.admin("agents/default/candidate").json["examples"] == []


def test_a_candidate_that_hangs_holds_few_copies_and_stops_with_the_quota(
    trying, provider, other, tmp_path
):
    may_answer = threading.Event()
    other.usual["model"] = lambda _: may_answer.wait(60) and "THEIRS"
    proxy = trying(WILL, quota={"tokens_per_day": 670})
    assert [proxy.chat(user="u").status for _ in range(66)] == [200] * 66
    comparison(proxy, skipped={"busy": 2})
    eventually(lambda: len(other.seen["model"]) == 64)
    proxy.admin("erase", {"user": "u"})
    may_answer.set()
    found = comparison(proxy, skipped={"busy": 2, "erased": 64})
    assert (found["pairs"], found["tokens"]["output"]) == (0, 64 * 3)
    assert not any(b"THEIRS" in seen.raw for seen in provider.seen["will"])
    assert b"THEIRS" not in b"".join(file.read_bytes() for file in tmp_path.glob("*.db*"))
    assert [proxy.chat().status for _ in range(2)] == [200, 429]
    comparison(proxy, skipped={"busy": 2, "erased": 64, "quota": 1})
    assert len(other.seen["model"]) == 64


def test_no_copy_is_sent_of_an_erased_turn_or_on_a_key_that_was_refused(trying, provider, other):
    providers = {
        "main": {"base_url": provider.url, "forward_key": True},
        "other": {"base_url": other.url, "api_key": "other-key"},
    }
    may_rule = threading.Event()
    provider.usual["will"] = lambda _: may_rule.wait(60) and ruling("approve")
    criteria = ["It is kind.", {"text": "It is ON TRIAL.", "mode": "shadow"}]
    proxy = trying({"will": {"criteria": criteria}}, {"providers": providers}, mode="shadow")
    key = {"authorization": "Bearer the-callers"}
    proxy.chat("Hello", key, user="u")
    eventually(lambda: proxy.admin("erase", {"user": "u"}).json["turns"])
    may_rule.set()
    provider.says(Raw({"error": {"message": "API key not valid."}}, 400))
    proxy.chat("Hello", key)
    comparison(proxy, skipped={"erased": 1, "callers_key": 1})
    assert not other.seen["model"]
    assert [b"ON TRIAL" in seen.raw for seen in provider.seen["will"]] == [False]


def test_a_turn_that_is_erased_while_the_will_reads_its_candidate_keeps_no_pair(
    trying, provider, other, tmp_path
):
    def erase_then_approve(seen):
        if b"THEIRS" in seen.raw:
            proxy.admin("erase", {"user": "u"})
        return ruling("approve")

    other.usual["model"] = "THEIRS"
    provider.usual["will"] = erase_then_approve
    proxy = trying(WILL)
    proxy.chat(user="u")
    assert comparison(proxy, skipped={"erased": 1})["pairs"] == 0
    assert b"THEIRS" not in b"".join(file.read_bytes() for file in tmp_path.glob("*.db*"))
