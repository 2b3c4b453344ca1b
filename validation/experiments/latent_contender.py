from collections.abc import Iterator

from ..published import sources
from ..published.experiment import Experiment, Lab
from ..published.figure import Figure, near

_READERS = {"apart": "private ways", "on-ddio": "DDIO's ways"}
_NS_PER_READ_BY_MIB = {4: (27.5, 36.0), 16: (69.5, 77.4)}


class LatentContender(Experiment):
    """Random reads in two private ways, or in DDIO's two, beside a router.

    The times are read off the paper's chart. Both readers run at once here, on 4 KiB pages.
    """

    source = sources.IAT
    platform = "xeon-gold-6140"
    quick = True

    def predicted(self, lab: Lab) -> Iterator[Figure]:
        for mib, measured in _NS_PER_READ_BY_MIB.items():
            sizes = {f"tenants.{name}.workload.size": f"{mib}MiB" for name in _READERS}
            tenants = lab.run("latent-contender", sizes)["tenants"]
            times_ns = [tenants[name]["mean_latency_seconds"] * 1e9 for name in _READERS]
            for where, time_ns, wanted in zip(_READERS.values(), times_ns, measured, strict=True):
                yield Figure(f"a read of {mib} MiB in {where}", time_ns, near(wanted), "ns")
