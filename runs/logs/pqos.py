"""What `pqos -u csv` writes, by cores, by processes or with --mon-uncore."""

import re
from collections import Counter
from itertools import pairwise
from pathlib import Path

from ...models import Duration, InputError
from ...models.parsing.text_table import Row, Table, find_table
from ...models.parsing.units import KIB, MIB, NS_PER_SECOND
from ...models.platform import Platform
from .counter_log import CounterLog, Subject

_STEP_NS = 100_000_000  # of its -i
_SECONDS_PER_DAY = 86_400
_WRAPPED = 2**60  # a counter that went backwards prints as nearly 2^64
_REMARK = re.compile(r"\s*(NOTE|WARN|ERROR|INFO|DEBUG)\b|\s+[A-Za-z]").match
_COUNTS = {"llcmisses": "llc_misses", "llcreferences": "llc_references"}
_COUNTS_OF_ONE_SLICE = {  # its uncore "references" are hits alone
    "llcmissesread": "ddio_read_misses",
    "llcmisseswrite": "ddio_write_misses",
    "llcreferencesread": "ddio_read_hits",
    "llcreferenceswrite": "ddio_write_hits",
}


def read_pqos(
    file: Path, lines: list[str], interval: Duration | None, platform: Platform
) -> CounterLog | None:
    table = find_table(
        file, lines, lambda names: "time" in names and {"core", "pid", "socket"} & {*names}
    )
    if not table:
        return None
    log, rows = CounterLog(file, "pqos"), _rows_by_subject(table)
    longest = max(rows.values(), key=len, default=[])
    interval_ns = interval or _interval_ns(longest, log)
    values = {
        subject: [_counters(row, interval_ns, platform) for row in own]
        for subject, own in rows.items()
    }
    # Its first sample is taken at once, and so counts nothing.
    first = (v for own in values.values() for k, v in own[0].items() if "occupancy" not in k)
    skipped = int(not any(first))
    log.space_evenly(len(longest) - skipped, interval_ns)
    for subject, own in values.items():
        for index, counters in enumerate(own[skipped:]):
            for name, value in counters.items():
                if value < _WRAPPED:
                    log.counters[subject, name][index] = value
    if len(sizes := Counter(map(len, rows.values()))) > 1 and max(sizes) - min(sizes) > 1:
        raise InputError(f"{file}: some groups have {min(sizes)} rows and some {max(sizes)}")
    if _COUNTS_OF_ONE_SLICE.keys() & {*table.columns}:
        log.warnings.append(f"DDIO's counts are one slice's, times {platform.llc.slices}")
    return log


def _rows_by_subject(table: Table) -> dict[Subject, list[Row]]:
    rows: dict[Subject, list[Row]] = {}
    for row in table.rows(_REMARK):
        if row.cells.get("pid", "N/A") not in ("N/A", ""):
            subject = Subject(pids=_numbers(row, "pid"))
        elif "core" in row.cells:
            subject = Subject(cpus=_numbers(row, "core"))
        else:
            subject = Subject(socket=_numbers(row, "socket" if "socket" in row.cells else "pid")[0])
        rows.setdefault(subject, []).append(row)
    return rows


def _numbers(row: Row, column: str) -> tuple[int, ...]:
    numbers: list[int] = []
    for part in row.cells[column].split(","):
        found = re.fullmatch(r"\s*(\d{1,7})(?:\.0+|-(\d{1,4}))?\s*", part)
        if not found or int(found[1]) > int(found[2] or found[1]):
            raise row.error(column, "expected numbers such as 0-3,8")
        numbers += range(int(found[1]), int(found[2] or found[1]) + 1)
    return tuple(numbers)


def _counters(row: Row, interval_ns: int, platform: Platform) -> dict[str, float]:
    given = {name for name, cell in row.cells.items() if cell.upper() not in ("", "N/A")}
    counters = {_COUNTS[name]: row.count(name) for name in given & _COUNTS.keys()}
    for name in given & _COUNTS_OF_ONE_SLICE.keys():
        counters[_COUNTS_OF_ONE_SLICE[name]] = row.count(name) * platform.llc.slices
    if "ipc" in given:
        counters["ipc"] = row.rate("ipc")
    if "llckb" in given:
        counters["llc_occupancy_bytes"] = row.rate("llckb") * KIB
    elif "llc%" in given:
        llc_bytes = platform.llc.ways * platform.limits().way_bytes
        counters["llc_occupancy_bytes"] = row.rate("llc%") / 100 * llc_bytes
    if parts := given & {"mbtmbs"} or given & {"mblmbs", "mbrmbs"}:
        counters["memory_bytes"] = sum(map(row.rate, parts)) * MIB * interval_ns / NS_PER_SECOND
    return counters


def _interval_ns(rows: list[Row], log: CounterLog) -> int:
    """Times are in whole seconds, and several samples may share one."""
    gaps = [(later - earlier) % _SECONDS_PER_DAY for earlier, later in pairwise(map(_time, rows))]
    if not any(gaps):
        raise InputError(f"{log.file}: it is too short to show its interval; give --interval")
    usual = sorted(gaps)[len(gaps) // 2]
    for row, gap in zip(rows[1:], gaps, strict=True):
        if abs(gap - usual) > 1:
            raise row.error("time", "the samples are not evenly spaced; give --interval")
    steps = max(round(sum(gaps) / len(gaps) * NS_PER_SECOND / _STEP_NS), 1)
    if len(set(gaps)) > 1 and len(gaps) < 20:
        guess = Duration.from_ns(steps * _STEP_NS)
        log.warnings.append(f"its few times suggest an interval of {guess}; --interval sets it")
    return steps * _STEP_NS


def _time(row: Row) -> int:
    if not (found := re.search(r"(\d\d?):(\d\d):(\d\d)", row.cells["time"])):
        raise row.error("time", "expected a time with seconds; or give --interval")
    return int(found[1]) * 3600 + int(found[2]) * 60 + int(found[3])
