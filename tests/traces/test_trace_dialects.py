"""Traces with the options and habits of the tools that people really use."""

import struct

import pytest
from trace_writers import CODE, Access, champsim, drmemtrace_entries, facts_of

from waylab.models import InputError

TWO_CORES = drmemtrace_entries((0, 4, 64)) + struct.pack("<HHQ", 28, 33, 0) * 2


@pytest.mark.parametrize(
    ("name", "content", "wanted"),
    [
        ("a.trace", drmemtrace_entries((3, 1, 64), (0, 4, 64)), {"loads": 1, "lines": 1}),
        ("a.trace", TWO_CORES * 2, {"loads": 2}),
        ("a.log", "SB 00400000\nI  00400000,4\n L 00600000,8\n", {"instructions": 1, "loads": 1}),
        ("a.trace", "0x40 READ  7\n0x80 WRITE 9\n", {"stores": 1, "physical": True}),
        ("a.trace", "R 64\nW 128\n", {"stores": 1, "lines": 2}),
        ("a.txt", "cycle address op\n1 0x40 R\n2 0x80 W\n", {"stores": 1, "lines": 2}),
        ("a.din", "0 1000\n1 2000\n", {"format": "din", "stores": 1}),
    ],
    ids=["prefetch", "idle core", "superblocks", "dramsim3", "op first", "other column", "name"],
)
def test_it_is_read(write, name, content, wanted):
    assert wanted.items() <= facts_of(write(name, content)).items()


@pytest.mark.parametrize("form", ["champsim", "cloudsuite"])
def test_records_of_another_size_are_refused(write, form):
    file = write("a.champsim", champsim([Access(CODE)] * 96, size=72))
    with pytest.raises(InputError, match="a fork's tracer may write another size"):
        facts_of(file, form)
