"""Names that outlive erasure, so that only what looks like a name is let through."""

import re
from functools import lru_cache

# Such as gpt-5.2, ft:gpt-4o:acme::9x, claude@20260101, @cf/meta/llama or /models/granite.gguf.
_MODEL = re.compile(r"[\w.:/@+~-]{1,200}", re.ASCII)
_ADDRESS = re.compile(r"\w@[\w-]+\.[A-Za-z]|://")
_ID = re.compile(r"[\w.:=+/-]{1,256}", re.ASCII)


def model_name(value: object) -> str:
    """`value` if it looks like a model's name, and otherwise nothing."""
    return value if isinstance(value, str) and len(value) <= 200 and _is_model(value) else ""


@lru_cache(maxsize=64)
def _is_model(text: str) -> bool:
    return bool(_MODEL.fullmatch(text)) and not _ADDRESS.search(text)


def identifier(value: object) -> str:
    """`value` if it looks like an ID that a provider made up, and otherwise nothing."""
    return value if isinstance(value, str) and _ID.fullmatch(value) else ""
