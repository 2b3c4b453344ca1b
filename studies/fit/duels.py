"""A duel between SRRIP and bimodal replacement can go another way under each allocation.

A close one turns on details that no stand-in has. Both rules are therefore simulated, and the
counters say which of them held, or for what share of the time.
"""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

from ...models.platform import Platform
from ...scenarios import Scenario
from ...scenarios.variants import variant
from .agreement import comparisons, misfit
from .observed import Point
from .platform_changes import with_replacement
from .run_input import Source

_RIVALS = {"srrip": "bimodal", "bimodal": "srrip"}
_RIVALS_SHARES = 0, 0.25, 0.5, 0.75, 1


def sides_of(source: Source) -> list[Source]:
    """With each rule as the winner under the usual allocation."""
    sides = [source.on(with_replacement(source.platform, rule)) for rule in _RIVALS]
    for side in sides:
        side.duel_is_open = True
    return sides


def platforms_of(source: Source) -> list[Platform]:
    """For alternatives to take in turn. A side's own rule is sure to give the usual counters, but
    only a duel can go the other way under masks that were not seen."""
    if not source.duel_is_open:
        return [source.platform]
    return [source.platform, with_replacement(source.platform, "duelling")]


def under_rival(scenario: Scenario) -> Scenario:
    rule = _RIVALS[scenario.timeline.platform.llc.replacement]
    return variant(scenario, {"platform.llc.replacement": rule})


def as_counted(source: Source, own: Sequence[Point], rivals: Sequence[Point]) -> list[Point]:
    """For each allocation, the mix of the two rules' counts that is closest to the log."""
    mixes = [
        [_mixed_point(*pair, share) for pair in zip(own, rivals, strict=True)]
        for share in _RIVALS_SHARES
    ]
    rows = [comparisons(source, mix) for mix in mixes]

    def closest(index: int) -> Point:
        misfits = [misfit([r for r in each if r["allocation"] == index] or each) for each in rows]
        return mixes[misfits.index(min(misfits))][index]

    return list(map(closest, range(len(own))))


def _mixed_point(own: Point, rivals: Point, share: float) -> Point:
    tenants = {name: _mixed(e, rivals.tenants[name], share) for name, e in own.tenants.items()}
    sockets = {index: _mixed(e, rivals.sockets[index], share) for index, e in own.sockets.items()}
    return replace(own, tenants=tenants, sockets=sockets)


def _mixed(own: Any, rivals: Any, share: float) -> Any:
    """Its counts are floats, and its settings are not."""
    counts = {each.name: getattr(own, each.name) for each in fields(own) if each.type is float}
    return replace(own, **{k: n + share * (getattr(rivals, k) - n) for k, n in counts.items()})
