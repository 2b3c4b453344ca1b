"""What the control loop needs from a machine."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import simpy

from ..models import Allocation, Limits, Need, Sanitize, Tenant
from ..models.sample import Sample
from ..policies import Policy
from .control.policy_call import check_needs
from .plan.timeline import TenantPlan

Progress = Callable[[int], None]
"""Is given the run's time in nanoseconds, several times a second. It may raise to stop the run."""


class Backend(ABC):
    """At each instant the loop calls `sample`, then `arrive`, `change` or `leave`, then `apply`."""

    offers: frozenset[Need]
    limits: Limits

    def check_policy(self, policy: Policy) -> None:
        """Raises InputError if it cannot run here."""
        check_needs(policy, self.offers)

    def warnings(self) -> list[str]:
        """What may have spoilt the run. It is asked after `close`."""
        return []

    @property
    def lag_ns(self) -> int:
        """How far the wall's clock is past the time that `advance` last returned."""
        return 0

    @property
    def is_stopping(self) -> bool:
        """Whether the run is to end, complete, after the next sample."""
        return False

    def expect_reading(self, window_ns: int) -> None:
        """A policy is going to act on the counters of so long a window."""
        return

    def timing_policy(self) -> AbstractContextManager[None]:
        """Around each call of the policy. It raises RunError if that hangs."""
        return nullcontext()

    def performs_workload(self, plan: TenantPlan) -> bool:
        """False if it runs a real program in the workload's place."""
        return True

    def has_ended(self, tenant: str) -> bool:
        """Whether its trace has stopped, or its program has exited for good."""
        return False

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """Keys for the summary: `backend`, `exact`, and whatever else qualifies its figures.

        It is asked before the run, and again after `close`.
        """

    @abstractmethod
    def environment(self) -> simpy.Environment:
        """The clock, in nanoseconds: `advance` keeps a real machine in step with it."""

    @abstractmethod
    def advance(self, until_ns: int, progress: Progress, until_traces_end: bool) -> int:
        """Lets time pass, and returns the time reached: earlier if a trace ended, or it stops."""

    @property
    @abstractmethod
    def awaits_traces(self) -> bool:
        """Whether a trace that will stop is still running."""

    @abstractmethod
    def sample(self) -> Sample:
        """What was counted since the last call."""

    @abstractmethod
    def allocation(self) -> Allocation:
        """As read back. Policies go on from it."""

    def allocation_in_force(self) -> Allocation:
        """Less any ways and CPUs that are still being sanitized."""
        return self.allocation()

    @abstractmethod
    def apply(self, allocation: Allocation, sanitize: tuple[Sanitize, ...]) -> None:
        """The allocation is valid, and takes only controls that this backend offers."""

    @abstractmethod
    def arrive(self, plan: TenantPlan) -> None: ...

    @abstractmethod
    def change(self, plan: TenantPlan) -> None:
        """The tenant's workload has changed."""

    def redeclare(self, tenant: Tenant) -> None:
        """Its priority or its declared share has changed."""
        return

    @abstractmethod
    def leave(self, plan: TenantPlan) -> None: ...

    @abstractmethod
    def close(self) -> None:
        """Called however the run ends, and perhaps twice."""
