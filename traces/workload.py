"""What every workload tells the machine that runs it."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ..models import _native
from ..models.parsing.settings import Settings, within
from ..models.platform import Platform

Addresses = NDArray[np.uint64]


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


class Workload(Settings):
    """A subclass with a `kind` default, in any file of this package, is a new workload."""

    does_io: ClassVar[bool] = False

    kind: str

    @property
    def ends(self) -> bool:
        return False

    def fitted_to(self, platform: Platform) -> Self:
        """As it is run, with whatever it works out from the platform."""
        return self

    def mappings(self, cores: int) -> list[Mapping]:
        return []

    def survey(self, cores: int, key: int) -> list[Lines]:
        """The lines that it uses past L1, or a large part of them."""
        return []

    def check_files(self) -> None:
        """Raises InputError for what can be found wrong with its files before a run."""


class StreamWorkload(Workload):
    """A workload that each core runs as fast as it can, in one mapping or in one each."""

    loads_in_flight: Annotated[float, within(1, 64)] = Field(1, alias="parallel")
    own_stalls_per_instruction: Annotated[float, within(0, 100)] = Field(0, alias="stalls")

    def streams(
        self, pages: _native.Pages, cores: int, key: int, sampled: bool
    ) -> list[_native.Stream]:
        """One stream for each of the cores that share `pages`."""
        raise NotImplementedError
