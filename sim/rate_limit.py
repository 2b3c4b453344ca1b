"""AMD's limit on a group's memory traffic, which all its cores in one L3 domain share."""

from dataclasses import dataclass, field

from ..models.parsing.units import LINE_BYTES, NS_PER_SECOND

_LARGEST_STEP = 2


@dataclass
class RateLimit:
    """It spaces each core's requests, and corrects that spacing by the traffic that results."""

    bytes_per_second: float
    tenants: tuple[str, ...]
    cores: int
    delay_ns: float = field(init=False, compare=False)

    def __post_init__(self) -> None:
        self.delay_ns = self.cores * self._line_ns  # right if all read at once

    @property
    def _line_ns(self) -> float:
        return LINE_BYTES * NS_PER_SECOND / self.bytes_per_second

    def follow(self, memory_lines: float, elapsed_ns: int) -> None:
        share_used = memory_lines * self._line_ns / elapsed_ns
        step = min(max(share_used, 1 / _LARGEST_STEP), _LARGEST_STEP)
        self.delay_ns = max(self.delay_ns * step, self._line_ns)
