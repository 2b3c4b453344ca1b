"""Leaving out counts that no hardware can produce, as a counter that wrapped or was reset gives."""

from collections import Counter

import numpy as np

from ...models.parsing.units import GIB, NS_PER_SECOND
from .counter_log import CounterLog, Subject, is_of_socket

# Each is several times what any machine has reached, so that only nonsense is left out.
_MOST_CYCLES_PER_SECOND = 1e10
_MOST_CPUS = 2048
_MOST_PER_CYCLE = {"instructions": 16, "memory_bytes": 64}  # and 1 of anything else
_MOST_LEVELS = {"ipc": 16, "llc_occupancy_bytes": 16 * GIB}
_MOST_SOCKET_BYTES_PER_SECOND, _MOST_SOCKET_LINES_PER_SECOND = 2e13, 2e11


def leave_out_impossible(log: CounterLog) -> None:
    seconds, left_out = np.diff([0, *log.ends_ns]) / NS_PER_SECOND, Counter[str]()
    for (subject, counter), series in log.counters.items():
        most_per_second = _most_per_second(subject, counter)
        for index, value in list(series.items()):
            if value > _MOST_LEVELS.get(counter, most_per_second * seconds[index]):
                del series[index]
                left_out[counter] += 1
    log.warnings += [
        f"{samples} of its values of {counter} are more than hardware can count, and are left out"
        for counter, samples in left_out.items()
    ]


def _most_per_second(subject: Subject, counter: str) -> float:
    if is_of_socket(counter):
        is_bytes = counter.endswith("bytes")
        return _MOST_SOCKET_BYTES_PER_SECOND if is_bytes else _MOST_SOCKET_LINES_PER_SECOND
    cpus = len(subject.cpus) or _MOST_CPUS
    return _MOST_PER_CYCLE.get(counter, 1) * _MOST_CYCLES_PER_SECOND * cpus
