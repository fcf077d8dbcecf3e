"""OpenAI's Chat Completions, and the providers that imitate it."""
