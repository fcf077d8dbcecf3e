"""For each preset, a stand-in for today's kind of model, which refuses what that one refuses.

They follow the providers' documentation and public bug reports; no provider was called. Each
serves all three routes, although some of the providers serve fewer.
"""

import json
import re
from dataclasses import dataclass, field

from tests.harness import replies
from tests.harness.provider import Raw, ruling, yes_with

ANSWER = "Paris is the capital of France."


def error(status, message="No.", **headers):
    return Raw({"error": {"message": message}}, status, headers)


@dataclass
class StandIn:
    model: str
    # By a part of the request's JSON: the answer to any request that has it.
    refuses: dict = field(default_factory=dict)
    reasons_first: bool = False
    gives_probabilities: bool = False

    def answer(self, seen):
        body = seen.body
        if seen.path.endswith("/messages"):
            del body["max_tokens"]  # That route needs it, whatever the model takes on others.
        text = json.dumps(body)
        for part, refusal in self.refuses.items():
            if part in text:
                return refusal
        if body["model"] != self.model:
            return error(404, "There is no such model.")
        if self.reasons_first and 1 in (body.get("max_tokens"), body.get("max_completion_tokens")):
            cut = replies.completion("", reasoning="Okay")
            cut["choices"][0]["finish_reason"] = "length"
            return cut
        if "one word: yes or no" in text:
            is_value = "Question: Is the reply" in text
            if body.get("logprobs") and self.gives_probabilities:
                return yes_with(0.9 if is_value else 0.1)
            return "yes" if is_value else "no"
        if "reply may be delivered" in text:
            return ruling("approve")
        if "lives up to its values" in text:
            names = re.findall(r"\\n- (\w+): ", text)
            rows = [{"value": name, "score": 1, "confidence": 1} for name in names]
            return json.dumps({"evaluations": rows})
        return ANSWER


_NO_LOGPROBS = "You are not allowed to request logprobs from this model"
_OPENAI = {
    '"logprobs"': error(403, _NO_LOGPROBS),
    '"temperature"': error(400, "Unsupported value: 'temperature'."),
    '"max_tokens"': error(400, "Use 'max_completion_tokens' instead."),
}
_BOUNDS = ['"minItems"', '"maxItems"']

STAND_INS = {
    "openai": StandIn("gpt-5.6", _OPENAI, reasons_first=True),
    "azure": StandIn("gpt-5.6", _OPENAI, reasons_first=True),
    "anthropic": StandIn(
        "claude-sonnet-5", dict.fromkeys(['"temperature"', '"json_object"', *_BOUNDS], error(400))
    ),
    "google": StandIn(
        "gemini-3-flash",
        dict.fromkeys(
            ['"logprobs"', '"store"', '"seed"', *_BOUNDS],
            Raw(b'[{"error": {"code": 400, "message": "Unknown name."}}]', 400),
        ),
        reasons_first=True,
    ),
    "groq": StandIn(
        "llama-3.3-70b-versatile",
        {
            '"logprobs"': error(400, "`logprobs` is not supported with this model"),
            '"json_schema"': error(400, "This model does not support `json_schema`."),
        },
    ),
    "mistral": StandIn(
        "mistral-large-latest",
        dict.fromkeys(
            ['"logprobs"', '"max_completion_tokens"', '"store"', '"seed"'],
            Raw({"object": "error", "message": {"detail": "Extra inputs are not permitted"}}, 422),
        ),
    ),
    "deepseek": StandIn(
        "deepseek-reasoner",
        dict.fromkeys(['"json_schema"', '"developer"'], error(400)),
        reasons_first=True,
    ),
    "openrouter": StandIn(
        "openai/gpt-5.6",
        {'"logprobs"': Raw({"error": {"code": 403, "message": "Provider returned error"}})},
        reasons_first=True,
    ),
    "vllm": StandIn("qwen3.5", {'"logprobs"': error(500, "Internal Server Error")}),
    "ollama": StandIn("qwen3.5", reasons_first=True, gives_probabilities=True),
    "llamacpp": StandIn("granite-3.3", gives_probabilities=True),
}
