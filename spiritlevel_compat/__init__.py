"""Keep the Python names of 0.1 and 0.2 working, from outside the live code.

`table` says where each name went, `forwarding` follows it, and the `old_*` modules hold what a row
cannot say. None of them is loaded until a program asks for an old name.
"""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

_PACKAGES = ("policies.", "state.", "proxy.")


class _LiveLoader(SourceFileLoader):
    """A module that stayed in its place can still have lost a name."""

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        def find_old_name(name: str) -> Any:
            if name.startswith("_"):
                raise AttributeError(f"module {spec.name!r} has no attribute {name!r}")
            from spiritlevel_compat import forwarding

            return forwarding.find(spec.name, name)

        module = ModuleType(spec.name)
        vars(module)["__getattr__"] = find_old_name
        return module


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not name.startswith(_PACKAGES):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None:
            from spiritlevel_compat import forwarding

            return forwarding.spec_of_old_module(name)
        if isinstance(spec.loader, SourceFileLoader) and spec.submodule_search_locations is None:
            spec.loader = _LiveLoader(name, spec.loader.path)
        return spec


sys.meta_path.insert(0, _Finder())
