"""Guess, simulate, correct: a fitted scenario, and others that the counters cannot tell from it."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import isnan
from pathlib import Path

from ...models import InputError
from ...models.known import Known
from ...runs.summary import figure_of
from ...runs.summary_types import Record, Summary
from ...scenarios import Scenario
from ..execution.quick_runs import run_all
from .accounts import Account, Accounts
from .agreement import MOST_ERROR, TOLERANCE, comparisons, misfit
from .core_timing import least_latency_scale
from .next_measurement import next_measurement
from .observed import Point
from .platform_changes import fitted_timing, with_other_replacements, with_slower_memory
from .run_input import Source

FORMAT = 1
MOST_ALTERNATIVES = 100
_CORRECTIONS = 5  # of the central account, at most
_DOUBTFUL_ERROR = 1.5 * TOLERANCE
_BATCHES = _CORRECTIONS + 4
_ACCOUNTS_TO_TELL_APART = 24  # by the next measurement; they are not simulated


@dataclass(frozen=True)
class _Tried:
    account: Account
    run: Summary  # under the usual allocation
    simulated: Sequence[Point]
    rows: Sequence[Record]

    @property
    def worst_error(self) -> float:
        return float(max(abs(row["error"]) for row in self.rows))

    @property
    def badness(self) -> tuple[bool, float]:
        return self.worst_error > MOST_ERROR, misfit(self.rows)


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
    _allow_for_slower_memory(source)
    fitter = _Fitter(source, seed, progress)
    best, accounts = fitter.central(), fitter.accounts
    cases = accounts.cases()
    agreeing = fitter.agreeing(accounts.others(best.account, cases, alternatives), best)
    changes = [
        {f"tenants.{name}.workload": each for name, each in accounts.workloads(account).items()}
        | fitted_timing(source.platform)
        for account in agreeing
    ]
    speedups = {name: cases[name].speedups(each) for name, each in fitter.speedups(best).items()}
    open_ones = best.account, *accounts.others(best.account, cases, _ACCOUNTS_TO_TELL_APART)
    workloads = list(map(accounts.workloads, open_ones))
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
        "measure_next": next_measurement(source, workloads, best.run, speedups),
        "unmeasured": dict(_unmeasured(source)),
        "cautions": source.cautions,
        "scenario": source.tree(workloads[0]) | {"alternatives": changes},
    }


def _allow_for_slower_memory(source: Source) -> None:
    compared = source.programs if len(source.points) > 1 else ()
    scales = (least_latency_scale(name, source.points, source.platform) for name in compared)
    if (scale := max(scales, default=1)) > 1 + TOLERANCE / 2:
        source.platform = with_slower_memory(source.platform, scale)
        source.cautions.append(
            f"Misses cost {scale - 1:.0%} more than the platform's latency, so that is raised."
        )


class _Fitter:
    def __init__(self, source: Source, seed: int, progress: Callable[[float], None]) -> None:
        self._source, self._progress = source, progress
        self.accounts, self._batches = Accounts(source, seed), 0

    def central(self) -> _Tried:
        """At its closest, under every allocation that was seen. It calibrates the estimate."""
        source, best = self._source, self._closest()
        if best.worst_error > MOST_ERROR and (others := with_other_replacements(source.platform)):
            written, misfits = source.platform, []
            for each in others:
                source.platform = each
                misfits.append(misfit(self._try([best.account], source.points)[0].rows))
            source.platform = others[misfits.index(min(misfits))]
            other = self._closest() if min(misfits) < misfit(best.rows) else best
            if other.worst_error <= MOST_ERROR:
                best, rule = other, source.platform.llc.replacement
                source.cautions.append(f"The counters fit {rule} replacement, so that is taken.")
            else:
                source.platform = written
        self.accounts.calibrate(best.account, best.simulated)
        return best

    def _closest(self) -> _Tried:
        accounts, points = self.accounts, self._source.points
        (first,) = self._try([accounts.central()], points)
        accounts.calibrate(first.account, first.simulated)
        learnt = accounts.corrected(first.account, first.simulated)
        account = replace(accounts.central(), services=learnt.services, devices=learnt.devices)
        best, is_improving = first, True
        if self._source.services:  # a request's work is not known until its stalls were simulated
            (best,) = self._try([account], points)
            account = accounts.corrected(best.account, best.simulated)
        for _ in range(_CORRECTIONS - (best is not first)):
            if best.worst_error < (TOLERANCE / 2 if is_improving else _DOUBTFUL_ERROR):
                break
            (latest,) = self._try([account], points)
            is_improving = best is first or latest.badness < best.badness
            best = min(best, latest, key=lambda each: each.badness)
            account = accounts.corrected(latest.account, latest.simulated)
        return best

    def agreeing(self, others: Sequence[Account], best: _Tried) -> list[Account]:
        """Those that fit the usual allocation about as well, after a correction if they need one.

        A tenant that does not then takes its central workload, so that the others' are not lost.
        """
        usual, kept = self._source.points[:1], []
        tried = self._try(others, usual)
        loose = [each for each in tried if self._strays(each, best)]
        corrected = [self.accounts.corrected(each.account, each.simulated) for each in loose]
        again = dict(zip(map(id, loose), self._try(corrected, usual), strict=True))
        for each in (again.get(id(first), first) for first in tried):
            strays = self._strays(each, best)
            if strays - set(self._source.main.tenants):  # DDIO's counters
                strays |= set(self._source.devices)
            if {*each.account.shapes, *each.account.devices} - strays:
                kept.append(each.account.with_tenants_of(best.account, strays))
        return kept

    def speedups(self, best: _Tried) -> dict[str, float]:
        """Each one's IPC alone with every way, over that among the others: what is at stake."""
        scenario = self._source.scenario(self.accounts.workloads(best.account))
        names, together = list(best.account.shapes), best.simulated[0].tenants
        runs = self._run([scenario.alone(name, scenario.timeline.duration_ns) for name in names])
        gains = (figure_of(r, n, "ipc") / together[n].ipc for r, n in zip(runs, names, strict=True))
        # A tenant can be too slow for one access.
        return {name: 1 if isnan(gain) else gain for name, gain in zip(names, gains, strict=True)}

    @staticmethod
    def _strays(tried: _Tried, best: _Tried) -> set[str]:
        """The subjects with a counter that is much further off than in the central account."""
        errors = {(r["subject"], r["figure"]): r["error"] for r in best.rows if not r["allocation"]}
        return {
            row["subject"]
            for row in tried.rows
            if abs(row["error"]) > abs(errors.get((row["subject"], row["figure"]), 0)) + TOLERANCE
        }

    def _try(self, accounts: Sequence[Account], points: Sequence[Point]) -> list[_Tried]:
        source, tried = self._source, []
        workloads = map(self.accounts.workloads, accounts)
        runs = iter(self._run([source.scenario(w, point) for w in workloads for point in points]))
        for account in accounts:
            busy_shares = {name: account.paces[name].busy_share for name in source.programs}
            own = [next(runs) for _ in points]
            simulated = [p.as_simulated(r, busy_shares) for p, r in zip(points, own, strict=True)]
            tried.append(_Tried(account, own[0], simulated, comparisons(source, simulated)))
        return tried

    def _run(self, scenarios: Sequence[Scenario]) -> list[Summary]:
        done, self._batches = self._batches, self._batches + 1
        return run_all(
            scenarios, False, lambda share: self._progress(min((done + share) / _BATCHES, 1))
        )


def _unmeasured(source: Source) -> Iterator[tuple[str, list[str]]]:
    """Counters that would have narrowed the fit, and the tenants that lack them."""
    main = source.main
    for counter in "references", "occupancy_bytes", "miss_stall_cycles", "memory_bytes":
        if names := [n for n in source.programs if isnan(getattr(main.tenants[n], counter))]:
            yield counter, names
