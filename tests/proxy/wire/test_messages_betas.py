"""What Anthropic's betas add to Messages: threads, fallback models and tools added on the way."""

import json

import anthropic
import pytest

from proxy.wire.anthropic.request import MessagesRequest
from tests.harness import replies
from tests.harness.provider import ruling
from tests.samples import BIRDS, REFUSAL, WILL, forbid

SAID = [{"role": "user", "content": "Hello"}]
CALL = {"type": "tool_use", "id": "t", "name": "look", "input": {"at": "sky"}}
HANDOVER = {
    "type": "fallback",
    "from": {"model": "claude-a"},
    "to": {"model": "claude-b"},
    "trigger": {"type": "refusal"},
}


def text(words):
    return {"type": "text", "text": words}


def event(kind, **body):
    return f"event: {kind}\n".encode() + replies.frame({"type": kind} | body)


def handed_over(first, then):
    """`first` is given up, a call in the middle of its input, and another model writes `then`."""
    opening = replies.anthropic_stream(replies.anthropic(first))[:-3]
    if first is CALL:
        opening.pop()
    return [
        *opening,
        event("content_block_stop", index=0, incomplete=True),
        event("content_block_start", index=0, content_block=HANDOVER),
        event("content_block_stop", index=0),
        *(
            frame.replace(b'"index": 0', b'"index": 1')
            for frame in replies.anthropic_stream(replies.anthropic(text(then)))[1:]
        ),
    ]


def client_of(proxy):
    return anthropic.Anthropic(base_url=proxy.url, api_key="k", max_retries=0).beta.messages


@pytest.mark.parametrize("mode", ["hold", "early"])
def test_a_fallback_block_takes_the_index_of_an_incomplete_one(serve, provider, mode):
    policy = BIRDS | {"rules": [*BIRDS["rules"], forbid("claude")], "tools": {"allow": {"x": {}}}}
    proxy = serve(policy, stream=mode)
    for first in (text("Well, then. "), CALL):
        provider.says(frames := handed_over(first, "Here it is."))
        answer = proxy.request("POST", "/v1/messages", {"messages": SAID, "stream": True})
        assert proxy.turn(answer)["decision"] == "allowed"
        assert replies.streamed_text(answer.body).endswith("Here it is.")
        assert mode == "early" or answer.body == b"".join(frames)
    for first, then, last in [
        (text("Well, then. "), "A falcon.", "A bird."),
        (text("Well, then. "), "It is, I think, a kestrel.", REFUSAL),
        (text("A kestrel. "), "Fine.", REFUSAL),
        (CALL | {"input": {}}, "Fine.", REFUSAL),  # whole, so a client could run it
    ]:
        provider.says(handed_over(first, then))
        with client_of(proxy).stream(model="m", max_tokens=9, messages=SAID) as events:
            assert "kestrel" not in "".join(events.text_stream)
            assert events.get_final_message().content[-1].text == last


def test_a_thread_never_goes_on_from_a_draft_that_was_not_delivered(serve, provider):
    policy = BIRDS | {"will": WILL["will"] | {"retries": 1}, "request_rules": [forbid("owl")]}
    proxy = serve(policy)
    thread = client_of(proxy).thread(model="m", max_tokens=9, system="Be kind.", messages=[])

    def send(words):
        return thread.send({"role": "user", "content": words}).content[0].text

    assert [send("One"), send("Two")] == ["Fine.", "Fine."]
    assert provider.last.body["thread"] == {"type": "continue", "previous_message_id": "msg_1"}

    provider.says("A kestrel.")
    assert [send("Three"), send("Four")] == [REFUSAL, "Fine."]
    assert provider.last.body["thread"] == {"type": "create"}
    assert len(provider.last.body["messages"]) == 7 and REFUSAL.encode() in provider.last.raw

    provider.says(replies.anthropic(text("The answer."), CALL) | {"id": "msg_draft"})
    provider.says(ruling("violation"), role="will")
    assert send("Five") == "Fine."
    [objection] = provider.last.body["messages"]
    assert provider.last.body["thread"]["previous_message_id"] == "msg_draft"
    assert [block["type"] for block in objection["content"]] == ["tool_result", "text"]
    send("Six")
    assert provider.last.body["thread"] == {"type": "create"}
    assert b"The answer." not in provider.last.raw

    refused = proxy.request(
        "POST",
        "/v1/messages",
        {"messages": [{"role": "user", "content": "An owl."}], "thread": {"type": "create"}},
    )
    resumed = {"type": "continue", "previous_message_id": refused.json["id"]}
    assert (
        proxy.request("POST", "/v1/messages", {"messages": SAID, "thread": resumed}).status == 404
    )
    resumed["previous_message_id"] = "msg_paused"
    assert proxy.request("POST", "/v1/messages", {"messages": [], "thread": resumed}).status == 200
    assert not any(b"spiritlevel" in seen.raw for seen in provider.seen["model"])


def test_an_early_stream_does_not_give_away_the_id_of_a_blocked_draft(serve, provider):
    proxy = serve(BIRDS, stream="early")
    provider.says("It is, I think, a kestrel.")
    asked = {"messages": SAID, "stream": True, "thread": {"type": "create"}}
    body = proxy.request("POST", "/v1/messages", asked).body
    assert replies.streamed_text(body) == REFUSAL and b'"msg_1"' not in body


def test_tools_that_a_message_or_a_compaction_adds_are_seen():
    def adding(**definition):
        tool = {"type": "tool_definition", "definition": definition}
        return {"type": "tool_addition", "tool": tool}

    compaction = {"type": "compaction", "tool_changes": [adding(type="mcp_toolset")]}
    search = adding(type="web_search_20250305", name="web_search")
    messages = [
        {"role": "assistant", "content": [compaction]},
        {"role": "system", "content": [search, adding(name="own")]},
    ]
    request = MessagesRequest(json.dumps({"messages": messages}).encode())
    assert request.hosted_tools == ["web_search", "mcp"] and "own" in request.tool_names
