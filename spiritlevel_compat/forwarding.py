"""Follow the table from an old name to what does its job today."""

from collections.abc import Callable, Mapping
from functools import cache, partial, update_wrapper
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from spiritlevel_compat import table

_LOWEST_FIRST = ("policies", "state", "proxy")


def spec_of_old_module(name: str) -> ModuleSpec | None:
    if name not in table.MODULES:
        return None
    is_package = any(old.startswith(f"{name}.") for old in table.MODULES)
    return ModuleSpec(name, _OldModuleLoader(), is_package=is_package)


class _OldModuleLoader(Loader):
    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(find, module.__name__)
        _accept_old_spellings(module.__name__.partition(".")[0])


def find(module: str, name: str) -> Any:
    if target := table.NAMES.get(f"{module}.{name}"):
        _accept_old_spellings(module.partition(".")[0])
        return resolve_name(target)
    home = import_module(table.MODULES[module]) if module in table.MODULES else None
    if home and name == "__all__":
        renamed = [old.rpartition(".") for old in table.NAMES]
        own = [old_name for old_module, _, old_name in renamed if old_module == module]
        return own + [known for known in vars(home) if not known.startswith("_")]
    if home and not name.startswith("__") and name in vars(home):
        return vars(home)[name]
    raise AttributeError(f"module {module!r} has no attribute {name!r}")


@cache
def _accept_old_spellings(package: str) -> None:
    """For a whole package at once, since one module hands out the objects of another."""
    for lower in _LOWEST_FIRST[: _LOWEST_FIRST.index(package)]:
        _accept_old_spellings(lower)
    for path, renamed in table.ARGUMENTS.items():
        if path.startswith(f"{package}."):
            owner, _, name = path.rpartition(".")
            holder = resolve_name(owner)
            setattr(holder, name, _with_old_keywords(getattr(holder, name), renamed))
    for path, renamed in table.ATTRIBUTES.items():
        if path.startswith(f"{package}."):
            for old, new in renamed.items():
                setattr(resolve_name(path), old, resolve_name(new) if "." in new else _Alias(new))


def _with_old_keywords(
    function: Callable[..., Any], renamed: Mapping[str, str]
) -> Callable[..., Any]:
    def call(*arguments: Any, **keywords: Any) -> Any:
        return function(*arguments, **{renamed.get(key, key): v for key, v in keywords.items()})

    update_wrapper(call, function)
    del vars(call)["__wrapped__"]  # or `inspect` would deny that it takes the old keywords
    return call


class _Alias:
    """An attribute or a method under its old name."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> Any:
        if instance is None:
            return getattr(owner, self._name, self)
        return getattr(instance, self._name)

    def __set__(self, instance: object, value: object) -> None:
        setattr(instance, self._name, value)
