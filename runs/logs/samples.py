"""From counter logs to the samples of a run."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...models import DdioCounters, Duration, InputError, SocketCounters, TenantCounters
from ...models.parsing.text_table import read_lines
from ...models.parsing.units import NS_PER_SECOND
from ...models.platform import Platform
from ...models.sample import Sample
from .counter_log import MOST_LOG_BYTES, Columns, CounterLog, Series, Subject, Values
from .mean_ipc import busy_ipc
from .nested_cgroups import separate_nested_cgroups
from .pcm_pcie import read_pcm_pcie
from .perf import read_perf
from .plausibility import leave_out_impossible
from .pqos import read_pqos

_LEVELS = "llc_occupancy_bytes", "ipc"
_LEAST_COVERED_SHARE = 0.5


def read_log(file: Path, interval: Duration | None, platform: Platform) -> CounterLog:
    lines = read_lines(file, MOST_LOG_BYTES)
    try:
        return _read(file, lines, interval, platform)
    except InputError as error:
        if not str(error).startswith(f"{file}:{len(lines)}:") or len(lines) < 3:
            raise
    log = _read(file, lines[:-1], interval, platform)  # its tool was stopped in mid-line
    log.warnings.append(f"line {len(lines)} is cut short, and is left out")
    return log


def _read(
    file: Path, lines: list[str], interval: Duration | None, platform: Platform
) -> CounterLog:
    for read in read_pqos, read_pcm_pcie, read_perf:
        if log := read(file, lines, interval, platform):
            if not log.ends_ns:
                raise InputError(f"{file}: it holds no sample that counts anything")
            leave_out_impossible(log)
            separate_nested_cgroups(log)
            return log
    raise InputError(
        f"{file}: no line is one of pqos, `perf stat` or `pcm-pcie -e`, as text or as CSV"
    )


def gathered(
    logs: Sequence[CounterLog], owner: Callable[[Subject, str], str | int | None]
) -> dict[str | int, Columns]:
    """By tenant or socket, on the first log's intervals. The first log to have a counter wins,
    unless a later one has other terms of the same sum, such as stores beside loads."""
    ends_ns = np.array([0, *logs[0].ends_ns])
    seconds = np.diff(ends_ns) / NS_PER_SECOND
    result: dict[str | int, Columns] = defaultdict(dict)
    terms: dict[tuple[str | int, str], tuple[str, frozenset[str]]] = {}
    for log in logs:
        parts: dict[tuple[str | int, str], list[Values]] = defaultdict(list)
        watched: dict[str | int, dict[Subject, Columns]] = defaultdict(lambda: defaultdict(dict))
        for (subject, counter), series in log.counters.items():
            if series and (whose := owner(subject, counter)) is not None:
                values = _resampled(series, log.ends_ns, ends_ns, counter in _LEVELS)
                parts[whose, counter].append(values)
                watched[whose][subject][counter] = values
        for (whose, counter), each in parts.items():
            values = busy_ipc(watched[whose], seconds) if counter == "ipc" else np.sum(each, axis=0)
            formula, own = log.terms.get(counter, ("", frozenset()))
            known_formula, known = terms.get((whose, counter), (formula, frozenset()))
            if counter in result[whose] and (not own or formula != known_formula or own & known):
                log.warnings.append(f"its {counter} is not used, since an earlier log has it")
                continue
            result[whose][counter] = result[whose].get(counter, 0) + values
            terms[whose, counter] = formula, known | own
    return result


def by_interval(series: Series, intervals: int) -> Values:
    values = np.full(intervals, np.nan)
    values[list(series)] = list(series.values())
    return values


def _resampled(
    series: Series, own_ends_ns: list[int], ends_ns: NDArray[np.int64], is_level: bool
) -> Values:
    """Counts are spread evenly over their interval, and levels are averaged over time."""
    own_ns = np.array([0, *own_ends_ns])
    values = by_interval(series, len(own_ends_ns))
    if np.array_equal(own_ns, ends_ns):
        return values

    def within(amounts: Values) -> Values:
        totals: Values = np.interp(ends_ns, own_ns, np.append(0, np.nancumsum(amounts)))
        return totals[1:] - totals[:-1]

    lengths_ns: Values = np.diff(ends_ns).astype(np.float64)
    covered_ns = within(np.diff(own_ns) + 0 * values)
    covered_ns[covered_ns < _LEAST_COVERED_SHARE * lengths_ns] = np.nan
    if is_level:
        return within(values * np.diff(own_ns)) / covered_ns
    return within(values) * (lengths_ns / covered_ns)


def samples_of(
    ends_ns: Sequence[int],
    columns: Mapping[str | int, Columns],
    tenants: Sequence[str],
    sockets: int,
) -> Iterator[tuple[int, Sample]]:
    for index, end_ns in enumerate(ends_ns):
        elapsed_ns = end_ns - (ends_ns[index - 1] if index else 0)
        now = {
            whose: {name: float(values[index]) for name, values in columns.get(whose, {}).items()}
            for whose in (*tenants, *range(sockets))
        }
        sample = Sample(
            elapsed_ns=elapsed_ns,
            tenants={name: _tenant(elapsed_ns, now[name]) for name in tenants},
            sockets=tuple(_socket(elapsed_ns, now[socket]) for socket in range(sockets)),
        )
        yield end_ns, sample


def _tenant(elapsed_ns: int, counts: dict[str, float]) -> TenantCounters:
    counts.pop("ipc", None)
    return TenantCounters(elapsed_ns=elapsed_ns, **counts)  # type: ignore[arg-type]


def _socket(elapsed_ns: int, counts: dict[str, float]) -> SocketCounters:
    memory_bytes = counts.pop("socket_memory_bytes", np.nan)
    ddio = {name.removeprefix("ddio_"): count for name, count in counts.items()}
    return SocketCounters(
        elapsed_ns=elapsed_ns,
        memory_bytes=memory_bytes,
        ddio=DdioCounters(elapsed_ns=elapsed_ns, **ddio),
    )
