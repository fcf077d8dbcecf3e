"""Decide how much of a growing reply may already leave."""
