"""What IAT and its two baselines have in common: parameters, and one controller for each socket."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Annotated, ClassVar, NamedTuple, Protocol

from ...models import Decision, Need, Observation
from ...models.parsing.settings import within
from ...models.parsing.units import Share
from ..policy import Policy
from .trends import Trends
from .way_allocator import Ways

PerSecond = Annotated[float, within(0, 1e12, "0 to 1e12 a second")]


class Outcome(NamedTuple):
    why: str
    transition: str | None = None
    shuffle: bool = False


class Controller(Protocol):
    ways: Ways
    state: str

    def decide(self, seen: Observation) -> Outcome:
        """Changes `ways`, which has read this interval's counters, and `state`."""


class PerSocket(Policy, ABC):
    needs: ClassVar[Iterable[Need]] = (Need.CORE_COUNTERS, Need.MASKS)

    stable: Share = 0.03
    """A smaller relative change counts as no change."""
    floor: PerSecond = 1e5
    """So does a change of fewer events a second than this."""
    adaptive: bool = True
    """Raises `stable` to six times the median change of the last nine intervals."""

    _controllers: tuple[Controller, ...] = ()

    @abstractmethod
    def _controller(self, socket: int, seen: Observation, trends: Trends) -> Controller: ...

    def arrange(self, seen: Observation) -> Decision:
        return self._answer(seen, arranging=True)

    def step(self, seen: Observation) -> Decision:
        return self._answer(seen, arranging=False)

    def _answer(self, seen: Observation, arranging: bool) -> Decision:
        self._controllers = self._controllers or tuple(
            self._controller(socket, seen, Trends(self.stable, self.floor, self.adaptive))
            for socket in range(seen.limits.sockets)
        )
        allocation, reasons, taken = seen.allocation, [], []
        for controller in self._controllers:
            ways = controller.ways
            ways.read(seen, arranging)
            outcome = (
                Outcome("laid out for these tenants") if arranging else controller.decide(seen)
            )
            ways.restore()
            allocation = ways.write(seen, allocation, outcome.shuffle)
            reasons.append("; ".join([outcome.why, *ways.notes]))
            taken += [outcome.transition] if outcome.transition else []
        if len(reasons) > 1:
            reasons = [f"socket {socket}: {why}" for socket, why in enumerate(reasons)]
        return Decision(
            None if allocation == seen.allocation else allocation,
            state=" | ".join(controller.state for controller in self._controllers),
            why=" | ".join(reasons),
            transitions=tuple(taken),
        )
