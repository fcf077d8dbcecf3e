"""Personal data: `detectors` finds it, `masking` swaps it for placeholders and back, and
`entities` lets rules use the same detectors. Loaded only by a policy that asks for one of them."""
