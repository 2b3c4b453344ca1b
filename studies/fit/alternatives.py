"""The other accounts of a log, as changes to its central scenario."""

from collections.abc import Sequence
from itertools import cycle

from ...models.platform import Platform
from ...scenarios.schema.document import Tree
from ..search.uncertainty import written_value
from .accounts import Account
from .attempt import Attempt
from .duels import platforms_of
from .platform_changes import fitted_keys


def alternatives_of(by_period: Sequence[Sequence[Attempt]], wanted: int) -> list[Tree]:
    """Each period has one, and more the longer it is. They take turns, as trials then do."""
    if len(by_period) == 1 or not wanted:
        return _of_period(by_period[0], wanted)
    shares = [attempts[0].source.period.time_share for attempts in by_period]
    owners = _turns(shares, max(wanted, len(by_period)))
    changes = [
        cycle(_of_period(attempts, owners.count(index)) or [_central(attempts[0])])
        for index, attempts in enumerate(by_period)
    ]
    return [next(changes[owner]) for owner in owners]


def _of_period(attempts: Sequence[Attempt], wanted: int) -> list[Tree]:
    """Each rule has one, and more the closer it fits."""
    owners = _turns([1 / each.best.misfit_with_noise for each in attempts], wanted)
    changes = []
    for index, attempt in enumerate(attempts[:wanted]):
        drawn = attempt.accounts.others(attempt.best.account, wanted)
        own = [each for each, owner in zip(drawn, owners, strict=True) if owner == index]
        pairs = zip(attempt.agreeing(own), cycle(platforms_of(attempt.source)))
        changes += [_changes(attempt, account, platform) for account, platform in pairs]
    return changes


def _turns(weights: Sequence[float], count: int) -> list[int]:
    """Whose each of so many turns is. Each has one before any has two."""
    turns = ((step / weight, n) for n, weight in enumerate(weights) for step in range(count))
    return [owner for _, owner in sorted(turns)[:count]]


def _central(attempt: Attempt) -> Tree:
    return _changes(attempt, attempt.best.account, attempt.source.platform)


def _changes(attempt: Attempt, account: Account, platform: Platform) -> Tree:
    source, workloads = attempt.source, attempt.accounts.workloads(account)
    has_overload = any(source.main.tenants[name].is_overloaded for name in source.devices)
    keys = fitted_keys(source.platform, has_overload, source.has_throttle)
    return (
        {f"tenants.{name}.workload": each for name, each in workloads.items()}
        | {f"platform.{key}": written_value(platform, key) for key in keys}
        | {"seed": account.seed}
    )
