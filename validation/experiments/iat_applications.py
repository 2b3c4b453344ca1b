from collections.abc import Iterator

from ..published import sources
from ..published.experiment import Experiment, Lab, Overrides
from ..published.figure import Figure, between, percent_more

_APART = {"tenants.application.mask": "0x180"}
_READER_ON_DDIO = _APART | {"tenants.large-reader.mask": "0x600"}
_SATURATED = {f"tenants.store-{each}.workload.rate": "40Gbps" for each in "ab"}
_MADE_UP = "the figure follows the stand-in's working set, which is made up"
_UNIFORM_KEYS = "these stores pick keys uniformly from 1 GiB, so they have few hits to lose"


def _slowdown_percent(lab: Lab, scenario: str, policy: str | None) -> float:
    apart, unlucky = lab.run(scenario, _APART, "static"), lab.run(scenario, None, policy)
    return percent_more(*(each["tenants"]["application"]["ipc"] for each in (apart, unlucky)))


def _requests_per_second(lab: Lab, placement: Overrides, policy: str | None) -> float:
    tenants = lab.run("iat-stores", {**_SATURATED, **placement}, policy)["tenants"]
    return float(sum(tenants[f"store-{each}"]["operations_per_second"] for each in "ab"))


class IatApplications(Experiment):
    """An application beside network functions or key-value stores, with and without IAT.

    The paper's ranges are over its applications, and one stand-in takes their place here. Of its
    random placements this runs the worst, against one in which nobody has DDIO's ways. The stores'
    throughput is taken with more requests than they can serve.
    """

    source = sources.IAT
    platform = "xeon-gold-6140"

    def predicted(self, lab: Lab) -> Iterator[Figure]:
        for beside, scenario, measured in (
            ("chains", "iat-applications", between(3.5, 24.9)),
            ("stores", "iat-stores", between(2.5, 14.8)),
        ):
            static, iat = (_slowdown_percent(lab, scenario, each) for each in ("static", None))
            yield Figure(f"slowdown beside {beside}", static, measured, "%", _MADE_UP)
            yield Figure(f"beside {beside}, under IAT", iat, between(high=5), "%")
        best = _requests_per_second(lab, _APART, "static")
        for name, policy, measured in (
            ("stores' throughput lost", "static", between(7.1, 24.5)),
            ("lost under IAT", None, between(2.8, 5.6)),
        ):
            lost = -percent_more(_requests_per_second(lab, _READER_ON_DDIO, policy), best)
            yield Figure(name, lost, measured, "%", _UNIFORM_KEYS)
