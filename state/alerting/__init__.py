"""Incidents that begin and end, and the outbox of alerts about them."""
