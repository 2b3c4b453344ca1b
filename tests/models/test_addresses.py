"""The slice hash against McCalpin's measured tables, and frames for each page size."""

import numpy as np
import pytest

from waylab.models import InputError, _native
from waylab.models.slice_hash import built_in, read_slice_hash

MIB = 2**20


@pytest.fixture
def measured(shared_data):
    def read(family, slices):
        file = shared_data / "slice-hash" / f"BaseSequence_{family}_{slices}-slice.tbl"
        return read_slice_hash(file, slices)

    return read


def lines_by_slice_and_set(slice_hash, slices, addresses):
    places = slice_hash.slices_of(addresses).astype(int) * 2048 + (addresses // 64 % 2048).astype(
        int
    )
    return np.bincount(places, minlength=slices * 2048).reshape(slices, 2048)


def huge_pages(*numbers):
    lines = np.arange(0, 2 * MIB, 64, dtype=np.uint64)
    return np.concatenate([lines + np.uint64(2 * MIB * number) for number in numbers])


@pytest.mark.parametrize(
    ("family", "slices", "fewest", "most"),
    [("SKX", 16, 2048, 2048), ("SKX", 18, 1536, 1856), ("ICX", 28, 1024, 1200)],
)
def test_a_huge_page_spreads_over_slices_as_measured(measured, family, slices, fewest, most):
    lines = lines_by_slice_and_set(measured(family, slices), slices, huge_pages(0)).sum(axis=1)
    assert (lines.min(), lines.max()) == (fewest, most)


def test_with_16_slices_a_huge_page_covers_each_set_once():
    assert (lines_by_slice_and_set(built_in(16), 16, huge_pages(1234)) == 1).all()


def test_the_built_in_hash_for_16_slices_is_the_measured_one(measured):
    addresses = np.random.default_rng(1).integers(2**37, size=10_000, dtype=np.uint64)
    assert (built_in(16).slices_of(addresses) == measured("SKX", 16).slices_of(addresses)).all()


def test_with_18_slices_a_huge_page_misses_some_sets_and_doubles_others(measured):
    lines = lines_by_slice_and_set(measured("SKX", 18), 18, huge_pages(0))
    assert (round(100 * (lines == 0).mean()), round(100 * (lines >= 2).mean())) == (43, 30)


@pytest.mark.parametrize(("family", "slices"), [("SKX", 18), ("SKX", 20), ("ICX", 28), ("SPR", 56)])
def test_the_stand_in_overflows_sets_about_as_the_measured_hash_does(measured, family, slices):
    """Scattered huge pages that are as large as four ways, on average over 60 draws."""
    chance = np.random.default_rng(1)
    draws = [huge_pages(*map(int, chance.choice(2**15, size=slices // 4))) for _ in range(60)]

    def overflow(slice_hash):
        lines = np.array([lines_by_slice_and_set(slice_hash, slices, each) for each in draws])
        return np.maximum(lines - 4, 0).sum() / lines.sum()

    assert overflow(built_in(slices)) == pytest.approx(overflow(measured(family, slices)), abs=0.05)


def test_a_bad_table_names_its_line(write):
    write("PermSelectMasks_X.tbl", "6 37 0x40")
    with pytest.raises(InputError, match=r"BaseSequence_X.tbl:2: 'one' is not a number"):
        read_slice_hash(write("BaseSequence_X.tbl", "0\none\n"), 2)


def breaks_between_pages(page_size, size_bytes):
    frames = _native.Frames(1, page_size, size_bytes)
    physical = frames.physical(np.arange(0, size_bytes, 4096, dtype=np.uint64))
    return (np.diff(physical) != 4096).sum()


def test_frames_are_contiguous_within_a_page():
    sizes = _native.PageSize
    assert breaks_between_pages(sizes.small, 8 * MIB) == 2047
    assert breaks_between_pages(sizes.huge, 8 * MIB) == 3
    assert breaks_between_pages(sizes.giant, 8 * MIB) == 0


def test_transparent_huge_pages_leave_the_two_ends_small():
    # Three huge pages, and 2 MiB of small ones at the ends.
    assert breaks_between_pages(_native.PageSize.transparent, 8 * MIB) == 3 + 512 - 1
