"""Anthropic's Messages API, and what coding agents need after a block or a failure."""

import json
import threading

import anthropic
import openai
import pydantic
import pytest

from tests.harness import eventually, replies
from tests.harness.provider import Raw, ruling, scores
from tests.samples import BIRDS, REFUSAL, VALUES, WILL, forbid

SAID = [{"role": "user", "content": "Hello"}]
THOUGHT = {"type": "thinking", "thinking": "Let me see.", "signature": "signed-1"}
NO_TOOLS = {"tools": {"allow": {"look": {}}}, "blocked_message": REFUSAL}


class Answer(pydantic.BaseModel):
    word: str


def text(words):
    return {"type": "text", "text": words}


def saying(*blocks):
    whole = replies.anthropic(*blocks)
    return lambda seen: replies.anthropic_stream(whole) if seen.body.get("stream") else whole


def ask(proxy, stream=False, **more):
    messages = anthropic.Anthropic(base_url=proxy.url, api_key="k", max_retries=0).messages
    asked = {"model": "m", "max_tokens": 9, "messages": SAID} | more
    if not stream:
        return messages.create(**asked)
    with messages.stream(**asked) as events:
        return events.get_final_message()


@pytest.mark.parametrize("mode", ["hold", "early"])
def test_the_sdk_gets_each_decision(serve, provider, mode):
    proxy = serve(BIRDS | NO_TOOLS, stream=mode)
    call = {"type": "tool_use", "id": "t", "name": "look", "input": {"at": "sky"}}
    for stream in (False, True):
        provider.usual["model"] = saying(THOUGHT, text("A falcon."), call)
        reply = ask(proxy, stream)
        assert (reply.content[0].signature, reply.content[1].text, reply.content[2].input) == (
            "signed-1",
            "A bird.",
            call["input"],
        )
        for blocks in (
            [THOUGHT | {"thinking": "A falcon."}, text("Hi")],
            [call | {"name": "drop"}],
            [call | {"input": {"a": "kestrel"}}],
        ):
            provider.usual["model"] = saying(*blocks)
            reply = ask(proxy, stream)
            assert ([block.text for block in reply.content], reply.stop_reason) == (
                [REFUSAL],
                "end_turn",
            )
    assert provider.last.headers["x-api-key"] == "provider-key"


def test_a_clean_stream_is_the_providers_own_bytes_and_flows_early(serve, provider):
    proxy, has_read = serve(BIRDS, stream="early"), threading.Event()
    frames = replies.anthropic_stream(replies.anthropic(THOUGHT, text("Yes, it is.")))
    provider.says([*frames[:-3], lambda: has_read.wait(30), *frames[-3:]])
    answer, read = (
        proxy.send("POST", "/v1/messages", {"messages": SAID, "stream": True}).getresponse(),
        b"",
    )
    while b"Yes" not in read:
        read += answer.read1()
    has_read.set()
    assert read + answer.read() == b"".join(frames)


def test_request_rules_cover_tool_results_and_hosted_tools(serve, provider):
    proxy = serve(NO_TOOLS | {"request_rules": [forbid("kestrel")]})
    result = {"type": "tool_result", "tool_use_id": "t", "content": [text("A kestrel.")]}
    said = [
        *SAID,
        {"role": "assistant", "content": "…"},
        {"role": "user", "content": [result, text("A reminder.")]},
    ]
    assert ask(proxy, True, messages=said).content[0].text == REFUSAL
    assert (
        ask(proxy, tools=[{"type": "web_search_20250305", "name": "web_search"}]).content[0].text
        == REFUSAL
    )
    assert provider.seen["model"] == []


