"""Rules, their fixes and the tool gate, on a request and on a draft."""
