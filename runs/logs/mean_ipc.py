"""One IPC for several of pqos's groups. It gives no cycles to weigh them by.

Cache traffic is no weight either, since one busy core may have a hundred times another's. So
every CPU counts alike, unless it is plainly idle.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from ...models.parsing.units import MIB
from .counter_log import Columns, Subject, Values

# The best evidence first, with what ticks and interrupts can cause on an idle CPU.
_MOST_IDLE_PER_SECOND = {"llc_references": 1e6, "llc_misses": 1e5, "memory_bytes": 64e5}
_MOST_IDLE_SHARE = 0.05  # of the busiest CPU's count
_MOST_IDLE_IPC = 1  # waking is slow, and a core that works within its L2 is fast
_MOST_IDLE_OCCUPANCY_BYTES = MIB


def busy_ipc(groups: Mapping[Subject, Columns], seconds: Values) -> Values:
    """For each interval, the mean over the CPUs that were not idle in it."""
    groups = {subject: own for subject, own in groups.items() if "ipc" in own}
    weights = working_cpus(groups, seconds)
    ipc: Values = (weights * [own["ipc"] for own in groups.values()]).sum(0) / weights.sum(0)
    return ipc


def working_cpus(groups: Mapping[Subject, Columns], seconds: Values) -> NDArray[np.int64]:
    """By group and interval: all of its CPUs, or none if it was idle."""
    cpus = np.array([[len(subject.cpus) or 1] for subject in groups])
    shared = set.intersection(*map(set, groups.values()))
    counts = {name: np.array([own[name] for own in groups.values()]) for name in shared}
    return np.where(_is_idle(counts, cpus, seconds), 0, cpus)


def _is_idle(counts: Columns, cpus: NDArray[np.int64], seconds: Values) -> NDArray[np.bool_]:
    """By group and interval. The busiest group never is."""
    evidence = next((name for name in _MOST_IDLE_PER_SECOND if name in counts), None)
    if evidence is None:
        return np.zeros(counts["ipc"].shape, np.bool_)
    per_second = counts[evidence] / cpus / seconds
    most = np.minimum(_MOST_IDLE_SHARE * per_second.max(axis=0), _MOST_IDLE_PER_SECOND[evidence])
    is_idle: NDArray[np.bool_] = (per_second < most) & (counts["ipc"] < _MOST_IDLE_IPC)
    if evidence != "llc_references" and "llc_occupancy_bytes" in counts:  # it may always hit
        is_idle &= counts["llc_occupancy_bytes"] / cpus < _MOST_IDLE_OCCUPANCY_BYTES
    return is_idle
