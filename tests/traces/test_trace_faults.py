"""Bad trace files are named, with the record and the cause."""

import gzip
import io
import tarfile

import pytest
from trace_writers import WRITERS, Access, champsim, drmemtrace, gem5, lines_past_l1, npy

TEN = [Access(4096 * page, page % 2 == 0) for page in range(1, 11)]


def tarred(content):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        member = tarfile.TarInfo("app.champsimtrace")
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return stream.getvalue()


FAULTS = [
    ("a.champsimtrace", b"", "the file is empty"),
    ("a.champsimtrace.gz", gzip.compress(b""), "the file is empty"),
    ("a.champsimtrace", champsim(TEN)[:-10], "record 10: cut short after 54 of its 64 bytes"),
    ("a.champsimtrace.gz", gzip.compress(tarred(champsim(TEN))), "this is a tar archive"),
    ("a.champsimtrace", bytes(range(256)), "record 1: its branch flags are not 0 or 1"),
    ("a.bin", champsim(TEN), "cannot be told for certain"),
    ("a.txt", b"1 4096\n1 8192\n", "--format, or the workload's format: din, ramulator"),
    ("a.trace", drmemtrace(TEN)[:-12], "record 23: cut short: the footer"),
    ("a.trc", gem5(TEN)[:-3], "10: cut short"),
    ("a.npy", npy(TEN)[:-8], "record 10: cut short; its header promises 10 addresses"),
    ("a.npy", npy(TEN, "f8"), "it holds float64"),
    ("a.npy", npy([Access(64), Access(-64)], "i8"), "record 2: the address is negative"),
    ("a.txt", WRITERS["lackey"](TEN) + b"hello\n", "line 22: 'hello' is not a lackey record"),
    ("a.txt", b"r 1000 4\nr 1000 0\n", "line 2: an access of 0 bytes"),
    ("a.txt", b"r 1000 4\nr 1" + b"0" * 16 + b" 4\n", "line 2: a number does not fit in 64 bits"),
    ("a.csv", b"address\n", "it holds no instructions, loads or stores"),
    ("a.csv", b"address\n64\n1e6\n", "line 3: 1e6 could be hex or decimal"),
    ("a.csv", b"address\n64\n1.40737E+14\n", "line 3: '1.40737E+14' is not a whole address"),
    ("a.csv", b"address,op\n64,erase\n", "line 2: 'erase' is not an operation"),
    ("a.csv", b"address\n64\n#REF!\n", "line 3: '#REF!' is not"),
    ("a.csv", b"address\r64\r128\r", "its lines end in CR alone"),
    ("a.csv", b"addr,address\n64,64\n", "line 1: two columns mean the same"),
    ("a.csv", "address\n64\n".encode("utf-16"), "UTF-16"),
]


@pytest.mark.parametrize(("name", "content", "message"), FAULTS, ids=[f[2] for f in FAULTS])
def test_a_bad_file_is_named_with_its_cause(command, write, name, content, message):
    write(name, content)
    result = command("trace", "info", name)
    assert result.exit_code == 2
    assert result.stderr.startswith(f"error: {name}: ")
    assert message in result.stderr


def test_a_signature_wins_over_a_wrong_format(command, write):
    result = command("trace", "info", write("a", npy(TEN)), "--format", "champsim")
    assert "by its signature its format is npy, not champsim" in result.stderr


def test_a_fault_deep_in_a_trace_stops_a_run_with_its_record(command, write):
    write("a.champsimtrace", (champsim(TEN) * 4000)[:-1])
    tenants = "{a: {workload: {kind: trace, file: a.champsimtrace}}}"
    scenario = f"platform: xeon-d-1540\ntenants: {tenants}"
    result = command("run", write("s.yaml", scenario))
    assert result.exit_code == 2
    assert "a.champsimtrace: record 40000: cut short" in result.stderr


def test_a_failed_conversion_leaves_nothing_and_replaces_nothing(command, write, tmp_path):
    write("a.champsimtrace", champsim(TEN)[:-1])
    write("a.wlt", "mine")
    assert "a.wlt exists" in command("trace", "convert", "a.champsimtrace").stderr
    assert command("trace", "convert", "a.champsimtrace", "--force").exit_code == 2
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a.champsimtrace", "a.wlt"]
    assert (tmp_path / "a.wlt").read_text() == "mine"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda whole: whole[:8] + b"\3" + whole[9:], "the header: it is of version 3"),
        (lambda whole: whole[:40] + b"?" + whole[41:], "the header: it is damaged"),
        (lambda whole: whole[:-5], "block 1 of 1: cut short"),
        (lambda whole: whole[:-5] + bytes(5), "block 1 of 1: it is damaged"),
    ],
)
def test_a_native_trace_checks_itself(command, write, tmp_path, spoil, message):
    command("trace", "convert", write("a.champsimtrace", champsim(TEN)))
    write("a.wlt", spoil((tmp_path / "a.wlt").read_bytes()))
    assert message in command("trace", "info", "a.wlt").stderr


@pytest.mark.parametrize(
    "saved",
    [
        "0x7c0\n0xF4240\n",
        "address\n7ff\nf4240\n",
        "Address\n0x7FF\n1000000\n",
        "\ufeffADDRESS;Op\r\n2047;Read\r\n;\r\n1000000.0;W\r\n",
        'Run 7\n\n"pc","Virtual Address","size"\n"0x1","0x7c0",1\n"0x2","0xf4240",1e1\n',
        "address_hex\tinstructions\n07c0\t1e6\nF4240\t2\n",
        "vaddr, paddr\n0x10000, 0x7c0\n0x20000, 0xf4240\n",
    ],
)
def test_a_csv_as_people_save_it_gives_the_same_addresses(write, saved):
    assert lines_past_l1(write("a.csv", saved)) == [0x7C0, 1_000_000]
