"""Quantities as people write them, and the field types that read and write them."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, PlainSerializer, PlainValidator
from pydantic_core import CoreSchema, core_schema

LINE_BYTES = 64
SMALL_PAGE_BYTES = 4096
KIB, MIB, GIB = 2**10, 2**20, 2**30
NS_PER_SECOND = 10**9

_QUANTITY = re.compile(
    r"(-?(?:\d[\d_]{0,29}(?:\.\d{0,30})?|\.\d{1,30})(?:[eE][-+]?\d\d?)?)\s*(\S*)"
)
_SIZE_UNITS = {"": 1, "b": 1, "bytes": 1} | {
    prefix + suffix: 1024 ** (power + 1)
    for power, prefix in enumerate("kmgt")
    for suffix in ("", "b", "i", "ib")
}
_TIME_UNITS = {"h": 3600 * 10**9, "min": 60 * 10**9, "s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_TIME_ALIASES = {"sec": 10**9, "\N{MICRO SIGN}s": 10**3, "\N{GREEK SMALL LETTER MU}s": 10**3}
_DECIMAL_PREFIXES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_BIT_RATE_UNITS = {
    prefix + suffix: scale
    for prefix, scale in _DECIMAL_PREFIXES.items()
    for suffix in ("bps", "b/s", "bit/s")
}


def _scaled(value: object, units: Mapping[str, int | Decimal], expected: str) -> Decimal:
    match = _QUANTITY.fullmatch(str(value).strip())
    if not match or match[2].lower() not in units:
        raise ValueError(f"expected {expected}")
    return Decimal(match[1].replace("_", "")) * units[match[2].lower()]


def _in_largest_unit(amount: int, units: Mapping[str, int]) -> str:
    name = next(name for name, scale in units.items() if amount % scale == 0)
    return f"{amount // units[name]}{name}"


def parse_size(value: object) -> int:
    """Bytes. MB means MiB, as in pqos and the papers."""
    return int(_scaled(value, _SIZE_UNITS, "a size such as 1500B, 32KiB or 8MiB"))


def format_size(size_bytes: int) -> str:
    return _in_largest_unit(size_bytes, {"GiB": GIB, "MiB": MIB, "KiB": KIB, "B": 1})


def parse_bit_rate(value: object) -> float:
    """Bits per second, with decimal prefixes. A capital B means bytes."""
    text = str(value).strip()
    if text.endswith(("BPS", "B/S")):
        raise ValueError("could be bits or bytes; write Gbps for bits or GB/s for bytes")
    bits = _scaled(text, _BIT_RATE_UNITS, "a rate such as 40Gbps, 500Mb/s or 5GB/s")
    return float(bits * 8 if text.endswith(("B/s", "Bps")) else bits)


def parse_bytes_per_second(value: object) -> float:
    """Those who write no capitals mean bits for a link, but may mean either here."""
    if re.search(r"[mgt]b/s$", str(value).strip()):
        raise ValueError("could be bits or bytes; write Gbps for bits or GB/s for bytes")
    return parse_bit_rate(value) / 8


def parse_per_second(value: object) -> float:
    units = {p + per: scale for p, scale in _DECIMAL_PREFIXES.items() for per in ("", "/s")}
    return float(_scaled(value, units, "a number a second, such as 150, 450k or 1.2M/s"))


def _parse_hertz(value: object) -> float:
    return float(_scaled(value, {"ghz": 10**9, "mhz": 10**6}, "a frequency such as 2.3GHz"))


def _parse_count(value: object) -> int:
    number = _scaled(value, {"": 1}, "a whole number")
    if number != int(number):
        raise ValueError("expected a whole number")
    return int(number)


def _parse_share(value: object) -> float:
    share = _scaled(value, {"": 1, "%": Decimal("0.01")}, "a share such as 0.25 or 25%")
    if not 0 <= share <= 1:
        raise ValueError("allowed: 0 to 1, or 0% to 100%")
    return float(share)


def _parse_percent(value: object) -> int:
    percent = _scaled(value, {"": 1, "%": 1}, "a percentage such as 50%")
    if percent != int(percent):
        raise ValueError("expected a whole percentage such as 50%")
    return int(percent)


class Duration(int):
    """Whole nanoseconds, written with a unit: `Duration("100ms")`."""

    def __new__(cls, written: "str | Duration") -> Self:
        if isinstance(written, Duration) or str(written).strip() == "0":
            return cls.from_ns(int(written))
        expected = "a time with a unit, such as 50us, 100ms, 20s, 5min or 1h"
        time_ns = _scaled(written, _TIME_UNITS | _TIME_ALIASES, expected)
        if not 0 <= time_ns <= 1000 * _TIME_UNITS["h"]:
            raise ValueError("allowed: 0s to 1000h")
        return cls.from_ns(round(time_ns))

    @classmethod
    def from_ns(cls, time_ns: int) -> Self:
        return int.__new__(cls, time_ns)

    @property
    def seconds(self) -> float:
        return self / NS_PER_SECOND

    def __str__(self) -> str:
        return _in_largest_unit(int(self), _TIME_UNITS) if self else "0s"

    def __repr__(self) -> str:
        return f"Duration({str(self)!r})"

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (str(self),)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> CoreSchema:
        return text_schema(cls)


def text_schema(parse: Any) -> CoreSchema:
    """For a type that is read by `parse` and written by `str`."""
    return core_schema.no_info_plain_validator_function(
        parse,
        json_schema_input_schema=core_schema.str_schema(),
        serialization=core_schema.plain_serializer_function_ser_schema(str, when_used="json"),
    )


def _written(write: Any) -> PlainSerializer:
    return PlainSerializer(write, return_type=str, when_used="json")


Bytes = Annotated[int, BeforeValidator(parse_size), _written(format_size)]
BitsPerSecond = Annotated[
    float, BeforeValidator(parse_bit_rate), _written(lambda rate: f"{rate / 1e9:.15g}Gbps")
]
BytesPerSecond = Annotated[
    float,
    BeforeValidator(parse_bytes_per_second),
    _written(lambda rate: f"{rate / 1e9:.15g}GB/s"),
]
Hertz = Annotated[
    float, BeforeValidator(_parse_hertz), _written(lambda hertz: f"{hertz / 1e9:.15g}GHz")
]
PerSecond = Annotated[float, BeforeValidator(parse_per_second)]
Count = Annotated[int, BeforeValidator(_parse_count)]
Share = Annotated[float, BeforeValidator(_parse_share)]
Percent = Annotated[int, BeforeValidator(_parse_percent), _written("{}%".format)]


def _parse_bandwidth(written: object) -> int | float:
    is_rate = isinstance(written, str) and written.strip().lower().endswith(("/s", "bps"))
    return parse_bytes_per_second(written) if is_rate else _parse_percent(written)


def _write_bandwidth(limit: int | float) -> str:
    return f"{limit}%" if isinstance(limit, int) else f"{limit / 1e9:.15g}GB/s"


Bandwidth = Annotated[
    int | float,
    PlainValidator(_parse_bandwidth, json_schema_input_type=str),
    _written(_write_bandwidth),
]
"""An MBA setting in per cent if it is an int, and else bytes a second."""
