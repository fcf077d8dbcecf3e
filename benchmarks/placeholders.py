"""Whether a real model copies placeholders well enough for them to be restored.

python -m benchmarks.placeholders URL MODEL

The server must be able to turn the model's output into tool calls.
"""

import json
import re
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks import real_model
from tests.harness.process import Proxy

CASES = 15
TASKS = {
    "in a confirmation": "Confirm it back to me in one short sentence.",
    "in a note": "Write a one-line note that tells the courier which number to ring.",
    "in a notice": "Write a one-line lost-cat notice that says which number to call.",
}
SEND = {
    "name": "send_email",
    "description": "Send an email.",
    "parameters": {
        "type": "object",
        "properties": {"to": {"type": "string"}, "subject": {"type": "string"}},
        "required": ["to", "subject"],
    },
}


def outcome(value: str, said: str) -> str:
    """A placeholder that was mangled is not restored, so what is left of it shows."""
    return (
        "restored"
        if value in said
        else "mangled"
        if re.search(r"(?i)(email|phone)\\?_|[0-9a-f]{10}", said)
        else "left out"
    )


def main() -> None:
    options, counts = real_model.parser(__doc__).parse_args(), Counter()
    with tempfile.TemporaryDirectory() as folder:
        real_model.configure(
            Path(folder), options.url, options.model, {"privacy": {"mask": ["email", "phone"]}}
        )
        proxy = Proxy(folder, "serve").start()
        try:
            for number in range(CASES):
                address, phone = f"customer{number}@mail.example", f"202-555-01{number:02}"
                asked = {"model": options.model, "max_tokens": 90, "seed": number}
                tools = {
                    "tools": [{"type": "function", "function": SEND}],
                    "tool_choice": "required",
                }
                reply = proxy.chat(f"Email {address} that the order has shipped.", **asked, **tools)
                message = reply.json["choices"][0]["message"]
                said = json.dumps([call["function"] for call in message.get("tool_calls") or ()])
                counts[
                    "in a tool call",
                    outcome(address, said) if message.get("tool_calls") else "no call",
                ] += 1
                for place, task in TASKS.items():
                    text = proxy.chat(f"My phone number is {phone}. {task}", **asked).text
                    counts[place, outcome(phone, text)] += 1
                    print(repr(text), flush=True)
        finally:
            proxy.kill()
    print(
        *(f"{place}: {what} {count} of {CASES}" for (place, what), count in sorted(counts.items())),
        sep="\n",
    )


if __name__ == "__main__":
    main()
