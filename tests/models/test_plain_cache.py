import lzma

import numpy as np
import pytest

from waylab.models import Cache, InputError

pytestmark = pytest.mark.usefixtures("each_instruction_set")


def test_it_gives_dineros_shipped_figures(shared_data):
    text = lzma.decompress((shared_data / "traces/dinero/mm.32.xdin.xz").read_bytes()).decode()
    data = [line.split() for line in text.splitlines() if not line.startswith("i")]
    cache = Cache(sets=64, ways=8)
    hits = cache.access([int(each[1], 16) for each in data], [each[0] == "w" for each in data])
    cache.flush()
    assert (len(hits), (~hits).sum(), cache.write_backs * 64) == (76_804, 6_812, 105_472)


def test_a_mask_limits_fills_only():
    cache = Cache(sets=1, ways=4)
    cache.access([0, 64, 128, 192])
    assert cache.access([192, 256, 320, 256, 64], mask=0b1).tolist() == [1, 0, 0, 0, 1]


def test_every_bit_of_an_address_counts():
    addresses = [0, 2**32, 2**63, 2**64 - 1, 63]
    assert Cache(sets=3, ways=8).access(addresses).tolist() == [0, 0, 0, 0, 1]


@pytest.mark.parametrize(
    ("replacement", "least", "most"),
    [("lru", 0, 0), ("srrip", 0, 0.05), ("random", 0.5, 0.7), ("bimodal", 0.6, 0.8)],
)
def test_a_loop_a_quarter_too_long_thrashes_only_recency(replacement, least, most):
    cache, loop = Cache(64, 8, replacement), np.arange(640) * 64
    cache.access(np.tile(loop, 5))
    assert least <= cache.access(np.tile(loop, 5)).mean() <= most


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: Cache(0, 1), "sets = 0"),
        (lambda: Cache(1, 99), "ways = 99"),
        (lambda: Cache(1, 1, "lur"), "lru"),
        (lambda: Cache(1, 2).access([0], mask=4), "mask"),
        (lambda: Cache(1, 2).access([-1]), "integers"),
        (lambda: Cache(1, 2).access([0, 1], [True] * 3), "do not match"),
    ],
)
def test_misuse_is_named(misuse, message):
    with pytest.raises(InputError, match=message):
        misuse()
