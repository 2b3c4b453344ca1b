"""What pqos writes, as text or CSV, by cores, by processes or with --mon-uncore."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import pairwise
from pathlib import Path

from ...models import Duration, InputError
from ...models.parsing.text_table import Row, TextTable, find_table
from ...models.parsing.units import KIB, MIB, NS_PER_SECOND
from ...models.platform import Platform
from .counter_log import CounterLog, Subject
from .pqos_text import GROUP_CHARACTERS, as_csv

_STEP_NS = 100_000_000  # of its -i
_SECONDS_PER_DAY = 86_400
_MOMENT_SHARE = 0.01
_MOST_DRIFT = 0.1  # of its interval, by which reading the counters delays each sample
_GROUPS = {"core", "corechannel", "pid", "socket"}
_TROUBLE = re.compile("MBM counter overflow|Failed to poll monitoring data")
_REMARK = re.compile(r"\s*(NOTE|WARN|ERROR|INFO|DEBUG)\b|\s+[A-Za-z]|Exiting")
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
    from_text = as_csv(lines)
    table = find_table(
        file, from_text or lines, lambda names: "time" in names and _GROUPS & {*names}
    )
    if not table:
        return None
    log = CounterLog(file, "pqos")
    rows = {each: _oldest_first(own) for each, own in _rows_by_subject(table, log).items()}
    longest = max(rows.values(), key=len, default=[])
    interval_ns = (
        interval if interval and _may_be(interval, longest, log) else _interval_ns(longest, log)
    )
    values = {
        subject: [_counters(r, interval_ns, platform) if r else {} for r in _placed(own, longest)]
        for subject, own in rows.items()
    }
    skipped = int(_starts_at_once(values.values()))
    log.space_evenly(len(longest) - skipped, interval_ns)
    for subject, own in values.items():
        for index, counters in enumerate(own[skipped:]):
            for name, value in counters.items():
                log.counters[subject, name][index] = value
    if len(sizes := Counter(map(len, rows.values()))) > 1 and max(sizes) - min(sizes) > 1:
        raise InputError(f"{file}: some groups have {min(sizes)} rows and some {max(sizes)}")
    if _COUNTS_OF_ONE_SLICE.keys() & {*table.columns}:
        log.warnings.append(f"DDIO's counts are one slice's, times {platform.llc.slices}")
    groups = (own[0].cells.get("pid") or own[0].cells.get("core", "") for own in rows.values())
    if from_text and (full := [each for each in groups if len(each) == GROUP_CHARACTERS]):
        log.warnings.append(f"pqos may have cut the group {full[0]} short; -u csv gives it whole")
    return log


def _oldest_first(rows: list[Row]) -> list[Row]:
    """A spreadsheet may have sorted them the other way."""
    try:
        gaps = _gaps_seconds(rows)
    except InputError:
        return rows
    if min(filter(None, gaps), default=0) <= _SECONDS_PER_DAY / 2:
        return rows
    if not all(gaps):
        raise rows[0].error("time", "the newest row is first, and rows share times; undo the sort")
    return rows[::-1]


def _placed(own: list[Row], longest: list[Row]) -> list[Row | None]:
    """None where a group lacks a row, so that its later ones keep their times."""
    pairs = enumerate(zip(own, longest, strict=False))
    gap = next((at for at, (a, b) in pairs if a.cells["time"] != b.cells["time"]), len(own))
    return [*own[:gap], *[None] * (len(longest) - len(own)), *own[gap:]]


def _starts_at_once(groups: Collection[list[dict[str, float]]]) -> bool:
    """Most versions print a sample as soon as the counters start. It has no memory traffic, and
    only a moment's misses."""

    def total(index: int, part: str) -> float:
        samples = (own[index] for own in groups if len(own) > index)
        return sum(value for each in samples for name, value in each.items() if part in name)

    if total(0, "memory"):
        return False
    if total(1, "memory") or not total(0, "misses") + total(0, "hits") + total(0, "ipc"):
        return True
    return total(0, "misses") < _MOMENT_SHARE * total(1, "misses")


