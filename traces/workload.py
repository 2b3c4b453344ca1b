"""What every workload tells the machine that runs it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import Annotated, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ..models import InputError, WayMask, _native
from ..models.parsing.settings import Settings, added_key, within
from ..models.parsing.units import GIB, LINE_BYTES, PerSecond
from ..models.platform import Platform
from ..models.tenant import Priority
from .translation import PageVisits, Translation

Addresses = NDArray[np.uint64]
MOST_BYTES = 64 * GIB
_MOST_CROWDED_SHARE = 0.25


@dataclass(frozen=True)
class Mapping:
    """One region of a workload's memory."""

    size_bytes: int  # 0 if it maps pages as it meets them
    shared: bool  # between cores, or with a device
    physical: bool = False  # its addresses are used as they are


@dataclass(frozen=True)
class Lines:
    """Lines that behave alike, of which a sampled run must keep a fair share."""

    offsets_bytes: Addresses  # a line may repeat, once for each access to it
    mapping: int = 0
    least_kept: int = 64
    slack_lines: int = 0  # by which the share kept may be off, scaled up, however few they are


@dataclass(frozen=True)
class SetCounts:
    """Such lines, counted by their L2 set."""

    by_set: NDArray[np.float64]
    least_kept: int = 64
    slack_lines: float = 0


@dataclass(frozen=True)
class Lap:
    """Once round a fixed route, by one core."""

    instructions: float
    lines: float


@dataclass(frozen=True)
class StreamSetup:
    """What a stream is told of the core that runs it. A real core needs none of it."""

    sampled: bool = False
    translation: Translation | None = None
    overlap: tuple[int, int] | None = None  # its window in instructions, and its L2 in lines

    def for_part(self, share: float) -> Self:
        return replace(self, translation=self.translation and self.translation.for_part(share))


@dataclass(frozen=True)
class Device:
    """One that writes into a workload's memory."""

    kind: str  # nic or disk
    socket: int | None = None  # None: the tenant's
    ddio_mode: str | None = None
    ddio_mask: WayMask | None = None


class Workload(Settings):
    """A subclass with a `kind` default, in any file of `workloads/`, is a new workload.

    What the rest of waylab needs to know of a kind, it asks through the members here.
    """

    does_io: ClassVar[bool] = False  # it has queues, and reports their latency and drops
    is_uniform: ClassVar[bool] = True  # any stretch of it is like any other
    usual_priority: ClassVar[Priority] = "best-effort"

    kind: str

    @property
    def is_switch(self) -> bool:
        return self.usual_priority == "switch"

    @property
    def switch(self) -> str | None:
        """The tenant that its packets pass through."""
        return None

    @property
    def device(self) -> Device | None:
        return None

    @property
    def uses_ddio(self) -> bool:
        return self.is_switch or self.device is not None

    @property
    def full_load_per_second(self) -> float | None:
        """What it is offered at a load of 100 %, if its load can vary."""
        return None

    @property
    def ring_descriptors(self) -> int | None:
        """In each of its NIC's receive rings."""
        return None

    def ring_buffer_bytes(self, cores: int) -> int:
        """What its NIC writes before it comes back to the same buffer."""
        return 0

    def with_ring_share(self, share: float) -> Self:
        return self

    def with_ddio_mode(self, mode: str | None) -> Self:
        return self

    def unmet_needs(self) -> dict[str, str]:
        """The fields that other keys leave without effect, each with the reason."""
        return {}

    def overlap_basis(self) -> str | None:
        """For a recording: whether its misses overlap as was `recorded`, or as is `assumed`."""
        return None

    def page_visits(self, page_bytes: int) -> list[PageVisits]:
        """Of one core, for its TLBs."""
        return []

    @property
    def ends(self) -> bool:
        return False

    @property
    def is_steady(self) -> bool:
        """Whether a fraction of a second shows all that it ever does."""
        return True

    def fitted_to(self, platform: Platform) -> Self:
        """As it is run, with whatever it works out from the platform."""
        return self

    def mappings(self, cores: int) -> list[Mapping]:
        return []

    def survey(self, cores: int, key: int) -> list[Lines]:
        """The lines that it uses past L1, or a large part of them."""
        return []

    def count_by_set(
        self, cores: int, key: int, frames: Sequence[_native.Frames], platform: Platform, ns: float
    ) -> Iterator[SetCounts]:
        """What a sample of the sets must represent, in a run of at most `ns`. `frames` are those
        of each mapping."""
        for lines in self.survey(cores, key):
            sets = l2_sets_of(frames[lines.mapping], lines.offsets_bytes, platform)
            by_set = np.bincount(sets, minlength=platform.l2.sets).astype(np.float64)
            yield SetCounts(by_set, lines.least_kept, lines.slack_lines)
            if self.does_io:
                continue
            # Where only some L2 sets overflow, their lines are all that the LLC ever sees.
            distinct = np.unique(lines.offsets_bytes // LINE_BYTES, return_index=True)[1]
            held = np.bincount(sets[distinct], minlength=platform.l2.sets)
            if 0 < (crowded := held > platform.l2.ways).mean() < _MOST_CROWDED_SHARE:
                yield SetCounts(by_set * crowded, lines.least_kept, lines.slack_lines)

    @property
    def laps(self) -> list[Lap]:
        return []

    def needs_every_set(self, cores: int) -> bool:
        return False

    def check_size(self, cores: int) -> None:
        """Raises InputError if its copies on so many cores are too large together."""

    def check_files(self) -> None:
        """Raises InputError for what can be found wrong with its files before a run."""


class StreamWorkload(Workload):
    """A workload that each core runs as fast as it can, in one mapping or in one each."""

    loads_in_flight: Annotated[float, within(1, 64)] = Field(1, alias="parallel")
    """Independent loads in flight. Dependent and prefetched loads are not affected."""
    own_stalls_per_instruction: Annotated[float, within(0, 100)] = Field(0, alias="stalls")
    """Cycles for each instruction that are lost to anything but the caches."""
    demand_per_second: Annotated[PerSecond, within(1e3, 1e11, "1k to 100G a second")] | None = (
        added_key(None, alias="demand")
    )
    """The instructions a second that each core has to run. It sleeps when it is ahead."""

    @property
    def lap_instructions(self) -> float:
        """In which a core goes once round its buffer, if it follows a fixed route."""
        return inf

    def check_size(self, cores: int) -> None:
        mappings = self.mappings(cores)
        if sum(mapping.size_bytes for mapping in mappings) > MOST_BYTES:
            raise InputError(f"its {len(mappings)} copies take more than 64GiB, which is the limit")

    def streams(
        self, pages: _native.Pages, cores: int, key: int, setup: StreamSetup
    ) -> list[_native.Stream]:
        """One stream for each of the cores that share `pages`."""
        raise NotImplementedError


def l2_sets_of(frames: _native.Frames, offsets: Addresses, platform: Platform) -> NDArray[np.intp]:
    return (frames.physical(offsets) // LINE_BYTES % platform.l2.sets).astype(np.intp)
