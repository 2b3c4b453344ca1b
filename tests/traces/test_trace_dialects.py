"""Traces with the options and habits of the tools that people really use."""

import struct

import pytest
from trace_writers import CODE, Access, champsim, drmemtrace_entries, facts_of

from waylab.models import InputError
from waylab.scenarios import run
from waylab.traces.files.reading import Hints, open_trace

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


@pytest.mark.parametrize(
    ("content", "wanted"),
    [
        ("address,op,instructions\n0x40,fetch,1\n0x80,fetch,2\n0xc0,R,3\n", {"instructions": 6}),
        ("address,is_read\n0x40,0\n0x80,1\n0xc0,True\n", {"loads": 2, "stores": 1}),
        ("address,perm,is_write\n0x40,w,0\n0x80,w,1\n", {"loads": 1, "stores": 1}),
        ("address,read,write\n0x40,1,0\n0x80,1,1\n", {"loads": 1, "stores": 1}),
        ("address,is_write\n0x40,0\n0x80,1\n0xc0,True\n", {"loads": 1, "stores": 2}),
        ("addr,cmd\n0x400,fetch\n0x40,load\n0x80,store\n", {"instructions": 1, "stores": 1}),
        ("addr,cmd\n0x40,L\n0x80,S\n", {"loads": 1, "stores": 1}),
        ("addr,state\n0x40,I\n0x80,S\n", {"loads": 2, "stores": 0}),
        ("address,cmd\n0x40,READ\n0x80,WRITE\n", {"loads": 1, "stores": 1}),
        ("address,mode,op\n0x40,user,W\n0x80,kernel,W\n", {"stores": 2}),
        ("address,access_size,core_id\n0x40,128,1\n0x400,8,2\n", {"lines": 3, "threads": 2}),
        ("address,tid,core_id\n0x40,7,1\n0x400,7,2\n", {"threads": 1}),
    ],
)
def test_a_csv_has_its_columns_under_the_names_that_people_use(write, content, wanted):
    assert wanted.items() <= facts_of(write("a.csv", content)).items()


def test_writes_that_reach_memory_cost_the_same_in_either_format(write):
    def cycles(name, row):
        file = write(name, "".join(row.format(0x1000 * n, n) for n in range(1, 2000)))
        workload = {"kind": "trace", "file": str(file)}
        scenario = {"platform": "xeon-gold-6140", "tenants": {"app": {"workload": workload}}}
        return run(scenario)["tenants"]["app"]["cycles"]

    assert cycles("a.dramsim3", "{:#x} WRITE {}\n") == cycles("a.ramulator", "{:#x} W\n")


def test_a_physical_and_a_virtual_file_are_not_one_program(write):
    files = [write("a.ramulator", "0x40 R\n"), write("b.csv", "address\n0x40\n")]
    with pytest.raises(InputError, match=r"only one of .* is physical"), open_trace(files, Hints()):
        pass


@pytest.mark.parametrize("form", ["champsim", "cloudsuite"])
def test_records_of_another_size_are_refused(write, form):
    file = write("a.champsim", champsim([Access(CODE)] * 96, size=72))
    with pytest.raises(InputError, match="a fork's tracer may write another size"):
        facts_of(file, form)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("addr,op\n0x40,W\n0x80,R\naddr,op\n0xc0,R\n", "line 4: 'addr' is not"),
        ("addr,mode\n0x40,W\n0x80,R\n0xc0,RW\n", "line 4: 'RW' is not an operation"),
        ("addr,cmd\n0x40,WriteReq\n", "line 2: 'WriteReq' is not an operation"),
        ("addr;instructions\n0x40;1.000\n", "line 2: '1.000' is not a whole number"),
    ],
)
def test_a_csv_loses_no_rows_stores_or_thousands_in_silence(command, write, content, message):
    assert message in command("trace", "info", write("a.csv", content)).stderr
