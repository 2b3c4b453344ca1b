"""The safe allocation whose counters would best tell a fit's accounts apart."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...models import WayMask
from ...policies.baselines.fixed import written_share
from ...runs.summary import figure_of
from ..execution.quick_runs import run_all
from .observed import Point
from .run_input import Source, Workloads

_UNDETERMINED_SPREAD = 1.15  # of a speedup's range
_MOST_TRIED, _NARROW_WAYS, _ALLOWED_LOSS = 4, 2, 0.02


def undetermined(speedups: Mapping[str, Any]) -> dict[str, float]:
    """The tenants whose range of speedups is too wide, each with its most over its least."""
    spreads = {name: each["most"] / each["least"] for name, each in speedups.items()}
    return {name: spread for name, spread in spreads.items() if spread > _UNDETERMINED_SPREAD}


def next_measurement(
    source: Source, accounts: Sequence[Workloads], speedups: Mapping[str, Any]
) -> dict[str, Any] | None:
    """None if nothing is undetermined, or if every way to find out could harm a critical tenant."""
    spreads = undetermined(speedups)
    open_names = sorted(spreads, key=lambda name: -spreads[name])
    points = list(_trials(source, open_names))[:_MOST_TRIED]
    if not points:
        return None
    runs = run_all([source.scenario(w, p) for p in (source.main, *points) for w in accounts])
    names = list(source.main.tenants)
    ipcs = np.array([[figure_of(run, name, "ipc") for name in names] for run in runs])
    now, *tried = ipcs.reshape(-1, len(accounts), len(names))
    gains = np.nan_to_num(np.log(np.array(tried) / now))  # by trial, account and tenant
    critical = [source.is_critical(name) for name in names]
    is_safe = (gains[..., critical] > -_ALLOWED_LOSS).all(axis=(1, 2))
    telling = np.ptp(gains[..., np.isin(names, open_names)], axis=1).sum(axis=1) * is_safe
    if not telling.any():
        return None
    tenants = points[int(telling.argmax())].tenants
    masks = {
        name: written_share(each.mask, each.bandwidth_percent) for name, each in tenants.items()
    }
    return {"undetermined": open_names, "masks": masks}


def _trials(source: Source, open_names: Sequence[str]) -> Iterator[Point]:
    """Each narrows best-effort tenants to ways that DDIO does not use: all, or all but one."""
    main, platform = source.main, source.platform
    narrow = WayMask.span(platform.ddio.consumed_mask.ways, _NARROW_WAYS)
    best_effort = [name for name in main.tenants if not source.is_critical(name)]
    spared = dict.fromkeys(name if name in best_effort else None for name in open_names)
    for name in spared if narrow.last < platform.llc.ways else ():
        narrowed = {n: replace(main.tenants[n], mask=narrow) for n in best_effort if n != name}
        point = replace(main, tenants={**main.tenants, **narrowed})
        if all(point.tenants != seen.tenants for seen in (main, *source.points)):
            yield point
