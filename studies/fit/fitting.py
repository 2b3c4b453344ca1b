"""Guess, simulate, correct: a fitted scenario, and others that the counters cannot tell from it."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import isnan
from pathlib import Path

from ...models import InputError
from ...models.keys import key_for
from ...models.parsing.units import format_size
from ...runs.summary import Summary
from ...scenarios import Scenario
from ..execution.quick_runs import run_all
from .agreement import TOLERANCE, comparisons, misfit
from .core_timing import Pace, write_share
from .devices import Device
from .observed import Point
from .reuse import Guess, Reuse
from .run_input import Source, Workloads

FORMAT = 1
MOST_ALTERNATIVES = 100
_ROUNDS = 4


@dataclass(frozen=True)
class _Member:
    """One account of every tenant."""

    shapes: Guess
    paces: Mapping[str, Pace]
    devices: Mapping[str, Device]
    writes: Mapping[str, float]


@dataclass(frozen=True)
class _Tried:
    member: _Member
    simulated: Sequence[Point]
    rows: Sequence[Summary]

    @property
    def worst_error(self) -> float:
        return float(max(abs(row["error"]) for row in self.rows))


def fit_run(
    folder: Path,
    *,
    alternatives: int = 8,
    keep: Collection[str] = (),
    seed: int = 1,
    progress: Callable[[float], None] = lambda share: None,
) -> Summary:
    """Its `scenario` holds the keys of a scenario file. docs/fit.md describes the rest."""
    if not 0 <= alternatives <= MOST_ALTERNATIVES:
        raise InputError(f"alternatives = {alternatives}: allowed: 0 to {MOST_ALTERNATIVES}")
    source = Source(folder, keep)
    fitter = _Fitter(source, seed, progress)
    best, *others = fitter.fit(alternatives)
    agreeing = [each for each in others if each.worst_error <= best.worst_error + TOLERANCE]
    accounts = [fitter.workloads(each.member) for each in (best, *agreeing)]
    changes = [
        {f"tenants.{name}.workload": workload for name, workload in each.items()}
        for each in accounts[1:]
    ]
    return {
        "format": FORMAT,
        "run": source.name,
        "platform": source.platform.name,
        "allocations": [
            {"seconds": p.seconds, "masks": {n: str(c.mask) for n, c in p.tenants.items()}}
            for p in source.points
        ],
        "agreement": best.rows,
        "worst_error": best.worst_error,
        "alternatives": len(agreeing),
        "alternatives_tried": alternatives,
        "speedups": fitter.speedups(accounts),
        "unmeasured": dict(_unmeasured(source)),
        "cautions": source.cautions,
        "scenario": source.tree(accounts[0]) | {"alternatives": changes},
    }


class _Fitter:
    def __init__(self, source: Source, seed: int, progress: Callable[[float], None]) -> None:
        self._source, self._seed, self._progress = source, seed, progress
        self._reuse = Reuse(source.points, source.programs, source.platform, seed)
        self._batches = 0

    def fit(self, alternatives: int) -> list[_Tried]:
        """The central account, and then the others, each at its closest."""
        (first,) = self._try([self._member(self._reuse.draw(0)[0], 0, 0)])
        self._reuse.calibrate(first.member.shapes, first.simulated)
        guesses = enumerate(self._reuse.draw(alternatives))
        best = latest = self._try([self._member(each, at, alternatives) for at, each in guesses])
        for _ in range(_ROUNDS - 1):
            loose = [at for at, each in enumerate(best) if each.worst_error > TOLERANCE / 3]
            tried = self._try([self._corrected(latest[at]) for at in loose])
            latest = [
                dict(zip(loose, tried, strict=True)).get(at, t) for at, t in enumerate(latest)
            ]
            best = [
                min(pair, key=lambda t: misfit(t.rows)) for pair in zip(best, latest, strict=True)
            ]
        return best

    def workloads(self, member: _Member) -> Workloads:
        found = {name: device.workload() for name, device in member.devices.items()}
        for name, shapes in member.shapes.items():
            loops = shapes.loops(self._source.main.tenants[name].cores, self._source.platform)
            found[name] = {
                "kind": "profile",
                "cpi": round(member.paces[name].cycles_per_instruction, 3),
                "parallel": round(member.paces[name].loads_in_flight, 2),
                "writes": round(member.writes[name], 2),
                "loops": [[format_size(size), rate] for size, rate in loops],
            }
        return found

    def speedups(self, accounts: Sequence[Workloads]) -> dict[str, Summary]:
        """Each program alone with every way, over its measured pace: what is at stake for it."""
        source, names = self._source, self._source.programs
        scenarios = [source.scenario(each) for each in accounts]
        runs = self._run([s.alone(n, s.timeline.duration_ns) for n in names for s in scenarios])
        found = {}
        for index, name in enumerate(names):
            own = runs[index * len(accounts) :][: len(accounts)]
            cycles = source.main.tenants[name].cycles_per_instruction
            ipcs = [run["tenants"][name]["ipc"] for run in own]  # None: too slow for one access
            gains = [ipc * cycles if ipc else 1 for ipc in ipcs]
            found[name] = {"fitted": gains[0], "least": min(gains), "most": max(gains)}
        return found

    def _member(self, shapes: Guess, index: int, count: int) -> _Member:
        source = self._source

        def quantile(*topic: str) -> float:
            """The central account takes medians, and the others a Latin hypercube."""
            order = sorted(range(count), key=lambda step: key_for(self._seed, *topic, step))
            return (order[index - 1] + 0.5) / count if index else 0.5

        paces, writes = {}, {}
        for name, own in shapes.items():
            references = float(own.references[0])
            paces[name] = Pace.at(
                quantile("pace", name), name, references, source.points, source.platform
            )
            share = write_share(name, source.main)
            writes[name] = quantile("writes", name) ** 2 if share is None else share
        devices = {
            name: Device.at(quantile("ring", name), name, source.devices, source.main)
            for name in source.devices
        }
        return _Member(shapes, paces, devices, writes)

    def _corrected(self, tried: _Tried) -> _Member:
        member, both = tried.member, (self._source.points, tried.simulated)
        return replace(
            member,
            shapes=self._reuse.corrected(member.shapes, tried.simulated),
            paces={name: pace.corrected(name, *both) for name, pace in member.paces.items()},
            devices={name: device.corrected(*both) for name, device in member.devices.items()},
        )

    def _try(self, members: Sequence[_Member]) -> list[_Tried]:
        source, tried = self._source, []
        accounts = map(self.workloads, members)
        runs = iter(self._run([source.scenario(w, p) for w in accounts for p in source.points]))
        for member in members:
            simulated = [point.as_simulated(next(runs)) for point in source.points]
            tried.append(_Tried(member, simulated, comparisons(source, simulated)))
        return tried

    def _run(self, scenarios: Sequence[Scenario]) -> list[Summary]:
        done, self._batches = self._batches, self._batches + 1
        return run_all(
            scenarios, False, lambda share: self._progress((done + share) / (_ROUNDS + 2))
        )


def _unmeasured(source: Source) -> Iterator[tuple[str, list[str]]]:
    """Counters that would have narrowed the fit, and the tenants that lack them."""
    main = source.main
    for counter in "references", "occupancy_bytes", "miss_stall_cycles", "memory_bytes":
        if names := [n for n in source.programs if isnan(getattr(main.tenants[n], counter))]:
            yield counter, names
