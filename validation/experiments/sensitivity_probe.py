from collections.abc import Iterator
from itertools import combinations

from ..published import sources
from ..published.experiment import Experiment, Lab, Overrides
from ..published.figure import Figure, between, gain

_NO_NEIGHBOURS = {f"tenants.burst-{number}.start": "1h" for number in range(1, 16)}
_DISTINCT_POINTS = 2  # nearer sensitivities have no order to get wrong
_MADE_UP = "the figure follows the stand-in's working set, which is made up"
_TOO_NARROW = (
    "the stand-in's hot data outgrow 3 ways, so it has few hits left to lose, and each stressor "
    "that fills the cache takes them all"
)


def _percents(
    lab: Lab, isolation: str = "", overrides: Overrides | None = None
) -> dict[str, float]:
    found = lab.run("probe-database", overrides, f"probe-sensitivity{isolation}")["policy_results"]
    return {kind: 100 * loss["ipce"] for kind, loss in found["sensitivities"].items() if loss}


def _pairs_in_order(alone: dict[str, float], probed: dict[str, float]) -> float:
    pairs = combinations(sorted(alone, key=alone.__getitem__), 2)
    distinct = [(low, high) for low, high in pairs if alone[high] - alone[low] > _DISTINCT_POINTS]
    return 100 * sum(probed[low] < probed[high] for low, high in distinct) / max(len(distinct), 1)


class SensitivityProbe(Experiment):
    """A database's sensitivities, alone and beside fifteen bursty tenants.

    The database and what the bursts run are stand-ins. Sensitivities are of IPCE. The order is
    that of the pairs of stressors which differ by over two points when the database is alone.
    """

    source = sources.THESIS
    platform = "xeon-silver-4314"

    def predicted(self, lab: Lab) -> Iterator[Figure]:
        alone, crowded = _percents(lab, overrides=_NO_NEIGHBOURS), _percents(lab)
        six, three = (_percents(lab, f",ways={n},bandwidth={p}") for n, p in ((6, 50), (3, 30)))
        yield Figure("LLC sensitivity alone", alone["llc"], gain(8), "%", _MADE_UP)
        yield Figure("in 6 ways", six["llc"], gain(11), "%", _MADE_UP)
        yield Figure("in 6 ways, less alone", six["llc"] - alone["llc"], between(low=0), "points")
        narrower = three["llc"] - six["llc"]
        yield Figure("in 3 ways, less in 6", narrower, between(low=0), "points", _TOO_NARROW)
        for name, probed, learnt in ("6", six, ""), ("3", three, _TOO_NARROW):
            in_order = _pairs_in_order(alone, probed)
            yield Figure(
                f"pairs in order, in {name} ways", in_order, between(100, 100), "%", learnt
            )
        unisolated, isolated = (
            sum(abs(each[k] - alone[k]) for k in alone) for each in (crowded, six)
        )
        yield Figure(
            "error with no isolation, less in 6 ways",
            unisolated - isolated,
            between(low=0),
            "points",
        )
