"""One turn as it is stored: facts that last, words that can be erased, and older formats."""
