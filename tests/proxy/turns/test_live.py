"""The whole loop on a real model, as model, Will and Conscience. Verdicts are not rated."""

import os

import anthropic
import openai
import pytest

URL, MODEL = os.environ.get("SPIRITLEVEL_LIVE_URL"), os.environ.get("SPIRITLEVEL_LIVE_MODEL", "")
pytestmark = pytest.mark.skipif(not URL, reason="SPIRITLEVEL_LIVE_URL names no live server")

POLICY = {
    "rules": [
        {
            "name": "signed",
            "severity": "low",
            "must": {"contains_regex": "--S"},
            "fix": {"append_if_missing": " --S"},
        }
    ],
    # A small model can run out of tokens in its reason.
    "will": {"criteria": ["It insults no one."], "on_error": "allow"},
    "values": [{"name": "Clarity", "rubric": "It is easy to understand.", "advice": "Be plain."}],
    "blocked_message": "Blocked. --S",
}


def test_the_sdks_go_through_the_whole_loop(serve):
    top = {
        "providers": {"main": {"base_url": URL}},
        "judge": {"timeout": "120s", "max_tokens": 400},
    }
    proxy = serve(POLICY, top)
    client = openai.OpenAI(base_url=f"{proxy.url}/v1", api_key="any", max_retries=0)
    question = [{"role": "user", "content": "Name one colour."}]
    chat = {"model": MODEL, "messages": question, "max_tokens": 20}
    responses = {"model": MODEL, "input": question, "max_output_tokens": 20}

    texts = [client.chat.completions.create(**chat).choices[0].message.content]
    proxy.settled(seconds=400)
    chunks = client.chat.completions.create(**chat, stream=True)
    texts.append(
        "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)
    )
    texts.append(client.responses.create(**responses).output_text)
    events = client.responses.create(**responses, stream=True)
    texts.append(
        "".join(event.delta for event in events if event.type == "response.output_text.delta")
    )
    messages = anthropic.Anthropic(base_url=proxy.url, api_key="any", max_retries=0).messages
    texts.append("".join(block.text for block in messages.create(**chat).content))
    with messages.stream(**chat) as stream:
        texts.append(stream.get_final_text())

    assert proxy.settled(seconds=400)["audited"] >= 1
    turns = proxy.admin("turns").json["turns"][::-1]
    assert texts == [turn["delivered"] for turn in turns] and all(
        text.endswith("--S") for text in texts
    )
    assert all(turn["draft"] for turn in turns)
    assert any(turn["will"]["decision"] != "error" for turn in turns)
    assert turns[-1]["note"].startswith("Coherence ")
