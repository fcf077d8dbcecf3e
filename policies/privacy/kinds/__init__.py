"""How each built-in kind of value is recognised. Every search is linear in the text."""
