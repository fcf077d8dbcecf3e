"""Imports point one way, and decisions need no network, database or clock."""

import ast

import pytest

from tests.harness.process import ROOT

FORBIDDEN = {
    "policies": {
        "state",
        "proxy",
        "aiohttp",
        "asyncio",
        "socket",
        "sqlite3",
        "psycopg",
        "datetime",
    },
    "state": {"proxy", "aiohttp", "starlette"},
    "proxy": {"sqlite3", "psycopg"},
}


@pytest.mark.parametrize("package", FORBIDDEN)
def test_imports_point_one_way(package):
    imported = set()
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, path
                imported.add(node.module.partition(".")[0])
    assert package in imported
    assert not imported & {*FORBIDDEN[package], "tests", "benchmarks"}
