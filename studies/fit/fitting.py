"""Guess, simulate, correct: a fitted scenario, and others that the counters cannot tell from it."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import isnan
from pathlib import Path

from ...models import InputError
from ...models.keys import key_for
from ...models.known import Known
from ...models.parsing.units import format_size
from ...runs.summary import figure_of
from ...runs.summary_types import Record, Summary
from ...scenarios import Scenario
from ..execution.quick_runs import run_all
from .agreement import TOLERANCE, comparisons, misfit
from .core_timing import Pace, write_share
from .next_measurement import next_measurement
from .observed import Point
from .queues import FittedForwarder, FittedService, Queued
from .reuse import Guess, Reuse
from .run_input import Source, Workloads

FORMAT = 1
MOST_ALTERNATIVES = 100
_ROUNDS = 5
# The accounts cannot express every program, so their range is widened by this much on either side.
_RANGE_MARGIN = 0.03
_MOST_GAIN_STRETCH = 1.5  # a few accounts seldom include the rare programs that gain the most


@dataclass(frozen=True)
class _Member:
    """One account of every tenant."""

    shapes: Guess
    paces: Mapping[str, Pace]
    queues: Mapping[str, Queued]
    writes: Mapping[str, float]


@dataclass(frozen=True)
class _Tried:
    member: _Member
    simulated: Sequence[Point]
    rows: Sequence[Record]

    @property
    def worst_error(self) -> float:
        return float(max(abs(row["error"]) for row in self.rows))


def fit_run(
    folder: Path,
    *,
    alternatives: int = 8,
    keep: Collection[str] = (),
    known: Mapping[str, Known] | None = None,
    seed: int = 1,
    progress: Callable[[float], None] = lambda share: None,
) -> Record:
    """Its `scenario` holds the keys of a scenario file. docs/fit.md describes the rest."""
    if not 0 <= alternatives <= MOST_ALTERNATIVES:
        raise InputError(f"alternatives = {alternatives}: allowed: 0 to {MOST_ALTERNATIVES}")
    source = Source(folder, keep, known)
    fitter = _Fitter(source, seed, progress)
    best, *others = fitter.fit(alternatives)
    agreeing = [each for each in others if each.worst_error <= best.worst_error + TOLERANCE]
    accounts = [fitter.workloads(each.member) for each in (best, *agreeing)]
    changes = [
        {f"tenants.{name}.workload": workload for name, workload in each.items()}
        for each in accounts[1:]
    ]
    speedups = fitter.speedups([best, *agreeing])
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
        "speedups": speedups,
        "measure_next": next_measurement(source, accounts, speedups),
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
        found = {name: each.workload() for name, each in member.queues.items()}
        for name, shapes in member.shapes.items():
            own, pace = self._source.main.tenants[name], member.paces[name]
            loops = shapes.loops(own.cores, self._source.platform)
            scale = min(1 / pace.busy_share, 1000 / sum(rate for _, rate in loops))
            demand = pace.demand_per_second(own)
            found[name] = {
                "kind": "profile",
                "cpi": round(pace.cycles_per_instruction, 3),
                "parallel": round(pace.loads_in_flight, 2),
                "writes": round(member.writes[name], 2),
                "loops": [
                    [format_size(size), float(f"{rate * scale:.4g}")] for size, rate in loops
                ],
                **({"demand": round(demand)} if demand else {}),
            }
        return found

    def speedups(self, accounts: Sequence[_Tried]) -> dict[str, Record]:
        """Each one's IPC alone with every way, over that among the others: what is at stake."""
        source = self._source
        names = *source.programs, *source.services
        scenarios = [source.scenario(self.workloads(each.member)) for each in accounts]
        runs = iter(
            self._run([s.alone(n, s.timeline.duration_ns) for n in names for s in scenarios])
        )
        found = {}
        for name in names:
            together = (each.simulated[0].tenants[name].ipc for each in accounts)
            gains = [figure_of(next(runs), name, "ipc") / ipc for ipc in together]
            gains = [1 if isnan(each) else each for each in gains]  # too slow for one access
            least = min(gains) / (1 + _RANGE_MARGIN)
            most = (1 + _MOST_GAIN_STRETCH * max(max(gains) - 1, 0)) * (1 + _RANGE_MARGIN)
            found[name] = {"fitted": gains[0], "least": max(least, min(*gains, 1)), "most": most}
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
                quantile("pace", name),
                name,
                references,
                source.points,
                source.platform,
                source.does_io(name),
            )
            share = write_share(name, source.main)
            writes[name] = quantile("writes", name) ** 2 if share is None else share
        queues: dict[str, Queued] = {}
        for name in *source.devices, *source.services:
            drawn, counted = partial(quantile, name), source.main.tenants[name]
            given = source.known[name], source.platform
            queues[name] = (
                FittedService.at(drawn, counted, *given)
                if name in source.services
                else FittedForwarder.at(drawn, counted, source.device_writes(name), *given)
            )
        return _Member(shapes, paces, queues, writes)

    def _corrected(self, tried: _Tried) -> _Member:
        member, both = tried.member, (self._source.points, tried.simulated)
        return replace(
            member,
            shapes=self._reuse.corrected(member.shapes, tried.simulated),
            paces={name: pace.corrected(name, *both) for name, pace in member.paces.items()},
            queues={name: each.corrected(name, *both) for name, each in member.queues.items()},
        )

    def _try(self, members: Sequence[_Member]) -> list[_Tried]:
        source, tried = self._source, []
        accounts = map(self.workloads, members)
        runs = iter(self._run([source.scenario(w, p) for w in accounts for p in source.points]))
        for member in members:
            busy_shares = {name: pace.busy_share for name, pace in member.paces.items()}
            simulated = [point.as_simulated(next(runs), busy_shares) for point in source.points]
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
