"""Finished runs, kept as they come so that an interrupted study goes on where it stopped."""

import json
import sqlite3
from collections.abc import Mapping
from pathlib import Path

from ...models import InputError, RunError
from ...runs.folder import claim_folder
from ...runs.summary_types import Summary

FORMAT = 3  # the simulated runs of a lower one came from an older model
FILE_NAME = "journal.sqlite"
_IS_SIMULATED = "json_extract(result, '$.backend') IS NOT 'host'"
SUPPORTING = "for-"  # starts the key of a run that others are only judged by
RECORDS = {
    "comparison": "comparison.json",
    "sweep": "sweep.json",
    "set of mixes": "mixes.json",
    "search": "advice.json",
}
"""By the kind of study, the file that a finished one has."""


class ResultCache:
    """Only one process can have it open. Without a folder, it lasts as long as the process."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        if folder and not holds_journal(folder):
            claim_folder(folder)
        file = folder / FILE_NAME if folder else ":memory:"
        try:
            self._database = sqlite3.connect(file, timeout=0, isolation_level=None)
            self._database.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; END")
            (found,) = self._database.execute("PRAGMA user_version").fetchone()
            if found > FORMAT:
                self.close()
                raise InputError(f"{file} has format {found}, which needs a newer waylab")
            self._older_format = found if found < FORMAT else 0
            # No wait for the disk after each run: a kill loses nothing, a power cut the last few.
            self._database.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                f"PRAGMA user_version = {found or FORMAT};"
                "CREATE TABLE IF NOT EXISTS runs (key TEXT PRIMARY KEY, label TEXT, result TEXT)"
            )
        except sqlite3.Error as error:
            busy = error.sqlite_errorcode == sqlite3.SQLITE_BUSY
            raise InputError(f"{file}: {'another study is using it' if busy else error}") from None

    def add(self, key: str, label: str, result: Summary) -> None:
        try:
            row = key, label, json.dumps(result)
            self._database.execute("INSERT INTO runs VALUES (?, ?, ?)", row)
        except sqlite3.Error as error:
            raise RunError(
                f"cannot write to {self._folder}: {error}. The runs so far are kept; make room, "
                "and repeat the command with this --out"
            ) from None

    def get(self, key: str) -> Summary | None:
        row = self._database.execute("SELECT result FROM runs WHERE key = ?", (key,)).fetchone()
        return json.loads(row[0]) if row else None

    def refuse_others(self, labels: Mapping[str, str], kind: str) -> None:
        """A study may grow, but may not leave out of its table what the folder already holds.
        `labels` are its runs', by key."""
        for other, record in RECORDS.items():
            if other != kind and self._folder and (self._folder / record).is_file():
                raise InputError(
                    f"{self._folder} holds a {other}, whose results this {kind} would replace. "
                    "Choose another folder"
                )
        known_labels = set(labels.values())
        query = f"SELECT key, label, {_IS_SIMULATED} FROM runs"
        for key, label, is_simulated in self._database.execute(query).fetchall():
            is_known = (
                label in known_labels if self._older_format and is_simulated else key in labels
            )
            if not is_known and not key.startswith(SUPPORTING):
                raise InputError(
                    f"{self._folder} holds another {kind}: this one lacks its run ({label}), or "
                    "the scenario, a policy, a trace or waylab has changed. Choose another folder"
                )
        if self._older_format:
            self._set_older_runs_aside()

    def _set_older_runs_aside(self) -> None:
        """They are simulated again, since a table that mixed two models would compare those."""
        self._database.executescript(
            f"BEGIN; CREATE TABLE runs_of_format_{self._older_format} AS "
            f"SELECT * FROM runs WHERE {_IS_SIMULATED};"
            f"DELETE FROM runs WHERE {_IS_SIMULATED}; PRAGMA user_version = {FORMAT}; END"
        )
        self._older_format = 0

    def close(self) -> None:
        self._database.close()


def holds_journal(folder: Path) -> bool:
    return (folder / FILE_NAME).is_file()
