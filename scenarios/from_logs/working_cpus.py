"""How many CPUs each tenant works on, where a log counts them apart."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from ...models.parsing.units import NS_PER_SECOND
from ...runs.logs.counter_log import Columns, CounterLog, Subject, is_of_socket
from ...runs.logs.mean_ipc import working_cpus
from ...runs.logs.samples import by_interval
from ..scenario import Scenario
from .tenants import SubjectMap

_IDLE_SHARE = 0.01  # of the cycles of the tenant's busiest CPU


def most_working_cpus(log: CounterLog, scenario: Scenario) -> dict[str, int]:
    """In any one interval. A tenant with counts that are of no CPUs is left out."""
    owner = SubjectMap(scenario)
    rows: dict[str, dict[Subject, Columns]] = defaultdict(lambda: defaultdict(dict))
    for (subject, counter), series in log.counters.items():
        if not is_of_socket(counter) and isinstance(name := owner(subject, counter), str):
            rows[name][subject][counter] = by_interval(series, len(log.ends_ns))
    seconds, found = np.diff([0, *log.ends_ns]) / NS_PER_SECOND, {}
    for name, own in rows.items():
        if all(subject.cpus and "cycles" in counts for subject, counts in own.items()):
            cycles = np.array([counts["cycles"] for counts in own.values()])
            works = ~(cycles <= _IDLE_SHARE * np.nan_to_num(cycles).max(axis=0))
            found[name] = _most_at_once(works * np.array([[len(each.cpus)] for each in own]))
        elif all(subject.cpus and "ipc" in counts for subject, counts in own.items()):
            found[name] = _most_at_once(working_cpus(own, seconds))
    return found


def _most_at_once(by_row_and_interval: NDArray[np.int64]) -> int:
    return max(int(by_row_and_interval.sum(axis=0).max()), 1)
