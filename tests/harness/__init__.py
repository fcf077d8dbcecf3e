"""Real parts for the tests and benchmarks: a proxy process, a provider on loopback, PostgreSQL."""

import socket
import time


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(probe, seconds=30):
    """The first true value that `probe` gives."""
    began = time.monotonic()
    while not (found := probe()):
        waited = time.monotonic() - began
        assert waited < seconds, "the condition never came true"
        time.sleep(min(0.2, 0.015 + waited / 25))  # A long wait leaves the cores to other tests.
    return found
