"""The JSON file that says what a study's folder holds."""

import json
from pathlib import Path

from ..models import InputError
from ..runs.summary import Summary

FORMAT = 1


def read_record(file: Path) -> Summary:
    try:
        record = json.loads(file.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{file} cannot be read: {error}") from None
    if not isinstance(record, dict):
        raise InputError(f"{file} was not written by waylab")
    if isinstance(found := record.get("format"), int) and found > FORMAT:
        raise InputError(f"{file} has format {found}, which needs a newer waylab")
    return record
