"""Writing a run folder as the run goes. docs/results.md describes its files."""

import json
from collections.abc import Iterable, Mapping
from math import inf
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from ..models import InputError
from ..models.output import write_file
from .intervals import convert_to_parquet
from .summary_types import Summary

_MOST_ROTATED_BYTES = 2**24  # of each file: some hours of a few tenants


def claim_folder(path: Path) -> Path:
    """Makes the folder, or takes an empty one; results are never overwritten."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        if any(path.iterdir()):
            raise InputError(f"{path} is not empty; choose another folder, or remove it first")
    except OSError as error:
        raise InputError(f"cannot write to {path}: {error.strerror}") from None
    return path


def write_json(file: Path, value: object) -> None:
    write_file(file, json.dumps(value, indent=2, allow_nan=False) + "\n")


class RunFolder:
    """Intervals go to `intervals.jsonl`, which survives a kill, and become Parquet at the end."""

    def __init__(self, path: Path, inputs: Mapping[str, bytes], rotates: bool = False) -> None:
        """`inputs` are the files that it takes to repeat the run, by name. A scenario may hold
        secrets, in commands and their environment. If it `rotates`, old rows make room for new."""
        self._most_bytes = _MOST_ROTATED_BYTES if rotates else inf
        self.path = claim_folder(path)
        for name, content in inputs.items():
            write_file(path / name, content, private=name == "scenario.yaml")
        for name in "intervals.jsonl", "decisions.jsonl":
            (path / name).touch()

    def add_intervals(self, rows: Iterable[Mapping[str, Any]]) -> None:
        self._append("intervals.jsonl", (to_json(row, inf_nan_mode="null") for row in rows))

    def add_decision(self, record: bytes) -> None:
        self._append("decisions.jsonl", [record])

    def write_summary(self, summary: Summary) -> None:
        write_json(self.path / "summary.json", summary)

    def close(self, summary: Summary) -> None:
        self.write_summary(summary)
        convert_to_parquet(self.path / "intervals.jsonl", self.path / "intervals.parquet")
        (self.path / "intervals.jsonl").unlink()

    def _append(self, name: str, lines: Iterable[bytes]) -> None:
        with (self.path / name).open("ab") as file:
            file.write(b"".join(line + b"\n" for line in lines))
            is_full = file.tell() > self._most_bytes
        if is_full:
            rows = (self.path / name).read_bytes()
            write_file(self.path / name, rows[rows.index(b"\n", len(rows) // 2) + 1 :])
