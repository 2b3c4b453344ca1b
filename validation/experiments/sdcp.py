from collections.abc import Iterator
from statistics import fmean

from ...runs.summary_types import Summary, named
from ..published import sources
from ..published.experiment import Experiment, Lab
from ..published.figure import Figure, between, gain, percent_more, unchanged

_BATCH_JOBS = "compute", "streaming", "cache-sensitive"
_NOT_SECURE = {"tenants.service.secure": False, "tenants.batch.secure": False}
_ALONE = {"tenants.batch.start": "1h", "duration": "20s", "warmup": "10s"}
_SANITIZER_TRIES = 50
_LINEAR = (
    "the stand-ins scale evenly with their cores, so two that share a socket cannot pass 100 %; "
    "the real programs evidently get most of their peak from half of it"
)
_QUIET_CACHE = "the stand-in cache hardly touches memory, so any batch job multiplies its traffic"
_HALF_LOAD_GAINS = {
    "EMU": ("emu", 140, _LINEAR),
    "CPU use": ("cpu_utilization", 170, _LINEAR),
    "memory bandwidth": ("memory_bytes_per_second", 220, _QUIET_CACHE),
}


def _at(lab: Lab, scenario: str, load_percent: int) -> Summary:
    return lab.run(f"sdcp-{scenario}", {"tenants.service.workload.load": f"{load_percent}%"})


def _tail_share(summary: Summary, key: str, target_seconds: float) -> float:
    return float(100 * named(summary["tenants"]["service"], key) / target_seconds)


def _least_quality(lab: Lab) -> float:
    """Each seed gives the buffer other frames."""
    first_way = {"duration": "35ms", "tenants.service.workload.load": "1%"}
    runs = (lab.run("sdcp-audit", first_way, seed=seed) for seed in range(_SANITIZER_TRIES))
    return float(min(each["sanitizing"]["least_quality"] for each in runs))


class Sdcp(Experiment):
    """A key-value cache or a search service that lends cores and ways to a batch job.

    The services and the batch jobs are stand-ins. Constant loads are judged once the controllers
    have settled.
    """

    source = sources.SDCP
    platform = "xeon-e5-4660-v4"

    def predicted(self, lab: Lab) -> Iterator[Figure]:
        held = between(high=100)
        for load in 10, 50, 100:
            runs = (_at(lab, job, load) for job in _BATCH_JOBS)
            worst = max(_tail_share(each, "p95_latency_seconds", 0.001) for each in runs)
            yield Figure(f"the cache's tail at {load} % load", worst, held, "% of target")
            search = _tail_share(_at(lab, "search", load), "p99_latency_seconds", 0.2)
            yield Figure(f"the search's tail at {load} % load", search, held, "% of target")
        day = _tail_share(lab.run("sdcp-diurnal"), "p95_latency_seconds", 0.001)
        yield Figure("the cache's tail over a day", day, held, "% of target")

        plain = percent_more(
            lab.run("sdcp-compute", _NOT_SECURE)["emu"], _at(lab, "compute", 50)["emu"]
        )
        yield Figure("EMU with nobody secure", plain, unchanged(3), "% more")

        alone, half = lab.run("sdcp-compute", _ALONE), [_at(lab, job, 50) for job in _BATCH_JOBS]
        for name, (key, measured, learnt) in _HALF_LOAD_GAINS.items():
            more = percent_more(fmean(named(each, key) for each in half), named(alone, key))
            yield Figure(f"{name} at half load", more, gain(measured), "% more", learnt)
        yield Figure(
            "the highest EMU", 100 * max(s["emu"] for s in half), between(low=100), "%", _LINEAR
        )

        low = {job: _at(lab, job, 10)["tenants"] for job in _BATCH_JOBS}
        streaming = low.pop("streaming")
        for name, tenant, key, unit, scale in (
            ("the streaming job's cores", "batch", "mean_cores", "cores", 1),
            ("the tail beside it", "service", "p95_latency_seconds", "µs", 1e6),
        ):
            less = named(streaming[tenant], key) - min(
                named(each[tenant], key) for each in low.values()
            )
            yield Figure(f"{name}, less the others'", scale * less, between(high=0), unit)
        yield Figure(
            "of a way sanitized, worst of 50", 100 * _least_quality(lab), between(100, 100), "%"
        )
