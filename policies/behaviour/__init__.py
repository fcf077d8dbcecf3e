"""How an agent behaves, read from its replies with no judge: signals, and tests of a change."""
