"""Finding a package's policies or workloads, so that adding one takes one new file."""

from importlib import import_module
from inspect import isabstract
from pkgutil import walk_packages
from typing import Any


def defined_in(package: str, base: type) -> list[Any]:
    """The concrete subclasses of `base` defined in the package or its subpackages."""
    modules = [
        import_module(found.name)
        for found in walk_packages(import_module(package).__path__, f"{package}.")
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
