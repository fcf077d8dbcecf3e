"""Which parts of a request are masked, and which parts of a reply are restored."""

import json

from click.testing import CliRunner

from proxy.cli import main
from tests.harness import replies
from tests.harness.provider import Raw
from tests.proxy.privacy.test_privacy import EMAIL, SAID, placeholder_in
from tests.samples import WILL

MASK = {"privacy": {"mask": ["email", "phone", "credential"]}}
URL = "https://files.example/a.pdf?token=plum7Tree9fig"


def test_what_is_masked_and_what_is_left_for_the_provider(serve, provider):
    proxy = serve(MASK | WILL)
    variables = dict.fromkeys(["id", "conversation", "model", "headers"], EMAIL) | {"type": "image"}
    schema = {"properties": {"id": {"default": {"id": EMAIL}, "examples": [{"model": EMAIL}]}}}
    body = {
        "input": [{"role": "user", "content": f"data:text/plain;base64,aGk= {EMAIL}"}],
        "prompt": {"id": "p", "variables": variables},
        "tools": [{"type": "function", "name": "f", "parameters": schema}],
    }
    proxy.request("POST", "/v1/responses", body)
    assert provider.last.raw.count(b"EMAIL_") == 7 and b"kim@" not in provider.last.raw

    document = {"type": "document", "source": {"type": "url", "url": URL}}
    for path, body in {
        "messages": {
            "messages": [{"role": "user", "content": [document]}],
            "mcp_servers": [{"type": "url", "name": "n", "url": URL}],
        },
        "responses": {
            "input": [{"role": "user", "content": [{"type": "input_file", "file_url": URL}]}],
            "tools": [{"type": "mcp", "server_url": URL}],
        },
    }.items():
        proxy.request("POST", f"/v1/{path}", body)
        assert provider.last.body == body

    # A tool keeps its name and its parameters', though they hold a password.
    schema = {"properties": {"postgres_url": {}}, "required": ["postgres_url"]}
    tools = {
        "tools": [{"type": "function", "function": {"name": "postgres", "parameters": schema}}],
        "tool_choice": {"type": "function", "function": {"name": "postgres"}},
    }
    said = {"role": "user", "name": "postgres", "content": "DB_PASSWORD=postgres"}
    proxy.request("POST", "/v1/chat/completions", {"model": "m", "messages": [said], **tools})
    assert tools.items() <= provider.last.body.items()
    assert "postgres" not in str(provider.last.body["messages"])

    action = {"type": "exec", "env": {"id": "plum7Tree9fig", "PASSWORD": "plum7Tree9fig"}}
    items = [*SAID, {"type": "local_shell_call", "call_id": "c", "action": action}]
    proxy.request("POST", "/v1/responses", {"input": items})
    assert provider.last.raw.count(b"CREDENTIAL_") == 2 and b"plum" not in provider.last.raw

    # The provider has had the first message as it is. The judges have not.
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
    history = [
        {"role": "user", "content": "It is 612345678"},
        {"role": "assistant", "content": [thinking, {"type": "text", "text": "What is?"}]},
        {"role": "user", "content": "My phone, 612345678"},
    ]
    proxy.request("POST", "/v1/messages", {"model": "m", "messages": history})
    *earlier, newest = provider.last.body["messages"]
    assert earlier == history[:2] and "PHONE_" in newest["content"]
    assert b"612345678" not in provider.seen["will"][-1].raw


def test_what_is_restored_and_a_call_that_cannot_be(serve, provider):
    proxy = serve(MASK, stream="early")

    def citing(seen):
        placeholder = placeholder_in(seen)
        citation = {"type": "char_location", "cited_text": f"Mail {placeholder}"}
        whole = replies.anthropic(
            {"type": "compaction", "compaction": f"The user is {placeholder}."},
            {"type": "text", "text": "Commit 0123456789"},
            {"type": "text", "text": f"abcdef, by {placeholder[:9]}", "citations": [citation]},
            {"type": "text", "text": f"{placeholder[9:]}. Done."},
        )
        if not seen.body["stream"]:
            return Raw(json.dumps(whole).replace('"compaction":', '"content":').encode())
        return [f.replace(b'"compaction":', b'"content":') for f in replies.anthropic_stream(whole)]

    provider.usual["model"] = citing
    for stream in (False, True):
        reply = proxy.request("POST", "/v1/messages", {"messages": SAID, "stream": stream})
        assert f"Mail {EMAIL}".encode() in reply.body and reply.body.count(EMAIL.encode()) == 3
        assert b"EMAIL_" not in reply.body and proxy.turn(reply)["decision"] == "allowed"
    assert replies.streamed_text(reply.body) == f"Commit 0123456789abcdef, by {EMAIL}. Done."

    arguments = json.dumps({"to": placeholder_in(provider.last)})
    whole = replies.response(replies.call_item("send", arguments))
    provider.usual["model"] = lambda s: (
        replies.response_stream(whole) if s.body["stream"] else whole
    )
    later = {"previous_response_id": "resp_1", "input": "Go on"}
    for stream in (False, True):
        reply = proxy.request("POST", "/v1/responses", later | {"stream": stream})
        assert b"placeholder_not_restored" in reply.body and b"EMAIL_" not in reply.body
        assert "history that the provider keeps" in proxy.turn(reply)["error"]
    again = proxy.request("POST", "/v1/responses", later | {"input": EMAIL, "stream": False})
    assert json.loads(again.json["output"][0]["arguments"]) == {"to": EMAIL}


def test_the_analyzer_reads_a_long_text_in_each_language_and_its_names_are_checked(
    serve, provider, tmp_path
):
    known = {"en": {"PERSON": "Sample Name"}, "de": {"PERSON": "Max Muster", "LOCATION": "Ulm"}}

    def analyzing(seen):
        if "/supportedentities?language=" in seen.path:
            return Raw(json.dumps(list(known[seen.path[-2:]])).encode())
        if not seen.path.endswith("/analyze"):
            return "Fine."
        text, names = seen.body["text"], known[seen.body["language"]]
        assert len(text) <= 50_000 and set(seen.body["entities"]) <= set(names)
        rows = [
            {"entity_type": kind, "start": text.find(name), "end": text.find(name) + len(name)}
            for kind, name in names.items()
            if name in text
        ]
        return Raw(json.dumps(rows).encode())

    provider.usual["model"] = analyzing
    analyzer = {"url": f"{provider.url}/analyze", "language": ["en", "de"]}
    proxy = serve({"privacy": {"analyzer": analyzer | {"entities": ["PERSON", "LOCATION"]}}})
    assert proxy.chat("word " * 9_998 + "Sample Name " + "word " * 12_000 + "Max Muster, Ulm").text
    assert not any(name in provider.last.raw for name in (b"Sample", b"Name", b"Muster", b"Ulm"))

    proxy = serve({"privacy": {"analyzer": analyzer | {"entities": ["PERSON", "location"]}}})
    refused = proxy.chat("Ulm")
    assert refused.status == 500 and "did you mean 'LOCATION'" in refused.json["error"]["message"]
    assert "supportedentities" in provider.last.path
    checked = CliRunner().invoke(
        main, ["check", "--live", "--config", str(tmp_path / "config.yaml")]
    )
    assert checked.exit_code == 1 and "has no entity 'location'" in checked.output
