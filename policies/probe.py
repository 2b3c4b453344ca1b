"""Logic of the form "change, wait, measure, undo", written as a generator."""

from collections.abc import Generator
from typing import Generic, TypeVar

from ..models import Allocation, Decision, Duration, Observation
from .policy import Answer

Result = TypeVar("Result")
Procedure = Generator[Answer, Observation, Result]
"""Yields what `Policy.step` would return, and is sent the observation that follows."""


def hold(allocation: Allocation | None, time: str | Duration, why: str = "") -> Decision:
    """Applies an allocation and wakes after `time`: `seen = yield hold(trial, "500ms")`."""
    return Decision(allocation, why=why, wake_after=Duration(time))


class Probe(Generic[Result]):
    """Drives a procedure about one tenant from a policy's `step`, and closes it if that leaves."""

    def __init__(self, tenant: str, procedure: Procedure[Result]) -> None:
        self.tenant = tenant
        self.done = False
        self.result: Result | None = None
        self._procedure = procedure
        self._started = False

    def step(self, seen: Observation) -> Answer:
        """The procedure's next answer, or None once it is done."""
        if self.tenant not in seen.tenants:
            self.close()
        if self.done:
            return None
        started, self._started = self._started, True
        try:
            return self._procedure.send(seen) if started else next(self._procedure)
        except StopIteration as end:
            self.done, self.result = True, end.value
            return None

    def close(self) -> None:
        """Ends it without a result. Its `finally` blocks run."""
        self._procedure.close()
        self.done = True
