"""How a service's load varies with time."""

from bisect import bisect_right
from dataclasses import dataclass
from math import cos, inf, tau

MOST_LOAD = 10
_STEPS_PER_DAY = 96


@dataclass(frozen=True)
class LoadCurve:
    """Each load, a share of the peak rate, holds from its start to the next one's."""

    starts_ns: tuple[int, ...]
    loads: tuple[float, ...]
    period_ns: int | None = None  # None: the last load stays

    def at(self, time_ns: int) -> tuple[float, float]:
        """The load, and the nanoseconds until it next changes."""
        time_ns = time_ns % self.period_ns if self.period_ns else time_ns
        step = max(bisect_right(self.starts_ns, time_ns), 1)
        end_ns = self.starts_ns[step] if step < len(self.starts_ns) else self.period_ns or inf
        return self.loads[step - 1], end_ns - time_ns


def diurnal(day_ns: int, low: float, high: float) -> LoadCurve:
    """A cosine that starts at its lowest, in steps of a quarter of an hour."""
    steps = range(_STEPS_PER_DAY)
    return LoadCurve(
        tuple(day_ns * step // len(steps) for step in steps),
        tuple(low + (high - low) * (1 - cos(tau * step / len(steps))) / 2 for step in steps),
        day_ns,
    )


def parse_load(written: object) -> float:
    text = str(written).strip()
    try:
        load = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise ValueError("expected a share of the peak rate, such as 0.5 or 50%") from None
    if not 0 <= load <= MOST_LOAD:
        raise ValueError(f"is a share of the peak rate; allowed: 0 to {MOST_LOAD}, or such as 50%")
    return load
