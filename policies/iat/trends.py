"""Telling a change in a counter from noise."""

from collections import deque
from collections.abc import Iterable
from statistics import median_low

_INTERVALS_REMEMBERED = 9
_NOISE_MULTIPLE = 6  # of the median change: about four standard deviations


class Trends:
    """Compares values with their last ones, and learns how far they move for no reason."""

    def __init__(self, stable: float, floor_per_second: float, adaptive: bool) -> None:
        self.stable = stable
        self.threshold = stable
        self.floor_per_second = floor_per_second
        self.in_doubt = False  # the very first changes were large, and may be real or noise
        self._adaptive = adaptive
        self._typical_changes: deque[float] = deque(maxlen=_INTERVALS_REMEMBERED)

    def of(self, old: float, new: float, floor: float = 0) -> int:
        """1 for up, -1 for down, and 0 for level or unknown."""
        if abs(new - old) > self.threshold * old and abs(new - old) > floor:
            return 1 if new > old else -1
        return 0

    def of_rate(self, old: float, new: float) -> int:
        return self.of(old, new, self.floor_per_second)

    def learn(self, rates: Iterable[tuple[float, float]], after_reallocation: bool) -> None:
        """From pairs of last and new rates. What follows a reallocation counts only at first."""
        history, floor = self._typical_changes, self.floor_per_second
        self.in_doubt = False
        if not self._adaptive or (after_reallocation and len(history) > 1):
            return
        if changes := [abs(new - old) / old for old, new in rates if old > floor and new > floor]:
            history.append(median_low(changes))
            self.threshold = max(self.stable, _NOISE_MULTIPLE * median_low(history))
            self.in_doubt = len(history) == 1 and self.threshold > self.stable
