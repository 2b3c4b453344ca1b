"""Warnings for a run that is too short to show what its policy does."""

from collections.abc import Iterator

from ...models import Duration, Observation
from ...policies import Policy


class PolicyTiming:
    def __init__(self, policy: Policy, warmup_ns: int) -> None:
        self._policy, self._warmup_ns = policy, warmup_ns
        self._first_step_ns: int | None = None  # when it is due
        self._probed_until_ns = 0
        self.steps = type(policy).step is not Policy.step
        self.has_stepped = not self.steps  # it has no need to

    def note_arranged(self, seen: Observation, wake_after: int | None) -> None:
        """A later arrangement answers a change, and its cost belongs in the result."""
        if self._first_step_ns is None or seen.time_ns < self._warmup_ns:
            self._first_step_ns = seen.time_ns + (wake_after or self._policy.interval)
            if probing_ns := self._policy.probing_time(seen):
                self._probed_until_ns = seen.time_ns + probing_ns

    def warnings(self) -> Iterator[str]:
        if self._probed_until_ns > self._warmup_ns:
            yield (
                "the policy was still probing in the measured time; it needs a warm-up of "
                f"{Duration.from_ns(self._probed_until_ns)}, and a duration beyond that"
            )
        elif not self.has_stepped and self._first_step_ns:
            yield (
                "the policy never stepped, so this is only its starting allocation; it needs a "
                f"duration well over {Duration.from_ns(self._first_step_ns)}, or a shorter interval"
            )
