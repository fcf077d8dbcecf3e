"""One module for each stored format. A released one is never edited, and each has a sample in
tests/state/formats. A migration is a function: it may run any SQL, and any Python between."""
