"""The log and traces. Neither holds a user's or a model's words."""
