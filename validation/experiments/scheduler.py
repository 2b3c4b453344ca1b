from collections.abc import Iterator

from ..published import sources
from ..published.experiment import Experiment, Lab
from ..published.figure import Figure, between, gain, near, percent_more, shown, unchanged

_SHORTENED = {"duration": "15min"}
_MEASURED = {  # by the share of priority jobs: the change for them, for batch jobs and for all
    "10 %": ("jobs-low-demand", gain(42), gain(-0.4), between(low=0)),
    "20 %": ("jobs-high-utilization", gain(38.2), gain(-0.6), gain(4.3)),
    "50 %": ("jobs-exceeding-demand", gain(14.7), gain(-0.9), gain(4.9)),
}
_KEYS = {"priority": "priority_ipce", "batch": "batch_ipce", "all": "ipce"}
_STAND_INS = (
    "each change has the right sign, and they fall in the published order, but all are too large. "
    "The stand-in batch jobs are made up and lean more on the cache than the real programs seem "
    "to, and a partitioned job here meets its target nearly always, the real one 62 % of the time"
)


class Scheduler(Experiment):
    """IPCE of jobs under dynamic-priority, against least-loaded.

    The first quarter of each hour is run, with stand-ins for the batch programs. The thesis does
    not say whether its gains are relative or in points. Points fit its other figures, so those
    are judged, and the relative ones shown.
    """

    source = sources.THESIS
    platform = "xeon-silver-4314"

    def predicted(self, lab: Lab) -> Iterator[Figure]:
        for share, (scenario, *targets) in _MEASURED.items():
            plain, probed = (
                lab.run(scenario, _SHORTENED, policy)["jobs"]
                for policy in ("least-loaded", "dynamic-priority")
            )
            for (who, key), target in zip(_KEYS.items(), targets, strict=True):
                name, points = f"{share} priority: {who} jobs", 100 * (probed[key] - plain[key])
                yield Figure(name, points, target, "points", _STAND_INS)
                if (measured := target.measured[0]) == target.measured[1]:
                    relative = percent_more(probed[key], plain[key])
                    yield Figure(f"{name}, relative", relative, shown(measured), "%")
            if share == "10 %":
                with_probes, without = (100 * each["time_on_target"] for each in (probed, plain))
                yield Figure("time on target", with_probes, gain(62.3), "%", _STAND_INS)
                yield Figure("time on target, least-loaded", without, unchanged(3, at=0.1), "%")
                unprobed = 100 * plain["priority_ipce"]
                yield Figure(
                    "IPCE of priority jobs with no partition", unprobed, near(20), "%", _STAND_INS
                )
