"""The `waylab` command. Each command imports what it needs when it runs, so `--help` is quick."""

from importlib import import_module
from pkgutil import iter_modules

from .app import app


def _load_commands() -> None:
    for module in iter_modules(__path__):
        if module.name.endswith("commands"):
            import_module(f".{module.name}", __name__)


def main() -> None:
    _load_commands()
    app(prog_name="waylab")