def _rows_by_subject(table: TextTable, log: CounterLog) -> dict[Subject, list[Row]]:
    core = "corechannel" if "corechannel" in table.columns else "core"
    counts = [*_COUNTS, *_COUNTS_OF_ONE_SLICE]
    numeric = {*table.columns} - _GROUPS - {"time"}
    troubles = Counter(found[0] for line in table.lines if (found := _TROUBLE.search(line)))
    log.warnings += [f"pqos said {said!r} {times} times" for said, times in troubles.items()]

    def is_remark(line: str) -> bool:
        return bool(_REMARK.match(line) or _TROUBLE.search(line))

    def join_cores(cells: list[str]) -> list[str]:
        """Older versions leave a list of cores unquoted."""
        surplus = len(cells) - len(table.columns)
        if surplus <= 0 or core not in table.columns or not cells[-1]:
            return cells
        at = table.columns.index(core)
        cores, rest = cells[at : at + surplus + 1], cells[at + surplus + 1 :]
        is_list = all(re.fullmatch(r"\d+(-\d+)?", each) for each in cores) and "." in rest[0]
        return [*cells[:at], ",".join(cores), *rest] if is_list else cells

    rows: dict[Subject, list[Row]] = {}
    for row in table.rows(sorted(numeric), counts, is_remark, join_cores):
        if row.cells.get("pid", "N/A") not in ("N/A", ""):
            subject = Subject(pids=_numbers(row, "pid"))
        elif row.cells.get(core, "").startswith("0x"):
            log.warnings.append(f"the I/O channel {row.cells[core]} is left out")
            continue
        elif core in row.cells:
            subject = Subject(cpus=_numbers(row, core))
        else:
            subject = Subject(socket=_numbers(row, "socket" if "socket" in row.cells else "pid")[0])
        rows.setdefault(subject, []).append(row)
    return rows


def _numbers(row: Row, column: str) -> tuple[int, ...]:
    numbers: list[int] = []
    for part in row.cells[column].rstrip(",").split(","):
        found = re.fullmatch(r"\s*(\d{1,7})(?:\.0+|-(\d{1,4}))?\s*", part)
        if not found or int(found[1]) > int(found[2] or found[1]):
            raise row.error(column, "expected numbers such as 0-3,8; pqos -u csv writes them whole")
        numbers += range(int(found[1]), int(found[2] or found[1]) + 1)
    return tuple(numbers)


def _counters(row: Row, interval_ns: int, platform: Platform) -> dict[str, float]:
    given = {name for name, cell in row.cells.items() if cell.upper() not in ("", "N/A")}
    counters = {_COUNTS[name]: row.number(name) for name in given & _COUNTS.keys()}
    for name in given & _COUNTS_OF_ONE_SLICE.keys():
        counters[_COUNTS_OF_ONE_SLICE[name]] = row.number(name) * platform.llc.slices
    if "ipc" in given:
        counters["ipc"] = row.number("ipc")
    if "llckb" in given:
        counters["llc_occupancy_bytes"] = row.number("llckb") * KIB
    elif "llc%" in given:
        llc_bytes = platform.llc.ways * platform.limits().way_bytes
        counters["llc_occupancy_bytes"] = row.number("llc%") / 100 * llc_bytes
    by_region = {name for name in given if re.fullmatch(r"mbtr\d+mbs", name)}
    if parts := given & {"mbtmbs"} or by_region or given & {"mblmbs", "mbrmbs"}:
        counters["memory_bytes"] = (
            sum(map(row.number, sorted(parts))) * MIB * interval_ns / NS_PER_SECOND
        )
    return counters


def _may_be(interval: Duration, rows: list[Row], log: CounterLog) -> bool:
    """Unless even times rule it out, as they do if it was given for another tool's log."""
    try:
        gaps = _gaps_seconds(rows)
    except InputError:
        return True
    if not any(gaps) or max(gaps) - min(gaps) > 1:
        return True
    given_seconds = len(gaps) * interval / NS_PER_SECOND
    if not (fits := abs(given_seconds - sum(gaps)) <= 1 + _MOST_DRIFT * sum(gaps)):
        log.warnings.append(f"its samples are not {interval} apart, so its own times are used")
    return fits


def _gaps_seconds(rows: list[Row]) -> list[int]:
    return [(later - earlier) % _SECONDS_PER_DAY for earlier, later in pairwise(map(_time, rows))]


def _interval_ns(rows: list[Row], log: CounterLog) -> int:
    """Times are in whole seconds, and several samples may share one."""
    if not any(gaps := _gaps_seconds(rows)):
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
