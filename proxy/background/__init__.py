"""What a worker does between requests: audits, alerts and other chores."""
