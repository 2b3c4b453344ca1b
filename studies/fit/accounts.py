"""An account is one guess at every tenant. These are drawn, written as workloads, and corrected."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from ...models.keys import key_for
from ...models.parsing.units import LINE_BYTES
from ...models.platform import Platform
from ...scenarios import Scenario
from ...scenarios.schema.document import Tree
from ...traces.workloads.profile import MOST_UNCACHED
from .cases import Cases
from .core_timing import Pace, Paces, write_share
from .disks import FittedDisk
from .forwarders import FittedForwarder, Quantile, reads_all_of
from .headroom import used_headroom_cycles
from .hidden_needs import table_in_l2
from .observed import Counted, Point
from .page_walks import with_page_walks
from .reuse import Reuse
from .run_input import Source
from .scenario_tree import Workloads, scenario_of
from .services import FittedService
from .shapes import Guess, Programs, Shapes, Stores
from .switches import FittedSwitch
from .wiring import known_writes

Device = FittedForwarder | FittedDisk | FittedSwitch

_SEEDS_APART = 1000  # from those that follow the central one's, which trials take


@dataclass(frozen=True)
class Account:
    shapes: Guess  # of programs and services, as are the paces
    paces: Mapping[str, Pace]
    writes: Mapping[str, float]
    services: Mapping[str, FittedService]
    devices: Mapping[str, Device]

    seed: int = 1  # of the simulation, which decides the frames of pages

    def with_shapes(self, shapes: Guess) -> Self:
        return replace(self, shapes={**self.shapes, **shapes})

    def on(self, platform: Platform) -> Self:
        shapes = {name: replace(each, platform=platform) for name, each in self.shapes.items()}
        return replace(self, shapes=shapes)

    def with_tenants_of(self, other: Self, names: Collection[str]) -> Self:
        parts: dict[str, Any] = {
            key: {n: (vars(other)[key] if n in names else own)[n] for n in own}
            for key, own in vars(self).items()
            if key != "seed"
        }
        return replace(self, **parts)


class Accounts:
    def __init__(self, source: Source, seed: int) -> None:
        self._source, self._seed = source, seed
        self._reuse = Reuse(source, seed)
        self._likely: Guess | None = None
        self._cases: dict[str, Cases] | None = None
        self._simulated: Mapping[str, Counted] = {}  # the central account's usual counts

    def calibrate(self, account: Account, simulated: Sequence[Point]) -> None:
        self._reuse.calibrate(account.shapes, simulated)
        self._likely = self._cases = None
        self._simulated = simulated[0].tenants

    def central(self) -> Account:
        source, shapes = self._source, self._reuse.central(self._likely_shapes())
        paces = {name: self._paces(name, each).central() for name, each in shapes.items()}
        services = {name: self._service(name) for name in source.services}
        devices = {name: self._device(name, lambda topic: 0.5) for name in source.devices}
        return self._account(shapes, paces, services, devices, lambda *topic: 0.5)

    def cases(self) -> dict[str, Cases]:
        if self._cases is None:
            likely, ways = self._likely_shapes(), self._source.platform.limits().ways
            central = self._reuse.central(likely)
            self._cases = {
                name: Cases(
                    shapes,
                    self._reuse.miss_ratios_alone(name, shapes, ways),
                    self._paces(name, central[name]),
                    np.random.default_rng(key_for(self._seed, "cases", name)),
                )
                for name, shapes in likely.items()
            }
        return self._cases

    def others(self, central: Account, count: int) -> list[Account]:
        """A Latin hypercube over what is open. They start from the central one's corrections.

        Where pages fall is open too, so each has its own seed.
        """
        cases = self.cases()

        def quantile(index: int, *topic: str) -> float:
            order = sorted(range(count), key=lambda step: key_for(self._seed, *topic, step))
            return (order[index] + 0.5) / count

        def other(index: int) -> Account:
            drawn = {name: each.at(quantile(index, "case", name)) for name, each in cases.items()}
            shapes = {name: shape for name, (shape, _) in drawn.items()}
            paces = {name: pace for name, (_, pace) in drawn.items()}
            devices = {
                name: self._other_device(name, each, partial(quantile, index, name))
                for name, each in central.devices.items()
            }
            at_index = partial(quantile, index)
            account = self._account(shapes, paces, central.services, devices, at_index)
            return replace(account, seed=central.seed + _SEEDS_APART + index)

        return list(map(other, range(count)))

    def plain(self, account: Account, name: str) -> list[Account]:
        """With each kind of single working set for one tenant."""
        return [account.with_shapes({name: e}) for e in self._reuse.plain(name, account.shapes)]

    def corrected(self, account: Account, simulated: Sequence[Point], step: float) -> Account:
        """`step` is the share of the error in misses and occupancy that is corrected."""
        both = self._source.points, simulated
        programs = {n: account.paces[n].corrected(n, *both) for n in self._source.programs}
        return replace(
            account,
            shapes=self._reuse.corrected(account.shapes, simulated, step),
            paces={**account.paces, **programs},
            services={
                name: each.corrected(*_store(account, name), _counts(name, simulated))
                for name, each in account.services.items()
            },
            devices={name: each.corrected(name, *both) for name, each in account.devices.items()},
        )

    def with_measured_speeds(self, account: Account, simulated: Sequence[Point]) -> Account:
        """For one whose shapes are as close as they will come."""
        source = self._source
        paces = {
            name: account.paces[name].corrected(name, source.points, simulated, is_last=True)
            for name in source.programs
        }
        return replace(account, paces={**account.paces, **paces})

    def scenario(self, account: Account) -> Scenario:
        return scenario_of(self._source, self.workloads(account)).with_seed(account.seed)

    def workloads(self, account: Account) -> Workloads:
        source = self._source
        workloads = {
            **{name: each.workload() for name, each in account.devices.items()},
            **{
                name: each.workload(*_store(account, name))
                for name, each in account.services.items()
            },
            **{name: self._profile(account, name) for name in source.programs},
        }
        for name, wiring in source.wirings.items():
            if wiring.socket != source.main.tenants[name].socket:
                workloads[name]["device_socket"] = wiring.socket
            switch = account.devices.get(wiring.switch or "")
            if isinstance(switch, FittedSwitch) and "via" in workloads[name]:
                workloads[name].setdefault("flows", round(switch.flows))
        return workloads

    def _service(self, name: str) -> FittedService:
        source = self._source
        writes = source.wirings[name].writes if name in source.wirings else 0
        counts = _counts(name, source.points)
        return FittedService(source.known[name], counts, source.platform, writes)

    def _likely_shapes(self) -> Guess:
        if self._likely is None:
            self._likely = self._reuse.likely()
        return self._likely

    def _paces(self, name: str, shapes: Shapes) -> Paces:
        source = self._source
        is_service = name in source.services
        polls = source.declared.does_io(name) and not is_service
        references = float(shapes.references[0])
        return Paces(name, references, source.points, source.platform, polls, is_service)

    def _account(
        self,
        shapes: Guess,
        paces: Mapping[str, Pace],
        services: Mapping[str, FittedService],
        devices: Mapping[str, Device],
        quantile: Callable[..., float],
    ) -> Account:
        shares = {name: write_share(name, self._source.main) for name in self._source.programs}
        writes = {n: quantile("writes", n) ** 2 if s is None else s for n, s in shares.items()}
        return Account(shapes, paces, writes, services, devices)

    def _device(self, name: str, quantile: Quantile) -> Device:
        source = self._source
        if name in source.switches:
            return FittedSwitch(source.blames_switches)
        own, wiring, known = source.main.tenants[name], source.wirings[name], source.known[name]
        if reads_all_of(wiring.writes, own) and not (known.has_packets or source.is_critical(name)):
            return FittedDisk(wiring.writes * LINE_BYTES)
        is_bottleneck = not (wiring.switch in source.switches and source.blames_switches)
        return FittedForwarder.at(quantile, own, wiring, known, source.platform, is_bottleneck)

    def _other_device(self, name: str, central: Device, quantile: Quantile) -> Device:
        known, own = self._source.known[name], self._source.main.tenants[name]
        simulated = self._simulated[name]
        is_settled = known_writes(known, own) and known.descriptors
        is_open = isinstance(central, FittedForwarder) and not is_settled
        other = self._device(name, quantile) if is_open else central
        if isinstance(other, FittedForwarder):
            return other.alternative(quantile, own, simulated)
        if isinstance(other, FittedDisk) or own.is_overloaded or not own.packets > 0:
            return other
        more_cycles = used_headroom_cycles(quantile("work"), simulated)
        return replace(other, work_cycles=other.work_cycles + more_cycles)

    def _profile(self, account: Account, name: str) -> Tree:
        own, pace = self._source.main.tenants[name], account.paces[name]
        shapes = account.shapes[name]
        assert isinstance(shapes, Programs)
        demand = pace.demand_per_second(own)
        profile: Tree = {
            "kind": "profile",
            "cpi": round(pace.cycles_per_instruction, 3),
            "parallel": round(pace.loads_in_flight, 2),
            "writes": round(account.writes[name], 2),
            **shapes.profile_keys(1 / pace.busy_share),
            **({"demand": round(demand)} if demand else {}),
        }
        if uncached := own.per_thousand(own.uncached_lines) / pace.busy_share:
            profile["uncached"] = round(min(uncached, MOST_UNCACHED), 3)
        if table := table_in_l2(name, self._source):
            profile |= {"tables": [table, *profile.get("tables", ())], "parallel": 1}
        pages = self._source.declared.resources(name).pages
        return with_page_walks(profile, self._source.platform, pages)


def _counts(name: str, points: Sequence[Point]) -> list[Counted]:
    return [point.tenants[name] for point in points]


def _store(account: Account, name: str) -> tuple[Stores, float]:
    store = account.shapes[name]
    assert isinstance(store, Stores)
    return store, account.paces[name].work_share
