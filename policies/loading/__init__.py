"""Read a policy's files: their keys, their bases, and the faults that `check` looks for."""
