from collections.abc import Iterator

from ...models import WayMask
from ...runs.summary_types import TenantSummary
from ..published import sources
from ..published.experiment import Experiment, Lab
from ..published.figure import Figure, between, gain, percent_more

_MANY_FLOWS = 10_000, 100_000, 1_000_000
_ONLY_LOOKUPS = (
    "the model's switch does little besides its lookups and copies, so cached flows speed up more "
    "of its time; the real classifier's cost in instructions is assumed, and may be higher"
)


def _switch(lab: Lab, flows: int, policy: str) -> TenantSummary:
    growth = {f"tenants.echo-{each}.workload.flows": flows for each in "ab"}
    keys = {"duration": "15s", "warmup": "12s", "events": [{"at": "3s", "set": growth}]}
    return lab.run("flow-count", keys, policy)["tenants"]["switch"]


class FlowCount(Experiment):
    """A switch whose flow tables outgrow its ways, with and without IAT.

    Each port goes from 100 flows to 10,000, 100,000 or a million, and IAT has 9 s to settle.
    """

    source = sources.IAT
    platform = "xeon-gold-6140"

    def predicted(self, lab: Lab) -> Iterator[Figure]:
        few, many = (100 * _switch(lab, n, "static")["llc_miss_ratio"] for n in (1000, 10_000))
        yield Figure("misses at 10,000 flows, less 1,000", many - few, between(low=3), "points")
        runs = [(_switch(lab, n, "iat"), _switch(lab, n, "static")) for n in _MANY_FLOWS]
        ways = max(WayMask.parse(iat["mask"]).ways for iat, _ in runs)
        yield Figure("the switch's ways under IAT", ways, between(low=2), "ways")
        best = max(percent_more(iat["ipc"], static["ipc"]) for iat, static in runs)
        yield Figure("its IPC under IAT, at best", best, gain(11.4), "% more", _ONLY_LOOKUPS)
