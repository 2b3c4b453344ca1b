"""Logic of the form "change, wait, measure, undo", written as a generator."""

from collections.abc import Generator
from dataclasses import fields, replace
from typing import Generic, TypeVar

from ...models import Allocation, Decision, Duration, Observation, TenantCounters
from ..policy import Answer

Result = TypeVar("Result")
Procedure = Generator[Answer, Observation, Result]
"""Yields what `Policy.step` would return, and is sent the observation that follows."""


def hold(allocation: Allocation | None, time: str | Duration, why: str = "") -> Decision:
    """Applies an allocation and wakes after `time`: `seen = yield hold(trial, "500ms")`."""
    return Decision(allocation, why=why, wake_after=Duration(time))


class Probe(Generic[Result]):
    """Drives a procedure about one tenant from a policy's `step`, and closes it if that leaves.

    A policy may step sooner than the procedure asked, as one with several probes must. The
    procedure still sleeps its time, and then sees its tenant's counters for the whole of it.
    """

    def __init__(
        self, tenant: str, procedure: Procedure[Result], sample: Duration | None = None
    ) -> None:
        """With `sample`, it asks to be woken at least that often."""
        self.tenant = tenant
        self.done = False
        self.result: Result | None = None
        self._procedure = procedure
        self._sample = sample and Duration(sample)
        self._started = False
        self._due_ns = 0
        self._counted: TenantCounters | None = None

    def step(self, seen: Observation) -> Answer:
        """The procedure's next answer, or None once it is done. `arrange` may call this too."""
        if self.done:
            return None
        if self.tenant not in seen.tenants:
            self.close()
            return self.undo(seen.allocation)
        if not self._started:
            return self._resume(seen, first=True)
        mended = self.follow(seen)
        if not seen.elapsed_ns:
            return mended
        tenant = seen.tenants[self.tenant]
        new = TenantCounters(**{f.name: getattr(tenant, f.name) for f in fields(TenantCounters)})
        self._counted = self._counted + new if self._counted else new
        if seen.time_ns < self._due_ns:
            return Decision(mended, wake_after=self._next_wake(seen))
        whole = {**seen.tenants, self.tenant: replace(tenant, **vars(self._counted))}
        return self._resume(replace(seen, tenants=whole), first=False)

    def follow(self, seen: Observation) -> Allocation | None:
        """What to apply if tenants have come or been declared anew, which may upset a trial."""
        return None

    def undo(self, allocation: Allocation) -> Allocation | None:
        """What to apply if the tenant leaves midway, for a probe that changes others' groups."""
        return None

    def close(self) -> None:
        """Ends it without a result. Its `finally` blocks run."""
        self._procedure.close()
        self.done = True

    def _resume(self, seen: Observation, first: bool) -> Answer:
        self._started, self._counted = True, None
        try:
            answer = next(self._procedure) if first else self._procedure.send(seen)
        except StopIteration as end:
            self.done, self.result = True, end.value
            return None
        if not (isinstance(answer, Decision) and answer.wake_after):
            return answer
        self._due_ns = seen.time_ns + answer.wake_after
        return replace(answer, wake_after=self._next_wake(seen))

    def _next_wake(self, seen: Observation) -> Duration:
        left_ns = self._due_ns - seen.time_ns
        return Duration.from_ns(min(left_ns, self._sample or left_ns))
