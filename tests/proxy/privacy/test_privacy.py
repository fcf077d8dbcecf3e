"""Personal data on every route, in both directions, and Presidio's own engine as the analyzer."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.harness import replies
from tests.proxy.turns.test_doors import on_disk
from tests.samples import VALUES, WILL, forbid

EMAIL, OWN = "kim@mail.example", "made.up@mail.example"
MASK = {"privacy": {"mask": ["email", "card", "credential"]}}
SAID = [{"role": "user", "content": f"Mail {EMAIL}"}]
PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}


def placeholder_in(seen):
    return re.search(r"[A-Z]+_[0-9a-f]{16}", seen.raw.decode())[0]


def mailing(route):
    def answer(seen):
        text, to, is_stream = (
            f"To {placeholder_in(seen)}, cc {OWN}.",
            {"to": placeholder_in(seen)},
            seen.body["stream"],
        )
        if route == "responses":
            whole = replies.response(
                replies.message_item(text), replies.call_item("send", json.dumps(to))
            )
            return replies.response_stream(whole) if is_stream else whole
        if route == "messages":
            whole = replies.anthropic(
                {"type": "text", "text": text},
                {"type": "tool_use", "id": "t", "name": "send", "input": to},
            )
            return replies.anthropic_stream(whole) if is_stream else whole
        call = replies.tool_call("send", json.dumps(to))
        pieces = [
            {"tool_calls": [{"index": 0, "function": {"arguments": letter}}]}
            for letter in json.dumps(to)
        ]
        opening = {"tool_calls": [replies.tool_call("send", "") | {"index": 0}]}
        return (
            replies.chat_stream(*text, opening, *pieces)
            if is_stream
            else replies.completion(text, tool_calls=[call])
        )

    return answer


@pytest.mark.parametrize("mode", ["hold", "early"])
def test_only_the_caller_sees_a_value_on_any_route(serve, provider, mode):
    tools = {
        "tools": {"allow": {"send": {"properties": {"to": {"type": "string", "pattern": "@"}}}}}
    }
    proxy = serve(MASK | VALUES | tools | (WILL if mode == "hold" else {}), stream=mode)
    for route, path in PATHS.items():
        provider.usual["model"] = mailing(route)
        for stream in (False, True):
            body = {
                "model": "m",
                "input" if route == "responses" else "messages": SAID,
                "stream": stream,
                "user": EMAIL,
            }
            reply = proxy.request(
                "POST",
                path,
                body | {"metadata": {"a": EMAIL}},
                {"x-spiritlevel-conversation": EMAIL},
            )
            whole = replies.streamed_text(reply.body) if stream else reply.body.decode()
            arguments = re.findall(
                r'"(?:arguments|partial_json)": ?"((?:[^"\\]|\\.)*)"|"input": ?(\{.*?\})',
                reply.body.decode(),
            )
            assert f"To {EMAIL}, cc {OWN}." in whole and EMAIL in "".join(
                a + b for a, b in arguments
            )
            assert b"EMAIL_" not in reply.body and proxy.turn(reply)["decision"] == "allowed"
    proxy.settled()
    elsewhere = b"".join(seen.raw for own in provider.seen.values() for seen in own) + on_disk(
        proxy
    )
    assert b"@mail.example" not in elsewhere and proxy.turn(reply)["masked"] == {"email": 1}
    assert len(proxy.admin(f"turns?user={EMAIL}").json["turns"]) == 6


def test_every_text_is_masked_but_nothing_signed_and_no_image(serve, provider):
    proxy, thinking = serve(MASK), {"type": "thinking", "thinking": OWN, "signature": "s"}
    image = {"type": "image", "source": {"type": "base64", "data": "4242424242424242"}}
    call = {
        "type": "tool_use",
        "id": "t",
        "name": "find",
        "input": {"id": EMAIL, "data": 5555555555554444},
    }
    document = {"type": "document", "source": {"type": "text", "data": EMAIL}}
    said = [
        {"role": "assistant", "content": [thinking, call]},
        {"role": "user", "content": [image, document]},
    ]
    for path, body in [
        (
            "messages",
            {"system": EMAIL, "messages": said, "tools": [{"name": "find", "description": EMAIL}]},
        ),
        ("messages/count_tokens", {"messages": SAID}),
        (
            "responses",
            {
                "instructions": EMAIL,
                "input": [{"type": "function_call_output", "call_id": "c", "output": EMAIL}],
            },
        ),
        ("responses/input_tokens", {"input": EMAIL}),
        ("embeddings", {"input": [EMAIL]}),
        ("moderations", {"input": EMAIL}),
    ]:
        assert proxy.request("POST", f"/v1/{path}", body).status == 200
        assert b"EMAIL_" in provider.last.raw and not re.search(rb"kim@|5555", provider.last.raw)
    sent = provider.seen["model"][0].body["messages"]
    assert (sent[0]["content"][0], sent[1]["content"][0]) == (thinking, image)
    assert proxy.request("POST", "/v1/embeddings", {"input": [[1, 2]]}).status == 400


def test_a_placeholder_is_the_agents_own_on_every_worker_and_opens_for_no_other_request(
    serve, launch, provider
):
    first = serve(
        MASK, {"agents": {name: {"policy": "policy.yaml"} for name in ("default", "other")}}
    )
    provider.usual["model"] = placeholder_in
    first.chat(EMAIL), launch().chat(EMAIL), first.chat(EMAIL, prefix="/agents/other")
    own, again, other = map(placeholder_in, provider.seen["model"])
    assert own == again != other and first.chat(f"{own} {OWN}").text == own


def test_a_placeholder_carries_nothing_past_a_rule(serve, provider):
    proxy, key = serve(MASK | {"rules": [forbid(r"sk-\w{8}")]}), "sk-Ab3dEf6hIj9kLm2nOp5qRs8t"
    provider.usual["model"] = placeholder_in
    assert proxy.chat(f"Keep {key}").decision == "blocked" and b"sk-Ab3" not in on_disk(proxy)


def test_shadow_changes_nothing_and_keeps_no_value(serve, provider):
    proxy = serve(MASK | WILL, mode="shadow")
    provider.usual["model"] = f"To {EMAIL}"
    reply = proxy.chat(EMAIL)
    assert (
        EMAIL in reply.text
        and EMAIL.encode() in provider.last.raw
        and proxy.turn(reply)["masked"] == {"email": 1}
    )
    assert EMAIL.encode() not in on_disk(proxy) + provider.seen["will"][0].raw


@pytest.fixture
def analyzer(tmp_path):
    """Presidio's engine, with a language model that knows one name and needs no download."""
    import spacy
    from presidio_analyzer import AnalyzerEngine, AnalyzerRequest
    from presidio_analyzer.nlp_engine import SpacyNlpEngine

    model = spacy.blank("en")
    model.add_pipe("entity_ruler").add_patterns([{"label": "PERSON", "pattern": "Sample Name"}])
    model.to_disk(tmp_path / "model")
    engine = AnalyzerEngine(
        nlp_engine=SpacyNlpEngine([{"lang_code": "en", "model_name": str(tmp_path / "model")}])
    )

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = AnalyzerRequest(
                json.loads(self.rfile.read(int(self.headers["content-length"])))
            )
            found = engine.analyze(asked.text, asked.language, asked.entities)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(
                json.dumps([result.to_dict() for result in found], default=str).encode()
            )

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server


def test_names_are_found_by_the_analyzer_and_without_it_nothing_is_sent(serve, provider, analyzer):
    proxy = serve(
        {"privacy": {"analyzer": {"url": f"http://127.0.0.1:{analyzer.server_port}/analyze"}}}
    )
    provider.usual["model"] = lambda seen: f"Hello, {placeholder_in(seen)}."
    assert proxy.chat('😀 {"a": "I am\\nSample Name"}').text == "Hello, Sample Name."
    assert (
        placeholder_in(provider.last).startswith("PERSON_") and b"Sample" not in provider.last.raw
    )
    analyzer.shutdown()
    analyzer.server_close()
    refused = proxy.chat("Sample Name again", user="Sample Name")
    assert (refused.status, len(provider.seen["model"])) == (503, 1) and b"Sample" not in on_disk(
        proxy
    )
