"""Where packets land, and the hardware that only the simulator has."""

import pytest
from io_rig import device_writes, scenario, summary
from pytest import approx

from waylab.scenarios import run

WHAT_IFS = {"what_if": ["ddio-off", "header-ddio", "device-ddio-mask"]}
LARGE = {"rate": "80Gbps", "ring": 4096}
SMALL = {"rate": "40Gbps", "ring": 128}


def miss_ratio(**keys):
    return summary(**keys)["ddio"]["write_miss_ratio"]


def test_a_device_writes_and_reads_each_line_of_a_packet_once():
    result = summary(**SMALL)
    lines = result["tenants"]["app"]["offered"] * 24.25  # four descriptors share a line
    reads = result["ddio"]["read_hits"] + result["ddio"]["read_misses"]
    assert (device_writes(result), reads) == approx((lines, lines), rel=0.02)


def test_writes_miss_once_the_buffers_outgrow_ddios_ways():
    assert miss_ratio(**SMALL) < 0.05
    assert miss_ratio(**LARGE) > 0.3
    assert miss_ratio(more={"ddio.ways": 8}, **LARGE) < 0.02


def test_spare_buffers_count_as_the_rings_do():
    assert miss_ratio(rate="80Gbps", ring=256, spare=3872) == approx(miss_ratio(**LARGE), abs=0.03)


def test_reads_miss_only_if_packets_wait_in_the_ring():
    drained, full = (summary(work=n, **LARGE)["ddio"] for n in (0, 400))
    assert drained["read_misses"] < 0.01 * drained["read_hits"]
    assert full["read_misses"] == approx(full["write_misses"], rel=0.15)


def test_with_ddio_off_every_line_goes_through_memory():
    result = summary(more=WHAT_IFS | {"ddio": "off"}, **SMALL)
    assert result["ddio"]["write_hits"] == 0
    assert result["memory_bytes_per_second"] == approx(2 * 5e9, rel=0.05)
    assert result["what_if"] == WHAT_IFS["what_if"]


def test_with_ddio_for_headers_only_the_core_still_hits():
    headers, off = (summary(more=WHAT_IFS, ddio=mode, **SMALL) for mode in ("headers", "off"))
    assert headers["ddio"]["write_miss_ratio"] == approx(23 / 24.25, abs=0.02)
    assert headers["tenants"]["app"]["llc_misses"] < 0.05 * off["tenants"]["app"]["llc_misses"]


@pytest.mark.parametrize("ddio", ["off", {"mask": "0x030"}])
def test_a_device_can_be_kept_out_of_ddios_ways(ddio):
    def evicted(choice):
        reader = {"mask": "0x600", "workload": {"kind": "random", "size": "3MiB"}}
        result = summary(more=WHAT_IFS | {"tenants.reader": reader}, ddio=choice, **LARGE)
        return result["tenants"]["reader"]["llc_lines_evicted_by"].get("app.nic", 0)

    assert evicted(ddio) == 0 < evicted("on")


def test_data_lands_on_the_devices_socket():
    result = summary(more={"platform.sockets": 2}, device_socket=1, **SMALL)
    assert [device_writes(socket) > 0 for socket in result["sockets"]] == [False, True]


def test_the_shortcuts_agree_with_an_exact_run():
    sampled, exact = (run(scenario(**LARGE), exact=each) for each in (False, True))
    assert sampled["sampling"]["one_set_in"][0] > 1
    assert sampled["ddio"]["write_miss_ratio"] == approx(
        exact["ddio"]["write_miss_ratio"], abs=0.03
    )


def test_resq_halves_rings_until_their_buffers_fit():
    static, resq, half = (run(scenario(**LARGE), p) for p in ("static", "resq", "resq,fill=25%"))
    assert [each["rings"]["app"] for each in (static, resq, half)] == [4096, 2048, 512]
    assert resq["ddio"]["write_miss_ratio"] < 0.6 * static["ddio"]["write_miss_ratio"]


def test_resq_sizes_for_the_largest_packets_and_narrowest_ddio_of_the_run():
    def ring(events):
        more = {"ddio.ways": 4, "events": [{"at": "6ms", "set": events}]}
        return run(scenario(more=more, ring=8192, packet="512B"), "resq")["rings"]["app"]

    larger = {"tenants.app.workload.packet": "1500B"}
    assert [ring({"ddio.ways": 2}), ring(larger), ring(larger | {"ddio.ways": 2})] == [
        8192,
        4096,
        2048,
    ]


def test_packets_that_wait_to_be_sent_hold_their_buffers():
    """One queue cannot send at this rate, so its send ring fills."""
    short, long = (summary(rate="100Gbps", ring=1024, send_ring=size) for size in (64, 4096))
    assert long["ddio"]["write_miss_ratio"] > short["ddio"]["write_miss_ratio"] + 0.05
    waits = [each["tenants"]["app"]["mean_latency_seconds"] for each in (short, long)]
    assert waits[1] > 1.5 * waits[0]


def test_a_lazy_driver_keeps_its_send_ring_full_of_buffers():
    keys = {
        "rate": "40Gbps",
        "ring": 256,
        "send_ring": 4096,
        "more": {"duration": "14ms", "warmup": "8ms"},
    }
    assert miss_ratio(**keys) < 0.01 < 0.2 < miss_ratio(reclaim="lazy", **keys)


def test_a_device_borrows_a_way_only_while_no_core_needs_it():
    scan = {"mask": "0x003", "workload": {"kind": "sequential", "size": "64MiB"}}
    crowded = summary(more={"tenants.scan": scan}, **LARGE)
    assert crowded["ddio"]["write_miss_ratio"] > miss_ratio(**LARGE) + 0.1
    assert "app.nic" not in crowded["tenants"]["scan"]["llc_lines_evicted_by"]
