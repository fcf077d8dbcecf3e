import json
import os

import pytest

from tests.harness import postgres as postgresql
from tests.harness.process import Proxy
from tests.harness.provider import Provider


def need(found, what):
    """Skip a test whose program is missing, unless the run must be complete."""
    if not found:
        (pytest.fail if os.environ.get("SPIRITLEVEL_TEST_ALL") else pytest.skip)(
            f"{what} is not installed"
        )
    return found


@pytest.fixture
def provider():
    server = Provider()
    yield server
    server.close()


@pytest.fixture
def launch(tmp_path):
    """Start `spiritlevel ARGUMENTS` in the test's folder."""
    started = []

    def start(*arguments, **options):
        started.append(proxy := Proxy(tmp_path, *arguments, **options))
        return proxy.start()

    yield start
    for proxy in started:
        proxy.kill()
    for proxy in started:
        assert "Traceback" not in proxy.log and '  File "' not in proxy.log, proxy.log


@pytest.fixture
def serve(tmp_path, provider, launch):
    """A proxy whose default agent has `policy` and the given keys. `top` adds to the config."""

    def start(policy=None, top=None, workers=1, environment=None, **agent):
        (tmp_path / "policy.yaml").write_text(json.dumps(policy or {"rules": []}))
        config = {
            "providers": {"main": {"base_url": provider.url, "api_key": "provider-key"}},
            "agents": {"default": {"provider": "main", "policy": "policy.yaml"} | agent},
        } | (top or {})
        (tmp_path / "config.yaml").write_text(json.dumps(config))
        token = config.get("admin", {}).get("token")
        return launch("serve", "--workers", str(workers), token=token, **environment or {})

    return start


@pytest.fixture(scope="session")
def postgres():
    need(postgresql.programs(), "PostgreSQL")
    server = postgresql.Postgres()
    yield server
    server.close()


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return str(tmp_path / "record.db")
    return request.getfixturevalue("postgres").new_database()
