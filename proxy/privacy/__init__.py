"""The parts of masking that need the network or the database."""
