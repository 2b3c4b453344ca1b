"""A latency-critical service: requests that arrive open-loop and look up values."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Literal, Self, get_args

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from ...models import Duration, _native
from ...models.parsing.settings import BadKey, ExistingFile, added_key, any_case, within
from ...models.parsing.units import GIB, KIB, LINE_BYTES, MIB, Bytes, Count, PerSecond, Share
from ...models.platform import Platform
from ..translation import PageVisits, Translation, zipf_share_up_to, zipf_visits
from ..workload import Device, Lines, Mapping, SetCounts
from .device import DeviceWorkload, Touch, lines_in
from .load_curve import LoadCurve, diurnal, parse_load
from .load_file import read_loads

Arrivals = Literal["poisson", "constant"]
Load = Annotated[float, BeforeValidator(parse_load)]

_SURVEYED_LINES = 2**16
_LEAST_KEPT_KEYS = 64
_LEAST_VALUES_IN_L2, _LEAST_OF_A_SMALL_STORE = 16, 64
_SMALL_STORE_L2S = 64  # the L2s of a socket may nearly hold such a store
_LEAST_BUFFERS = 1024
_POPULARITY_BANDS = 48
_MOST_PIECE_LOOKUPS, _MOST_PIECE_LINES = 64, 2048
_MOST_SPARED_TRANSFERS = 0.15  # to lose so many costs about 1 % of the IPC


def _parse_load_or_shape(written: object) -> float | str:
    if str(written).strip().lower() == "diurnal":
        return "diurnal"
    if str(written).strip()[:1].isalpha():
        raise ValueError("expected a share of `rate` such as 50%, or diurnal; a file is `file`")
    return parse_load(written)


class Service(DeviceWorkload):
    """Requests queue for the tenant's cores; each reads an index and then a Zipf-chosen value."""

    usual_priority = "critical"

    kind: str = "service"
    peak_per_second: Annotated[PerSecond, within(0.001, 2e7, "0.001 to 20M a second")] = Field(
        alias="rate"
    )
    """Requests a second at full load."""
    load: Annotated[float | Literal["diurnal"], BeforeValidator(_parse_load_or_shape)] = 1.0
    """A share of `rate`, or `diurnal` for a cosine between `low` and `high`."""
    day: Annotated[Duration, within(100_000, 10**16, "100us or more")] = Duration("6min")
    """The period of a diurnal load."""
    low: Load = 0.2
    """Its lowest load, at which it starts."""
    high: Load = 0.9
    """Its highest load."""
    file: ExistingFile | None = None
    """In place of `load`: a CSV file of the load over time."""
    arrivals: Annotated[Arrivals, any_case(*get_args(Arrivals))] = "poisson"
    """How requests are spaced."""
    most_waiting: Annotated[Count, within(1, 2**20)] = Field(1024, alias="queue")
    """Requests that may wait. More are dropped."""

    work_cycles: Annotated[float, within(1, 10**11)] = Field(2000, alias="work")
    """Cycles of computing for each request."""
    variation: Share = 0
    """The standard deviation of a request's size, as a share of it. 100% is exponential."""
    lookups: Annotated[Count, within(0, 10**8)] = 1
    """Keys that each request looks up."""
    lookups_in_flight: Annotated[float, within(0.5, 64)] = added_key(1, alias="parallel")
    """Lookups that overlap. Below 1, each waits for longer than the platform's latencies."""
    size_bytes: Annotated[Bytes, within(LINE_BYTES, 64 * GIB, "64B to 64GiB")] = Field(alias="size")
    """Of all the values together."""
    value_bytes: Annotated[Bytes, within(1, MIB, "1B to 1MiB")] = Field(64, alias="value")
    """The size of one value."""
    exponent: Annotated[float, within(0, 2)] = 0.99
    """The skew of the keys' popularity. 0 is uniform."""
    write_share: Share = Field(0, alias="writes")
    """The share of lookups that rewrite their value."""
    packet_bytes: Annotated[Bytes, within(1, 64 * KIB, "1B to 64KiB")] | None = Field(
        None, alias="packet"
    )
    """If given, each request arrives by DDIO in a packet of this size."""
    touch: Annotated[Touch, any_case(*get_args(Touch))] = "all"
    """How much of that packet the core reads."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.value_bytes > self.size_bytes:
            raise BadKey("value", "is larger than `size`, which is all values together")
        if self.file and self.load != 1:
            raise BadKey("load", "give load or file, not both")
        if self.low > self.high:
            raise BadKey("low", "is above `high`")
        return self

    @property
    def data_lines(self) -> int:
        return lines_in(self.packet_bytes or 0)

    @property
    def device(self) -> Device | None:
        return super().device if self.packet_bytes else None

    def unmet_needs(self) -> dict[str, str]:
        needs: dict[str, str] = {}
        if self.load != "diurnal":
            needs |= dict.fromkeys(("day", "low", "high"), "without `load: diurnal`")
        if not self.packet_bytes:
            needs |= dict.fromkeys(("touch", "device_socket", "ddio"), "without `packet`")
        return needs

    @property
    def full_load_per_second(self) -> float:
        return self.peak_per_second

    def page_visits(self, page_bytes: int) -> list[PageVisits]:
        """For each lookup, which here stands in for an instruction: the index, and a value."""
        index_bytes = -(-self._keys // _native.KEYS_PER_INDEX_LINE) * LINE_BYTES
        index = zipf_visits(self._keys, self.exponent, index_bytes, page_bytes, 1)
        return index + self._value_visits(page_bytes)

    def page_walks(self, tlb: Translation) -> tuple[float, float]:
        """For each lookup: those that it waits for, and those for its value's further pages."""
        everything, values = (
            tlb.misses_per_instruction(visits(tlb.page_bytes))[1]
            for visits in (self.page_visits, self._value_visits)
        )
        further = values * (1 - 1 / self._pages_touched(tlb.page_bytes))
        return everything - further, further

    def _value_visits(self, page_bytes: int) -> list[PageVisits]:
        pages_each = max(self.size_bytes / page_bytes / self._keys, 1)
        rate = self._pages_touched(page_bytes) / pages_each
        by_key = zipf_visits(self._keys, self.exponent, self.size_bytes, page_bytes, rate)
        return [replace(each, pages=each.pages * pages_each) for each in by_key]

    def _pages_touched(self, page_bytes: int) -> float:
        """By a value, which may start at any line of a page."""
        return 1 + (self.value_lines - 1) * LINE_BYTES / page_bytes

    def hit_chance(self, earlier_lookups: float) -> float:
        """That a lookup's key was among so many earlier ones."""
        ranks = np.geomspace(1, self._keys, _POPULARITY_BANDS)
        up_to = [zipf_share_up_to(self._keys, self.exponent, rank) for rank in ranks]
        shares, keys = np.diff(up_to, prepend=0), np.diff(ranks, prepend=0) + 1e-9
        return float(-shares @ np.expm1(-earlier_lookups * shares / keys))

    def spared_transfers(self, lookups: float, cores: int) -> float:
        """The share of lookups that need no line from a core that rewrote it, because they come
        in runs of so many on one core."""
        return self.hit_chance(lookups / 2) * min(self.write_share * cores, 1) * (cores > 1)

    def needs_every_set(self, cores: int) -> bool:
        """A sample keeps too few of a request's lookups for them to spare each other."""
        lookups = min(self.lookups, self.piece_lookups)
        return self.spared_transfers(lookups, cores) > _MOST_SPARED_TRANSFERS

    @property
    def _keys(self) -> int:
        return max(self.size_bytes // (self.value_lines * LINE_BYTES), 1)

    @property
    def value_lines(self) -> int:
        return lines_in(self.value_bytes)

    @property
    def piece_lookups(self) -> int:
        """The most that reach the caches at one instant. A longer request is cut into pieces."""
        return min(max(_MOST_PIECE_LINES // self.value_lines, 1), _MOST_PIECE_LOOKUPS)

    @property
    def is_steady(self) -> bool:
        return not self.file and self.load != "diurnal"

    def load_curve(self) -> LoadCurve:
        if self.file:
            return read_loads(self.file, self.peak_per_second)
        if self.load == "diurnal":
            return diurnal(self.day, self.low, self.high)
        return LoadCurve((0,), (self.load,))

    def check_files(self) -> None:
        self.load_curve()

    def mappings(self, cores: int) -> list[Mapping]:
        """The store, and then any buffers for requests."""
        store_lines = -(-self._keys // _native.KEYS_PER_INDEX_LINE) + self._keys * self.value_lines
        buffer_lines = max(self.most_waiting, _LEAST_BUFFERS) * self.data_lines
        return [Mapping(n * LINE_BYTES, shared=True) for n in (store_lines, buffer_lines) if n]

    def survey(self, cores: int, key: int) -> list[Lines]:
        surveys = []
        unit_lines = self.value_lines, self.data_lines
        for index, mapping in enumerate(self.mappings(cores)):
            least_kept = min(_LEAST_KEPT_KEYS * unit_lines[index], _SURVEYED_LINES)
            end_bytes = min(mapping.size_bytes, max(_SURVEYED_LINES, 32 * least_kept) * LINE_BYTES)
            if not _native.fits_l1(mapping.size_bytes, LINE_BYTES):
                offsets = np.arange(0, end_bytes, LINE_BYTES, dtype=np.uint64)
                surveys.append(Lines(offsets, index, least_kept))
        return surveys

    def count_by_set(
        self, cores: int, key: int, frames: Sequence[_native.Frames], platform: Platform, ns: float
    ) -> Iterator[SetCounts]:
        """A sampled store keeps its values whole, so they must stay small beside the caches. Where
        the L2s nearly hold it, the chance of a few values decides how much overflows."""
        yield from super().count_by_set(cores, key, frames, platform, ns)
        is_small = self.size_bytes < _SMALL_STORE_L2S * platform.l2.size_bytes
        values = _LEAST_OF_A_SMALL_STORE if is_small else _LEAST_VALUES_IN_L2
        l2_lines = np.full(platform.l2.sets, float(platform.l2.ways))
        yield SetCounts(l2_lines, values * max(self.value_lines, self.data_lines))
