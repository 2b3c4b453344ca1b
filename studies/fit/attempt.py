"""A fit under one replacement rule: guess, simulate, correct."""

from collections.abc import Sequence
from dataclasses import replace
from math import isnan
from operator import itemgetter

from ...models.counters import ratio
from ...runs.summary import figure_of
from .accounts import Account, Accounts
from .agreement import TOLERANCE, comparisons
from .resizing import resized
from .run_input import Source
from .scenario_tree import scenario_of
from .simulator import Simulator
from .surroundings import BIMODAL_RULES
from .tried import Tried
from .warmup import bimodal_warmup_ms

_DOUBTFUL_ERROR = 1.5 * TOLERANCE
_SEEDS, _CORRECTIONS_OF_OTHERS = 4, 2
_SETTLED_CHANGE = 0.03  # of an IPC
_FIRST_STEP = 0.8  # the share of an error that is corrected; whole steps overshoot at a cliff
_STEP_AFTER_WORSE = 0.7  # of the step before


class Attempt:
    """`best` is its closest central account so far, under every allocation that was seen."""

    def __init__(self, source: Source, seed: int, simulator: Simulator) -> None:
        self._simulator = simulator
        first = self._begin(source, seed)
        if slower := self._with_longer_warmup(first):
            first = self._begin(slower, seed)
        self._next = self.accounts.corrected(first.account, first.simulated, _FIRST_STEP)
        self.best, self._is_improving, self._step = first, True, _FIRST_STEP
        self._least_badness: tuple[bool, float] | None = None  # since it last started
        self._corrections = 0

    @property
    def is_off(self) -> bool:
        return self.best.worst_error > TOLERANCE

    def correct(self, most_corrections: int) -> None:
        """Up to so many in all. It then calibrates the estimate."""
        while self._corrections < most_corrections and not self._is_close_enough():
            (latest,) = self._try([self._next])
            self._is_improving = not self._least_badness or latest.badness < self._least_badness
            if self._is_improving:
                self._least_badness = latest.badness
            self._step *= 1 if self._is_improving else _STEP_AFTER_WORSE
            if latest.badness < self.best.badness or self._lacks_requests_work:
                self.best = latest
            self._next = self.accounts.corrected(latest.account, latest.simulated, self._step)
            self._corrections += 1
        self.accounts.calibrate(self.best.account, self.best.simulated)

    def start_again(self) -> None:
        """From the best of a few seeds. Where a loop nearly fills its ways, its misses depend on
        how evenly its pages happen to fall on the sets."""
        account = self.best.account
        seeds = range(account.seed + 1, account.seed + 1 + _SEEDS)
        self._go_on_from(self._try([replace(account, seed=each) for each in seeds]))

    def borrow_from(self, others: Sequence["Attempt"]) -> None:
        """Their accounts may suit this rule better than those that its own formula has found."""
        if others:
            accounts = [each.best.account.on(self.source.platform) for each in others]
            self._go_on_from(self._try(accounts))

    def resize(self) -> None:
        """Goes on from sizes that the simulator has chosen, if those come closer."""
        self._go_on_from(resized(self.best, self.accounts, self._try))

    def agreeing(self, others: Sequence[Account]) -> list[Account]:
        """Those that fit every allocation about as well, after corrections if they need them.

        A tenant that does not then takes its central workload, so that the others' are not lost. A
        program whose misses are at fault keeps its pace, which one allocation leaves open.
        """
        kept, is_pace_open = [], len(self.source.points) == 1
        central = self.accounts.with_measured_speeds(self.best.account, self.best.simulated)
        for each in self._closest(others):
            strays = set(found := self._strays(each))
            if strays - set(self.source.main.tenants):  # DDIO's counters
                strays |= set(self.source.devices)
            paced = {n for n in self.source.programs if found.get(n, set()) - {"ipc"}}
            if {*each.account.shapes, *each.account.devices} - (strays - paced):
                own = self.accounts.with_measured_speeds(each.account, each.simulated)
                account = own.with_tenants_of(central, strays)
                paces = {name: each.account.paces[name] for name in paced if is_pace_open}
                kept.append(replace(account, paces={**account.paces, **paces}))
        return kept

    def speedups(self) -> dict[str, float]:
        """Each one's IPC alone with every way, over that among the others: what is at stake."""
        scenario = self.accounts.scenario(self.best.account)
        names, together = list(self.best.account.shapes), self.best.simulated[0].tenants
        runs = self._simulator.run(
            [scenario.alone(n, scenario.timeline.duration_ns) for n in names]
        )
        gains = (figure_of(r, n, "ipc") / together[n].ipc for r, n in zip(runs, names, strict=True))
        # A tenant can be too slow for one access.
        return {name: 1 if isnan(gain) else gain for name, gain in zip(names, gains, strict=True)}

    @property
    def _lacks_requests_work(self) -> bool:
        """It is not known until a request's stalls have been simulated."""
        return bool(self.source.services) and not self._corrections

    def _begin(self, source: Source, seed: int) -> Tried:
        self.source, self.accounts = source, Accounts(source, seed)
        return self._try([self.accounts.central()])[0]

    def _with_longer_warmup(self, first: Tried) -> Source | None:
        """None unless that changes some tenant's speed."""
        source = self.source
        if source.platform.llc.replacement not in BIMODAL_RULES:
            return None
        longer = source.after(bimodal_warmup_ms(source.main, source.platform))
        if longer.warmup_ms == source.warmup_ms:
            return None
        (later,) = self._simulator.run(
            [scenario_of(longer, self.accounts.workloads(first.account))]
        )
        changes = (
            ratio(figure_of(later, name, "ipc"), figure_of(first.run, name, "ipc")) - 1
            for name in first.account.shapes
        )
        return longer if any(abs(each) > _SETTLED_CHANGE for each in changes) else None

    def _go_on_from(self, tried: Sequence[Tried]) -> None:
        self.best = min([self.best, *tried], key=lambda each: each.badness)
        self._next = self.accounts.corrected(self.best.account, self.best.simulated, _FIRST_STEP)
        self._step, self._least_badness = _FIRST_STEP, None
        self.accounts.calibrate(self.best.account, self.best.simulated)

    def _is_close_enough(self) -> bool:
        allowed = TOLERANCE / 2 if self._is_improving else _DOUBTFUL_ERROR
        return self.best.worst_error < allowed and not self._lacks_requests_work

    def _closest(self, accounts: Sequence[Account]) -> list[Tried]:
        """The best that corrections make of each. The formulas that drew them are too rough for
        what a change of masks was seen to gain."""
        best = self._try(accounts)
        latest = dict(enumerate(best))
        for done in range(0 if self.best.is_refused else _CORRECTIONS_OF_OTHERS):
            step = _FIRST_STEP * _STEP_AFTER_WORSE**done
            loose = {n: e for n, e in latest.items() if self._strays(best[n], TOLERANCE / 3)}
            better = [self.accounts.corrected(e.account, e.simulated, step) for e in loose.values()]
            latest = dict(zip(loose, self._try(better), strict=True))
            for index, each in latest.items():
                best[index] = min(best[index], each, key=lambda tried: tried.badness)
        return best

    def _strays(self, tried: Tried, margin: float = TOLERANCE) -> dict[str, set[str]]:
        """By subject, the counters that are so much further off than in the central account."""
        counter = itemgetter("allocation", "subject", "figure")
        errors = {counter(row): row["error"] for row in self.best.rows}
        found: dict[str, set[str]] = {}
        for row in tried.rows:
            if abs(row["error"]) > abs(errors.get(counter(row), 0)) + margin:
                found.setdefault(row["subject"], set()).add(row["figure"])
        return found

    def _try(self, accounts: Sequence[Account]) -> list[Tried]:
        source, tried = self.source, []
        counts = self._simulator.counts(source, [*map(self.accounts.scenario, accounts)])
        for account, (run, points) in zip(accounts, counts, strict=True):
            busy_shares = {name: account.paces[name].busy_share for name in source.programs}
            pairs = zip(points, source.points, strict=True)
            simulated = [ours.with_instructions_as_in(real, busy_shares) for ours, real in pairs]
            tried.append(Tried(account, run, simulated, comparisons(source, simulated)))
        return tried