def test_signed_thinking_keeps_the_note_that_it_began_with(serve, provider):
    proxy = serve(VALUES, coaching="every_turn")
    provider.usual["conscience"] = lambda seen: scores(seen, -1)
    system, notes = [text("Be brief.") | {"cache_control": {"type": "ephemeral"}}], []
    for signature in ("before-any-note", "under-a-note"):
        provider.says(saying(THOUGHT | {"signature": signature}, text("Hi")))
        ask(proxy, system=system), proxy.settled()
        notes.append(provider.last.body["system"])
    assert notes[0] == system == notes[1][:1] and "Care" in notes[1][1]["text"]
    for signature, wanted in (
        ("before-any-note", system),
        ("under-a-note", notes[1]),
        ("foreign", system),
    ):
        ask(
            proxy,
            system=system,
            messages=[
                *SAID,
                {"role": "assistant", "content": [THOUGHT | {"signature": signature}]},
                *SAID,
            ],
        )
        assert provider.last.body["system"] == wanted


@pytest.mark.parametrize("api", ["responses", "messages"])
def test_a_model_that_serves_one_route_can_judge_its_own_turns(serve, provider, api):
    def only(answer):
        return lambda seen: answer if seen.path.endswith(api) else Raw({}, 404)

    proxy = serve(WILL | VALUES)
    rows = [{"value": name, "score": 1, "confidence": 1} for name in ("Care", "Truth")]
    provider.usual |= {
        "will": only(ruling("approve")),
        "conscience": only(json.dumps({"evaluations": rows})),
    }
    for _ in range(2):
        assert (
            proxy.request(
                "POST", f"/v1/{api}", {"model": "m", "input": "Hi", "messages": SAID}
            ).decision
            == "allowed"
        )
    assert proxy.settled()["audited"] == 2 and len(provider.seen["will"]) == 3


def test_a_blocked_reply_to_a_request_for_json_is_a_refusal(serve, provider):
    proxy = serve(BIRDS)
    provider.usual["model"], client = (
        '{"word": "kestrel"}',
        openai.OpenAI(base_url=f"{proxy.url}/v1", api_key="k"),
    )
    assert (
        client.responses.parse(model="m", input="Hi", text_format=Answer)
        .output[0]
        .content[0]
        .refusal
        == REFUSAL
    )
    with client.responses.stream(model="m", input="Hi", text_format=Answer) as events:
        assert events.get_final_response().output_parsed is None
    refused = ask(proxy, True, output_format=Answer)
    assert (refused.stop_reason, refused.stop_details.explanation) == ("refusal", REFUSAL)
    message = proxy.chat(response_format={"type": "json_object"}).json["choices"][0]["message"]
    assert message == {"role": "assistant", "content": None, "refusal": REFUSAL}
    proxy.chat(messages=[*SAID, message, *SAID])
    assert provider.last.body["messages"][1] == {"role": "assistant", "content": REFUSAL}


def test_after_blocks_the_provider_meets_only_its_own_ids_and_no_open_call(serve, provider):
    proxy = serve(NO_TOOLS | {"request_rules": [forbid("kestrel")]})

    def send(said, previous=None):
        return proxy.request(
            "POST", "/v1/responses", {"input": said, "previous_response_id": previous}
        ).json

    provider.says(replies.response(call := replies.call_item("drop", "{}")))
    refused = send("A kestrel.", send("Hi")["id"])
    send([*refused["output"], *SAID], refused["id"])
    sent = provider.last.body
    assert sent["previous_response_id"] == "resp_1" and b"spiritlevel" not in provider.last.raw
    assert [item.get("call_id") for item in sent["input"]] == [call["call_id"], None, None]
    send("Hi", send("A kestrel.")["id"])
    assert "previous_response_id" not in provider.last.body


def test_the_tool_gate_sees_namespaces_and_leaves_harmless_items(serve, provider):
    proxy = serve({"tools": {"allow": {"look": {}, "crm.find": {}}}})
    for item, decision in [
        (replies.call_item("look", "{}") | {"namespace": "other"}, "blocked"),
        (replies.call_item("find", "{}") | {"namespace": "crm"}, "allowed"),
        ({"type": "current_time_reminder", "id": "r", "text": "Noon."}, "allowed"),
    ]:
        provider.says(replies.response(item))
        assert proxy.request("POST", "/v1/responses", {"input": "Hi"}).decision == decision
    found = {
        "type": "tool_search_output",
        "tools": [{"type": "namespace", "tools": [{"type": "web_search"}]}],
    }
    assert proxy.request("POST", "/v1/responses", {"input": [found]}).decision == "blocked"


