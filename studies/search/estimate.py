"""Every tenant's slowdown under many allocations at once, in well under a millisecond each.

It only picks allocations that are worth simulating. It knows ways, but not MBA or placement.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from ...runs.summary_types import Summary
from ...scenarios import Scenario
from ...traces.workload import Workload
from ...traces.workloads.profile_fit import Vector
from ..results import metrics
from .cache_curves import HELD_SHARES, Cpus, Curve, Work, has_curve, reads_only_its_device
from .l2_shares import l2_shares
from .occupancy_floors import Floors, least_bytes
from .space import Candidate, Space

Account = Mapping[str, Workload | None]
"""A workload for each tenant."""

_STEPS = np.geomspace(0.8, 0.2, 16)  # by which a tenant's share follows its age, in logarithms
_LEAST_DDIO_FILLS = 0.05  # of its writes
_FEW_MISSES = 0.05  # as a ratio; fewer say nothing of what a miss costs
_ALLOWED_LOSS, _ALLOWED_LOG_AGE = 0.005, 0.1
_HIDDEN_LOSS = 0.2  # of a tenant that is left none of its floor


def account_of(scenario: Scenario) -> Account:
    return {plan.tenant.name: plan.workload for plan in reversed(scenario.timeline.plans)}


class Estimated(NamedTuple):
    slowdowns: Vector  # by allocation, account and tenant
    queue_risks: Vector  # by allocation and account: how much sooner critical queues' lines go
    hidden_losses: Vector  # likewise: what tenants may lose below their floors of occupancy
    log_ages: Vector  # like `slowdowns`: the logarithms of how long each one's lines stay


class _DeviceReader(NamedTuple):
    """A tenant that misses where its device's lines were evicted before it came to them."""

    column: int
    ddio_column: int
    miss_ratio_now: float
    slowdown_now: float

    @classmethod
    def of(cls, column: int, ddio_column: int, name: str, now: Summary) -> Self:
        miss_ratio, slowdown = metrics.MISSES.of(now, name), metrics.SLOWDOWN.of(now, name)
        return cls(column, ddio_column, max(miss_ratio or 0, _FEW_MISSES), max(slowdown or 1, 1))

    def slowdown(self, log_ages: Vector, log_ages_now: Vector) -> Vector:
        """As if its lines waited for an exponentially distributed time. A device writes in place,
        so they end up in DDIO's ways or in its own, wherever they stay longer."""
        columns = [self.column, self.ddio_column]
        longer = log_ages[..., columns].max(axis=-1) - log_ages_now[..., columns].max(axis=-1)
        misses: Vector = self.miss_ratio_now ** np.expm1(longer)
        return 1 + (self.slowdown_now - 1) * misses


