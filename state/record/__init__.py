"""The record of turns: writing, reading, the hash chain, retention and erasure."""
