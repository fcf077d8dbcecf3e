"""Compare a candidate model with the agent's own, from pairs of drafts for the same request."""
