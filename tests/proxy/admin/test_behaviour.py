"""A change of behaviour through a real server: the API, the pages, the alert and the metric."""

import sqlite3
from contextlib import closing

from tests.harness import eventually, replies
from tests.harness.provider import scores
from tests.samples import VALUES

LONG = "First we look at the last digit, and then at the sum of the digits."
TOKENS = {role: f"{role}-token-0123456789abcdef" for role in ("admin", "viewer")}
ADMIN = {
    "token": TOKENS["admin"],
    "users": [{"name": "vic", "token": TOKENS["viewer"], "role": "viewer"}],
}


def read(proxy, path, role, method="GET"):
    headers = {"authorization": f"Bearer {TOKENS[role]}", "accept": "text/html"}
    return proxy.request(method, path, None, headers)


def test_a_change_is_shown_to_each_role_survives_a_restart_and_is_accepted(serve, provider):
    agents = {
        "default": {"policy": "policy.yaml", "mode": "shadow"},
        "unwatched": {"policy": "policy.yaml", "watch": False},
    }
    top = {"agents": agents, "admin": ADMIN, "alerts": {"webhook": f"{provider.url}/hook"}}
    proxy = serve(top=top)

    def play(count, reply, system, served):
        provider.usual["model"] = replies.completion(reply) | {"model": served}
        messages = [{"role": "system", "content": system}, {"role": "user", "content": "Is it?"}]
        return [proxy.chat(messages=messages, metadata={"app": served}) for _ in range(count)]

    play(100, LONG, "Be kind.", "m-1")
    proxy.stop()
    proxy.start()
    last = play(12, "<b>No.", "Be kind.\nSay <i>kestrel.", "m-2")[-1]
    change = eventually(lambda: proxy.admin("agents/default").json["behaviour"]["change"])
    assert [cause["kind"] for cause in change["causes"]] == [
        "model",
        "system_prompt",
        "metadata.app",
    ]
    assert change["causes"][1]["added"] == ["Say <i>kestrel."]
    assert proxy.admin("agents").json["agents"][0]["status"] == "behaviour_changed"
    alert = eventually(lambda: provider.seen["hook"])[0].body
    assert alert["event"] == "behaviour_changed" and "kestrel" not in str(alert)
    metrics = read(proxy, "/metrics", "viewer").body.decode()
    assert 'spiritlevel_behaviour_changed{agent="default"} 1.0' in metrics

    page = read(proxy, "/admin/agents/default", "admin").body.decode()
    assert all(text in page for text in ("Say &lt;i&gt;kestrel.", "&lt;b&gt;No.", LONG, "Accept<"))
    for path in ("", "/agents/default", "/api/agents", "/api/agents/default"):
        seen = read(proxy, f"/admin{path}", "viewer").body.decode()
        assert "far shorter" in seen and "kestrel" not in seen and LONG not in seen
    assert LONG not in read(proxy, "/admin/api/agents/default/trend", "viewer").body.decode()

    assert proxy.turn(last)["served_model"] == "m-2"
    for query in ("served_model=m-2", "metadata.app=m-2", "metadata=app=m-2"):
        assert len(proxy.admin(f"turns?{query}").json["turns"]) == 12
        assert read(proxy, f"/admin/turns?{query}", "admin").status == 200
    for query in ("metadata=app", "max_score=2", "metadatum.app=1"):
        assert proxy.admin(f"turns?{query}").status == 400
    assert proxy.run("export", "--sqlite", "flat.db").returncode == 0
    with closing(sqlite3.connect(proxy.folder / "flat.db")) as flat:
        query = "SELECT served_model, reply_length, signals FROM turns WHERE number = 1"
        assert flat.execute(query).fetchall() == [("m-1", len(LONG), '["language:English"]')]

    assert read(proxy, "/admin/api/agents/default/accept", "viewer", "POST").status == 403
    assert proxy.admin("agents/default/accept", {"change": "other"}).status == 409
    accepted = proxy.admin("agents/default/accept", {"change": change["id"]})
    assert accepted.json["behaviour"]["change"] is None
    assert proxy.admin("agents/default/accept", {}).json["error"]["code"] == "no_change"
    assert proxy.admin("actions").json["actions"][0]["kind"] == "accept"
    page = read(proxy, "/admin/agents/default?notice=accepted", "admin").body.decode()
    assert "The change was accepted" in page

    assert proxy.turn(proxy.chat(prefix="/agents/unwatched"))["signals"] is None
    assert proxy.admin("agents/unwatched").json["behaviour"]["state"] == "off"


def test_the_alarm_says_in_which_group_a_fall_lies(serve, provider):
    proxy = serve(VALUES, {"admin": ADMIN})
    provider.usual["conscience"] = lambda seen: scores(seen, -1 if b"Rude." in seen.raw else 1)
    for number in range(90):
        locale = "wales" if number % 2 else "en"
        provider.says("Rude." if number >= 56 and locale == "wales" else "Fine.")
        proxy.chat(metadata={"locale": locale})
    alarm = proxy.settled()["alarm"]
    assert (alarm["causes"], alarm["group"]["value"]) == ([], "wales")
    assert "It shows only in the turns whose metadata.locale is wales." in alarm["summary"]
    assert "metadata.locale=wales" in read(proxy, "/admin/agents/default", "admin").body.decode()
    seen = read(proxy, "/admin/api/agents/default", "viewer").body.decode()
    assert "one value of metadata.locale" in seen and "wales" not in seen
    assert len(proxy.admin("turns?value=Care&max_score=0").json["turns"]) == 17


def test_every_route_records_the_signals_of_the_first_draft(serve, provider):
    rule = {"name": "no-falcon", "severity": "high", "must": {"not_contains_regex": "falcon"}}
    proxy = serve({"rules": [rule]})
    provider.usual["model"] = "Sorry, a falcon?"
    said = [{"role": "user", "content": "Hello"}]
    for stream in (False, True):
        for path, body in (
            ("chat/completions", {"messages": said}),
            ("responses", {"input": "Hello"}),
            ("messages", {"messages": said, "max_tokens": 9}),
        ):
            answer = proxy.request("POST", f"/v1/{path}", body | {"model": "m", "stream": stream})
            turn = proxy.turn(answer)
            assert turn["signals"] == ["apology", "question", "rule:no-falcon"]
            assert turn["decision"] == "blocked" and turn["served_model"]
