"""What every workload tells the machine that runs it."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ..models import _native
from ..models.settings import Settings, within

Addresses = NDArray[np.uint64]


@dataclass(frozen=True)
class Lines:
    """Lines that behave alike, of which a sampled run must keep a fair share."""

    offsets_bytes: Addresses  # a line may repeat, once for each access to it
    least_kept: int = 64


class Workload(Settings):
    """A subclass with a `kind` default, in any file of this package, is a new workload."""

    does_io: ClassVar[bool] = False

    kind: str

    def mapped_bytes(self, cores: int) -> int:
        """The size of its memory, or 0 if it maps pages as it meets them."""
        return 0

    def survey(self, cores: int, key: int) -> list[Lines]:
        """The lines that it uses past L1, or a large part of them."""
        raise NotImplementedError


class StreamWorkload(Workload):
    """A workload that each core runs as fast as it can."""

    cores_share_memory: ClassVar[bool] = True

    loads_in_flight: Annotated[float, within(1, 64)] = Field(1, alias="parallel")
    own_stalls_per_instruction: Annotated[float, within(0, 100)] = Field(0, alias="stalls")

    @property
    def ends(self) -> bool:
        return False

    def streams(
        self, pages: _native.Pages, cores: int, key: int, sampled: bool
    ) -> list[_native.Stream]:
        """One stream for each of the cores that share `pages`."""
        raise NotImplementedError
