"""The whole loop, through a real server."""

import json
import threading

import openai
import pytest

from tests.harness import replies
from tests.harness.provider import Raw, ruling, scores
from tests.samples import BIRDS, REFUSAL, VALUES, WILL, forbid

HELLO = [{"role": "user", "content": "Hello"}]


@pytest.mark.parametrize("stream", [None, "hold", "early"])
def test_each_decision_reaches_the_sdk_and_the_record(serve, provider, stream):
    proxy = serve(BIRDS, stream=stream or "hold")
    client = openai.OpenAI(base_url=f"{proxy.url}/v1", api_key="any", max_retries=0)
    for draft, delivered, decision in [
        ("A dove.", "A dove.", "allowed"),
        ("A falcon.", "A bird.", "revised"),
        ("Maybe a falcon.", "Maybe a bird.", "escalated"),
        ("Kestrel, maybe.", REFUSAL, "blocked"),
    ]:
        provider.says(draft)
        raw = client.chat.completions.with_raw_response.create(
            model="m", messages=HELLO, stream=bool(stream)
        )
        if stream:
            choices = [chunk.choices[0] for chunk in raw.parse()]
            text = "".join(choice.delta.content or "" for choice in choices)
        else:
            choices = raw.parse().choices
            text = choices[0].message.content
        assert text == delivered
        assert choices[-1].finish_reason == ("content_filter" if decision == "blocked" else "stop")
        turn = proxy.admin(f"turns/{raw.headers['x-spiritlevel-turn']}").json
        assert (turn["decision"], turn["draft"], turn["delivered"]) == (decision, draft, delivered)


def test_an_allowed_turn_changes_no_byte_in_either_direction(serve, provider):
    sent = b'{ "model":"m", "x_new":1.10, "messages":[{"role":"user","content":"\\u00e9"}]}'
    answer = b"\n\n" + json.dumps(replies.completion("Half \ud83d"), indent=3).encode()
    provider.says(Raw(answer, headers={"x-ratelimit-remaining-tokens": "9", "set-cookie": "a=b"}))
    headers = {"authorization": "Bearer callers-key", "cookie": "c=d", "openai-beta": "v2"}
    reply = serve(BIRDS).request("POST", "/v1/chat/completions", sent, headers)
    assert (provider.last.raw, reply.body) == (sent, answer)
    assert (
        reply.headers["x-ratelimit-remaining-tokens"] == "9" and "set-cookie" not in reply.headers
    )
    seen = provider.last.headers
    assert (seen["authorization"], seen["openai-beta"]) == ("Bearer provider-key", "v2")
    assert "cookie" not in seen


def test_a_weak_score_coaches_the_next_turn_with_no_ones_words(serve, provider):
    proxy = serve(VALUES)
    provider.usual["conscience"] = lambda seen: scores(seen, Care=-1)
    first = proxy.chat("private words")
    assert len(provider.last.body["messages"]) == 1
    agent = proxy.settled()
    assert agent["mu"] == pytest.approx({"Care": -0.05, "Truth": 0.05})
    assert proxy.turn(first)["audit"]["scores"] == {"Care": -1, "Truth": 1}

    proxy.chat(messages=[{"role": "system", "content": "Be kind."}, *HELLO])
    system = provider.last.body["messages"][0]["content"]
    assert system == f"Be kind.\n\n{agent['note']}" and "Take care." in system
    assert not any(word in system for word in ("private", "Seen.", "Truth", "It is careful"))
    proxy.settled()
    assert b"Coherence" not in provider.seen["conscience"][-1].raw
    assert "private" not in proxy.log and f"turn={first.turn}" in proxy.log


def test_the_will_sees_what_would_be_delivered_and_the_conscience_the_draft(serve, provider):
    proxy = serve(BIRDS | WILL | VALUES)
    provider.says("A falcon.")
    provider.says(ruling("violation", "It names 52."), role="will")
    reply = proxy.chat()
    assert (reply.text, reply.json["usage"]) == (REFUSAL, replies.USAGE)
    assert b"52" not in reply.body and proxy.turn(reply)["will"]["reason"] == "It names 52."
    assert proxy.settled()["judge_tokens"]["will"] == {"input": 7, "output": 3}
    assert b"A bird." in provider.seen["will"][0].raw
    assert b"A falcon." in provider.seen["conscience"][0].raw


