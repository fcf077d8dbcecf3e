"""Try a policy on a corpus, or on recorded turns."""
