"""Which CPUs each tenant works on, where a log counts them apart."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ...models.parsing.cpu_list import format_cpus
from ...models.parsing.units import NS_PER_SECOND
from ...runs.logs.counter_log import CounterLog, Series, Subject, is_of_socket
from ...runs.logs.mean_ipc import working_cpus
from ...runs.logs.samples import by_interval
from ..scenario import Scenario
from .tenants import SubjectMap

_Rows = dict[Subject, dict[str, Series]]

_IDLE_SHARE = 0.01  # of the cycles of the tenant's busiest CPU


def busiest_cpus(log: CounterLog, scenario: Scenario) -> dict[str, list[int]]:
    """By tenant, as many as worked in any one interval, the busiest first."""
    seconds, found = np.diff([0, *log.ends_ns]) / NS_PER_SECOND, {}
    for name, rows in _by_cpus(log, scenario).items():
        own = {
            subject: {key: by_interval(series, len(seconds)) for key, series in counts.items()}
            for subject, counts in rows.items()
        }
        if all("cycles" in counts for counts in own.values()):
            cycles = np.array([counts["cycles"] for counts in own.values()])
            works = ~(cycles <= _IDLE_SHARE * np.nan_to_num(cycles).max(axis=0))
            found[name] = _busiest(list(own), works, np.nansum(cycles, axis=1))
        elif all("ipc" in counts for counts in own.values()):
            works = working_cpus(own, seconds) > 0
            found[name] = _busiest(list(own), works, works.sum(axis=1))
    return found


def doubts_of_cpus(logs: list[CounterLog], scenario: Scenario) -> Iterator[str]:
    """For the tenants whose counts are found by their CPUs."""
    counted: dict[str, set[int]] = defaultdict(set)
    for log in logs:
        for name, own in _by_cpus(log, scenario).items():
            counted[name] |= {cpu for subject in own if not subject.cgroup for cpu in subject.cpus}
    for plan in scenario.timeline.plans:
        name, cpus = plan.tenant.name, plan.tenant.cpus
        if not counted[name] or plan.launch.everything_else:
            continue
        if not plan.lists_cpus:
            yield f"{name} lists no `cpus`, so it is taken to have run on {format_cpus(cpus)}"
        if missing := sorted({*cpus} - counted[name]):
            yield f"no log counts CPUs {format_cpus(missing)} of {name}; they are taken to be idle"


def _by_cpus(log: CounterLog, scenario: Scenario) -> dict[str, _Rows]:
    """A tenant with counts that are of no CPUs is left out."""
    owner = SubjectMap(scenario)
    rows: dict[str, _Rows] = defaultdict(lambda: defaultdict(dict))
    for (subject, counter), series in log.counters.items():
        if not is_of_socket(counter) and isinstance(name := owner(subject, counter), str):
            rows[name][subject][counter] = series
    return {name: own for name, own in rows.items() if all(subject.cpus for subject in own)}


def _busiest(
    rows: list[Subject], works: NDArray[np.bool_], totals: NDArray[np.float64]
) -> list[int]:
    """`works` is by row and interval."""
    most_at_once = int((np.array([len(each.cpus) for each in rows]) @ works).max())
    in_order = (cpu for row in np.argsort(-totals, kind="stable") for cpu in rows[row].cpus)
    return list(dict.fromkeys(in_order))[: max(most_at_once, 1)]
