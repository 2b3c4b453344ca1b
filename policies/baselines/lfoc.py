from collections.abc import Mapping
from itertools import cycle
from math import ceil
from typing import Annotated, Any, Literal

from ...models import Limits
from ...models.parsing.settings import within
from ...models.parsing.units import Count
from .curve_policy import Cluster, Curve, CurvePolicy, Unit, most_clusters
from .lookahead import lookahead

Slowdown = Annotated[float, within(1, 100)]
Kind = Literal["streaming", "sensitive", "light"]

_MOST_STREAMING_WAYS = 2


class Lfoc(CurvePolicy):
    """Fairness by clustering: confine streaming tenants, and divide the rest among sensitive ones.

    After García-García, Sáez, Castro and Prieto-Matías, ICPP 2019, with the thresholds of their
    PBBCache. Departures from the paper:

    - Every tenant is probed at each width whenever any one's IPC moves, where LFOC samples only the
      program that changed class, and cuts the sweep short.
    - The streamers share one partition of up to two ways, of `per_way` tenants to a way. Light
      tenants fill its places, and the others join the sensitive ones in turn.
    - With more sensitive tenants than ways or classes, the least sensitive are placed as light.
    """

    streaming_mpkc: Annotated[float, within(0, 1000)] = 14
    """A streaming tenant has at least this many misses in a thousand cycles."""
    streaming_slowdown: Slowdown = 1.03
    """At that width, its slowdown is at most this."""
    streaming_worst: Slowdown = 1.06
    """Its slowdown stays under this at every width."""
    sensitive_slowdown: Slowdown = 1.05
    """A sensitive tenant's slowdown in two ways is at least this."""
    per_way: Annotated[Count, within(1, 4096)] = 5
    """The tenants that share each way of the streaming partition."""

    def kind_of(self, curve: Curve) -> Kind:
        unhurt = curve.slowdown <= self.streaming_slowdown
        streams = (unhurt & (curve.misses_per_kilocycle >= self.streaming_mpkc)).any()
        if streams and curve.slowdown.max() < self.streaming_worst:
            return "streaming"
        return "sensitive" if curve.slowdown[2] >= self.sensitive_slowdown else "light"

    def clusters(self, curves: Mapping[Unit, Curve], limits: Limits) -> list[Cluster]:
        streaming, sensitive, light = (
            [unit for unit, curve in curves.items() if self.kind_of(curve) == kind]
            for kind in ("streaming", "sensitive", "light")
        )
        if not sensitive:
            return [Cluster(list(curves), limits.ways)]
        streaming_ways = min(ceil(len(streaming) / self.per_way), _MOST_STREAMING_WAYS)
        streaming_ways = streaming_ways and max(streaming_ways, limits.least_ways)
        sensitive.sort(key=lambda unit: -curves[unit].slowdown[2])
        room = min(
            most_clusters(limits, limits.ways - streaming_ways),
            limits.classes - 1 - bool(streaming_ways),
        )
        sensitive, light = sensitive[:room], light + sensitive[room:]
        costs = [curves[unit].slowdown.tolist() for unit in sensitive]
        widths = lookahead(costs, limits.ways - streaming_ways, limits.least_ways)
        clusters = [Cluster([unit], ways) for unit, ways in zip(sensitive, widths, strict=True)]
        places = max(streaming_ways * self.per_way - len(streaming), 0)
        for unit, cluster in zip(light[places:], cycle(clusters)):
            cluster.units.append(unit)
        return (
            [Cluster(streaming + light[:places], streaming_ways), *clusters]
            if streaming_ways
            else clusters
        )

    def results(self) -> dict[str, Any]:
        kinds = {"+".join(unit): self.kind_of(curve) for unit, curve in self._curves.items()}
        return super().results() | {"kinds": kinds}
