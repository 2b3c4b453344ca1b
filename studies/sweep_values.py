"""The values that a sweep tries, as people write them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from fnmatch import fnmatchcase
from itertools import islice
from typing import Any

from ..models import InputError

MOST_CELLS = 100_000

_NUMBER = r"(\d{1,18}(?:\.\d{1,9})?)"
_RANGE = re.compile(
    rf"{_NUMBER}\s*([^\d\s.]*)\s*\.\.\s*{_NUMBER}\s*([^\d\s.:]*)(?::(x?){_NUMBER})?"
)
_TOKEN = re.compile(r"""(?<!\w)"[^"]*"|(?<!\w)'[^']*'|.""", re.DOTALL)


def parse_vary(pairs: Iterable[str]) -> dict[str, str]:
    """From `KEY=VALUES`, as `--vary` takes them."""
    varied: dict[str, str] = {}
    for pair in pairs:
        key, equals, values = pair.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--vary {pair}: expected KEY=A,B,C or KEY=1..11")
        if key.strip() in varied:
            raise InputError(f"--vary {key.strip()} is given twice")
        varied[key.strip()] = values
    return varied


def values_of(key: str, written: str | Iterable[Any]) -> list[Any]:
    """Text is split at commas, and its ranges are spelt out: `1..4`, `2..10:2`, `1..64MiB:x2`."""
    if isinstance(written, str):
        _check_units(key, items := _split(key, written))
        written = (value for item in items for value in _expand(key, item))
    values = list(islice(written, MOST_CELLS + 1))
    if not 1 <= len(values) <= MOST_CELLS:
        count = "too many" if values else "no"
        raise InputError(f"{key} is given {count} values; allowed: 1 to {MOST_CELLS:,}")
    return list({str(value): value for value in values}.values())


def _split(key: str, text: str) -> list[str]:
    """Commas within brackets or quotes belong to a value."""
    items, depth = [""], 0
    for token in _TOKEN.findall(text):
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        if token == "," and not depth:
            items.append("")
        else:
            items[-1] += token
    if not (given := [item.strip() for item in items if item.strip()]):
        raise InputError(f"{key} is given no values; expected A,B,C or 1..11")
    return given


def _check_units(key: str, items: Sequence[str]) -> None:
    """In `256,512KiB` the first may be meant in KiB too, as in a range. In `500,1k` it is not."""
    *firsts, last = items
    found = re.fullmatch(rf"{_NUMBER}\s*([kmgt][a-z/]*)", last, re.IGNORECASE)
    are_bare = all(re.fullmatch(_NUMBER, each) for each in firsts)
    if found and are_bare and 0 < max(map(Decimal, firsts), default=0) < Decimal(found[1]):
        raise InputError(
            f"{key} = {','.join(items)}: the unit {found[2]} could be meant for every value; "
            "write it after each one that has it, or put the values in another order"
        )


def _expand(key: str, item: str) -> Iterator[str]:
    match = _RANGE.fullmatch(item)
    if not match:
        yield item
        return
    first, first_unit, last, unit, multiplies, step = match.groups()
    value, end, by = Decimal(first), Decimal(last), Decimal(step or 1)
    if first_unit not in ("", unit):
        raise InputError(f"{key} = {item}: both ends of a range need the same unit")
    if value > end or (value * by <= value if multiplies else not by):
        raise InputError(f"{key} = {item}: a range must rise, as 1..11, 2..10:2 and 1..64:x2 do")
    if not step and (end - value) % 1:
        raise InputError(f"{key} = {item}: give this range a step, as in 0.1..0.5:0.1")
    while value <= end:
        yield f"{value.normalize():f}{unit}"
        value = value * by if multiplies else value + by


def keys_beneath(varied: Iterable[str], fixed: Mapping[str, str]) -> dict[str, list[str]]:
    """Varying a key replaces all that is beneath it, so those of `--set` are set again."""
    patterns = [f"{key}.*" for key in varied if key != "policy"]
    return {k: [v] for k, v in fixed.items() if any(fnmatchcase(k, each) for each in patterns)}
