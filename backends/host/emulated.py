"""The host backend inside `waylab emulate`, where tenants are placeholders that it adopts."""

import errno
import os
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from ..plan.launch import Launch
from ..plan.timeline import SetDdio, TenantPlan, Timeline
from .linux.kernel import Kernel, Whose
from .linux.topology import online_cpus

TENANTS_VARIABLE = "WAYLAB_TENANTS"


def folder_name(tenant: str) -> str:
    """Below the folder that TENANTS_VARIABLE names."""
    return quote(tenant, safe="")


def is_emulated() -> bool:
    return TENANTS_VARIABLE in os.environ


class EmulatedKernel(Kernel):
    def open_counter(self, attributes: bytes, cpu: int, leader: int, whose: Whose) -> int:
        """The real CPU's counters know nothing of the tenants."""
        raise OSError(errno.ENOENT, os.strerror(errno.ENOENT))

    def affinity(self, thread: int) -> set[int]:
        """A placeholder's real CPUs say nothing of where its tenant runs."""
        real = super().affinity(thread)  # which raises once it has ended
        files = Path(os.environ[TENANTS_VARIABLE]).glob("*/pid")
        is_placeholder = any(int(file.read_bytes()) == thread for file in files)
        return {*online_cpus(self)} if is_placeholder else real


def with_placeholders(timeline: Timeline) -> Timeline:
    def adopting(plan: TenantPlan) -> TenantPlan:
        file = Path(os.environ[TENANTS_VARIABLE], folder_name(plan.tenant.name), "pid")
        if not file.exists():
            return plan
        launch = Launch.model_validate({"pids": file.read_text("ascii"), "pin": False})
        return replace(plan, workload=None, launch=launch, names_l3=True)

    events = (
        event if isinstance(event, SetDdio) else replace(event, plan=adopting(event.plan))
        for event in timeline.events
    )
    return replace(timeline, events=tuple(events))
