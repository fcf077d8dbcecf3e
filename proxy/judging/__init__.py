"""How a judge is called: `dialects` writes and reads each API, `calls` finds what a server takes,
and `pace` how many calls at once. What is asked is in `proxy/judges.py`."""
