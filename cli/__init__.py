"""The `waylab` command. Each command imports what it needs when it runs, so `--help` is quick."""

import atexit
import gc
import sys
from importlib import import_module
from io import TextIOWrapper
from pkgutil import iter_modules

from . import commands
from .app import app


def load_commands() -> None:
    for module in iter_modules(commands.__path__):
        import_module(f"{commands.__name__}.{module.name}")


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):  # an ASCII locale cannot print a name, or a ±
        sys.stdout.reconfigure(errors="backslashreplace")
    atexit.register(gc.freeze)  # a last collection would take a fifth of a second
    load_commands()
    app(prog_name="waylab")
