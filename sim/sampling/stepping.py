"""Passing time in one engine: simulating it in looks, or skipping it, and keeping the counts."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from ...models import _native
from ...models.parsing.units import LINE_BYTES
from ..counts import COLUMN, PortCounts, Vector
from ..owners import Owners
from ..tenants.tenant import SimContext, SimTenant
from .audits import Audits, Care
from .cost import Cost
from .drift import Block
from .error_estimate import ErrorEstimate, sample_for_reading
from .first_laps import FirstLaps
from .request_bursts import RequestBursts
from .time_skipping import Cycles, Steadiness
from .turns import Turns, meet_within_turns

_FIRST_LOOK_NS = 20_000
_LONGEST_LOOK_WORK = 2_000_000  # some tens of milliseconds, after which Ctrl-C is heard
_LONGEST_SKIP_NS = 1_000_000_000  # for the same reason, since queues go on
_LEAST_SKIP_RATIO, _LEAST_STEPPED_SKIP_RATIO = 1, 3  # of skipped to simulated time

Follow = Callable[[Vector, int], bool]
"""Is given a look's counts and nanoseconds, and returns whether that changed the machine."""


@dataclass(frozen=True)
class Shortcuts:
    coarsest_sample: int
    skips_time: bool
    judges_targets: bool
    warmup_ns: int
    duration_ns: int | None

    @property
    def longest_ns(self) -> float:
        return self.duration_ns or inf

    @property
    def measured_ns(self) -> int:
        """As short as can be, if it is not known."""
        return self.duration_ns - self.warmup_ns if self.duration_ns else 1


