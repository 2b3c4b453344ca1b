"""Corrections of one number that settle, however steeply the counters follow it."""

from dataclasses import dataclass
from math import copysign, exp, inf
from typing import Self

_SHORTEST, _REGROWTH = 0.03, 1.3


@dataclass(frozen=True)
class Step:
    """In logarithms. One that turns back has passed the answer, so it goes half as far at most."""

    length: float = 0
    longest: float = inf

    def followed_by(self, wanted: float) -> Self:
        turns_back = wanted * self.length < 0
        longest = max(abs(self.length) / 2, _SHORTEST) if turns_back else _REGROWTH * self.longest
        return type(self)(copysign(min(abs(wanted), longest), wanted), longest)

    @property
    def scale(self) -> float:
        return exp(self.length)
