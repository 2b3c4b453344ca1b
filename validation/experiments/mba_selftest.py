from collections.abc import Iterator

from ...models.parsing.units import MIB
from ...runs.summary import figure_of
from ..published import sources
from ..published.experiment import Experiment, Lab
from ..published.figure import Figure, near

# In MiB/s, by the setting. Only those at which the limit binds, and not the core.
_SKYLAKE = {10: 1987, 20: 2980, 30: 3981, 40: 6302}
_GOLD_6254 = {10: 1715, 20: 2972, 30: 4208, 40: 5962, 50: 7455, 60: 7521, 70: 9250, 90: 9244}
_GRANITE_RAPIDS = {60: 4669, 70: 5556, 80: 6257, 90: 7126}
_FIRST_FROM_6254 = 50
_OWN_FIRST_STEP = "Cascade Lake's lowest setting is slower than Skylake's, whose steps it borrows"


def _rate(lab: Lab, part: str, preset: str, percent: int, measured: float) -> Figure:
    workload = {"kind": "sequential", "size": "640MiB"}
    scenario = {
        "platform": preset,
        "duration": "10ms",
        "tenants": {"reader": {"bandwidth": f"{percent}%", "workload": workload}},
    }
    rate = figure_of(lab.run(scenario), "reader", "memory_bytes_per_second") / MIB
    learnt = _OWN_FIRST_STEP if (part, percent) == ("Gold 6254", 10) else ""
    return Figure(f"{part} at {percent} %", rate, near(measured), "MiB/s", learnt)


class MbaSelftest(Experiment):
    """One core's memory traffic under each MBA setting.

    A sequential reader stands in for the test's strided one, since the limit decides the rate.
    """

    source = sources.SELFTESTS
    platform = "xeon-gold-6140, xeon-6980p"
    quick = True

    def consulted(self, lab: Lab) -> Iterator[Figure]:
        upper = {key: rate for key, rate in _GOLD_6254.items() if key >= _FIRST_FROM_6254}
        for part, preset, rates in (
            ("Skylake", "xeon-gold-6140", _SKYLAKE),
            ("Gold 6254", "xeon-gold-6140", upper),
            ("Granite Rapids", "xeon-6980p", _GRANITE_RAPIDS),
        ):
            yield from (_rate(lab, part, preset, *point) for point in rates.items())

    def predicted(self, lab: Lab) -> Iterator[Figure]:
        for percent, rate in _GOLD_6254.items():
            if percent < _FIRST_FROM_6254:
                yield _rate(lab, "Gold 6254", "xeon-gold-6140", percent, rate)
