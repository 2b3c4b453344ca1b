"""A measured value, how near the simulator has to come, and how near it came."""

from dataclasses import dataclass, replace
from math import inf, isfinite
from typing import Literal

Verdict = Literal["met", "missed", "known miss", "shown"]
_ALLOWED_GROWTH = 0.1


@dataclass(frozen=True)
class Target:
    """Made by the functions below. Values are in the figure's unit."""

    measured: tuple[float, float]  # one value twice, or a range
    allowed: tuple[float, float] | None  # None: it counts only towards another figure
    tolerance: str
    is_number: bool = True  # or else a claim of sign, order, range or no change

    def error(self, simulated: float) -> float:
        """The signed distance from what was measured."""
        return simulated - min(max(simulated, self.measured[0]), self.measured[1])

    def __str__(self) -> str:
        low, high = self.measured
        if low == -inf or high == inf:
            return f"under {high:g}" if low == -inf else f"over {low:g}"
        return f"{low:g}" if low == high else f"{low:g} to {high:g}"


def within(margin: float, of: float, up_to: float | None = None) -> Target:
    """`within(3, of=13.3)`, or of a range: `within(1, of=3, up_to=4)`."""
    high = of if up_to is None else up_to
    return Target((of, high), (of - margin, high + margin), f"±{margin:g}")


def near(measured: float, share: float = 0.15) -> Target:
    """An absolute figure, such as a latency."""
    margin = abs(measured) * share
    return Target((measured, measured), (measured - margin, measured + margin), f"±{share:.0%}")


def gain(measured: float) -> Target:
    """A change against a baseline: the right sign, and within a third of its size."""
    return near(measured, 1 / 3)


def between(low: float = -inf, high: float = inf) -> Target:
    """A published range, or a claim of sign or order: `between(low=0)`."""
    return Target((low, high), (low, high), "inside", is_number=False)


def unchanged(margin: float, at: float = 0) -> Target:
    """A claim that something has no effect."""
    return replace(within(margin, of=at), is_number=False)


def shown(measured: float) -> Target:
    """A point whose tolerance is that of a mean, which is another figure."""
    return Target((measured, measured), None, "")


@dataclass(frozen=True)
class Figure:
    name: str
    simulated: float
    target: Target
    unit: str = ""
    known_miss: str = ""  # what was learnt about why the model misses it

    @property
    def error(self) -> float:
        return self.target.error(self.simulated)

    def has_grown_since(self, stored: float | None) -> bool:
        """Whether it is further from what is allowed than this earlier value, by over a tenth."""
        low, high = self.target.allowed or (-inf, inf)
        if stored is None:
            return True
        now, before = (max(low - value, value - high, 0) for value in (self.simulated, stored))
        return not now <= before * (1 + _ALLOWED_GROWTH)

    @property
    def verdict(self) -> Verdict:
        if not (allowed := self.target.allowed):
            return "shown"
        low, high = allowed
        # With an open end it is a claim of order, which a tie does not bear out.
        if low < self.simulated < high or (self.simulated in allowed and isfinite(high - low)):
            return "met"
        return "known miss" if self.known_miss else "missed"


def percent_more(value: float, baseline: float) -> float:
    return 100 * (value / baseline - 1)
