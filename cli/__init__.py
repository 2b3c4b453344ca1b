"""The `waylab` command. Each command imports what it needs when it runs, so `--help` is quick."""

from importlib import import_module
from pkgutil import iter_modules

from . import commands
from .app import app


def load_commands() -> None:
    for module in iter_modules(commands.__path__):
        import_module(f"{commands.__name__}.{module.name}")


def main() -> None:
    load_commands()
    app(prog_name="waylab")
