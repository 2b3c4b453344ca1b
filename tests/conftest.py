import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from hypothesis import settings
from typer.testing import CliRunner

from waylab.cli import app, load_commands
from waylab.sim.sampling import cost

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def shared_data():
    """Other people's samples, which are not part of the product."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the shared sample data is not beside this checkout")
    return folder


@pytest.fixture
def no_spare_work(monkeypatch):
    """So that a small run takes the shortcuts that a large one would."""
    monkeypatch.setattr(cost, "SPARE_WORK", 0)


@pytest.fixture
def write(tmp_path):
    """Writes a file in the test's folder and returns its path."""

    def write_file(name, content):
        file = tmp_path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    return write_file


@pytest.fixture
def waylab(tmp_path):
    """Runs the command in the test's folder. With --json, the result has `.json`."""

    def run(*arguments):
        command = [sys.executable, "-m", "waylab.cli", *map(str, arguments)]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        result.json = json.loads(result.stdout) if "--json" in arguments and result.stdout else None
        return result

    return run


@pytest.fixture
def command(tmp_path, monkeypatch):
    """As the `waylab` fixture, but in this process, which is far quicker."""
    monkeypatch.chdir(tmp_path)
    load_commands()

    def run(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        result.json = json.loads(result.stdout) if "--json" in arguments and result.stdout else None
        return result

    return run


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    """Writes one file again and again, for property tests."""
    file = tmp_path_factory.mktemp("scratch") / "input"

    def write_file(content):
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    return write_file


@pytest.fixture
def scenario(write):
    """Writes a scenario on a Gold 6140, given its tenants and any other keys."""

    def write_scenario(tenants, **keys):
        frame = {"platform": "xeon-gold-6140", "duration": "400ms", "warmup": "100ms"}
        tree = {k: v for k, v in (frame | keys).items() if v is not None}
        return write("s.yaml", yaml.safe_dump(tree | {"tenants": tenants}, sort_keys=False))

    return write_scenario


SMALL = """
platform:
  preset: xeon-gold-6140
  l2: {size: 32KiB, ways: 8}
  llc: {slices: 2, sets: 256, ways: 6}
  ddio: {mask: 0x30}
duration: 2ms
warmup: 1ms
sample: 500us
tenants:
  fits: {workload: {kind: random, size: 128KiB}}
  stream: {workload: {kind: sequential, size: 16MiB}}
"""


@pytest.fixture
def small(write):
    """A scenario that runs in a few hundredths of a second: six ways of 32 KiB."""
    return write("small.yaml", SMALL)
