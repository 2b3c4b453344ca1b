"""Whole numbers written as one, a range or a set."""

import re
from typing import Annotated

from pydantic import BeforeValidator

_PART = re.compile(r"(\d{1,4})%?(?:(?:-|\N{EN DASH}|\.\.)(\d{1,4})%?(?::([1-9]\d{0,3})%?)?)?")


def parse_numbers(written: object) -> tuple[int, ...]:
    """`2`, `2-4`, `10-100:30` for a range in steps, `1,2,3,12`, or a list of such. Ascending."""
    text = ",".join(map(str, written)) if isinstance(written, list | tuple) else str(written)
    numbers: set[int] = set()
    for part in text.split(",", 4096):
        match = _PART.fullmatch(re.sub(r"(?<!\d)\s+|\s+(?!\d)", "", part))
        if not match or not 0 < int(match[1]) <= int(match[2] or match[1]):
            raise ValueError("expected numbers above 0, such as 2, 2-4, 10-100:30 or 1,2,3,12")
        numbers.update(range(int(match[1]), int(match[2] or match[1]) + 1, int(match[3] or 1)))
    return tuple(sorted(numbers))


Numbers = Annotated[tuple[int, ...], BeforeValidator(parse_numbers)]
