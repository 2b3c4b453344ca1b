"""Overwriting a core's branch target buffer with unconditional jumps (Han, Yu and Baek)."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from math import isfinite

from ....models import RunError, _native

_SHORT_JUMP, _TRAP, _RETURN = b"\xeb", b"\xcc", b"\xc3"
_JUMP_BYTES = 2
_JUMPS = range(512, 8704 + 1, 512)
_DISTANCES_BYTES = 2, 4, 8, 16, 32, 64
_RUNS = 100


@dataclass(frozen=True)
class JumpChain:
    """The default is the paper's best, on Broadwell."""

    jumps: int = 4608
    distance_bytes: int = 16
    entries_filled: float | None = None  # jumps that the front end foresaw, if that was counted

    def code(self) -> bytes:
        gap_bytes = self.distance_bytes - _JUMP_BYTES
        return (_SHORT_JUMP + bytes([gap_bytes]) + _TRAP * gap_bytes) * self.jumps + _RETURN

    def loaded(self) -> _native.MachineCode:
        try:
            return _native.MachineCode(self.code())
        except RuntimeError as error:
            raise RunError(f"the sanitizer's jump chain cannot be loaded: {error}") from None


def best_chain(take_resteers: Callable[[], float]) -> JumpChain:
    """`take_resteers` gives this thread's front-end resteers since it was last called."""
    tried = []
    for jumps, distance_bytes in product(_JUMPS, _DISTANCES_BYTES):
        code = JumpChain(jumps, distance_bytes).loaded()
        code.run(1)
        take_resteers()
        code.run(_RUNS)
        if isfinite(resteers := take_resteers()):
            tried.append(JumpChain(jumps, distance_bytes, jumps - resteers / _RUNS))
    best = max(tried, key=lambda each: each.entries_filled or 0, default=JumpChain())
    # No buffer holds the longest and densest chains: if all seem to fit, the counter is dead.
    return best if any(each.entries_filled != each.jumps for each in tried) else JumpChain()
