"""/admin and /metrics. `desk` holds what can be asked and done; `api` and `pages` present it."""
