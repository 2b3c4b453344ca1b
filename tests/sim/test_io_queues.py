"""Traffic, rings and what becomes of each packet."""

import pytest
from io_rig import SWITCH, app, device_writes, packets_per_second, scenario, summary
from pytest import approx

from waylab.models import InputError
from waylab.policies import Policy
from waylab.scenarios import run

OVERLOADED = {"rate": "40Gbps", "packet": "64B"}


@pytest.mark.parametrize(
    ("workload", "mean_bytes"),
    [
        ({}, 1500),
        ({"cores": 3}, 1500),
        ({"cores": 3, "queues": 2}, 1500),
        ({"arrivals": "poisson"}, 1500),
        ({"arrivals": "bursty", "burst": 32}, 1500),
        ({"packet": "imix"}, (7 * 64 + 4 * 594 + 1518) / 12),
        ({"packet": {"64B": 3, "1KiB": 1}}, 304),
    ],
)
def test_every_shape_of_traffic_delivers_its_rate(workload, mean_bytes):
    tenant = app(**workload)
    assert tenant["operations_per_second"] == approx(packets_per_second(10, mean_bytes), rel=0.04)
    assert tenant["drops"] == 0


def test_an_overloaded_core_drops_the_rest_and_its_ring_is_the_latency():
    tenant = app(ring=512, **OVERLOADED)
    forwarded = tenant["operations_per_second"] * 0.004
    assert tenant["offered"] == approx(packets_per_second(40, 64) * 0.004, rel=0.01)
    assert forwarded + tenant["drops"] == approx(tenant["offered"], rel=0.001)
    assert tenant["mean_latency_seconds"] == approx(512 / tenant["operations_per_second"], rel=0.1)


def test_work_adds_its_cycles_to_each_packet():
    plain, busy = (2.3e9 / app(work=n, **OVERLOADED)["operations_per_second"] for n in (0, 500))
    assert busy - plain == approx(500, rel=0.02)


def test_cores_share_the_load_only_if_they_have_queues():
    one, two, idle = (
        app(**OVERLOADED, **keys)["operations_per_second"]
        for keys in ({}, {"cores": 2}, {"cores": 2, "queues": 1})
    )
    assert (two, idle) == approx((2 * one, one), rel=0.03)


def test_a_queue_sends_no_faster_than_the_nic_reads():
    nic = {"platform.nic": {"queue_rate": "6.4GB/s", "packet": "60ns"}}
    tenant = app(more=nic, rate="100Gbps")
    assert tenant["operations_per_second"] == approx(1e9 / (60 + 24 * 10), rel=0.02)


def test_a_burst_overflows_only_a_ring_that_is_smaller():
    bursty = {"arrivals": "bursty", "burst": 512, "packet": "64B", "rate": "1Gbps"}
    assert app(ring=128, **bursty)["drops"] > 0
    assert app(ring=512, **bursty)["drops"] == 0


def test_uneven_arrivals_lengthen_the_tail():
    constant, poisson, bursty = (
        app(arrivals=each, packet="64B", rate="4Gbps")["p99_latency_seconds"]
        for each in ("constant", "poisson", "bursty")
    )
    assert constant < poisson < bursty


def test_a_pause_overflows_a_small_ring():
    pauses = {"platform.core.pause": "30us", "platform.core.pause_every": "200us"}
    assert app(more=pauses, ring=16)["drops"] > 0 == app(more=pauses, ring=1024)["drops"]


def test_a_change_of_rate_takes_effect():
    faster = {"events": [{"at": "6ms", "set": {"tenants.app.workload.rate": "30Gbps"}}]}
    rate = app(more=faster)["operations_per_second"]
    assert rate == approx(packets_per_second(20, 1500), rel=0.01)


def test_a_flow_table_costs_what_its_size_does():
    few, many = (app(flows=n, **OVERLOADED) for n in (100, 10**7))
    assert few["llc_misses"] < 0.01 * many["llc_misses"]
    assert many["operations_per_second"] < 0.8 * few["operations_per_second"]


def test_a_chain_adds_up_its_functions():
    def cycles(*functions):
        return 2.3e9 / app(functions=functions, **OVERLOADED)["operations_per_second"]

    added = cycles({"work": 100}, {"work": 300, "writes": True}) - cycles({}, {})
    assert added == approx(400, rel=0.03)


def test_a_switch_carries_its_clients_packets_and_copies_them():
    tenants = summary(more=SWITCH, via="switch")["tenants"]
    rate = packets_per_second(10, 1500)
    assert [each["operations_per_second"] for each in tenants.values()] == approx([rate] * 2, 0.01)
    assert tenants["switch"]["accesses"] / (rate * 0.004) > 4 * 24  # two copies of 24 lines
    assert tenants["app"]["mean_latency_seconds"] > 2 * app()["mean_latency_seconds"]


def test_a_slow_client_loses_packets_at_its_own_ring():
    tenant = app(more=SWITCH, via="switch", work=10_000, virtio_ring=64)
    assert tenant["drops"] > tenant["offered"] / 2
    queued = tenant["mean_latency_seconds"] * tenant["operations_per_second"]
    assert 64 <= queued <= 64 + 32  # and a burst in hand


def test_a_switch_falls_idle_when_its_client_leaves():
    tenants = summary(more=SWITCH | {"tenants.app.stop": "3ms"}, via="switch")["tenants"]
    assert tenants["switch"]["accesses"] == 0


def test_a_disk_waits_for_its_reader_and_drops_nothing():
    disk = {"kind": "storage", "packet": None, "rate": "2GB/s", "block": "16KiB"}
    free, slow = summary(**disk), app(work=100_000, **disk)
    assert device_writes(free) * 64 / 0.004 == approx(2e9, rel=0.05)
    assert slow["operations_per_second"] == approx(2.3e9 / 100_000, rel=0.1)
    assert slow["drops"] == 0


def test_a_policy_sees_each_devices_counters():
    seen = []

    class Watcher(Policy):
        def step(self, observation):
            seen.append(observation.devices)

    calm = {"workload": {"kind": "forwarder", "rate": "1Gbps"}}
    run(scenario(more={"tenants.calm": calm}, **OVERLOADED), Watcher(interval="3ms"))
    busy, quiet = seen[-1]["app"], seen[-1]["calm"]
    assert (busy.ring_fill > 0.95, busy.drops > 0) == (True, True)
    assert (quiet.ring_fill < 0.01, quiet.drops) == (True, 0)
    assert quiet.write_hits + quiet.write_misses == approx(24.25 * quiet.offered, rel=0.15)


@pytest.mark.parametrize(
    ("workload", "message"),
    [
        ({"rate": None}, "rate: is required"),
        ({"packet": "20B"}, "60B to 64KiB"),
        ({"packet": {"64B": 0.5}}, "whole weights"),
        ({"ring": 4}, "8 to 32768"),
        ({"buffer": "1KiB"}, "1792B or more"),
        ({"arrivals": "bursty", "rate": "200Gbps"}, "is above `link`"),
        ({"via": "nobody"}, "no tenant has a workload of kind switch"),
        ({"flows": 10**9, "functions": [{"entry": "4KiB"}]}, "up to 64GiB"),
        ({"device_socket": 1}, "allowed: 0 to 0"),
        ({"ddio": "off"}, r"what_if: \[ddio-off\]"),
        ({"ddio": {"mask": "0x030"}}, r"what_if: \[device-ddio-mask\]"),
    ],
)
def test_a_bad_workload_is_refused_with_its_key(workload, message):
    with pytest.raises(InputError, match=rf"(?s)tenants\.app\.workload.*{message}"):
        scenario(**workload)
