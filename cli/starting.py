"""The files that a new study starts from."""

import json
import shlex
from pathlib import Path

from ..models import InputError
from ..models.errors import suggest
from ..scenarios.scenario import bundled_scenarios
from ..scenarios.schema.json_schema import json_schema

_STARTER = Path(__file__).with_name("starter")
_STARTER_FILES = "my_policy.py", "test_my_policy.py"
_SCHEMA = "scenario.schema.json"


def start_study(name: str, folder: Path) -> list[Path]:
    """The files written, the scenario first. Those that a second scenario shares are kept."""
    bundled = bundled_scenarios()
    if not (source := bundled.get(name.lower().removesuffix(".yaml"))):
        raise InputError(f"there is no bundled scenario {name}; {suggest(name, bundled)}")
    if (folder / source.name).exists():
        raise InputError(f"{folder / source.name} exists; choose another folder, or remove it")
    text = source.read_bytes()
    beside = [file for file in source.parent.iterdir() if _is_named_in(file, text)]
    contents = {
        source.name: f"# yaml-language-server: $schema={_SCHEMA}\n".encode() + text,
        **{file.name: file.read_bytes() for file in beside},
        **{each: (_STARTER / each).read_bytes() for each in _STARTER_FILES},
        _SCHEMA: f"{json.dumps(json_schema(), indent=1)}\n".encode(),
    }
    missing = {folder / k: each for k, each in contents.items() if not (folder / k).exists()}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for file, content in missing.items():
            file.write_bytes(content)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None
    return list(missing)


def _is_named_in(file: Path, scenario: bytes) -> bool:
    return file.is_file() and file.suffix != ".yaml" and file.name.encode() in scenario


def next_steps(scenario: Path) -> str:
    policies = "--policy static --policy my_policy.py:MyPolicy"
    steps = [
        *([f"cd {shlex.quote(str(scenario.parent))}"] if scenario.parent != Path() else []),
        "pytest test_my_policy.py",
        f"waylab compare {scenario.name} {policies}",
    ]
    return "\n  ".join(["\nNext:", *steps])
