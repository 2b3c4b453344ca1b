"""Workloads that are made of other workloads, run side by side."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf
from typing import Annotated, Self

from pydantic import PlainValidator, SerializeAsAny, ValidationInfo, model_validator

from ...models import _native
from ...models.keys import key_for
from ...models.parsing.settings import BadKey, Settings, within
from ...models.parsing.units import SMALL_PAGE_BYTES, Share
from ...models.platform import Platform
from ..catalog import parse_workload
from ..translation import PageVisits
from ..workload import MOST_BYTES, Lap, Lines, Mapping, StreamSetup, StreamWorkload, Workload
from .patterns import Generated
from .profile import Profile

MOST_PARTS = 64
PACE_FIELDS = "loads_in_flight", "own_stalls_per_instruction"


class Composite(StreamWorkload):
    """All its parts lie in one mapping."""

    copies: bool = False
    """Whether each core has memory of its own, as separate programs have."""

    @property
    @abstractmethod
    def total_bytes(self) -> int: ...

    def mappings(self, cores: int) -> list[Mapping]:
        if self.copies:
            return [Mapping(self.total_bytes, shared=False)] * cores
        return [Mapping(self.total_bytes, shared=cores > 1)]


class Mixed(Composite):
    """Its parts lie end to end, and take turns."""

    @abstractmethod
    def shares(self) -> Sequence[tuple[StreamWorkload, float]]:
        """Each part, with its share of the instructions."""

    @property
    def total_bytes(self) -> int:
        return sum(_pages(part) for part, _ in self.shares()) * SMALL_PAGE_BYTES

    def survey(self, cores: int, key: int) -> list[Lines]:
        return [
            replace(lines, offsets_bytes=lines.offsets_bytes + first_page * SMALL_PAGE_BYTES)
            for part, _, first_page in self._laid_out()
            for lines in part.survey(1, key_for(key, first_page))
        ]

    @property
    def lap_instructions(self) -> float:
        return min(part.lap_instructions / share for part, share in self.shares())

    @property
    def laps(self) -> list[Lap]:
        return [
            Lap(lap.instructions / share, lap.lines)
            for part, share in self.shares()
            for lap in part.laps
        ]

    def needs_every_set(self, cores: int) -> bool:
        """Cores that go round one buffer drift until they meet. A sample's noise in their other
        parts would make them meet too soon."""
        return self.lap_instructions < inf and cores > 1 and not self.copies

    def page_visits(self, page_bytes: int) -> list[PageVisits]:
        return [
            visits.scaled(share)
            for part, share in self.shares()
            for visits in part.page_visits(page_bytes)
        ]

    def streams(
        self, pages: _native.Pages, cores: int, key: int, setup: StreamSetup
    ) -> list[_native.Stream]:
        by_part = []
        for part, share, first_page in self._laid_out():
            own_pages = _native.LaterPages(pages, first_page)
            streams = part.streams(
                own_pages, cores, key_for(key, first_page), setup.for_part(share)
            )
            loads = part.loads_in_flight if part.loads_in_flight > 1 else 0
            by_part.append([_native.MixPart(each, first_page, share, loads) for each in streams])
        return [_native.Mix(list(parts)) for parts in zip(*by_part, strict=True)]

    def _laid_out(self) -> Iterator[tuple[StreamWorkload, float, int]]:
        first_page = 0
        for part, share in self.shares():
            yield part, share, first_page
            first_page += _pages(part)


def buffer_bytes(part: Workload) -> int:
    return part.mappings(1)[0].size_bytes


def _pages(part: Workload) -> int:
    return -(-buffer_bytes(part) // SMALL_PAGE_BYTES)


def _parse_ingredient(written: object, info: ValidationInfo) -> StreamWorkload:
    """It has to be endless, and in one buffer."""
    part = parse_workload(written, info)
    if not isinstance(part, Generated | Profile | Mixed):
        raise BadKey("kind", "cannot go here; allowed: a generated workload, a profile or a mix")
    if isinstance(part, Mixed) and part.copies:
        raise BadKey("copies", "belongs to the outermost workload")
    if part.demand_per_second:
        raise BadKey("demand", "belongs to the outermost workload")
    return part


Ingredient = SerializeAsAny[Annotated[StreamWorkload, PlainValidator(_parse_ingredient)]]


class Part(Settings):
    share: Annotated[Share, within(1e-6, 1, "above 0, and up to 100%")] | None = None
    """Its share of the instructions."""
    workload: Ingredient
    """A generated workload, a profile or a mix."""


class Mix(Mixed):
    """Interleaves other workloads, each in its own memory and with a share of the instructions."""

    kind: str = "mix"
    parts: tuple[Part, ...]
    """What it interleaves."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not 1 <= len(self.parts) <= MOST_PARTS:
            raise BadKey("parts", f"has {len(self.parts)}; allowed: 1 to {MOST_PARTS}")
        shares = [share for _, share in self.shares()]
        if min(shares) < 1e-6 or abs(sum(shares) - 1) > 0.011:
            raise BadKey("parts", "shares must add up to 100%; parts with none split the rest")
        if self.total_bytes > MOST_BYTES:
            raise BadKey("parts", "take more than 64GiB together, which is the limit")
        return self

    def shares(self) -> list[tuple[StreamWorkload, float]]:
        given = [part.share for part in self.parts if part.share]
        rest = (1 - sum(given)) / max(len(self.parts) - len(given), 1)
        return [(part.workload, part.share or rest) for part in self.parts]

    def check_files(self) -> None:
        for part in self.parts:
            part.workload.check_files()

    def fitted_to(self, platform: Platform) -> Self:
        """Its own `parallel` and `stalls` replace those of its parts, but not a profile's `cpi`."""
        own = {
            name: getattr(self, name)
            for name in PACE_FIELDS
            if getattr(self, name) != StreamWorkload.model_fields[name].default
        }
        fitted = [(p.model_copy(update=own).fitted_to(platform), s) for p, s in self.shares()]
        changes = {
            "parts": tuple(Part.model_construct(share=s, workload=part) for part, s in fitted),
            "own_stalls_per_instruction": sum(p.own_stalls_per_instruction * s for p, s in fitted),
        }
        return self.model_copy(update=changes)
