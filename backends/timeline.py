"""A run's plan in typed terms: who arrives, changes and leaves, and when."""

from dataclasses import dataclass, replace
from typing import Self

from ..models import Limits, Tenant, WayMask
from ..models.platform import Platform
from ..models.tenant import PageSize
from ..traces.workload import Workload
from .launch import Launch


@dataclass(frozen=True, kw_only=True)
class TenantPlan:
    tenant: Tenant
    workload: Workload | None
    pages: PageSize
    launch: Launch


@dataclass(frozen=True)
class Arrive:
    at_ns: int
    plan: TenantPlan


@dataclass(frozen=True)
class Change:
    at_ns: int
    plan: TenantPlan


@dataclass(frozen=True)
class Leave:
    at_ns: int
    plan: TenantPlan


@dataclass(frozen=True)
class SetDdio:
    at_ns: int
    mask: WayMask


Event = Arrive | Change | Leave | SetDdio


@dataclass(frozen=True, kw_only=True)
class Timeline:
    platform: Platform
    limits: Limits  # the platform's, widened by any what-if
    seed: int
    duration_ns: int | None  # None: until every trace has stopped
    warmup_ns: int
    sample_ns: int | None  # None: chosen from the duration
    tenants: tuple[str, ...]
    events: tuple[Event, ...]  # in order of time

    @property
    def plans(self) -> list[TenantPlan]:
        """Every form that any tenant ever takes."""
        return [event.plan for event in self.events if isinstance(event, Arrive | Change)]

    def alone(self, name: str) -> Self:
        """The same run with only this tenant."""
        events = (
            event
            for event in self.events
            if isinstance(event, SetDdio) or event.plan.tenant.name == name
        )
        return replace(self, tenants=(name,), events=tuple(events))
