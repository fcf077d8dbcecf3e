"""/admin and /metrics.

`operations` and `topics/` hold what can be asked and done; `api` and `pages` present it.
"""
