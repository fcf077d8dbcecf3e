"""A provider's `gen_ai.provider.name`, by which a collector knows its prices and its attributes."""

from urllib.parse import urlsplit

from proxy.configuration.settings import Provider

# The conventions' well-known values, where a preset's own name is not one already.
_BY_PRESET = {"google": "gcp.gemini", "mistral": "mistral_ai", "azure": "azure.ai.openai"}
_BY_HOST_ENDING = {
    ".api.openai.com": "openai",
    ".api.anthropic.com": "anthropic",
    ".generativelanguage.googleapis.com": "gcp.gemini",
    "aiplatform.googleapis.com": "gcp.vertex_ai",
    ".api.groq.com": "groq",
    ".api.mistral.ai": "mistral_ai",
    ".api.deepseek.com": "deepseek",
    ".openai.azure.com": "azure.ai.openai",
    ".services.ai.azure.com": "azure.ai.inference",
    ".api.x.ai": "x_ai",
    ".api.perplexity.ai": "perplexity",
    ".api.cohere.ai": "cohere",
    ".api.cohere.com": "cohere",
}


def well_known_name(provider: Provider) -> str:
    """By its address, else by its preset. Failing both, it has only its name in the config."""
    host = f".{urlsplit(provider.base_url).hostname}"
    for ending, name in _BY_HOST_ENDING.items():
        if host.endswith(ending):
            return name
    preset = provider.spec.preset
    return _BY_PRESET.get(preset, preset) if preset else provider.name
