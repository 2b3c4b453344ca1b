from collections.abc import Iterator

from ..published import sources
from ..published.experiment import Experiment, Lab
from ..published.figure import Figure, between, percent_more, unchanged

_BEFORE = {
    "duration": "15s",
    "events": [{"at": "5s", "set": {"tenants.reader.workload.size": "10MiB"}}],
}
_AFTER = {"warmup": "18s"}
_MEASURED_GAINS = {"static": between(54, 112), "core-only": between(1, 56)}
_UNDISTURBED = (
    "the real reader slows with packet size even in private ways, which the paper does not "
    "explain and the model does not do; so the gains stay at the low end of the measured ranges"
)


def _gain_percent(lab: Lab, over: str, packet: int, widened: bool = False) -> float:
    keys = {f"tenants.echo-{each}.workload.packet": packet for each in "ab"}
    runs = (
        lab.run("iat-shuffle", keys | (_AFTER if widened else _BEFORE), p) for p in ("iat", over)
    )
    return percent_more(*(each["tenants"]["reader"]["operations_per_second"] for each in runs))


class IatShuffle(Experiment):
    """A critical reader that outgrows its ways: IAT's gain in throughput over its baselines.

    It is taken from 10 to 15 s, and after DDIO is widened from 18 to 25 s.
    """

    source = sources.IAT
    platform = "xeon-gold-6140"

    def predicted(self, lab: Lab) -> Iterator[Figure]:
        for over, measured in _MEASURED_GAINS.items():
            small, large = (_gain_percent(lab, over, packet) for packet in (64, 1500))
            yield Figure(f"over {over}, 64 B", small, measured, "%", _UNDISTURBED)
            yield Figure(f"over {over}, 1500 B", large, measured, "%", _UNDISTURBED)
            yield Figure(
                f"over {over}, 1500 B less 64 B",
                large - small,
                between(low=0),
                "points",
                _UNDISTURBED,
            )
        before, after = (_gain_percent(lab, "io-iso", 1500, widened) for widened in (False, True))
        yield Figure("over io-iso", before, unchanged(3), "%")
        yield Figure("over io-iso, with DDIO widened", after, between(low=3), "%")
