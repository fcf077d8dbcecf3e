"""Personal data. Loaded only by a policy that masks it, or has a rule about it.

`detectors` and `kinds/` find values, and `entities` offers them to rules. `masking` swaps them for
placeholders, `restoring` swaps them back, and `outgoing` takes a whole request through the first.
"""
