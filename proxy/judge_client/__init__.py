"""Call the judge models. What they are asked, and the plan of calls, is in `policies/judging`.

Start at `judges`. `will` and `conscience` turn answers into a ruling and scores, `session` runs a
plan, and `calls` makes one call, in a form that the server takes.
"""
