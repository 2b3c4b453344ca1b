"""Finding working sets by simulation alone, where the estimate leads its corrections astray.

Each tenant that is off gets a few rival shapes, whose sizes follow the errors in their misses. One
run tries a rival of every such tenant, and the worse rivals drop out from round to round.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import inf, log
from statistics import fmean
from typing import Self

import numpy as np

from .accounts import Account, Accounts
from .agreement import misfit
from .steps import Step
from .tried import Tried

_RIVALS = 3, 2, 2, 1, 1, 1, 1  # in each round
_CLOSE_MISFIT = 0.04**2  # of a tenant that is left as it is
_USUAL_SLOPE, _SLOPES = 1.5, (0.4, 20)  # of misses against size, in logarithms
_LONGEST_STEP = 0.5
_LEAST_SHARE = 0.1  # of the measured misses, so that none at all are still a finite error


@dataclass(frozen=True)
class _Rival:
    name: str
    account: Account  # to try next; only this tenant's part counts
    least_misfit: float = inf
    excess: float = 0  # of its last misses over the measured ones, in logarithms
    step: Step = field(default_factory=Step)

    def after(self, tried: Tried, corrected: Account) -> Self:
        """By the secant method."""
        errors = (row["error"] for row in tried.rows_of(self.name, "misses"))
        excess = fmean(log(max(1 + each, _LEAST_SHARE)) for each in errors)
        slope = (excess - self.excess) / self.step.length if self.step.length else _USUAL_SLOPE
        wanted = np.clip(-excess / np.clip(slope, *_SLOPES), -_LONGEST_STEP, _LONGEST_STEP)
        step = self.step.followed_by(float(wanted))
        account = corrected.with_shapes({self.name: corrected.shapes[self.name].grown(step.length)})
        least_misfit = min(self.least_misfit, _misfit_of(self.name, tried))
        return type(self)(self.name, account, least_misfit, excess, step)


def resized(
    start: Tried, accounts: Accounts, simulate: Callable[[Sequence[Account]], list[Tried]]
) -> list[Tried]:
    """All that it tried. A tenant's first rivals are single working sets, and then its own."""
    names = [name for name in start.account.shapes if _misfit_of(name, start) > _CLOSE_MISFIT]
    rivals = {
        name: [_Rival(name, each) for each in accounts.plain(start.account, name)]
        + [_Rival(name, start.account).after(start, start.account)]
        for name in names
    }
    base, everything = start.account, []
    for count in _RIVALS if names else ():
        tried = simulate([_joined(base, [rivals[n][k] for n in names]) for k in range(count)])
        corrected = [accounts.corrected(each.account, each.simulated, 0) for each in tried]
        for own in rivals.values():
            own[:count] = map(_Rival.after, own, tried, corrected)
            own.sort(key=lambda each: each.least_misfit)
        everything += tried
        base = corrected[0] if count == 1 else base
    return everything


def _joined(account: Account, rivals: Sequence[_Rival]) -> Account:
    for each in rivals:
        account = account.with_tenants_of(each.account, [each.name])
    return account


def _misfit_of(name: str, tried: Tried) -> float:
    return misfit(tried.rows_of(name, "misses", "occupancy_bytes"))
