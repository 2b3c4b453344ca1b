"""Each mechanism on a machine with one set, small enough to work out on paper."""

import pytest
from reference_model import counted

from waylab.models import _native

pytestmark = pytest.mark.usefixtures("each_instruction_set")

CORE, NEIGHBOUR, NIC, FAR_CORE = range(4)


class Tiny:
    """One-line L2s over a four-way LLC. Lines are letters; capitals are shared."""

    def __init__(self, replacement="lru", **changes):
        plain = {
            "l2_sets": 1,
            "l2_ways": 1,
            "slices": 1,
            "slice_sets": 1,
            "llc_ways": 4,
            "inclusive": False,
        }
        io = {"bimodal_device_fills": False, "consumed_io_ways": 0, "kept_io_share": 0}
        caches = _native.Hierarchy(
            _native.Geometry(replacement=replacement, **plain | io | changes), 2, 1
        )
        self.caches = caches
        self.who = [
            caches.thread(0, 0, CORE, CORE),
            caches.thread(0, 1, NEIGHBOUR, NEIGHBOUR),
            caches.device(0, NIC, NIC),
            caches.thread(1, 0, FAR_CORE, FAR_CORE),
        ]
        self.mask(NIC, 0b1100)

    def mask(self, who, bits):
        self.caches.set_mask(0, who, bits)

    def do(self, operation, lines, who=CORE):
        chosen = _native.Operation.__members__[operation]
        return " ".join(
            self.caches.perform(self.who[who], chosen, ord(line), 0, line.isupper()).name
            for line in lines
        )

    @property
    def llc(self):
        """From way 0 up."""
        held = {way: chr(tag) for _, way, tag, *_ in self.caches.llc_contents(0)}
        return "".join(held.get(way, ".") for way in range(4))

    def count(self, event, who=CORE):
        return counted(self.who[who])[event]


def test_a_victim_cache_holds_what_l2_gives_up_and_gives_it_back():
    tiny = Tiny()
    assert (tiny.do("load", "aa"), tiny.llc) == ("memory l2", "....")
    assert (tiny.do("load", "bc"), tiny.llc) == ("memory memory", "ab..")
    assert (tiny.do("load", "b"), tiny.llc) == ("llc", "ac..")


def test_an_inclusive_cache_takes_an_evicted_line_out_of_l2():
    tiny = Tiny(inclusive=True)
    tiny.do("store", "a")
    assert tiny.llc == "a..."
    tiny.do("load", "wxyz", NEIGHBOUR)
    assert (tiny.llc, tiny.count("memory_writes", NEIGHBOUR)) == ("zwxy", 1)
    assert tiny.do("load", "a") == "memory"


def test_a_mask_limits_fills_and_never_hits():
    tiny = Tiny()
    tiny.do("load", "abcde")
    tiny.mask(CORE, 0b0001)
    assert (tiny.do("load", "f"), tiny.llc) == ("memory", "ebcd")
    assert (tiny.do("load", "cd"), tiny.llc) == ("llc llc", "cb..")


def test_lru_keeps_a_line_that_was_hit():
    tiny = Tiny(inclusive=True)
    tiny.do("load", "abcdae")
    assert tiny.llc == "aecd"


def test_two_bit_ages_let_a_reused_line_outlast_a_scan():
    # a is hit (age 0). e ages everyone by one and takes way 1; f and g follow; h ages them again.
    tiny = Tiny("srrip", inclusive=True)
    tiny.do("load", "abcdaefgh")
    assert tiny.llc == "ahfg"


def test_bimodal_insertion_recycles_one_way():
    tiny = Tiny("bimodal", inclusive=True)
    tiny.do("load", "abcdefg")
    assert tiny.llc == "gbcd"


def test_only_dirty_lines_are_written_back_and_the_evictor_is_charged():
    tiny = Tiny()
    tiny.do("store", "a")
    tiny.do("load", "bc")
    tiny.mask(NEIGHBOUR, 0b0011)
    tiny.do("load", "xyz", NEIGHBOUR)
    assert tiny.llc == "xy.."
    assert (tiny.count("memory_writes"), tiny.count("memory_writes", NEIGHBOUR)) == (0, 1)
    assert tiny.who[NEIGHBOUR].evicted_by_owner == [2, 0, 0, 0]


def test_a_read_copies_another_cores_line_and_a_write_takes_it():
    tiny = Tiny()
    tiny.do("load", "A")
    assert (tiny.do("load", "A", NEIGHBOUR), tiny.do("load", "A")) == ("peer_l2", "l2")
    tiny.do("store", "A", NEIGHBOUR)
    assert tiny.do("load", "A") == "peer_l2"


def test_a_line_moves_between_sockets():
    tiny = Tiny()
    tiny.do("dma_write", "A", NIC)
    assert (tiny.do("load", "A", FAR_CORE), tiny.llc) == ("other_socket", "....")
    assert tiny.count("memory_reads", FAR_CORE) == 0


def test_device_writes_allocate_in_ddios_ways_and_leak_from_them():
    tiny = Tiny()
    tiny.do("dma_write", "ABC", NIC)
    assert (tiny.llc, tiny.count("memory_writes", NIC)) == ("..CB", 1)


def test_a_device_write_updates_a_line_in_any_way():
    tiny = Tiny()
    tiny.do("load", "Ab")
    assert (tiny.do("dma_write", "A", NIC), tiny.llc) == ("llc", "A...")


def test_a_device_write_invalidates_the_l2_copy():
    tiny = Tiny()
    tiny.do("load", "A")
    tiny.do("dma_write", "A", NIC)
    assert (tiny.count("dma_write_hits", NIC), tiny.do("load", "A")) == (1, "llc")


def test_a_device_read_never_allocates():
    tiny = Tiny()
    assert (tiny.do("dma_read", "AA", NIC), tiny.llc) == ("memory memory", "....")


def test_a_consumed_buffer_lands_in_the_cores_ways():
    tiny = Tiny()
    tiny.mask(CORE, 0b0010)
    tiny.do("dma_write", "A", NIC)
    tiny.do("load", "Ab")
    assert tiny.llc == ".A.."


def test_skylake_moves_a_consumed_line_to_the_lowest_ways_whatever_the_mask():
    tiny = Tiny(consumed_io_ways=0b0001)
    tiny.mask(CORE, 0b0010)
    tiny.do("dma_write", "A", NIC)
    tiny.do("load", "A")
    assert tiny.llc == "A..."


def test_without_ddio_data_goes_to_memory():
    tiny = Tiny()
    tiny.do("load", "A")
    tiny.mask(NIC, 0)
    tiny.do("dma_write", "A", NIC)
    assert (tiny.llc, tiny.count("memory_writes", NIC), tiny.do("load", "A")) == (
        "....",
        1,
        "memory",
    )


@pytest.mark.parametrize("operation", ["flush", "non_temporal_store", "private_flush"])
def test_a_dirty_line_can_be_sent_to_memory(operation):
    tiny = Tiny()
    tiny.do("store", "a")
    tiny.do(operation, "a")
    assert (tiny.count("memory_writes"), tiny.do("load", "a")) == (1, "memory")
