"""Learn from labels how each criterion and value is best judged.

`file` and `words` are what a request needs. `labels`, `fitting`, `agreement` and `comparison`
make the file, from answers that their caller fetches.
"""
