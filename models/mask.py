"""Way masks, without the bit arithmetic."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from operator import index
from typing import Any, Self

from pydantic_core import CoreSchema

from .parsing.units import text_schema


@dataclass(frozen=True, slots=True)
class WayMask:
    """A set of LLC ways; bit i is way i."""

    bits: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "bits", index(self.bits))  # a policy may compute it with NumPy

    @classmethod
    def span(cls, first: int, ways: int) -> Self:
        """`ways` ways, from way `first` upward."""
        if first < 0 or ways < 0:
            raise ValueError(f"no mask has {ways} ways starting at way {first}")
        return cls(((1 << ways) - 1) << first)

    @classmethod
    def parse(cls, written: object) -> Self:
        """Reads `0x600`, `0b110` or `7ff`. Bare digits could be decimal or hex, and are refused."""
        if isinstance(written, WayMask):
            return cls(written.bits)
        if isinstance(written, int) and written >= 0:
            return cls(written)
        text = str(written).strip().lower()
        if re.fullmatch(r"\d{2,20}", text) and int(text) > 9:
            raise ValueError(f"could be hex or decimal; write 0x{text} or {int(text):#x}")
        if re.fullmatch(r"0b[01]{1,64}", text):
            return cls(int(text, 2))
        if re.fullmatch(r"(0x)?[0-9a-f]{1,16}", text):
            return cls(int(text, 16))
        raise ValueError("expected a mask in hex, such as 0x600")

    @property
    def ways(self) -> int:
        """How many ways it holds."""
        return self.bits.bit_count()

    @property
    def first(self) -> int:
        return (self.bits & -self.bits).bit_length() - 1

    @property
    def last(self) -> int:
        return self.bits.bit_length() - 1

    @property
    def contiguous(self) -> bool:
        return not self.bits or self.ways == self.last - self.first + 1

    def overlaps(self, other: "WayMask") -> bool:
        return bool(self.bits & other.bits)

    def __and__(self, other: "WayMask") -> "WayMask":
        return WayMask(self.bits & other.bits)

    def __or__(self, other: "WayMask") -> "WayMask":
        return WayMask(self.bits | other.bits)

    def __sub__(self, other: "WayMask") -> "WayMask":
        return WayMask(self.bits & ~other.bits)

    def __bool__(self) -> bool:
        return bool(self.bits)

    def __iter__(self) -> Iterator[int]:
        return (way for way in range(self.last + 1) if self.bits >> way & 1)

    def __str__(self) -> str:
        return f"{self.bits:#05x}"

    def __repr__(self) -> str:
        return f"WayMask({self})"

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> CoreSchema:
        return text_schema(cls.parse)


def widest_run(ways: WayMask) -> WayMask:
    """The longest contiguous part, and of those the highest."""
    bits, length = ways.bits, 1
    while bits & bits >> 1:
        bits, length = bits & bits >> 1, length + 1
    return WayMask.span(bits.bit_length() - 1, length) if bits else ways
