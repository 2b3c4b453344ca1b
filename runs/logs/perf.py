"""What `perf stat -I` writes, and which of its events stand for which counters."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from decimal import Decimal
from pathlib import Path

from ...models import Duration, InputError
from ...models.parsing.units import LINE_BYTES, MIB, NS_PER_SECOND
from ...models.platform import Platform
from .counter_log import CounterLog, Series, Subject, is_of_socket
from .perf_lines import Count, Parser, parser_for

_MOST_BANNER_LINES = 1000
_IO = r"unc_cha_tor_inserts\.io_"
_DEMAND_MISSES = "llc-(load|store)-misses"
# The first pattern that any event matches counts, and every event that it matches is added.
_EVENTS = {
    "instructions": ("instructions", r"inst_retired\.any(_p)?", "r0*c0"),
    "cycles": ("cycles", "cpu-cycles", r"cpu_clk_unhalted\.thread(_p)?", "r0*3c"),
    "stall_cycles": (r"cycle_activity\.(stalls_total|cycles_no_execute)", "r0*40004a3"),
    "miss_stall_cycles": (
        r"cycle_activity\.stalls_l3_miss",
        r"memory_activity\.stalls_l3_miss",
        "r0*60006a3",
    ),
    "llc_references": (
        r"longest_lat_cache\.reference",
        "cache-references",
        "r0*4f2e",
        "llc-(loads|stores)",
    ),
    "llc_misses": (
        r"longest_lat_cache\.miss",
        "cache-misses",
        "r0*412e",
        _DEMAND_MISSES,
    ),
    "ddio_write_hits": (f"{_IO}hit_(itom|itomcachenear|rfo)",),
    "ddio_write_misses": (f"{_IO}miss_(itom|itomcachenear|rfo)",),
    "ddio_read_hits": (f"{_IO}hit_pcirdcur",),
    "ddio_read_misses": (f"{_IO}miss_pcirdcur",),
    "socket_memory_bytes": (
        r"(uncore_)?imc(_\d+)?/cas_count_(read|write)(_sch\d)?/",
        r"unc_m_cas_count(_sch\d)?\.(rd|wr)",
        r"unc_m_cas_count(_sch\d)?\.all",
    ),
}
# On AMD these count the L2's requests, and on Arm the L1's.
_INTEL_LLC = re.compile(r"(\w+/)?(cache-(references|misses)|r0*4[f1]2e)\b")
_NOT_INTEL = re.compile(r"amd_|arm(v\d|_)|ls_\w+\.|l2_request_g1|l3_lookup_state|l[12]d_cache")


def read_perf(
    file: Path, lines: list[str], interval: Duration | None, platform: Platform
) -> CounterLog | None:
    found = ((n, parser_for(line)) for n, line in enumerate(lines[:_MOST_BANNER_LINES]))
    first, parse = next(((n, parse) for n, parse in found if parse), (0, None))
    if not parse:
        return None
    log = CounterLog(file, "perf")
    events: dict[str, dict[Subject, Series]] = defaultdict(lambda: defaultdict(dict))
    idle: list[tuple[Series, int]] = []
    listed: dict[tuple[str, Subject], set[int]] = defaultdict(set)  # a thread's intervals
    units = {}
    for count in _counts(log, lines, first, parse, interval or _elapsed(lines)):
        series, units[count.event] = events[count.event][count.subject], count.unit
        index = len(log.ends_ns) - 1
        if count.subject.pids:
            listed[count.event, count.subject].add(index)
        if count.value is None:
            idle += [(series, index)] * count.idle
        elif index not in series:
            series[index] = count.value
        elif _adds_when_repeated(count.event, file):
            series[index] += count.value
    for (event, thread), indices in listed.items():  # with -a, perf omits one that did not run
        idle += ((events[event][thread], n) for n in range(len(log.ends_ns)) if n not in indices)
    for series, index in idle:
        if series:  # or else it was never seen to work
            series.setdefault(index, 0)
    _name_counters(log, events, units, platform)
    _number_sockets(log)
    return log


def _elapsed(lines: list[str]) -> Duration | None:
    """As perf's text gives it for a run without -I."""
    shape = re.compile(r"\s*(\d{1,9})[.,](\d+) (\+- \S+ )?seconds time elapsed")
    found = next(filter(None, map(shape.match, lines[-20:])), None)
    return Duration.from_ns(round(float(f"{found[1]}.{found[2]}") * 1e9)) if found else None


def _adds_when_repeated(event: str, file: Path) -> bool:
    """Uncore events that share a name are parts of one count. A core's event is repeated to be in
    several groups, and each time counts the same thing."""
    if is_of_socket(event) or event.lower().startswith("unc"):
        return True
    if event.startswith("llc_"):
        raise InputError(
            f"{file}: several events are named {event}, and could be parts or repeats; "
            "delete the lines of repeats, or name the parts LLC-loads, LLC-stores and so on"
        )
    return False


