"""Everything that runs during a run, and on which CPUs."""

from ....models import Allocation, Limits, RunError, Stressor
from ...plan.timeline import TenantPlan, Timeline
from .adopted import Adoptee
from .command import Command
from .context import HostContext
from .image import Image
from .lifecycle import HostProgram
from .replay import Replay
from .root_group import EverythingElse
from .stressors import StressNg
from .tenant import HostTenant

_FOLLOW_NS = 250_000_000  # a new thread inherits its group and CPUs, so few are ever found astray
_THIS_THREAD = 0


def _program(context: HostContext, forms: list[TenantPlan], number: int, seed: int) -> HostProgram:
    launch = forms[0].launch
    if not launch.names_a_program:
        return Replay(context, forms, number, seed)
    if launch.everything_else:
        return EverythingElse(context, forms[0], number)
    kind = Image if launch.image else Command if launch.command else Adoptee
    return kind(context, forms[0], number)


class TenantManager:
    def __init__(self, context: HostContext, timeline: Timeline, limits: Limits) -> None:
        self._context, self._limits, self._seed = context, limits, timeline.seed
        forms: dict[str, list[TenantPlan]] = {name: [] for name in timeline.tenants}
        for plan in timeline.plans:
            forms[plan.tenant.name].append(plan)
        self.programs: dict[str, HostProgram] = {}
        for plans in filter(None, forms.values()):
            self._prepare(plans)
        for kind in timeline.job_kinds:  # so that no job waits for a pull, or fails an hour in
            self._prepare([kind.plan])
            del self.programs[kind.name]
        self.running: dict[str, HostProgram] = {}
        self._stressors: dict[Stressor, StressNg] = {}
        self._followed_ns = 0
        self._own_cpus = context.kernel.affinity(_THIS_THREAD)

    @property
    def host_tenants(self) -> list[HostTenant]:
        return [*self.running.values(), *self._stressors.values()]

    def admit(self, plan: TenantPlan) -> None:
        """A job is not known until it is admitted."""
        if (name := plan.tenant.name) not in self.programs:
            self._prepare([plan])
        self.running[name] = self.programs[name]

    def make_way(self, allocation: Allocation) -> None:
        """Stops what must stop before its ways and CPUs go to another."""
        for stressor in [each for each in self._stressors if each not in allocation.stressors]:
            self._stressors.pop(stressor).leave()
        for stressor in allocation.stressors:
            self._stressors.setdefault(stressor, StressNg(self._context, stressor))
        for name in allocation.paused:
            self.running[name].pause(True)

    def settle(self, allocation: Allocation) -> None:
        for name, program in self.running.items():
            program.pin(allocation.cpus.get(name, ()))
        for stressor, host_tenant in self._stressors.items():
            host_tenant.pin(stressor.cpus)
        for name, program in self.running.items():
            program.pause(name in allocation.paused)
        self._step_aside()

    def tend(self) -> None:
        for each in (*self.running.values(), *self._stressors.values()):
            each.tend()
        if (now_ns := self._context.kernel.now_ns()) >= self._followed_ns + _FOLLOW_NS:
            self._followed_ns = now_ns
            self._context.table.refresh()
            for host_tenant in self.host_tenants:
                host_tenant.follow()

    def close(self) -> None:
        """What fails here is still in the journal."""
        for host_tenant in reversed(self.host_tenants):
            try:
                host_tenant.leave()
            except (OSError, RunError) as error:
                self._context.warn(f"tenant {host_tenant.tenant}: {error}")
        self.running, self._stressors = {}, {}
        self._pin_self(self._own_cpus)

    def _prepare(self, forms: list[TenantPlan]) -> None:
        program = _program(self._context, forms, len(self.programs) + 1, self._seed)
        program.prepare()
        self.programs[program.tenant] = program

    def _step_aside(self) -> None:
        """Keeps waylab and its hooks off the tenants' cores, hyperthreads included."""
        used = {cpu for host_tenant in self.host_tenants for cpu in host_tenant.cpus}
        cores = (core for socket in self._limits.cores for core in socket if used & {*core})
        self._pin_self(self._own_cpus.difference(*cores) or self._own_cpus - used or self._own_cpus)

    def _pin_self(self, cpus: set[int]) -> None:
        kernel = self._context.kernel
        if not kernel.dry and kernel.affinity(_THIS_THREAD) != cpus:
            kernel.set_affinity(_THIS_THREAD, cpus)
