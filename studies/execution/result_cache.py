"""Finished runs, kept as they come so that an interrupted study goes on where it stopped."""

import json
import sqlite3
from collections.abc import Container
from pathlib import Path

from ...models import InputError, RunError
from ...runs.folder import claim_folder
from ...runs.summary import Summary

FORMAT = 1
FILE_NAME = "journal.sqlite"
SUPPORTING = "for-"  # starts the key of a run that others are only judged by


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
            # No wait for the disk after each run: a kill loses nothing, a power cut the last few.
            self._database.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                f"PRAGMA user_version = {FORMAT};"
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

    def refuse_others(self, keys: Container[str], kind: str) -> None:
        """A study may grow, but may not leave out of its table what the folder already holds."""
        for key, label in self._database.execute("SELECT key, label FROM runs"):
            if key not in keys and not key.startswith(SUPPORTING):
                raise InputError(
                    f"{self._folder} holds another {kind}: this one lacks its run ({label}), or "
                    "the scenario, a policy, a trace or waylab has changed. Choose another folder"
                )

    def close(self) -> None:
        self._database.close()


def holds_journal(folder: Path) -> bool:
    return (folder / FILE_NAME).is_file()
