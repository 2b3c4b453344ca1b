"""Finding a package's policies or workloads, so that adding one takes one new file."""

from importlib import import_module
from inspect import isabstract
from pkgutil import iter_modules
from typing import Any


def defined_in(package: str, base: type) -> list[Any]:
    """The concrete subclasses of `base` that the package's own modules define."""
    modules = [
        import_module(f"{package}.{found.name}")
        for found in iter_modules(import_module(package).__path__)
    ]
    return [
        value
        for module in modules
        for value in vars(module).values()
        if isinstance(value, type)
        and issubclass(value, base)
        and value is not base
        and not isabstract(value)
        and value.__module__ == module.__name__
    ]
