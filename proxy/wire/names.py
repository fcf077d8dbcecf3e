"""Names that outlive erasure, so that only what looks like a name is let through."""

import re
from functools import lru_cache

UNUSUAL = "(unusual name)"
# Such as gpt-5.2, ft:gpt-4o:acme::9x, claude@20260101, @cf/meta/llama, opus[1m] or /srv/a.gguf.
_MODEL = re.compile(r"[\w.:/\\@+~#,()\[\]-]{1,200}", re.ASCII)
# Parts of real names that would otherwise pass for a card, a key or a link.
_PROVIDERS_PART = re.compile(
    r"""
    /(?:endpoints|models)/\d{1,20}\b         # Vertex AI
    | (?<=[a-z]-)20\d\d[01]\d[0-3]\d{7}\b    # a time, as in Ark's ep-20250611073937-zbsgl
    | (?<=[/:\\])[0-9a-f]{40,64}\b           # a commit, or a digest
    | ^ocid1\.[a-z0-9.-]+$                   # Oracle
    | ^(?:gpt|ds)://                         # Yandex
    """,
    re.VERBOSE,
)
_NO_NAME = re.compile(
    r"""
    \w@[\w-]+\.[A-Za-z] | :// | ^www\.     # an address
    | ^[^A-Za-z]*$                         # a number of any kind
    | \d{13} | (?:\d{4}-){3}\d             # a card; an account in a Bedrock ARN has 12 digits
    | (?<![/A-Za-z0-9])[A-Za-z0-9]{32}     # a key; a path may hold an ID
    | ^(?:sk-|eyJ|AIza|xox[a-z]-|A[KS]IA[A-Z0-9]{16})
    """,
    re.VERBOSE,
)
_ID = re.compile(r"[\w.:=+/-]{1,256}", re.ASCII)


def model_name(value: object) -> str:
    """`value` if it looks like a model's name, and otherwise nothing."""
    return value if isinstance(value, str) and len(value) <= 200 and _is_model(value) else ""


def recorded_model(sent: str, asked: str) -> str:
    """The name that went to the provider. Unless it is the caller's, the operator chose it."""
    return sent if sent != asked or not sent else model_name(sent) or UNUSUAL


@lru_cache(maxsize=64)
def _is_model(text: str) -> bool:
    return bool(_MODEL.fullmatch(text)) and not _NO_NAME.search(_PROVIDERS_PART.sub("_x", text))


def identifier(value: object) -> str:
    """`value` if it looks like an ID that a provider made up, and otherwise nothing."""
    return value if isinstance(value, str) and _ID.fullmatch(value) else ""
