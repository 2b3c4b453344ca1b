"""The control loop. At equal times the order is: sample, events, policy, apply."""

from dataclasses import replace
from itertools import groupby

from ...models import Allocation, Decision, Duration, Need, Observation, RunError, Sanitize, Tenant
from ...models.parsing.units import NS_PER_SECOND
from ...models.validator import IllegalAllocation, validate
from ...policies import Policy
from ...policies.scheduling.admission import admit_to_least_loaded
from ...runs.recorder import Call, Recorder
from ..backend import Backend, Progress
from ..plan.timeline import Arrive, Change, Event, Leave, SetDdio, TenantPlan, Timeline
from .declared_shares import with_arrived, with_redeclared
from .job_queue import JobQueue, Process
from .phasing import Phasing
from .policy_call import consult
from .policy_timing import PolicyTiming
from .window import Window

_SAMPLES_PER_RUN = 20
_OPEN_ENDED_STRETCH = 4  # a run with no duration is taken to last this many times its age
_SHORTEST_DEFAULT_SAMPLE_NS = 1_000_000


class ControlLoop:
    def __init__(
        self, timeline: Timeline, backend: Backend, policy: Policy, recorder: Recorder
    ) -> None:
        self._timeline = timeline
        self._backend = backend
        self._policy = policy
        self._recorder = recorder
        self._env = backend.environment()
        self._plans: dict[str, TenantPlan] = {}
        self._window = Window(backend.limits)
        self._sampled_at_ns = 0
        self._wake = self._env.event()
        self._awaited = {
            e.plan.tenant.name: e.plan for e in timeline.events if isinstance(e, Arrive)
        }
        self._jobs = JobQueue(self._env, recorder.jobs, self._end_job)
        self._phasing = Phasing(self._env, backend, timeline.seed)
        self._timing = PolicyTiming(policy, timeline.warmup_ns)
        self._will_arrange = self._has_warned = False
        # What this instant's events and decisions have asked for, until it is applied.
        self._pending: Allocation | None = None
        self._sanitize: tuple[Sanitize, ...] = ()
        self._policy_reallocated = False

    def run(self, progress: Progress) -> None:
        env, end_ns = self._env, self._timeline.duration_ns
        for process in self._play_events(), self._wake_policy(), self._keep_sampling():
            env.process(process)
        for stretch in self._timeline.periods:  # so that no sample spans two
            env.timeout(stretch.start_ns)
        for at_ns in self._timeline.more_samples_ns:
            env.timeout(at_ns)
        env.process(self._jobs.fill(self._timeline, self._arrange_soon))
        env.process(self._jobs.follow_ddio(self._timeline, self._change_job))
        while True:
            now_ns = int(env.peek())
            while env.peek() == now_ns:
                env.step()
            self._apply()
            next_ns = int(min(env.peek(), end_ns or env.peek()))
            open_ended = end_ns is None and not self._awaited and not self._timeline.is_endless
            reached_ns = self._backend.advance(next_ns, progress, open_ended)
            self._sample(reached_ns)
            traces_ended = open_ended and not self._backend.awaits_traces
            if reached_ns == end_ns or traces_ended or self._backend.is_stopping:
                return self.warn_of_timing()

    def warn_of_timing(self) -> None:
        """At the run's end."""
        self._recorder.warn(*self._timing.warnings())
        if self._timeline.warmup_ns >= self._sampled_at_ns:
            self._recorder.warn("the run ended within its warm-up, so nothing was measured")

    @property
    def _now_ns(self) -> int:
        return int(self._env.now)

    @property
    def _tenants(self) -> dict[str, Tenant]:
        """Those that are running, in the scenario's order, and then jobs."""
        names = *self._timeline.tenants, *self._jobs.running
        return {name: self._plans[name].tenant for name in names if name in self._plans}

    @property
    def _allocation(self) -> Allocation:
        return self._pending or self._backend.allocation()

    def _sample(self, time_ns: int) -> None:
        if time_ns > self._sampled_at_ns:
            self._sampled_at_ns = time_ns
            sample = self._backend.sample()
            self._window.add(self._timeline.faults.as_counted(sample))
            warming_up = time_ns <= self._timeline.warmup_ns
            in_force = self._backend.allocation_in_force()
            self._recorder.add_sample(time_ns, sample, in_force, warming_up)

    def _keep_sampling(self) -> Process:
        """A sample is taken whenever any process wakes; this one makes sure that some do."""
        timeline = self._timeline
        while True:
            run_ns = timeline.duration_ns or _OPEN_ENDED_STRETCH * self._now_ns
            default_ns = max(run_ns // _SAMPLES_PER_RUN, _SHORTEST_DEFAULT_SAMPLE_NS)
            default_ns = NS_PER_SECOND if timeline.is_endless else min(default_ns, NS_PER_SECOND)
            period_ns = timeline.sample_ns or default_ns
            next_ns = ((self._now_ns + self._backend.lag_ns) // period_ns + 1) * period_ns
            if self._now_ns < timeline.warmup_ns:
                next_ns = min(next_ns, timeline.warmup_ns)
            yield self._env.timeout(next_ns - self._now_ns)
            self._recorder.end_window()
            for name in [*filter(self._backend.has_ended, self._jobs.running)]:
                self._jobs.end(name)

    def _play_events(self) -> Process:
        for at_ns, events in groupby(self._timeline.events, key=lambda event: event.at_ns):
            if at_ns:
                yield self._env.timeout(at_ns - self._now_ns)
            before = self._tenants
            for event in events:
                self._play(event)
            if self._tenants != before or not at_ns:
                self._arrange_soon()

    def _arrange_soon(self) -> None:
        """Once an instant, after all its events and before a step."""
        if not self._will_arrange:
            self._will_arrange = True
            self._env.timeout(0).callbacks.append(lambda _: self._arrange())

    def _arrange(self) -> None:
        self._will_arrange, nothing = False, Window(self._backend.limits)
        while (
            self._jobs.visible
            and Need.ADMISSION not in self._policy.needs
            and (admitting := admit_to_least_loaded(self._observe(nothing)))
        ):
            self._pending = admitting
            self._start_jobs(admitting)
        if wake_after := self._ask("arrange", nothing).wake_after:
            self._wake.succeed(wake_after)

    def _start(self, plan: TenantPlan) -> None:
        self._plans[plan.tenant.name] = plan
        self._backend.arrive(plan)
        self._phasing.follow(plan)

    def _start_jobs(self, allocation: Allocation) -> None:
        for plan in self._jobs.admitted_by(allocation):
            self._start(plan)

    def _change_job(self, plan: TenantPlan) -> None:
        self._play(Change(self._now_ns, plan))

    def _end_job(self, plan: TenantPlan) -> None:
        self._play(Leave(self._now_ns, plan))
        self._arrange_soon()

    def _play(self, event: Event) -> None:
        match event:
            case SetDdio():
                self._pending = self._allocation.with_ddio(event.mask)
            case Arrive(plan=plan):
                del self._awaited[plan.tenant.name]
                self._start(plan)
                self._pending = with_arrived(self._allocation, plan.tenant)
            case Change(plan=plan):
                old, self._plans[plan.tenant.name] = self._plans[plan.tenant.name], plan
                self._pending = self._allocation
                if plan.workload != old.workload:
                    self._backend.change(self._phasing.follow(plan))
                if plan.tenant != old.tenant:
                    self._backend.redeclare(plan.tenant)
                    self._pending = with_redeclared(self._pending, old.tenant, plan.tenant)
            case Leave(plan=plan):
                del self._plans[plan.tenant.name]
                self._phasing.forget(plan)
                self._backend.leave(plan)
                self._pending = self._allocation.without(plan.tenant.name)

    def _wake_policy(self) -> Process:
        delay_ns = int(self._policy.interval)
        while True:
            if self._timing.steps:
                self._backend.expect_reading(delay_ns)
            missed = self._backend.lag_ns // delay_ns  # dropped, never made up in a burst
            yield self._env.timeout((missed + 1) * delay_ns) | self._wake
            yield self._env.timeout(0)  # this instant's events go first
            if self._wake.triggered:  # `arrange` has named another time
                delay_ns, self._wake = int(self._wake.value or 0), self._env.event()
                continue
            window, self._window = self._window, Window(self._backend.limits)
            delay_ns = int(self._ask("step", window).wake_after or self._policy.interval)

    def _observe(self, window: Window) -> Observation:
        seen = window.observe(self._now_ns, self._tenants, replace(self._allocation, why=""))
        reserved = {cpu for plan in self._awaited.values() for cpu in plan.tenant.cpus}
        return replace(seen, queue=self._jobs.visible, reserved_cpus=tuple(sorted(reserved)))

    def _ask(self, call: Call, window: Window) -> Decision:
        seen = self._timeline.faults.spoil(self._observe(window), self._timeline.seed)
        in_force = seen.allocation
        with self._backend.timing_policy():
            decision = consult(self._policy, call, seen, self._backend.offers)
        self._recorder.add_decision(call, seen, decision)
        if call == "arrange":
            self._timing.note_arranged(seen, decision.wake_after)
        else:
            self._timing.has_stepped = True
        if decision.allocation not in (None, in_force) or decision.sanitize:
            self._pending = decision.allocation or in_force
            self._sanitize += decision.sanitize
            self._policy_reallocated |= decision.needs(in_force) != {Need.ADMISSION}
            self._start_jobs(self._pending)
        return decision

    def _apply(self) -> None:
        if self._pending is None:
            return
        try:
            warnings = validate(self._pending, self._backend.limits, self._plans)
        except IllegalAllocation as error:
            raise RunError(f"at {Duration.from_ns(self._now_ns)}: {error}") from error
        if warnings and not (self._has_warned and self._jobs.running):  # job after job would again
            self._has_warned = True
            self._recorder.warn(*warnings)
        before = self._backend.allocation()
        self._backend.apply(self._pending, self._sanitize)
        counted = self._now_ns >= max(self._timeline.warmup_ns, 1)  # the first layout is no change
        if self._policy_reallocated and counted and self._backend.allocation() != before:
            self._recorder.add_reallocation()
        self._pending, self._sanitize, self._policy_reallocated = None, (), False
