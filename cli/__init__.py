"""The `waylab` command. Each command imports what it needs when it runs, so `--help` is quick."""

from importlib import import_module
from pkgutil import iter_modules

from .app import app


def main() -> None:
    for module in iter_modules(__path__):
        if module.name.endswith("commands"):
            import_module(f".{module.name}", __name__)
    app(prog_name="waylab")