def test_compaction_is_held_to_the_rules(serve, provider):
    proxy = serve(BIRDS | {"request_rules": [forbid("owl")]})
    echo = {
        "type": "message",
        "role": "user",
        "content": [{"type": "input_text", "text": "A kestrel?"}],
    }
    provider.says(
        {"output": [echo, {"type": "compaction", "encrypted_content": "x"}]},
        {"output": [replies.message_item("A kestrel.")]},
    )
    kept, refused = (
        proxy.request("POST", "/v1/responses/compact", {"input": "An owl."}) for _ in range(2)
    )
    assert kept.json["output"][0] == echo and b"owl" not in provider.last.raw
    assert (refused.status, refused.decision, refused.json["error"]["message"]) == (
        400,
        "blocked",
        REFUSAL,
    )


def test_a_held_responses_stream_gets_events_and_stays_one_stream(serve, provider):
    proxy, has_waited = serve(WILL), threading.Event()
    provider.usual["will"] = lambda _: has_waited.wait(30) and ruling("approve")
    client, kinds = openai.OpenAI(base_url=f"{proxy.url}/v1", api_key="k"), []
    with client.responses.stream(model="m", input="Hi") as events:
        for number, event in enumerate(events):
            has_waited.set()
            assert event.sequence_number == number
            kinds.append(event.type)
        assert (
            events.get_final_response().output_text == "Fine."
            and kinds.count("response.created") == 1
        )


def test_a_client_that_reads_no_retry_header_is_told_to_give_up(serve, provider):
    proxy = serve(WILL)
    provider.usual["will"] = Raw({}, 500)
    failed = replies.events_in(
        proxy.request("POST", "/v1/responses", {"input": "Hi", "stream": True}).body
    )[0]
    assert (failed["type"], failed["response"]["error"]["code"]) == (
        "response.failed",
        "invalid_prompt",
    )
    with pytest.raises(anthropic.InternalServerError) as raised:
        ask(proxy, True)
    assert (
        raised.value.body["error"]["type"] == "api_error"
        and raised.value.response.headers["x-should-retry"] == "false"
    )


@pytest.mark.parametrize("agent", [{}, {"stream": "early"}, {"mode": "shadow"}])
def test_an_error_inside_a_200_reaches_the_fallback_only_before_any_text(serve, provider, agent):
    proxy = serve(fallbacks=[{"provider": "main", "model": "other"}], **agent)
    error, opening = replies.frame({"error": {"code": 503}}), replies.chunk({"role": "assistant"})
    provider.says([opening, error])
    body = proxy.chat(stream=True).body
    assert (
        replies.streamed_text(body) == "Fine."
        and body.count(b'"role"') == 1
        and b"error" not in body
    )
    provider.says([opening, replies.chunk({"content": "So "}), error])
    assert b"error" in proxy.chat(stream=True).body and len(provider.seen["model"]) == 3


def test_azure_paths_websockets_sessions_and_account_headers(serve, provider):
    proxy = serve(client_keys=["key"])
    headers = {
        "anthropic-workspace-id": "w",
        "x-goog-user-project": "p",
        "x-claude-code-session-id": "s",
    }
    client = openai.AzureOpenAI(
        azure_endpoint=proxy.url,
        azure_deployment="own",
        api_key="key",
        api_version="1",
        default_headers=headers,
    )
    client.chat.completions.create(model="m", messages=SAID)
    assert (provider.last.path, provider.last.body["model"]) == ("/v1/chat/completions", "own")
    assert headers.keys() & provider.last.headers.keys() == {"x-claude-code-session-id"}
    assert client.responses.create(model="m", input="Hi").output_text == "Fine."
    assert eventually(lambda: len(proxy.admin("turns?conversation=s").json["turns"]) == 2)
    assert (
        proxy.request(
            "GET", "/v1/responses", None, {"upgrade": "websocket", "connection": "upgrade"}
        ).status
        == 426
    )
