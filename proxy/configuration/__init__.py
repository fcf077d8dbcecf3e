"""The config's keys, the settings that they resolve to, and reloading."""
