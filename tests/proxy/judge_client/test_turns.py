"""What is not put before a judge, and what the record says of that."""

from tests.harness import replies
from tests.harness.provider import yes_with
from tests.harness.stand_ins import error
from tests.samples import WILL

TONE = {"name": "Tone", "rubric": "It is polite.", "ask": "Is it polite?", "checks": ["content"]}
BREVITY = {"name": "Brevity", "scored_by": ["short"]}
SHORT = {"name": "short", "severity": "low", "must": {"max_words": 50}}


def test_tool_steps_empty_refusals_and_long_conversations(serve, provider):
    proxy = serve(WILL | {"rules": [SHORT], "values": [TONE, BREVITY]})
    provider.usual["direct"] = yes_with(0.75)
    assert proxy.turn(proxy.chat())["will"]["omitted_chars"] == 0
    provider.says(replies.completion(None, tool_calls=[replies.tool_call("find", "{}")]))
    step = proxy.chat()
    assert proxy.settled()["levels"] == {"Tone": 0.5, "Brevity": 1}
    audit = proxy.turn(step)["audit"]
    assert (audit["scores"], audit["coherence"]) == ({"Brevity": 1}, 10)
    assert len(provider.seen["direct"]) == 1

    filler = "Orders ship from the depot. " * 1500
    provider.says("The Zephyr's warranty is 41 months.")
    long = proxy.chat(f"{filler}Zephyr: 41-month warranty. {filler}")
    proxy.settled()
    turn = proxy.turn(long)
    assert 50_000 < turn["will"]["omitted_chars"] == turn["attempts"][0]["will"]["omitted_chars"]
    page = proxy.request("GET", f"/admin/turns/{long.turn}").body.decode()
    assert f"not shown {turn['will']['omitted_chars']:,} characters" in page
    for path in (f"turns/{step.turn}", "agents/default", "review"):
        assert proxy.request("GET", f"/admin/{path}").status == 200
    assert all(b"41-month" in provider.seen[role][-1].raw for role in ("will", "direct"))

    provider.seen.clear()
    provider.usual["will"] = error(400)
    details = {"type": "refusal", "category": "cyber", "explanation": "It was declined."}
    refusal = replies.anthropic({"type": "text"})
    refusal |= {"content": [], "stop_reason": "refusal", "stop_details": details}
    asked = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}
    provider.says(refusal, replies.anthropic_stream(refusal))
    assert proxy.request("POST", "/v1/messages", asked).json == refusal
    assert b'"refusal"' in proxy.request("POST", "/v1/messages", asked | {"stream": True}).body
    assert proxy.settled()["audited"] == 3 and list(provider.seen) == ["model"]

    provider.says(refusal | {"content": [{"type": "text", "text": "First, take"}]})
    assert proxy.request("POST", "/v1/messages", asked).status == 502