def _number_sockets(log: CounterLog) -> None:
    """perf reads a socket's uncore on one of its CPUs, and with -A or --per-node names only that
    CPU or its node. So several of those are as many sockets, in order."""
    readers = {each for each, counter in log.counters if is_of_socket(counter)}
    unplaced = [each for each in readers if each.socket is None and (each.cpus or each.core)]
    unplaced.sort(key=lambda each: each.cpus or (len(each.core), each.core))
    if len(unplaced) > 1:
        for subject, counter in [*log.counters]:
            if is_of_socket(counter) and subject in unplaced:
                series = log.counters.pop((subject, counter))
                log.counters[Subject(socket=unplaced.index(subject)), counter] = series


def _counts(
    log: CounterLog, lines: list[str], first: int, parse: Parser, interval: Duration | None
) -> Iterator[Count]:
    """Adds each interval to the log before its counts are given."""
    time = None
    for number, line in enumerate(lines[first:], first + 1):
        if not (count := parse(line)):
            if _looks_like_a_count(line):
                shown = line.strip()[:60]
                raise InputError(f"{log.file}:{number}: {shown!r} is not a line of perf stat")
            continue
        if count.time == "summary" or (time and not count.time):
            continue
        if count.time != time:
            if not (time := count.time) and not interval:
                raise InputError(
                    f"{log.file}:{number}: it has no time; record with perf stat -I, "
                    "or give the whole length as --interval"
                )
            end_ns = int(Decimal(time) * NS_PER_SECOND) if time else int(interval or 0)
            if end_ns <= (log.ends_ns[-1] if log.ends_ns else 0):
                raise InputError(f"{log.file}:{number}: time goes back to {time}; split the runs")
            log.ends_ns.append(end_ns)
        yield count


def _looks_like_a_count(line: str) -> bool:
    """Comments, rows of further metrics and the program's own output do not."""
    is_metric = re.search(r"[,;\t|]{4}", line) or ('"metric-' in line and '"event"' not in line)
    return not is_metric and bool(
        re.match(
            r'\s*(\d+[.,]\d+[,;\t|]|\d+[.,]\d{9} +(?!seconds)[^\s#]|\{\s*"(interval|counter))', line
        )
    )


def _name_counters(
    log: CounterLog,
    events: dict[str, dict[Subject, Series]],
    units: dict[str, str],
    platform: Platform,
) -> None:
    counted = [event for event, by_subject in events.items() if any(by_subject.values())]
    meaningful, unused = counted, set(events)
    if platform.vendor != "intel" or any(map(_NOT_INTEL.match, events)):
        meaningful = [event for event in counted if not _INTEL_LLC.match(event)]
        if others := [event for event in counted if event not in meaningful]:
            log.warnings.append(f"{', '.join(others)} mean the LLC on Intel only, and are not used")
    for counter, patterns in _EVENTS.items():
        pattern, chosen = _matching((counter, *patterns), meaningful)
        log.terms[counter] = pattern, frozenset(each.lower() for each in chosen)
        log.has_only_demand_misses |= pattern == _DEMAND_MISSES
        is_hybrid = any(each.startswith("cpu_atom/") for each in chosen)  # a task may use one kind
        unused -= {*chosen}
        for subject in dict.fromkeys(subject for event in chosen for subject in events[event]):
            parts = [
                (events[event][subject], _scale(counter, event, units[event]))
                for event in chosen
                if events[event].get(subject)
            ]
            log.counters[subject, counter] = {
                index: sum(series.get(index, 0) * scale for series, scale in parts)
                for index in sorted({index for series, _ in parts for index in series})
                if is_hybrid or all(index in series for series, _ in parts)
            }
    for event in filter(unused.__contains__, events):
        total = sum(sum(series.values()) for series in events[event].values())
        log.other_totals[event] = total if event in counted else None
        for subject in events[event]:
            if not event.startswith("unc"):
                log.counters.setdefault((subject, "instructions"), {})
    if never := [event for event in events if event not in counted]:
        log.warnings.append(f"perf did not count {', '.join(never)}")


def _matching(patterns: Iterable[str], events: list[str]) -> tuple[str, list[str]]:
    """An event with a modifier, such as cycles:u, counts only where the plain one is absent."""
    for pattern in patterns:
        plain = rf"({pattern}|(cpu|cpu_core|cpu_atom|uncore_\w+|armv\w+)/({pattern})/)"
        for shape in rf"{plain}( \[\w+\])?", rf"{plain}:?[ukhGHpPSDWe]+":
            if found := [event for event in events if re.fullmatch(shape, event, re.IGNORECASE)]:
                return pattern, found
    return "", []


def _scale(counter: str, event: str, unit: str) -> int:
    if counter != "socket_memory_bytes" or event == counter:
        return 1
    return MIB if unit == "MiB" else LINE_BYTES
