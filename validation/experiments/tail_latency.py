from collections.abc import Iterator

from ...models import WayMask
from ..published import sources
from ..published.experiment import Experiment, Lab, Overrides
from ..published.figure import Figure, between, shown

_SHORT = {"duration": "6s", "warmup": "2s"}
_WAYS = 20
_WIDTHS = 2, 6, 10, 14, 18, 19
_ALWAYS_MISSES = (
    "the stand-in for training misses in any number of ways, so squeezing it adds no traffic"
)


def _tail_seconds(lab: Lab, scenario: str, keys: Overrides, policy: str = "static") -> float:
    summary = lab.run(scenario, {**_SHORT, **keys}, policy)
    return float(summary["tenants"]["service"]["p999_latency_seconds"])


def _split(ways: int) -> Overrides:
    store, rest = WayMask.span(0, ways), WayMask.span(ways, _WAYS - ways)
    return {"tenants.service.mask": str(store), "tenants.training.mask": str(rest)}


class TailLatency(Experiment):
    """A key-value store's 99.9th percentile beside fifteen threads of training.

    The poster names no CPU, so the target is sign and order, and its cuts are only shown.
    """

    source = sources.CMU
    platform = "xeon-e5-4660-v4"

    def predicted(self, lab: Lab) -> Iterator[Figure]:
        cuts, tails = [], []
        for size, scenario, measured in (
            ("2 MiB", "tail-latency", 5.3),
            ("1 GiB", "tail-latency-large", 1.8),
        ):
            tails = [_tail_seconds(lab, scenario, _split(ways)) for ways in _WIDTHS]
            cuts.append(cut := _tail_seconds(lab, scenario, {}, "shared") / min(tails))
            yield Figure(f"the tail is cut, {size}", cut, between(low=1), "times")
            yield Figure(f"beside the poster's best cut, {size}", cut, shown(measured), "times")
        yield Figure(
            "the cut at 2 MiB, over that at 1 GiB", cuts[0] / cuts[1], between(low=1), "times"
        )
        alone = _tail_seconds(lab, "tail-latency", {"tenants.training.start": "1h"}, "shared")
        own = _tail_seconds(lab, "tail-latency", _split(6))
        yield Figure(
            "2 MiB in 6 ways, over no contender", own / alone, between(0.85, 1.15), "times"
        )
        yield Figure(
            "1 GiB in 19 ways, over the best",
            tails[-1] / min(tails),
            between(low=1),
            "times",
            _ALWAYS_MISSES,
        )
