"""The JSON file that says what a study's folder holds."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import cast

from ...models import InputError
from ...models.errors import PRINTED
from ...runs import figures
from ...runs.summary_types import Record, Summary

FORMAT = 1
_MOST_FAILURES = 20


def record_of(scenario: str, results: Mapping[str, Summary | Exception]) -> Record:
    """What a study of many cells says of them all. `results` are by each cell's label."""
    finished = [each for each in results.values() if not isinstance(each, Exception)]
    platforms = {f"{r['platform']['name']} ({r['platform']['llc']} LLC)": r for r in finished}
    return {
        "format": FORMAT,
        "scenario": scenario,
        "cells": len(results),
        "failures": {
            label: str(each).partition(PRINTED)[0]  # what a tenant printed may be secret
            for label, each in results.items()
            if isinstance(each, Exception)
        },
        "warnings": list(dict.fromkeys(each for run in finished for each in run["warnings"])),
        "method": [
            f"The last cell on {name}: {figures.method(r)}" for name, r in platforms.items()
        ],
    }


def problems_in(record: Record) -> list[str]:
    failures = list(record["failures"].items())[:_MOST_FAILURES]
    return [*(f"Failed: {label}: {cause}" for label, cause in failures), *record["warnings"]]


def read_record(file: Path) -> Record:
    try:
        record = json.loads(file.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{file} cannot be read: {error}") from None
    if not isinstance(record, dict):
        raise InputError(f"{file} was not written by waylab")
    if isinstance(found := record.get("format"), int) and found > FORMAT:
        raise InputError(f"{file} has format {found}, which needs a newer waylab")
    return record


def read_summary(file: Path) -> Summary:
    return cast(Summary, read_record(file))
