"""What is kept of a candidate: its drafts beside their turns, and the running comparison."""
