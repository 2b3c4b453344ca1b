"""A workload that turns into another as time passes."""

from collections.abc import Iterator
from itertools import cycle
from random import Random
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from ...models import Duration, _native
from ...models.keys import key_for
from ...models.parsing.settings import BadKey, Settings, within
from ...models.platform import Platform
from ..translation import PageVisits
from ..workload import Lap, Lines, StreamSetup
from . import patterns
from .mix import MOST_PARTS, PACE_FIELDS, Composite, Ingredient, buffer_bytes

_Length = Annotated[Duration, within(10**6, 10**16, "1ms or more")]


def _as_list(written: object) -> object:
    return written if isinstance(written, list | tuple) and written else [written]


class Phase(Settings):
    lengths: Annotated[tuple[_Length, ...], BeforeValidator(_as_list)] = Field(alias="length")
    """A time, or a list of times from which one is drawn."""
    workload: Ingredient = Field(default_factory=lambda: patterns.Random(size=64))
    """A generated workload, a profile or a mix. Without one, the core spins inside L1."""


class Phases(Composite):
    """Runs other workloads one after another in the same memory, round and round."""

    is_uniform = False

    kind: str = "phases"
    phases: tuple[Phase, ...]
    """In order. The first is the one that runs now."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not 1 <= len(self.phases) <= MOST_PARTS:
            raise BadKey("phases", f"has {len(self.phases)}; allowed: 1 to {MOST_PARTS}")
        if self.loads_in_flight != 1 or self.own_stalls_per_instruction:
            raise BadKey("phases", "`parallel` and `stalls` belong to each phase's workload")
        return self

    @property
    def is_steady(self) -> bool:
        return False

    @property
    def schedule(self) -> tuple[tuple[Duration, ...], ...]:
        """An event that leaves this as it is does not start the phases again."""
        return tuple(phase.lengths for phase in self.phases)

    def lengths_in_turn(self, seed: int, tenant: str) -> Iterator[Duration]:
        """Of each phase, without end."""
        chance = Random(key_for(seed, tenant, "phases"))
        return (lengths[int(chance.random() * len(lengths))] for lengths in cycle(self.schedule))

    def after(self, ended_phases: int) -> Self:
        first = ended_phases % len(self.phases)
        return self._running(self.phases[first:] + self.phases[:first])

    def fitted_to(self, platform: Platform) -> Self:
        fitted = (
            phase.model_copy(update={"workload": phase.workload.fitted_to(platform)})
            for phase in self.phases
        )
        return self._running(tuple(fitted))

    def check_files(self) -> None:
        for phase in self.phases:
            phase.workload.check_files()

    @property
    def total_bytes(self) -> int:
        return max(buffer_bytes(phase.workload) for phase in self.phases)

    @property
    def lap_instructions(self) -> float:
        return self.phases[0].workload.lap_instructions

    @property
    def laps(self) -> list[Lap]:
        return self.phases[0].workload.laps

    def survey(self, cores: int, key: int) -> list[Lines]:
        return [lines for phase in self.phases for lines in phase.workload.survey(1, key)]

    def needs_every_set(self, cores: int) -> bool:
        sharers = 1 if self.copies else cores
        return any(phase.workload.needs_every_set(sharers) for phase in self.phases)

    def page_visits(self, page_bytes: int) -> list[PageVisits]:
        return self.phases[0].workload.page_visits(page_bytes)

    def streams(
        self, pages: _native.Pages, cores: int, key: int, setup: StreamSetup
    ) -> list[_native.Stream]:
        return self.phases[0].workload.streams(pages, cores, key, setup)

    def _running(self, phases: tuple[Phase, ...]) -> Self:
        changes = {name: getattr(phases[0].workload, name) for name in PACE_FIELDS}
        return self.model_copy(update={"phases": phases, **changes})
