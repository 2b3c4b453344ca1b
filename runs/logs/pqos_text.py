"""The table that pqos prints by default, as the CSV that it would have written."""

import re

_HEADER = re.compile(r"\s*(CORE|PID|SOCKET)\s+[A-Z]")
_TERMINAL_CODE = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_CSV_NAMES = {
    "MISSES": "LLC Misses",
    "REFERENCES": "LLC References",
    "MISS_READ": "LLC Misses Read",
    "MISS_WRITE": "LLC Misses Write",
    "REF_READ": "LLC References Read",
    "REF_WRITE": "LLC References Write",
}
GROUP_CHARACTERS = 8  # after which it cuts a group's name off


def as_csv(lines: list[str]) -> list[str] | None:
    """Line for line, so that an error names the right one. None if they are not that table."""
    time, converted = None, []
    for line in (_TERMINAL_CODE.sub("", line) for line in lines):
        if found := re.match(r"\s*TIME\s+(\d.*)", line):
            time, line = found[1].strip(), ""
        elif time and _HEADER.match(line):
            line = ",".join(["Time", *(_CSV_NAMES.get(name, name) for name in line.split())])
        elif time and re.match(r"\s*\d", line):
            cells = (re.sub(r"(?<=\d)k$", "000", cell) for cell in line.split())
            line = ",".join(f'"{cell}"' for cell in (time, *cells))
        converted.append(line)
    return converted if time else None