def test_a_broken_will_closes_the_gate(serve, provider):
    proxy, release = serve(WILL, top={"judge": {"timeout": "1s"}}), threading.Event()
    provider.usual["model"] = "The draft."
    for answer in [
        Raw({}, 500),
        "No JSON.",
        ruling("fine"),
        b"<html>",
        lambda _: release.wait(30) and "",
    ]:
        provider.usual["will"] = answer
        reply = proxy.chat()
        assert (reply.status, reply.decision, reply.headers["x-should-retry"]) == (
            502,
            "failed",
            "false",
        )
        assert b"The draft" not in reply.body
    release.set()


def test_on_error_allow_escalates(serve, provider):
    provider.says(Raw({}, 500), role="will")
    reply = serve({"will": WILL["will"] | {"on_error": "allow"}}).chat()
    assert (reply.text, reply.decision) == ("Fine.", "escalated")


def test_a_redraft_passes_every_check_again(serve, provider):
    proxy = serve(BIRDS | {"will": WILL["will"] | {"retries": 1}})
    for second, verdict, text, decision in [
        ("A falcon.", "approve", "A bird.", "revised"),
        ("A kestrel.", None, REFUSAL, "blocked"),
        ("Still 52.", "violation", REFUSAL, "blocked"),
    ]:
        provider.says("It is 52.", second)
        provider.says(
            ruling("violation", "It tells."), *[ruling(verdict)] * bool(verdict), role="will"
        )
        reply = proxy.chat()
        assert (reply.text, reply.decision, proxy.turn(reply)["draft"]) == (
            text,
            decision,
            "It is 52.",
        )
        assert "It tells." in provider.last.body["messages"][-1]["content"]
    assert len(provider.seen["model"]) == 6


def test_request_rules_keep_text_from_the_provider_the_judges_and_the_record(serve, provider):
    rules = [forbid(r"\d{16}", "[card]"), forbid("kestrel")]
    proxy = serve({"request_rules": rules, "blocked_message": REFUSAL} | WILL)
    reply = proxy.chat("Pay with 4111111111111111")
    assert (
        provider.last.body["messages"][0]["content"]
        == proxy.turn(reply)["prompt"]
        == "Pay with [card]"
    )
    assert b"4111" not in provider.seen["will"][0].raw

    assert proxy.chat("kestrel").text == REFUSAL
    assert replies.streamed_text(proxy.chat("kestrel", stream=True).body) == REFUSAL
    assert len(provider.seen["model"]) == 1

    history = [{"role": "user", "content": "kestrel"}, {"role": "assistant", "content": REFUSAL}]
    assert proxy.chat(messages=history + HELLO).decision == "allowed"
    assert b"kestrel" not in provider.last.raw


def test_a_pattern_that_runs_away_fails_the_turn(serve, provider):
    provider.says("a" * 60 + "!")
    reply = serve({"rules": [forbid(r"^(a|aa)+\1$")]}).chat()
    assert (reply.status, reply.json["error"]["code"]) == (500, "pattern_timeout")


def test_a_providers_error_keeps_its_status_and_loses_model_text_and_the_key(serve, provider):
    proxy = serve(BIRDS)
    limited = b'{"error": {"message": "Slow down."}}'
    provider.says(Raw(limited, 429, {"retry-after": "7"}))
    reply = proxy.chat(stream=True)
    assert (reply.status, reply.headers["retry-after"], reply.body) == (429, "7", limited)
    assert "x-should-retry" not in reply.headers

    error = {"message": "Bad key provider-key", "failed_generation": "a dove", "hint": "a kestrel"}
    provider.says(Raw({"error": error}, 400), Raw(b"<p>kestrel</p>", 503))
    assert proxy.chat().json == {"error": {"message": "Bad key [withheld]", "hint": "[withheld]"}}
    reply = proxy.chat()
    assert (reply.status, reply.json["error"]["code"]) == (503, "provider_error")


def test_only_the_breaking_choice_is_blocked(serve, provider):
    both = replies.completion("A dove.")
    both["choices"].append(replies.completion("A kestrel.")["choices"][0] | {"index": 1})
    provider.says(both)
    choices = serve(BIRDS | WILL).chat(n=2).json["choices"]
    assert [choice["message"]["content"] for choice in choices] == ["A dove.", REFUSAL]
    assert len(provider.seen["will"]) == 1
