"""What each known provider needs. A quirk is a cell in this table, not a branch elsewhere."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

_CAPS = ("max_tokens", "max_completion_tokens")


@dataclass(frozen=True, slots=True)
class Preset:
    base_url: str = ""
    key_variable: str = ""
    needs_key: bool = True
    key_header: str = ""  # beside Authorization
    headers: Mapping[str, str] = field(default_factory=dict)
    token_cap: str = ""  # the name to use, where both are not taken
    takes_developer: bool = True
    rejects: tuple[str, ...] = ()
    rejects_in_messages: tuple[str, ...] = ()
    takes_bounds: bool = True  # in a judge's schema
    judge_formats: tuple[str, ...] = ("json_schema", "json_object", "text")  # best first

    def mend(self, body: dict[str, Any]) -> dict[str, Any]:
        """A chat request without what the provider would reject. `body` is left as it is."""
        mended = {key: value for key, value in body.items() if key not in self.rejects}
        for cap in _CAPS if self.token_cap else ():
            if cap != self.token_cap and (limit := mended.pop(cap, None)) is not None:
                mended[self.token_cap] = mended.get(self.token_cap) or limit
        if self.rejects_in_messages or not self.takes_developer:
            mended["messages"] = [self._mend_message(message) for message in body["messages"]]
        return mended

    def _mend_message(self, message: dict[str, Any]) -> dict[str, Any]:
        kept = {key: value for key, value in message.items() if key not in self.rejects_in_messages}
        if kept.get("role") == "developer" and not self.takes_developer:
            kept["role"] = "system"
        return kept


PLAIN = Preset(needs_key=False)
PRESETS = {
    "openai": Preset(
        "https://api.openai.com/v1", "OPENAI_API_KEY", token_cap="max_completion_tokens"
    ),
    "anthropic": Preset(
        "https://api.anthropic.com/v1",
        "ANTHROPIC_API_KEY",
        key_header="x-api-key",
        headers={"anthropic-version": "2023-06-01"},
        takes_bounds=False,
        judge_formats=("json_schema", "text"),
    ),
    "google": Preset(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_API_KEY",
        rejects=("store",),
        takes_bounds=False,
    ),
    "groq": Preset(
        "https://api.groq.com/openai/v1", "GROQ_API_KEY", rejects_in_messages=("reasoning_content",)
    ),
    "mistral": Preset(
        "https://api.mistral.ai/v1",
        "MISTRAL_API_KEY",
        token_cap="max_tokens",
        takes_developer=False,
        rejects=("store", "user"),
        rejects_in_messages=("reasoning_content",),
    ),
    "deepseek": Preset(
        "https://api.deepseek.com",
        "DEEPSEEK_API_KEY",
        token_cap="max_tokens",
        takes_developer=False,
        judge_formats=("json_object", "text"),
    ),
    # Each Azure resource has its own address.
    "azure": Preset(
        "", "AZURE_OPENAI_API_KEY", key_header="api-key", token_cap="max_completion_tokens"
    ),
    "openrouter": Preset(
        "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", token_cap="max_tokens"
    ),
    "ollama": Preset(
        "http://localhost:11434/v1", needs_key=False, token_cap="max_tokens", takes_developer=False
    ),
    "vllm": Preset(
        "http://localhost:8000/v1", "VLLM_API_KEY", needs_key=False, takes_developer=False
    ),
    "llamacpp": Preset(
        "http://localhost:9931/v1",
        "LLAMA_API_KEY",
        needs_key=False,
        token_cap="max_tokens",
        takes_developer=False,
    ),
}
