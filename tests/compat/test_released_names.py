"""The Python names that 0.1 and 0.2 defined still work, and those offered today stay as they are.

Each line of 0.1.txt and 0.2.txt is a module and its names. `name=` is an optional argument.
"""

import inspect
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import policies
from tests.harness.process import ROOT, clean_environment

OFFERED = {
    "Choice": None,
    "FileFault": None,
    "Message": None,
    "Result": None,
    "Ruling": None,
    "decide": "policy,reply=,*,redrafts=,will=",
    "load_policy": "path,environment=",
    "parse_policy": "text,name=,environment=",
}


def takes(function, spelt):
    """Whether a call binds with all its arguments, with the fewest, and with all by keyword."""
    by_place, _, by_keyword = (re.findall(r"\w+=?", part) for part in spelt.partition("*"))
    signature = inspect.signature(function)
    try:
        for keeps in (lambda name: True, lambda name: not name.endswith("=")):
            keywords = {name.rstrip("="): None for name in by_keyword if keeps(name)}
            signature.bind(*filter(keeps, by_place), **keywords)
        signature.bind(**{name.rstrip("="): None for name in by_place + by_keyword})
    except TypeError:
        return False
    return True


def has_field(owner, name):
    return any(name in vars(base).get("__annotations__", ()) for base in inspect.getmro(owner))


def works(module, entry):
    path, is_callable, spelt = entry.removesuffix(")").partition("(")
    first, _, member = path.partition(".")
    try:
        found = getattr(import_module(module), first)
        if member and not is_callable and has_field(found, member):
            return True
        found = getattr(found, member) if member else found
    except (ImportError, AttributeError):
        return False
    return not is_callable or takes(found, spelt)


@pytest.mark.parametrize("release", ["0.1", "0.2"])
def test_each_released_name_works_from_its_old_path(release):
    upgrading = (ROOT / "docs/upgrading.md").read_text()
    broken = []
    for line in Path(__file__).with_name(f"{release}.txt").read_text().splitlines():
        module, *entries = line.split()
        is_given_up = (
            release == "0.1" and module.startswith("proxy.") and f"`{module}`" in upgrading
        )
        if not is_given_up:
            broken += [f"{module}.{entry}" for entry in entries if not works(module, entry)]
    assert not broken, "\n".join(broken)


def test_the_names_that_are_offered_are_those_in_the_docs():
    page = (ROOT / "docs/python.md").read_text()
    assert sorted(policies.__all__) == sorted(OFFERED)
    assert sorted(re.findall(r"(?m)^\| `(\w+)[(`]", page.partition("\n## Results")[0])) == sorted(
        OFFERED
    )
    for name, spelt in OFFERED.items():
        assert spelt is None or takes(getattr(policies, name), spelt), name


def test_a_new_program_loads_none_of_the_forwarding():
    program = "import sys, proxy.cli, proxy.admin.site; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], env=clean_environment())
    assert re.findall(rb"spiritlevel_compat\S*", loaded) == [b"spiritlevel_compat"]
