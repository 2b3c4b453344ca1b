import struct

import pytest
from io_rig import app, packets_per_second, scenario
from pytest import approx

from waylab.models import InputError
from waylab.policies import Duration, Policy
from waylab.scenarios import run
from waylab.traces.workloads.pcap import read_capture

PACKETS = [(0, 60), (2000, 1514), (3000, 400), (6000, 1514)]  # nanoseconds, bytes on the wire


def pcap(packets=PACKETS, order="<", ns_per_tick=1000, link=1):
    magic = {1000: 0xA1B2C3D4, 1: 0xA1B23C4D}[ns_per_tick]
    records = (
        struct.pack(f"{order}4I", 1_700_000_000, time_ns // ns_per_tick, 14, size) + bytes(14)
        for time_ns, size in packets
    )
    return struct.pack(f"{order}I2H4I", magic, 2, 4, 0, 0, 14, link) + b"".join(records)


def pcapng(order="<", untimed=()):
    def block(kind, layout, *values):
        body = struct.pack(order + layout, *values)
        length = struct.pack(f"{order}I", len(body) + 12)
        return struct.pack(f"{order}I", kind) + length + body + length

    section = block(0x0A0D0D0A, "I2Hq", 0x1A2B3C4D, 1, 0, -1)
    in_nanoseconds = block(1, "2HI2HB3x", 1, 0, 0, 9, 1, 9)
    packets = (
        block(3, "I", size) if size in untimed else block(6, "5I", 0, 1, time_ns, 0, size)
        for time_ns, size in PACKETS
    )
    return section + in_nanoseconds + b"".join(packets)


@pytest.mark.parametrize(
    "content",
    [pcap(), pcap(order=">"), pcap(ns_per_tick=1), pcap(PACKETS[::-1]), pcapng(), pcapng(">")],
    ids=["pcap", "big-endian", "nanoseconds", "out of order", "pcapng", "big-endian pcapng"],
)
def test_every_form_of_capture_gives_the_same_packets(write, content):
    assert list(zip(*read_capture(write("a.pcap", content)), strict=True)) == PACKETS


def frames(file):
    return list(zip(*read_capture(file), strict=True))


def test_a_packet_with_no_time_lies_between_its_neighbours(write):
    assert frames(write("a.pcap", pcapng(untimed=[400])))[1:] == [
        PACKETS[1],
        (4000, 400),
        PACKETS[3],
    ]


@pytest.mark.parametrize(("link", "header_bytes"), [(101, 0), (113, 16), (276, 20)])
def test_lengths_are_ethernets_whatever_the_link(write, link, header_bytes):
    captured = [(time_ns, size - 14 + header_bytes) for time_ns, size in PACKETS]
    assert frames(write("a.pcap", pcap(captured, link=link))) == PACKETS


def test_a_record_of_offloaded_tcp_is_its_frames(write):
    found = frames(write("a.pcap", pcap([(0, 60), (1000, 66 + 10 * 1448)])))
    assert found == [(0, 60)] + [(1000, 1514)] * 10


def test_a_capture_loops_at_its_own_pace_or_at_a_given_rate(write):
    file = str(write("a.pcap", pcap()))
    assert app(file=file, rate=None)["operations_per_second"] == approx(4 / 8e-6, rel=0.01)
    scaled = app(cores=2, file=file, rate="20Gbps")["operations_per_second"]
    assert scaled == approx(packets_per_second(20, 3488 / 4 + 4), rel=0.01)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a pcap or pcapng file"),
        (b"\x1f\x8b" + bytes(40), "unpack it first"),
        (pcap()[:-5], "packet 4 is cut short"),
        (pcapng()[:-5], "block 6 is cut short"),
        (pcap(PACKETS[:1]), "at least two packets"),
        (pcap([(0, 60), (1000, 2**20)]), "allowed: 512KiB"),
    ],
    ids=["empty", "gzip", "cut", "cut pcapng", "one packet", "huge packet"],
)
def test_a_bad_capture_is_refused(write, content, message):
    with pytest.raises(InputError, match=rf"a\.pcap.*{message}"):
        scenario(file=str(write("a.pcap", content)))


class Moving(Policy):
    interval = Duration("1100us")

    def step(self, seen):
        return seen.allocation.with_cpus("r", (4, 5))


@pytest.mark.parametrize("moves", [False, True])
def test_a_burst_reaches_every_queue_at_once_wherever_the_capture_begins(write, moves):
    def drops(times_us):
        file = write("a.pcap", pcap([(round(us * 1000), 60) for us in times_us], ns_per_tick=1))
        router = {"kind": "forwarder", "via": "switch", "ring": 256, "file": str(file)}
        tenants = {
            "switch": {"workload": {"kind": "switch"}},
            "r": {"cores": 2, "workload": router},
        }
        tree = {"platform": "xeon-silver-4314", "duration": "12ms", "warmup": "2ms"}
        return run(tree | {"tenants": tenants}, Moving if moves else None)["tenants"]["r"]["drops"]

    burst = [n * 0.04 for n in range(1000)]
    burst_first = drops([*burst, 1000, 2000])
    assert 1000 < burst_first == approx(drops([0, *(1000 + us for us in burst), 2000]), rel=0.1)


@pytest.mark.parametrize(("before", "after"), [(2, 3), (3, 2), (1, 4)])
@pytest.mark.parametrize("packets", [1201, 2**16 + 1])
def test_a_capture_keeps_its_rate_when_its_queues_change(write, before, after, packets):
    file = write("a.pcap", pcap([(1000 * n, 60) for n in range(packets)], ns_per_tick=1))
    router = {"cores": 4, "workload": {"kind": "forwarder", "file": str(file), "queues": before}}
    events = [{"at": "5ms", "set": {"tenants.r.workload.queues": after}}]
    tree = {"platform": "xeon-silver-4314", "duration": "10ms", "warmup": "5ms", "events": events}
    assert run(tree | {"tenants": {"r": router}})["tenants"]["r"]["offered"] == approx(5000, abs=10)
