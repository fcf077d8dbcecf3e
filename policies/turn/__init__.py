"""One turn: its request and drafts as values, and the order in which it is decided."""
