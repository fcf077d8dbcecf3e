"""Real parts for the tests and benchmarks: a proxy process, a provider on loopback, PostgreSQL."""

import socket
import time


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(probe, seconds=30):
    """The first true value that `probe` gives."""
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.03)
    return found
