from collections.abc import Iterator

from ..published import sources
from ..published.experiment import Experiment, Lab
from ..published.figure import Figure, between, within
from ..published.lone_tenant import HURT, UNHURT, WAYS, alone, knee, lost_percent

_LINEAR_MBA = (
    "the preset borrows Skylake's MBA steps, which already bite at 20 %; no table for Ice Lake was "
    "found"
)


class TreeSearch(Experiment):
    """Searching a binary tree, over ways and bandwidth limits.

    Misses have vanished below 0.1 %, and a limit hurts if it costs 5 % of the IPC. The large tree
    is throttled in 6 ways.
    """

    source = sources.THESIS
    platform = "xeon-silver-4314"

    def predicted(self, lab: Lab) -> Iterator[Figure]:
        small, large = (
            alone(lab, "tree-search", "tree", {"tenants.tree.workload.nodes": 2**power})
            for power in (17, 20)
        )
        yield Figure("2^17 nodes: misses vanish", knee(small), within(1, of=8), "ways")
        yield Figure("IPC lost in 8 ways at 10 %", lost_percent(small, 8, 10), UNHURT, "%")
        missed = 100 * large(WAYS, 100)["llc_miss_ratio"]
        yield Figure("2^20 nodes: misses in every way", missed, between(low=3), "%")
        yield Figure("IPC lost at 10 %", lost_percent(large, 6, 10), HURT, "%")
        yield Figure("IPC lost at 20 %", lost_percent(large, 6, 20), UNHURT, "%", _LINEAR_MBA)
