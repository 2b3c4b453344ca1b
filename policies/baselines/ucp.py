from collections.abc import Mapping

import numpy as np

from ...models import Limits
from .curve_policy import Cluster, Curve, CurvePolicy, Unit, most_clusters
from .lookahead import lookahead


class Ucp(CurvePolicy):
    """Utility-based cache partitioning: ways go where they save most misses.

    After Qureshi and Patt, MICRO 2006. Departures from the paper:

    - Curves come from trying masks, not from shadow tags, which no Xeon has. So they cost some
      work, and are taken again after `refresh` or a change of IPC, not every 5 million cycles.
    - A tenant's misses at a width are its MPKI there times its mean instruction rate.
    - With more tenants than ways or classes, those that gain least share one partition.
    - Partitions are contiguous masks, not quotas within each set.
    """

    def clusters(self, curves: Mapping[Unit, Curve], limits: Limits) -> list[Cluster]:
        misses = {unit: each.mpki * each.instructions_per_second for unit, each in curves.items()}
        by_gain = sorted(misses, key=lambda unit: misses[unit][-1] - misses[unit][0])
        own = most_clusters(limits, limits.ways) - 1
        members = [[unit] for unit in by_gain[:own]] + ([by_gain[own:]] if by_gain[own:] else [])
        costs = [np.sum([misses[unit] for unit in units], axis=0).tolist() for units in members]
        return list(map(Cluster, members, lookahead(costs, limits.ways, limits.least_ways)))
