from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from math import sqrt

from ...models import Allocation, Decision, Duration, Need, Observation, WayMask
from ..policy import Answer, Policy
from ..probes.probe import Procedure
from .plan import Plan, Step, looser, tighter
from .reading import Reading, distress_in

_SETTLING_INTERVALS, _INTERVALS_PER_READING = 2, 3
_LEAST_GAIN = 0.015  # of one tenant's speed
_MOST_CRITICAL_LOSS = 0.02  # of one that has no target to judge it by
_LEAST_RELIEF = 0.1  # in distress: a tenth off a tail that is too long
_STANDARD_ERRORS = 2.5
_NEW_PHASE = 0.15  # the change in a tenant's speed
_TRIALS_PER_TENANT = 10  # as a rule


class Auto(Policy):
    """Hold critical tenants' targets, then raise throughput, undoing each step that hurts.

    It starts with nothing partitioned, tries one step at a time, and stops when none helps. It
    starts again when a tenant's speed moves, or a critical one leaves its target.
    """

    needs = (Need.CORE_COUNTERS, Need.MASKS)

    interval: Duration = Duration("50ms")

    def arrange(self, seen: Observation) -> Answer:
        self._first = Plan(_ddio_masks(seen.allocation))
        return self._start(seen, self._first, "start with nothing partitioned")

    def step(self, seen: Observation) -> Answer:
        ddio = _ddio_masks(seen.allocation)
        if ddio not in (self._applied.ddio, _ddio_masks(self._seen.allocation)):
            self._first = Plan(ddio)
            plan = replace(self._plan, ddio=ddio)
            return self._start(seen, plan, "start again, since DDIO's ways were set")
        return self._procedure.send(seen)

    def probing_time(self, seen: Observation) -> Duration:
        trials = _TRIALS_PER_TENANT * sum(not each.critical for each in seen.tenants.values())
        return Duration.from_ns(
            trials * (_SETTLING_INTERVALS + _INTERVALS_PER_READING) * self.interval
        )

    def _start(self, seen: Observation, plan: Plan, why: str) -> Answer:
        self._seen, self._plan = seen, plan
        self._procedure = self._run(why)
        return next(self._procedure)

    def _run(self, why: str) -> Procedure[None]:
        self._fastest: dict[str, float] = {}
        yield from self._apply(self._plan, "starting", why)
        # Plans that put a critical tenant off its target. None that is as loose is tried.
        self._harmful: list[Plan] = []
        while True:
            reading = yield from self._improve()
            if (yield from self._watch(reading)):
                self._harmful.clear()

    def _improve(self) -> Procedure[Reading]:
        """Tries each allocation once, that is a step from whichever plan is then the best."""
        reading = yield from self._read("measuring")
        tried = [self._plan.allocation(self._seen)]
        self._harmless: set[str] = set()
        while step := self._next_step(reading, tried):
            plan, what = step
            tried.append(plan.allocation(self._seen))
            trial = yield from self._try(plan, what, reading)
            if effect := self._merit(trial, reading):
                self._plan, reading = plan, trial
                self._harmless.clear()
                self._seen = yield Decision(None, "trying", f"keep {what}: {effect}")
                continue
            gains = (change for change, _ in trial.changes_from(reading).values())
            if (name := plan.narrows_only(self._plan)) and max(gains, default=1) < _LEAST_GAIN:
                self._harmless.add(name)  # so a milder limit cannot help either
            yield from self._apply(self._plan, "measuring", f"undo {what}, which did not help")
            if is_harmful := trial.distress > reading.distress and plan.is_as_loose_as(self._plan):
                self._harmful.append(plan)
            if is_harmful or _suffers(trial, reading):
                before, reading = reading, (yield from self._read("measuring"))
                if _suffers(reading, before) or (reading.distress and not before.distress):
                    # The undoing did not help, so a tenant has changed, and what was learnt is old.
                    tried = [self._plan.allocation(self._seen)]
                    self._harmless.clear()
        return reading

    def _try(self, plan: Plan, what: str, before: Reading) -> Procedure[Reading]:
        """Ends early if it has put a critical tenant off its target for two intervals."""
        self._applied = plan
        self._seen = yield Decision(plan.allocation(self._seen), "trying", f"try {what}")
        intervals = [self._seen]
        while len(intervals) < _SETTLING_INTERVALS + _INTERVALS_PER_READING:
            self._seen = yield Decision(None, "trying")
            intervals.append(self._seen)
            if not before.distress and min(map(distress_in, intervals[-2:])) > _LEAST_RELIEF:
                return Reading.of(intervals[-2:])
        return self._reading_of(intervals[_SETTLING_INTERVALS:])

    def _next_step(self, reading: Reading, tried: list[Allocation]) -> Step | None:
        seen, is_urgent = self._seen, reading.distress > 0
        loosened = () if is_urgent else looser(self._plan, seen, self._first)
        for plan, what in chain(tighter(self._plan, seen, is_urgent), loosened):
            allocation = plan.allocation(seen)
            classes = max(len(socket.groups) for socket in allocation.sockets)
            most = seen.limits.classes_with_mba if plan.bandwidth_percent else seen.limits.classes
            is_new = allocation not in tried and plan.narrows_only(self._plan) not in self._harmless
            is_safe = not any(map(plan.at_worst(self._plan).is_as_loose_as, self._harmful))
            if is_new and is_safe and classes <= most:
                return plan, what
        return None

    def _merit(self, trial: Reading, before: Reading) -> str | None:
        """Why the trial is better, if it is."""
        relief = before.distress - trial.distress
        if relief > max(min(_LEAST_RELIEF, before.distress / 2), before.distress_error):
            return "critical tenants are nearer their targets"
        changes = trial.changes_from(before)
        if trial.distress > before.distress + _LEAST_RELIEF * bool(before.distress) or any(
            self._seen.tenants[name].critical
            and not self._seen.tenants[name].target_latency_seconds
            and change < -max(_MOST_CRITICAL_LOSS, _STANDARD_ERRORS * error)
            for name, (change, error) in changes.items()
        ):
            return None
        # Throughput sums speeds over those alone, for which the fastest yet seen stand in.
        weights = {name: before.speeds[name] / self._fastest[name] for name in changes}
        gain = sum(weights[name] * change for name, (change, _) in changes.items())
        noise = sqrt(sum((weights[name] * error) ** 2 for name, (_, error) in changes.items()))
        if gain <= max(_LEAST_GAIN, _STANDARD_ERRORS * noise):
            return None
        gainer = max(changes, key=lambda name: changes[name][0])
        return f"{gainer} is {changes[gainer][0]:.0%} faster"

    def _watch(self, usual: Reading) -> Procedure[bool]:
        """Returns once two readings in a row differ from the usual one: whether in a speed."""
        unusual = 0
        while unusual < 2:
            reading = yield from self._read("steady")
            moved = _moved(reading.changes_from(usual))
            unusual = unusual + 1 if moved or _suffers(reading, usual) else 0
        why = f"{moved}'s speed has changed" if moved else "a critical tenant is off its target"
        if moved:
            self._fastest.pop(moved)
        self._seen = yield Decision(None, "measuring", why)
        return bool(moved)

    def _apply(self, plan: Plan, state: str, why: str) -> Procedure[None]:
        """The first intervals are not measured, while the cache fills and drains."""
        settle = Duration.from_ns(_SETTLING_INTERVALS * self.interval)
        self._applied = plan
        self._seen = yield Decision(plan.allocation(self._seen), state, why, settle)

    def _read(self, state: str) -> Procedure[Reading]:
        intervals = []
        for _ in range(_INTERVALS_PER_READING):
            self._seen = yield Decision(None, state)
            intervals.append(self._seen)
        return self._reading_of(intervals)

    def _reading_of(self, intervals: list[Observation]) -> Reading:
        reading = Reading.of(intervals)
        for name, speed in reading.speeds.items():
            self._fastest[name] = max(self._fastest.get(name, 0), speed)
        return reading


def _ddio_masks(allocation: Allocation) -> tuple[WayMask, ...]:
    return tuple(socket.ddio for socket in allocation.sockets)


def _suffers(reading: Reading, usual: Reading) -> bool:
    return reading.distress > 2 * usual.distress + _LEAST_RELIEF


def _moved(changes: Mapping[str, tuple[float, float]]) -> str | None:
    for name, (change, error) in changes.items():
        if abs(change) > max(_NEW_PHASE, _STANDARD_ERRORS * error):
            return name
    return None
