"""Starting a group of sockets again with fewer shortcuts.

It takes more sets once its sample proves too coarse, and all of the time once a service's requests
prove too uneven. It also spends spare work on close calls: a policy's step, a sample that is
near a tenant's target, a queue near saturation, or cores that are catching each other up in a
loop. There an error well within tolerance can turn the outcome, so no estimate says how many sets
are enough.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import inf, nan
from typing import Any

from ...models.platform import Platform
from ...models.sample import Sample
from ..socket_group import SocketGroup
from ..tenants.spec import Program
from ..tenants.tenant import SimTenant
from .sets import choose_sample
from .stepping import Shortcuts
from .time_skipping import is_within_reach
from .tolerances import TAIL_TOLERANCE, TOLERANCES

Change = Callable[[SocketGroup], None]
_LEAST_LLC_LINES = 4096  # in a sample, since fewer sets are too unlike each other
_MOST_CHANGES = 4096  # so that memory does not grow with the run; after them, the sample stays
_SHORTEST_SKIPPED_NS = 200_000_000  # a shorter run is mostly its cold start, and costs little
_IDLE_SHARE = 0.1  # with less, a queue makes an error in its pace over ten times as large


@dataclass(frozen=True)
class _Made:
    at_ns: int
    change: Change


class _Overrun(Exception):
    """The run has become far busier than it was when its cost was forecast."""


class Refiner:
    """Keeps the changes that were made to a group, so that a finer one can be taken through them.

    Samples that were read before stay as they are, since each was within tolerance when it was.
    """

    def __init__(
        self,
        platform: Platform,
        sockets: Sequence[int],
        seed: int,
        programs: Sequence[Program],
        shortcuts: Shortcuts,
    ) -> None:
        self._platform, self._sockets, self._seed = platform, sockets, seed
        if shortcuts.judges_targets and shortcuts.longest_ns < _SHORTEST_SKIPPED_NS:
            shortcuts = replace(shortcuts, skips_time=False)
        needs_all = any(each.workload.needs_every_set(each.cores) for each in programs)
        # One duel steers every set, and a sample's few leaders can decide a close one otherwise.
        needs_all |= shortcuts.judges_targets and platform.llc.replacement == "duelling"
        llc_lines = platform.llc.slices * platform.llc.sets * platform.llc.ways
        coarsest = min(shortcuts.coarsest_sample, max(llc_lines // _LEAST_LLC_LINES, 1))
        coarsest = 1 if needs_all else coarsest
        surveyed = programs if coarsest > 1 else ()
        self._counted = [
            counts
            for program in surveyed
            for counts in program.count_by_set(platform, shortcuts.longest_ns)
        ]
        self.reading_ns: int | None = None  # the window whose counters a policy acts on
        self._history: list[_Made] | None = []
        self._read_at_ns = 0
        self._allowed = self._with_sample(shortcuts, coarsest)  # by the tolerances
        self._afforded: Shortcuts | None = None  # for close calls
        self._budget: float | None = None  # which is granted once
        self.group = self._new_group(self._allowed)

    @property
    def needed_sample(self) -> int:
        """The coarsest that suits what has run here."""
        return self._allowed.coarsest_sample

    def make(self, change: Change) -> None:
        change(self.group)
        if self._history is not None:
            self._history.append(_Made(self.group.now_ns, change))
            if len(self._history) > _MOST_CHANGES:
                self.keep_sample()

    def keep_sample(self) -> None:
        """For a caller that is about to act on the caches in ways that cannot be replayed."""
        self._history = None

    def advance(self, until_ns: int, tick: Callable[[], None], until_traces_end: bool) -> None:
        while True:
            self._reach(until_ns, tick, until_traces_end)
            if self._history is None:
                return
            if finer := self.group.time.needed_sample():
                self._allowed = self._with_sample(self._allowed, finer)
            elif self.group.time.needs_true_arrivals:
                self._allowed = replace(self._allowed, skips_time=False)
                self._spend()  # a sample also blurs how such requests differ
            elif not (self.reading_ns and self._spend()):
                return

    def sample(self) -> Sample:
        """What happened since the last call."""
        sample, now_ns = self.group.sample(), self.group.now_ns
        sim_tenants = self.group.context.sim_tenants.values()
        is_judged = self._allowed.judges_targets and now_ns > self._allowed.warmup_ns
        is_close = is_judged and any(_is_close_call(each, sample) for each in sim_tenants)
        if is_close and self._spend():
            self.advance(now_ns, lambda: None, until_traces_end=False)
            sample = self.group.sample()
        self._read_at_ns = now_ns
        return sample

    def refine(self, one_set_in: int) -> bool:
        """Between a sample and the next advance. False if it is too late."""
        if self._history is not None and one_set_in < self.needed_sample:
            self._allowed = self._with_sample(self._allowed, one_set_in)
            self._reach(self._read_at_ns, lambda: None, until_traces_end=False)
        return self.group.one_set_in <= one_set_in

    @property
    def _wanted(self) -> Shortcuts:
        if not self._afforded:
            return self._allowed
        finest = min(self._afforded.coarsest_sample, self.needed_sample)
        return replace(self._afforded, coarsest_sample=finest)

    def _spend(self) -> bool:
        """Plans to simulate all of the time, in as many sets as the budget pays for. Returns
        whether that takes a new start."""
        run_ns = self._allowed.duration_ns
        if not run_ns or self._budget is not None or self._history is None:
            return False
        cost = self.group.time.cost
        budget = cost.budget(self.group.now_ns, run_ns, policy_steps=bool(self.reading_ns))
        if sample := cost.affordable_sample(run_ns, budget):
            self._afforded = self._with_sample(replace(self._allowed, skips_time=False), sample)
            self._budget = budget
        return self._wanted != self.group.shortcuts

    def _has_overrun(self, group: SocketGroup) -> bool:
        """Sets that the tolerances have added since do not count against the budget."""
        if not (self._afforded and self._budget) or self._wanted == self._allowed:
            return False
        added = self._afforded.coarsest_sample / group.one_set_in
        return group.time.cost.has_overrun(self._budget * added)

    def _reach(self, until_ns: int, tick: Callable[[], None], until_traces_end: bool) -> None:
        def tick_within_budget() -> None:
            tick()
            if self._history is not None and self._has_overrun(group):
                raise _Overrun

        group = self.group
        try:
            if self._history is not None and self._wanted != group.shortcuts:
                group = self._new_group(self._wanted)
                group.time.reading_ns = self.reading_ns
                for made in (*self._history, _Made(self._read_at_ns, lambda _: None)):
                    group.catch_up(made.at_ns, tick_within_budget)
                    made.change(group)
                self.group = group
            group.time.reading_ns = self.reading_ns
            group.time.advance(until_ns, tick_within_budget, until_traces_end)
        except _Overrun:
            self._afforded, self.group = None, group
            self._reach(until_ns, tick, until_traces_end)

    def _with_sample(self, shortcuts: Shortcuts, coarsest: int) -> Shortcuts:
        sets = choose_sample(self._platform.l2.sets, self._counted, coarsest)
        return replace(shortcuts, coarsest_sample=sets.one_set_in)

    def _new_group(self, shortcuts: Shortcuts) -> SocketGroup:
        sets = choose_sample(self._platform.l2.sets, self._counted, shortcuts.coarsest_sample)
        return SocketGroup(self._platform, self._sockets, self._seed, sets, shortcuts)


def _is_close_call(sim_tenant: SimTenant[Any], sample: Sample) -> bool:
    tenant = sim_tenant.program.tenant
    counted, work = sample.tenants[tenant.name], sample.work[tenant.name]
    is_nearly_saturated = (
        counted.drops < _IDLE_SHARE * counted.offered
        and work.busy_seconds > (1 - _IDLE_SHARE) * len(tenant.cpus) * work.active_seconds
    )
    return (
        is_nearly_saturated
        or (
            sim_tenant.gap_instructions < inf
            and is_within_reach(counted.miss_ratio, len(tenant.cpus))
        )
        or abs(tenant.slack_of(counted)) < TAIL_TOLERANCE
        or abs(counted.ipce / (tenant.target_ipce or nan) - 1) < TOLERANCES["rates"]
    )
