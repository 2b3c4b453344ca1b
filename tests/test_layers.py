"""Each folder imports only from those before it."""

import ast
import re
import subprocess
import sys
from configparser import ConfigParser
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = [
    "models",
    "traces",
    "policies",
    "runs",
    "sim",
    "backends",
    "scenarios",
    "studies",
    "validation",
    "cli",
]
NARROWER = {"policies": {"models"}, "runs": {"models"}, "backends/host": set(LAYERS[:4])}


def imported_layers(file):
    if file.suffix != ".py":
        return set(re.findall(r'#include "(\w+)/', file.read_text()))
    package, layers = file.relative_to(ROOT).parts[:-1], set()
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level > len(package):
            names = [node.module] if node.module else [alias.name for alias in node.names]
            layers |= {name.partition(".")[0] for name in names}
    return layers


@pytest.mark.parametrize("folder", [*LAYERS, "backends/host"])
def test_imports_point_one_way(folder):
    layer = folder.partition("/")[0]
    allowed = NARROWER.get(folder, set(LAYERS[: LAYERS.index(layer)])) | {layer}
    files = [f for f in (ROOT / folder).rglob("*") if f.suffix in (".py", ".hpp", ".cpp")]
    assert {str(f): extra for f in files if (extra := imported_layers(f) - allowed)} == {}


def test_the_check_sees_imports():
    assert imported_layers(ROOT / "backends/simulated.py") >= {"models", "sim"}
    assert imported_layers(ROOT / "sim/engine/agent.hpp") == {"models", "sim"}


def test_every_package_is_installed():
    setup = ConfigParser()
    setup.read(ROOT / "setup.cfg")
    found = (file.parent for layer in LAYERS for file in (ROOT / layer).rglob("__init__.py"))
    names = {".".join(("waylab", *folder.relative_to(ROOT).parts)) for folder in found}
    assert names == set(setup["options"]["packages"].split())


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "waylab.cli", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = set(re.findall(r"\| +(\w+)", result.stderr))
    assert "typer" in imported
    assert not imported & {"altair", "numpy", "polars", "pydantic", "scipy", "simpy", "yaml"}
