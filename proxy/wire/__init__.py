"""The wire formats. Each reads a request and a reply into neutral values, and writes verdicts back.

Providers' JSON goes no further than this package.
"""
