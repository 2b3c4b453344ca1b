"""The real machine behind the backend interface."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import simpy

from ...models import Allocation, InputError, Need, RunError, Sanitize, Tenant
from ...models.sample import Sample
from ...models.sanitizing import withheld
from ...policies import Policy
from ..backend import Backend, Progress
from ..plan.preflight import check_policy, check_scenario, tenants_obstacles
from ..plan.timeline import TenantPlan, Timeline
from .capabilities import Survey
from .ddio import DdioRegister
from .emulated import EmulatedKernel, is_emulated, with_placeholders
from .found_limits import FoundLimits
from .io_alloc import IoAlloc
from .linux.dry_run import DryRun
from .linux.kernel import Kernel
from .linux.processes import ProcessTable
from .meters import Meters
from .prometheus import Exporter
from .resctrl_groups import ResctrlGroups
from .restore.machine_lock import MachineLock
from .run_warnings import machine_warnings, rival_tools, sibling_warnings
from .sanitize.sanitizer import HostSanitizer, sanitizing_obstacle
from .scenario_check import check_fit, counters_obstacle, limits_of
from .tenants.context import HostContext
from .tenants.manager import TenantManager
from .watchdog import time_limit

_TEND_NS = 20_000_000


class Host(Backend):
    def __init__(
        self,
        timeline: Timeline,
        results: Path | None = None,
        kernel: Kernel | None = None,
        dry_run: bool = False,
    ) -> None:
        """`results` is the run folder, for the tenants' logs."""
        if kernel is None and is_emulated():
            kernel, timeline = EmulatedKernel(), with_placeholders(timeline)
        check_scenario(timeline)
        self._timeline = timeline
        self._kernel = DryRun(kernel or Kernel()) if dry_run else kernel or Kernel()
        with ExitStack() as stack, _as_run_error():
            self._machine_lock = MachineLock(self._kernel, stops_gently=timeline.is_endless)
            stack.callback(self._machine_lock.close)
            self._set_up(results, stack)
            self._allocation = self._requested = self._read_back(Allocation.declared(self.limits))
            self._found_ddio_masks = [str(each.ddio) for each in self._allocation.sockets]
            self._cleanup = stack.pop_all()
        self._start_ns = self._reached_ns = 0

    def _set_up(self, results: Path | None, stack: ExitStack) -> None:
        timeline, kernel, options = self._timeline, self._kernel, self._timeline.host
        survey = self._survey = Survey(kernel, options.untried_ddio)
        limits = self.limits = limits_of(timeline, survey)
        self._ddio: DdioRegister | IoAlloc = (
            IoAlloc(survey, limits)
            if survey.features.has_io_alloc
            else DdioRegister(
                kernel, survey.topology, limits.ways, limits.default_ddio, options.untried_ddio
            )
        )
        check_fit(timeline, survey, limits, self._ddio)
        ruled_out = tenants_obstacles(timeline)
        self._obstacles = {Need.LATENCY_REPORTS: None, **survey.obstacles, **ruled_out}
        self._obstacles[Need.SANITIZING] = sanitizing_obstacle(survey)
        too_few_counters = counters_obstacle(timeline, survey)
        if too_few_counters:
            self._obstacles[Need.MEMORY_COUNTERS] = too_few_counters
        self.offers = frozenset(need for need, why in self._obstacles.items() if why is None)
        journal, found = self._machine_lock.journal, FoundLimits(survey, limits)
        context = HostContext(kernel, survey.resctrl, journal, ProcessTable(kernel), found, results)
        self._context = context
        if self._machine_lock.recovered:
            context.warn("a run that was killed had left changes behind, which were undone first")
        for warning in filter(
            None, (*rival_tools(kernel), *machine_warnings(survey), too_few_counters)
        ):
            context.warn(warning)
        self._sanitizer = HostSanitizer(context, survey, limits, timeline.sanitizer)
        if timeline.has_secure_tenants:
            self._sanitizer.verify()
        self._classes = ResctrlGroups(context, survey, timeline)
        self._check_declared_partitions()
        self._manager = TenantManager(context, timeline, limits)
        stack.callback(self._manager.close)
        self._meters = Meters(survey, limits)
        stack.callback(self._meters.close)
        self._exporter = (
            Exporter(options.metrics, kernel.dry, self._ddio.readable) if options.metrics else None
        )
        if self._exporter:
            stack.callback(self._exporter.close)

    def _check_declared_partitions(self) -> None:
        """Tenants that declare no mask are checked once the policy has placed them."""
        for running in self._timeline.running_sets():
            tenants = {each.name: each for each in running if each.initial_mask}
            try:
                warnings = self._classes.check(
                    Allocation.declared(self.limits, tenants.values()), tenants
                )
            except RunError as error:
                raise InputError(str(error)) from None
            for warning in (each for each in warnings if each not in self._context.warnings):
                self._context.warn(warning)
                print(f"warning: {warning}", file=sys.stderr)  # in time to stop the run

    def check_policy(self, policy: Policy) -> None:
        check_policy(policy, self._obstacles)
        super().check_policy(policy)

    def describe(self) -> dict[str, Any]:
        topology, platform = self._survey.topology, self._timeline.platform
        return {
            "backend": "host",
            "exact": False,
            "what_if": list(self._timeline.what_ifs),
            "platform": {
                "name": platform.name,
                "llc": "inclusive" if platform.llc.inclusive else "victim",
            },
            "host": {
                "cpu": topology.name,
                "kernel": self._kernel.read_if_there("/proc/sys/kernel/osrelease"),
                "dry_run": self._kernel.dry,
                "lacks": [str(need) for need, why in self._survey.obstacles.items() if why],
                "ddio_mask_read": self._ddio.readable,
                "found_ddio_masks": self._found_ddio_masks if self._ddio.readable else None,
                "tenants": {name: each.results() for name, each in self._manager.programs.items()},
            },
            **self._sanitizer.findings(),
        }

    def warnings(self) -> list[str]:
        return [*self._context.warnings, *self._context.journal.warnings]

    def environment(self) -> simpy.Environment:
        """`advance` does the waiting, since tenants need tending meanwhile."""
        return simpy.Environment()

    @property
    def lag_ns(self) -> int:
        return self._now_ns - self._reached_ns if self._context.started else 0

    def advance(self, until_ns: int, progress: Progress, until_traces_end: bool) -> int:
        with _as_run_error():
            if not self._context.started:
                self._start_clock(progress)
            while True:
                self._manager.tend()
                progress(min(self._now_ns, until_ns))
                if self.is_stopping or (until_traces_end and not self.awaits_traces):
                    until_ns = min(until_ns, max(self._now_ns, self._reached_ns + 1))
                if (left_ns := until_ns - self._now_ns) > 0:
                    self._kernel.sleep(min(left_ns, _TEND_NS))
                if left_ns <= _TEND_NS:
                    self._reached_ns = until_ns
                    return until_ns

    @property
    def awaits_traces(self) -> bool:
        programs = self._manager.running.values()
        return any(
            each.plan.workload and each.plan.workload.ends and not each.has_ended
            for each in programs
        )

    @property
    def is_stopping(self) -> bool:
        return self._machine_lock.is_asked_to_stop

    def timing_policy(self) -> AbstractContextManager[None]:
        return time_limit(self._timeline.host.policy_timeout)

    def performs_workload(self, plan: TenantPlan) -> bool:
        return not self._manager.running[plan.tenant.name].launch.names_a_program

    def has_ended(self, tenant: str) -> bool:
        return self._manager.running[tenant].has_ended

    def sample(self) -> Sample:
        with _as_run_error():
            sample = self._meters.take(self._manager.running)
            for warning in (
                *self._classes.put_back(self._requested, self._tenants),
                *self._ddio.put_back(self._context.journal),
                *self._classes.check(self._requested, self._tenants),
            ):
                self._context.warn(warning)
            self._allocation = self._read_back(self._requested)
            self._aim_meters()
        if self._exporter:
            self._exporter.add(sample, self._allocation)
        return sample

    def allocation(self) -> Allocation:
        return self._allocation

    def apply(self, allocation: Allocation, sanitize: tuple[Sanitize, ...]) -> None:
        with _as_run_error():
            for warning in self._classes.check(allocation, self._tenants):
                self._context.warn(warning)
        try:
            if sanitize:
                before = self._requested
                self._enforce(withheld(allocation, sanitize))
                self._sanitizer.clear(sanitize, before)
            self._enforce(allocation)
        except (OSError, RunError) as error:
            with _as_run_error(f"an update failed ({error}), and so did taking it back: "):
                self._roll_back()
            raise RunError(f"an update failed, and was taken back: {error}") from error
        for warning in sibling_warnings(allocation, self.limits):
            self._context.warn(warning)

    def arrive(self, plan: TenantPlan) -> None:
        """It starts once it has its group and its CPUs."""
        self._manager.admit(plan)

    def change(self, plan: TenantPlan) -> None:
        if not isinstance(self._kernel, EmulatedKernel):  # whose scenario has the same event
            self._manager.running[plan.tenant.name].change(plan)

    def redeclare(self, tenant: Tenant) -> None:
        program = self._manager.running[tenant.name]
        program.plan = replace(program.plan, tenant=tenant)

    def leave(self, plan: TenantPlan) -> None:
        name = plan.tenant.name
        self._meters.drop(name)
        with _as_run_error():
            self._manager.running[name].leave()
        del self._manager.running[name]
        self._allocation = self._allocation.without(name)

    def close(self) -> None:
        self._machine_lock.hold_signals()
        self._cleanup.close()

    @property
    def _tenants(self) -> dict[str, Tenant]:
        return {name: each.plan.tenant for name, each in self._manager.running.items()}

    @property
    def _now_ns(self) -> int:
        return self._kernel.now_ns() - self._start_ns

    def _start_clock(self, progress: Progress) -> None:
        """Once the first tenants are ready."""
        programs = self._manager.running.values()
        while True:
            self._manager.tend()
            if self.is_stopping or all(each.is_ready or each.paused for each in programs):
                break
            progress(0)
            self._kernel.sleep(_TEND_NS)
        self._aim_meters()
        self._meters.start(self._manager.running)
        self._start_ns, self._context.started = self._kernel.now_ns(), True

    def _enforce(self, allocation: Allocation) -> None:
        self._manager.make_way(allocation)
        self._classes.enforce(allocation, self._tenants, self._manager.host_tenants)
        for socket, wanted in enumerate(allocation.sockets):
            self._ddio.write(socket, wanted.ddio, self._context.journal)
        self._manager.settle(allocation)
        self._requested = replace(allocation, why="")
        self._allocation = self._read_back(self._requested)
        self._aim_meters()
        self._meters.note_regrouping()

    def _roll_back(self) -> None:
        """Tenants that were arriving have not started yet."""
        running = self._manager.running
        for name in running.keys() - self._allocation.cpus.keys():
            self._meters.drop(name)
            del running[name]
        self._enforce(self._allocation)

    def _aim_meters(self) -> None:
        for name, program in self._manager.running.items():
            self._meters.aim(program, self._requested.socket_of(name))

    def _read_back(self, allocation: Allocation) -> Allocation:
        held = self._classes.read_back(allocation)
        sockets = (replace(each, ddio=self._ddio.read(n)) for n, each in enumerate(held.sockets))
        return replace(held, sockets=tuple(sockets))


@contextmanager
def _as_run_error(context: str = "") -> Iterator[None]:
    """So that one run's failure does not end a whole comparison."""
    try:
        yield
    except (OSError, RunError) as error:
        raise RunError(f"{context}{error}") from error
