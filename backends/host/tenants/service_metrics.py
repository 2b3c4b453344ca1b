"""What a service says about itself: lines of KEY=VALUE that it appends to a file."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from math import isfinite, nan
from pathlib import Path

from ....models import Duration, Latencies
from ....models.errors import suggest

_COUNTS = "offered", "completed", "drops"
_KEYS = (*_COUNTS, "latency", "score")
_LONGEST_LINE_BYTES = 2**20


@dataclass(frozen=True)
class Report:
    counts: dict[str, float]
    latencies: Latencies


class Reports:
    """A count is missing until it is first reported. After that, silence means none."""

    def __init__(self, file: Path, warn: Callable[[str], None]) -> None:
        self._file, self._warn = file, warn
        self._offset_bytes = self._size_bytes()
        self._unfinished = b""
        self._counts = dict.fromkeys(_COUNTS, nan)
        self._latencies: dict[float, float] = defaultdict(float)
        self._has_warned = False
        self.score: float | None = None

    def take(self, final: bool = False) -> Report:
        """What was reported since the last call. A line counts once it is ended, or is the last."""
        *lines, unfinished = (self._unfinished + self._read() + b"\n" * final).split(b"\n")
        self._unfinished = unfinished[:_LONGEST_LINE_BYTES]
        for line in lines:
            for pair in line.decode("utf-8-sig", errors="backslashreplace").split():
                try:
                    self._add(*pair.partition("=")[::2])
                except ValueError as error:
                    if not self._has_warned:
                        self._warn(f"its report of {pair[:60]!r} was skipped: {error}")
                    self._has_warned = True
        report = Report(self._counts, Latencies(tuple(sorted(self._latencies.items()))))
        self._counts = {name: count * 0 for name, count in self._counts.items()}
        self._latencies.clear()
        return report

    def _add(self, key: str, value: str) -> None:
        if key == "score":
            self.score = _number(value, least=float("-inf"))
        elif key == "latency":
            time, _, repeats = value.partition("*")
            self._latencies[float(f"{Duration(time).seconds:.3g}")] += _number(repeats or "1")
        elif key in _COUNTS:
            so_far = self._counts[key]
            self._counts[key] = _number(value) + (so_far if isfinite(so_far) else 0)
        else:
            raise ValueError(suggest(key, _KEYS))

    def _size_bytes(self) -> int:
        try:
            return self._file.stat().st_size
        except FileNotFoundError:
            return 0

    def _read(self) -> bytes:
        if (size_bytes := self._size_bytes()) == self._offset_bytes:
            return b""
        if size_bytes < self._offset_bytes:  # it was rotated
            self._offset_bytes = 0
        with suppress(FileNotFoundError), self._file.open("rb") as file:
            file.seek(self._offset_bytes)
            data = file.read()
            self._offset_bytes += len(data)
            return data
        return b""


def _number(text: str, least: float = 0) -> float:
    with suppress(ValueError):
        if isfinite(number := float(text)) and number >= least:
            return number
    raise ValueError("expected a number" + (", 0 or more" if least == 0 else ""))
