"""Which LLC slice an address belongs to.

The form of the function, its file format and the 16-slice masks are from John D. McCalpin,
"Mapping Addresses to L3/CHA Slices in Intel Processors", ACELab TR-2021-03.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from ._native import SliceHash
from .errors import InputError
from .keys import key_for
from .parsing.text_table import read_lines
from .platform import Llc

_SKYLAKE_16_MASKS = [0x1B5F575400, 0x2EB5FAA800, 0x3CCCC93000, 0x31AEEB1000]
_STAND_IN_BITS = 12
_HIGHEST_ADDRESS_BIT = 37
_MOST_FILE_BYTES = 2**24


def slice_hash_for(llc: Llc) -> SliceHash:
    """Among the slices of one sub-NUMA node, which without clustering are all of them."""
    slices = llc.node_slices
    return read_slice_hash(llc.hash_file, slices) if llc.hash_file else built_in(slices)


def slice_hash_origin(llc: Llc) -> str:
    if llc.hash_file:
        return llc.hash_file.name
    return "measured on Skylake" if llc.node_slices == 16 else "generated stand-in"


@cache
def built_in(slices: int) -> SliceHash:
    """Skylake's function for 16 slices; for any other count, a balanced stand-in."""
    if slices in (1, 2, 4, 8, 16):
        return SliceHash(list(range(slices)), _SKYLAKE_16_MASKS[: slices.bit_length() - 1])
    order = sorted(range(2**_STAND_IN_BITS), key=lambda index: key_for("base", slices, index))
    above_base = (2 << _HIGHEST_ADDRESS_BIT) - (1 << (6 + _STAND_IN_BITS))
    masks = [key_for("mask", slices, bit) & above_base for bit in range(_STAND_IN_BITS)]
    return SliceHash([index % slices for index in order], masks)


def masks_beside(base_file: Path) -> Path:
    return base_file.with_name(base_file.name.replace("BaseSequence", "PermSelectMasks"))


def read_slice_hash(base_file: Path, slices: int) -> SliceHash:
    """Reads `BaseSequence_X.tbl` and the `PermSelectMasks_X.tbl` beside it."""
    masks_file = masks_beside(base_file)
    if masks_file == base_file or not masks_file.is_file():
        raise InputError(
            f"{base_file}: a slice hash is a BaseSequence_X.tbl with a PermSelectMasks_X.tbl "
            "beside it"
        )
    base = _numbers(base_file, int)
    if len(base).bit_count() != 1 or len(base) > 2**16:
        raise InputError(f"{base_file}: has {len(base)} entries, not a power of two up to 65536")
    if set(base) != set(range(slices)):
        raise InputError(
            f"{base_file}: names slices {min(base)} to {max(base)}, but the platform has "
            f"0 to {slices - 1}, and each must appear"
        )
    masks = _numbers(masks_file, lambda word: int(word, 16))[2:]
    if not 0 < len(masks) <= 16 or not all(0 <= mask < 2**64 for mask in masks):
        raise InputError(f"{masks_file}: expected two bit numbers, then up to 16 masks in hex")
    return SliceHash(base, masks)


def _numbers(file: Path, parse: Callable[[str], int]) -> list[int]:
    numbers = []
    for line_number, line in enumerate(read_lines(file, _MOST_FILE_BYTES), start=1):
        try:
            numbers += [parse(word) for word in line.split()]
        except ValueError:
            raise InputError(f"{file}:{line_number}: {line[:40]!r} is not a number") from None
    return numbers
