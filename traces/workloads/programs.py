"""Batch programs with a character of their own."""

from typing import Annotated

from pydantic import Field

from ...models import _native
from ...models.parsing.settings import within
from ...models.parsing.units import KIB, Bytes, Count, Share
from ..workload import Lap, StreamWorkload
from .mix import Mixed
from .patterns import Instructions, Strided, Sweep, Zipf


class _Descent(Zipf):
    def stream(self, settings: _native.GeneratorSettings) -> _native.Stream:
        return _native.descent_stream(settings)


class Tree(Mixed):
    """Searches a balanced binary tree, whose nodes are scattered, for random keys."""

    kind: str = "tree"
    nodes: Annotated[Count, within(64, 2**26)]
    """How many nodes the tree has."""
    node_bytes: Annotated[Bytes, within(16, KIB, "16B to 1KiB")] = Field(50, alias="node")
    """The size of a node."""
    instructions_per_node: Instructions = Field(12, alias="instructions")
    """For each node visited."""
    own_stalls_per_instruction: Annotated[float, within(0, 100)] = Field(0.6, alias="stalls")
    """Cycles for each instruction. Half the comparisons are mispredicted, at 15 cycles each."""

    def shares(self) -> list[tuple[StreamWorkload, float]]:
        size, work = self.nodes * self.node_bytes, self.instructions_per_node
        return [(_Descent(kind=self.kind, size=size, instructions=work, exponent=1), 1)]


class Matrices(Mixed):
    """Sweeps 3-D matrices in step, reading all but the last and writing the result to that."""

    kind: str = "matrices"
    side: Annotated[Count, within(4, 1024)]
    """The elements along each side."""
    count: Annotated[Count, within(1, 8)] = 3
    """How many matrices there are."""
    element_bytes: Annotated[Bytes, within(1, 8, "1B to 8B")] = Field(4, alias="element")
    """The size of an element."""
    instructions_per_element: Instructions = Field(1, alias="instructions")
    """For each element."""

    def shares(self) -> list[tuple[StreamWorkload, float]]:
        def matrix(is_result: bool) -> Strided:
            return Strided(
                size=self.side**3 * self.element_bytes,
                stride=self.element_bytes,
                writes=int(is_result),
                instructions=self.instructions_per_element,
            )

        return [(matrix(index + 1 == self.count), 1 / self.count) for index in range(self.count)]


class NonTemporal(Sweep):
    """Sweeps the buffer with stores that bypass the caches."""

    kind: str = "non-temporal"
    write_share: Share = Field(1, alias="writes")
    """Every access is a store."""

    @property
    def laps(self) -> list[Lap]:
        """It leaves no lines to come back to."""
        return []

    def stream(self, settings: _native.GeneratorSettings) -> _native.Stream:
        return _native.NonTemporal(_native.prefetched_walk_stream(settings))