class Stepper:
    """A look is a stretch that the engine simulates before its counts are read."""

    def __init__(
        self,
        context: SimContext,
        owners: Owners,
        domains: int,
        one_set_in: int,
        shortcuts: Shortcuts,
        follow: Follow,
    ) -> None:
        self.now_ns = 0
        self.reading_ns: int | None = None  # the window whose counters a policy acts on
        self._engine, self._platform = context.engine, context.platform
        self._sim_tenants = context.sim_tenants.values()
        self._owners, self._one_set_in = owners, one_set_in
        self._shortcuts, self._follow = shortcuts, follow
        self._slice_counts = np.zeros((domains, self._platform.llc.slices, _native.SLICE_COUNTERS))
        self._simulated_ns = 0  # since the counts were taken
        self.cost = Cost(one_set_in)
        self.first_laps = FirstLaps(self._platform)
        is_reported = shortcuts.judges_targets and shortcuts.duration_ns
        self._bursts = RequestBursts(self._platform, shortcuts.measured_ns if is_reported else inf)
        self._turns = Turns(self._platform.l2.sets * self._platform.l2.ways, one_set_in)
        self._estimate, self._audits = ErrorEstimate(), Audits(shortcuts.measured_ns)
        self._stretch_start_ns = 0
        self._steadiness: Steadiness
        self._running: dict[str, int] = {}  # the owners in this stretch
        self._needs_every_set = False
        self._latest_rates = np.zeros((0, len(COLUMN)))  # by owner, for each nanosecond

    @property
    def awaits_traces(self) -> bool:
        return any(each.program.workload.ends and not each.finished for each in self._sim_tenants)

    def rewire(self, port_counts: PortCounts) -> None:
        """Whenever cores or devices have come or gone. `note_change` must follow."""
        self._replaying = [each for each in self._sim_tenants if each.passes]
        self._port_counts, self._counts = port_counts, port_counts.take()

    def note_change(self, has_feedback: bool) -> None:
        """`has_feedback` is whether `follow` steers something that needs short looks."""
        self._lags = has_feedback or any(each.lags_by_a_look for each in self._sim_tenants)
        self._unsettle()

    def advance(self, until_ns: int, tick: Callable[[], None], until_traces_end: bool) -> None:
        """`tick` is called every few tens of milliseconds, and may raise to stop."""
        started_ns, counted, sim_tenants = self.now_ns, self._counts.copy(), self._sim_tenants
        while self.now_ns < until_ns and (not until_traces_end or self.awaits_traces):
            from_ns = self.now_ns
            left_ns = int(min([until_ns - from_ns, *(each.steady_ns for each in sim_tenants)]))
            if not sim_tenants:
                self._engine.skip(left_ns)
                self.now_ns = until_ns
            elif (skippable_ns := self._skippable_ns()) > 0:
                self._skip(min(left_ns, skippable_ns, _LONGEST_SKIP_NS))
            else:
                self._look(int(min(left_ns, self._longest_look_ns())))
            if sum(each.elapse(self.now_ns - from_ns) for each in sim_tenants):
                self._unsettle()
            tick()
        if time_ns := self.now_ns - started_ns:
            counts = self._counts - counted
            self._latest_rates = self._port_counts.counters(counts) / time_ns
            if self.now_ns > self._shortcuts.warmup_ns:
                self._measure(counts, time_ns)
            self._weigh_bursts(counts, time_ns)
            self._needs_every_set = any(
                meet_within_turns(
                    self._latest_rates[self._owner_of(each)], each.gap_instructions, len(each.cores)
                )
                for each in sim_tenants
                if each.cores and each.gap_instructions < inf
            )

    def take(self) -> tuple[Vector, Vector, int]:
        """Since the last call: the counts, bytes in the LLC by owner, and the time simulated."""
        held_bytes = self._steadiness.llc_lines(self.lines_held()[0]) * LINE_BYTES
        taken = self._counts, held_bytes, self._simulated_ns
        self._counts, self._simulated_ns = self._counts * 0, 0
        return taken

    def lines_held(self) -> Vector:
        """By owner: in the LLC, then in L2s."""
        owners = len(self._owners.ids)
        return self._engine.occupancy(owners).reshape(2, owners) * self._one_set_in

    def needed_sample(self) -> int | None:
        """A finer sample of the sets, if this one's error would be too large at the end or in a
        policy's reading, or if the run is so short that more sets cost next to nothing."""
        run_ns = self._shortcuts.duration_ns or self.now_ns
        share_done = self._estimate.elapsed_ns / max(run_ns - self._shortcuts.warmup_ns, 1)
        needed = self._estimate.needed_sample(self._one_set_in, min(share_done, 1))
        needed = 1 if self._needs_every_set else needed
        if self.reading_ns:
            needed = sample_for_reading(self._latest_rates, self.reading_ns, needed)
        if self._shortcuts.duration_ns:
            left_ns, has_recording = run_ns - self.now_ns, bool(self._replaying)
            needed = min(needed, self.cost.sample_with_enough_accesses(left_ns, has_recording))
        return needed if needed < self._one_set_in else None

    @property
    def needs_true_arrivals(self) -> bool:
        """Of some service's requests, which only a run that skips no time has."""
        return self._bursts.matter

    def estimated_errors(self) -> dict[str, float]:
        return self._estimate.errors(self._one_set_in)

    def slices(self) -> list[list[dict[str, int]]]:
        """By domain and slice: what it holds now, and its lookups after warm-up."""
        held_bytes = self._lines_by_part().sum(axis=(2, 3)) * LINE_BYTES
        hits, misses = (self._slice_counts[..., first::2].sum(axis=2) for first in (0, 1))
        table = np.stack([held_bytes, hits, misses], axis=2).round()
        names = "occupancy_bytes", "hits", "misses"
        return [[dict(zip(names, map(int, row), strict=True)) for row in rows] for rows in table]

    def _measure(self, counts: Vector, time_ns: int) -> None:
        self._port_counts.add_by_domain(counts, self._slice_counts)
        self._estimate.elapsed_ns += time_ns
        if self._one_set_in > 1:
            lines = self._lines_by_part().sum(axis=0)
            self._estimate.add(self._port_counts, counts, lines, self._running, time_ns)

    def _weigh_bursts(self, counts: Vector, time_ns: int) -> None:
        flows = {
            self._owner_of(each): flow for each in self._sim_tenants if (flow := each.even_flow)
        }
        if flows:
            self._bursts.add(flows, self._port_counts, counts, self.lines_held(), time_ns)

    def _skippable_ns(self) -> int:
        """Short skips save little, and cut what repeats at chance points. A sweep then leaves other
        lines to its next phase, and a policy reads jumps that are not there."""
        least_ratio = _LEAST_STEPPED_SKIP_RATIO if self.reading_ns else _LEAST_SKIP_RATIO
        return self._steadiness.skippable_ns(least_ratio) if self._shortcuts.skips_time else 0

    def _skip(self, time_ns: int) -> None:
        counts, errors = self._steadiness.skip(time_ns)
        self._engine.skip(time_ns)
        self.cost.has_skipped = True
        self._counts += self._port_counts.take_skipped(counts)
        self.now_ns += time_ns
        if self.now_ns > self._shortcuts.warmup_ns:
            trusts = self._steadiness.care is Care.TRUSTING
            self._estimate.add_skip(errors + self._audits.bias() if trusts else errors, time_ns)

    def _longest_look_ns(self) -> float:
        """What is brought up to date only between looks needs short ones after a change."""
        short_ns = max(_FIRST_LOOK_NS, (self.cost.simulated_ns - self._changed_at_ns) / 2)
        return min(self._steadiness.longest_look_ns(), short_ns if self._lags else inf)

    def _look(self, most_ns: int) -> None:
        playing = len(self._passes())
        time_ns, work, line_ns = self._simulate(most_ns)
        counts = self._port_counts.take()
        self._counts += counts
        self.now_ns += time_ns
        self._simulated_ns += time_ns
        counters = self._port_counts.counters(counts)
        self.cost.add(time_ns, counters[:, COLUMN["simulated_accesses"]].sum(), work)
        self.first_laps.add(counters)
        evicted = self._port_counts.evictions(counts).sum(axis=0)
        self._turns.add(counts, evicted, line_ns[0], time_ns)
        if self._follow(counts, time_ns) or len(passes := self._passes()) < playing:
            self._unsettle()
        else:
            self._steadiness.add(Block(time_ns, work, counts, counters, evicted, line_ns), passes)

    def _simulate(self, most_ns: int) -> tuple[int, int, Vector]:
        """Returns the time, the work, and the lines held times how long. Those are counted several
        times in a look, which costs far less than reading all counts as often."""
        self._engine.step_ns = self._turns.step_ns
        spare_work = 0 if self._lags else self._steadiness.spare_work()
        time_ns, work, line_ns = 0, 0, np.zeros((2, len(self._owners.ids)))
        for _ in range(max(int(min(spare_work, _LONGEST_LOOK_WORK) // self._census_work), 1)):
            part_ns, part_work = self._engine.run(most_ns - time_ns, self._census_work)
            time_ns, work = time_ns + part_ns, work + part_work
            line_ns += self.lines_held() * part_ns
            if time_ns == most_ns or part_work < self._census_work:  # or a trace has ended
                break
        return time_ns, work, line_ns

    def _lines_by_part(self) -> Vector:
        """In the LLC, by domain, slice, stripe and owner."""
        owners = len(self._owners.ids)
        shape = *self._slice_counts.shape[:2], _native.STRIPES, owners
        return self._engine.occupancy_by_part(owners).reshape(shape) * self._one_set_in

    def _owner_of(self, sim_tenant: SimTenant[Any]) -> int:
        return self._owners.ids[sim_tenant.program.tenant.name]

    def _passes(self) -> list[int]:
        return [passes for each in self._replaying for passes in each.passes]

    def _end_stretch(self) -> None:
        if time_ns := self.now_ns - self._stretch_start_ns:
            self._stretch_start_ns = self.now_ns
            self._audits.add_stretch(time_ns, self._steadiness.care)
            if (errors := self._steadiness.errors_of_early_skip()) is not None:
                self._audits.add_errors(errors, self._running)

    def _unsettle(self) -> None:
        sim_tenants, one_set_in = self._sim_tenants, self._one_set_in
        self._end_stretch()
        names = (name for each in sim_tenants for name in each.program.owner_names)
        self._running = {name: self._owners.ids[name] for name in names}
        self._engine.note_change()
        self._changed_at_ns = self.cost.simulated_ns
        for sim_tenant in sim_tenants:
            sim_tenant.note_change()
        l2, llc = self._platform.l2, self._platform.llc
        cores = sum(len(sim_tenant.cores) for sim_tenant in sim_tenants)
        l3s = max(len({each.domain for each in self._port_counts.ports}), 1)
        lines = (cores * l2.sets * l2.ways + l3s * llc.slices * llc.sets * llc.ways) // one_set_in
        gaps = {
            self._owner_of(each): each.gap_instructions
            for each in sim_tenants
            if each.cores and each.gap_instructions < inf
        }
        period_ns = max((each.period_ns for each in sim_tenants), default=0)
        cycles = Cycles(self._passes(), period_ns, gaps, self.first_laps)
        steadiness = Steadiness(
            self._port_counts,
            lines,
            one_set_in,
            self._shortcuts.measured_ns,
            cycles,
            self._audits.care_for(self._running),
            self._audits.mean_stretch_ns,
        )
        if self.now_ns:
            steadiness.inherit_lag(self._steadiness)
        self._steadiness = steadiness
        self._census_work = min(_LONGEST_LOOK_WORK, lines // 2 if one_set_in > 1 else lines)
        self._turns.note_change(self._port_counts, any(each.shares_lines for each in sim_tenants))
