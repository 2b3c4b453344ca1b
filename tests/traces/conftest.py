import json

import pytest
from typer.testing import CliRunner

from waylab.cli import app, commands, curve_commands, decision_commands, import_commands  # noqa: F401


@pytest.fixture
def command(tmp_path, monkeypatch):
    """As the `waylab` fixture, but in this process, which is far quicker."""
    monkeypatch.chdir(tmp_path)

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