class Estimator:
    """Each way goes to those whose lines are evicted soonest, as they fill it fastest."""

    def __init__(
        self,
        scenario: Scenario,
        space: Space,
        accounts: Sequence[Account],
        now: Summary,
        floors: Floors | None = None,
    ) -> None:
        platform, self._space = scenario.timeline.platform, space
        tenants = [tenant for unit in space.units for tenant in unit]
        self.names = [tenant.name for tenant in tenants]
        self._units = [index for index, unit in enumerate(space.units) for _ in unit]
        ddio = _ddio_fills(now)
        # A device is taken to write into the first node of sub-NUMA clustering that does I/O.
        llcs = [(t.socket, space.limits.node_of(t.cpus)) for t in tenants]
        with_io = {llc[0]: llc for t, llc in [*zip(tenants, llcs, strict=True)][::-1] if t.does_io}
        llcs += (with_io.get(socket, (socket, 0)) for socket in ddio)
        self._rivals = np.array([[float(one == other) for other in llcs] for one in llcs])
        threads = {plan.tenant.name: plan.threads for plan in scenario.timeline.plans}
        working = {tenant.name: tenant.cpus[: threads[tenant.name]] for tenant in tenants}
        shares = l2_shares(working, platform)
        curves = [
            [
                Curve.of(Work.of(account[t.name], t.name, cpus, now, platform), cpus, platform)
                for t in tenants
                for cpus in [Cpus(max(len(working[t.name]), 1), shares[t.name].of_thread)]
            ]
            + [Curve.of_stream(fills, platform) for fills in ddio.values()]
            for account in accounts
        ]
        self._log_ages, self._slowdowns, self._used_bytes, self._alone = (
            np.array([[getattr(each, key) for each in row] for row in curves])
            for key in ("log_ages", "slowdowns", "used_bytes", "slowdowns_alone")
        )
        self._critical = np.array([tenant.critical for tenant in tenants])
        # What a queue needs of the cache is not known here, so its lines must stay as long as now.
        queues = [t.critical and not has_curve(accounts[0][t.name]) for t in tenants]
        served = {tenant.socket for tenant in tenants if tenant.critical and tenant.does_io}
        self._keeps_age = np.array([*queues, *(socket in served for socket in ddio)])
        self.has_queues = bool(self._keeps_age.any())
        self._device_readers = [
            _DeviceReader.of(column, len(tenants) + list(ddio).index(t.socket), t.name, now)
            for column, t in enumerate(tenants)
            if t.socket in ddio and reads_only_its_device(accounts[0][t.name])
        ]
        _, (self._log_ages_now,), (used_bytes,) = self._settled([space.declared])
        self._least_bytes = {
            column: least_bytes(share, used_bytes[:, column])
            for column, name in enumerate(self.names)
            if (share := (floors or {}).get(name))
        }
        (self.slowdowns_now,) = self.estimate([space.declared]).slowdowns

    def estimate(self, candidates: Sequence[Candidate]) -> Estimated:
        slowdowns, log_ages, used_bytes = self._settled(candidates)
        for each in self._device_readers:
            slowdowns[..., each.column] *= each.slowdown(log_ages, self._log_ages_now)
        sooner = (self._log_ages_now - log_ages - _ALLOWED_LOG_AGE)[..., self._keeps_age]
        lacking = np.zeros(slowdowns.shape[:2])
        for column, least in self._least_bytes.items():
            lacking += np.maximum(least - used_bytes[..., column], 0) / np.maximum(least, 1)
        risks, own_log_ages = np.maximum(sooner, 0).sum(axis=2), log_ages[..., : len(self.names)]
        return Estimated(slowdowns, risks, _HIDDEN_LOSS * lacking, own_log_ages)

    def losses(self, against_now: Vector) -> Vector:
        """Of all critical tenants, by allocation and account, from slowdowns over the present."""
        losses: Vector = np.maximum(against_now[..., self._critical] - 1 - _ALLOWED_LOSS, 0).sum(2)
        return losses

    def spans(self, candidates: Sequence[Candidate]) -> Vector:
        """By allocation, then tenant or socket's DDIO: the first way, and one past the last."""
        ways, devices = self._space.limits.ways, len(self._rivals) - len(self.names)
        return np.array(
            [
                [each.shares[unit][:2] for unit in self._units]
                + [(ways - each.ddio_ways, ways)] * devices
                for each in candidates
            ]
        )

    def _settled(self, candidates: Sequence[Candidate]) -> tuple[Vector, Vector, Vector]:
        """Slowdowns, the logarithms of ages, and the bytes held."""
        ways, count, spans = self._space.limits.ways, len(self.names), self.spans(candidates)
        way = np.arange(ways)
        masks = ((spans[..., :1] <= way) & (way < spans[..., 1:]))[:, None]
        rivals = self._rivals
        claims = masks * np.exp(-self._log_ages[..., :1])
        for step in _STEPS:
            shares = claims / (rivals @ claims + 1e-30)
            held = shares.mean(axis=3)
            log_ages = _at(self._log_ages, held)[..., None]
            claims = shares * np.exp(-float(step) * log_ages)
        # A tenant that holds next to nothing has the age of those that it shares its ways with.
        of_ways = (rivals @ (shares * log_ages) * shares).mean(axis=3) / (held + 1e-30)
        widths = np.maximum(spans[..., 1] - spans[..., 0], 1)[:, None] - 1
        slowdowns = np.maximum(_at(self._slowdowns, held), _picked(self._alone, widths))
        return slowdowns[..., :count], of_ways, _at(self._used_bytes, held)


def _ddio_fills(now: Summary) -> dict[int, float]:
    """Lines a second, by socket."""
    fills = {}
    for socket, each in enumerate(now["sockets"]):
        hits, misses = each["ddio"]["write_hits"] or 0, each["ddio"]["write_misses"] or 0
        if hits + misses:
            fills[socket] = (misses + _LEAST_DDIO_FILLS * hits) / now["measured_seconds"]
    return fills


def _picked(tables: Vector, columns: Vector) -> Vector:
    accounts, tenants, width = tables.shape
    firsts = width * np.arange(accounts * tenants).reshape(accounts, tenants)
    picked: Vector = tables.ravel()[firsts + columns.astype(np.intp)]
    return picked


def _at(tables: Vector, held: Vector) -> Vector:
    """Each account's and tenant's table, read between two of HELD_SHARES."""
    least, last = float(HELD_SHARES[0]), len(HELD_SHARES) - 1
    places = np.log(np.maximum(held, least) / least) * (last / -float(np.log(least)))
    below = np.clip(np.floor(places), 0, last - 1)
    low, high = _picked(tables, below), _picked(tables, below + 1)
    between: Vector = low + (high - low) * (places - below)
    return between
