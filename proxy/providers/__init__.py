"""The provider's side: presets, headers, calls and fallbacks."""
