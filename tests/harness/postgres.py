"""A private PostgreSQL server on loopback, from the programs that are installed."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.harness import free_port


def programs():
    """The folder with initdb and pg_ctl. Debian keeps them off the PATH."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return found and Path(found).parent


class Postgres:
    def __init__(self):
        self._folder, self._port, self._count = tempfile.mkdtemp(), free_port(), 0
        self._user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--no-sync")
        self.start()

    def _run(self, program, *arguments):
        command = [programs() / program, "-D", f"{self._folder}/data", *arguments]
        subprocess.run(
            command, user=self._user, cwd=self._folder, check=True, stdout=subprocess.DEVNULL
        )

    def start(self):
        options = f"-p {self._port} -h 127.0.0.1 -k {self._folder}"
        self._run("pg_ctl", "start", "-w", "-l", f"{self._folder}/log", "-o", options)

    def crash(self):
        self._run("pg_ctl", "stop", "-w", "-m", "immediate")

    @contextmanager
    def frozen(self):
        """The server and each of its processes stop, with their connections open."""
        server = int(Path(self._folder, "data/postmaster.pid").read_text().split()[0])
        os.kill(server, signal.SIGSTOP)
        listed = subprocess.run(["pgrep", "-P", str(server)], capture_output=True, check=True)
        children = [int(pid) for pid in listed.stdout.split()]
        for pid in children:
            os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            for pid in (*children, server):
                os.kill(pid, signal.SIGCONT)

    def close(self):
        self.crash()
        shutil.rmtree(self._folder)

    def new_database(self):
        self._count += 1
        server = f"postgresql://postgres@127.0.0.1:{self._port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE record{self._count}")
        return f"{server}/record{self._count}"
