"""Servers with many L3s, sub-NUMA nodes or more than 64 cores."""

import pytest

from waylab.models import InputError
from waylab.scenarios import load, run
from waylab.scenarios.schema.presets import preset

SCAN = {"kind": "sequential", "size": "512MiB"}


def tenants_on(platform, tenants, duration="60ms", warmup="40ms", **keys):
    tree = {"platform": platform, "duration": duration, "warmup": warmup, "tenants": tenants}
    return run(tree | keys)["tenants"]


@pytest.mark.parametrize(
    ("platform", "size", "measured_ns"),
    [
        ("epyc-7763", "16MiB", 11.93),
        ("epyc-9654", "16MiB", 15.07),
        ({"preset": "xeon-6980p", "clock": "3.9GHz"}, "128MiB", 48.72),
    ],
)
def test_a_chase_in_the_llc_takes_as_long_as_on_a_sibling(platform, size, measured_ns):
    """Measured by Spare Cores. The presets' latencies were inferred from these."""
    chase = {"t": {"pages": "2M", "workload": {"kind": "chase", "size": size, "node": "16B"}}}
    found = tenants_on(platform, chase, "900ms", "700ms")["t"]
    assert found["mean_latency_seconds"] * 1e9 == pytest.approx(measured_ns, rel=0.15)


def test_cpus_0_to_7_of_an_epyc_share_an_l3():
    limits = preset("epyc-7763").limits()
    assert (limits.sockets, limits.cpus(0)) == (8, {*range(8), *range(64, 72)})


def test_a_scan_evicts_on_its_own_l3_and_only_loads_the_memory_of_the_next():
    def beside_scan(cpu, size, kind="random"):
        victim = {"cpus": cpu, "workload": {"kind": kind, "size": size}}
        return tenants_on("epyc-7763", {"scan": {"cpus": "0-5", "workload": SCAN}, "v": victim})[
            "v"
        ]

    assert beside_scan(7, "8MiB")["llc_miss_ratio"] > 0.3
    assert beside_scan(8, "8MiB")["llc_miss_ratio"] < 0.01
    alone = tenants_on("epyc-7763", {"v": {"workload": {"kind": "chase", "size": "512MiB"}}})["v"]
    loaded = beside_scan(8, "512MiB", "chase")
    assert loaded["mean_latency_seconds"] > 1.1 * alone["mean_latency_seconds"]


@pytest.mark.parametrize("writes", [0, 1])
def test_a_group_shares_an_absolute_limit_however_it_divides_it(writes):
    idle = {"kind": "random", "size": "4KiB"}
    found = tenants_on(
        "epyc-9654",
        {
            "scan": {"group": "g", "bandwidth": "4GB/s", "workload": SCAN | {"writes": writes}},
            "idle": {"group": "g", "cores": 3, "workload": idle},
        },
        "300ms",
        "150ms",
    )
    assert found["scan"]["memory_bytes_per_second"] == pytest.approx(4e9, rel=0.03)


def test_without_ddio_packets_go_through_memory_until_io_alloc_has_ways():
    nic = {"nic": {"workload": {"kind": "forwarder", "rate": "10Gbps", "ring": 256}}}
    off, on = (
        tenants_on("epyc-9655", nic, "20ms", "10ms", **keys)["nic"]["llc_miss_ratio"]
        for keys in ({}, {"ddio": {"ways": 4}})
    )
    assert off > 0.5 > 0.05 > on


def test_a_sub_numa_node_has_its_own_slices():
    platform = {"preset": "xeon-gold-6140", "llc": {"nodes": 2}}

    def misses(size, scan_cpus):
        victim = {"cpus": 0, "workload": {"kind": "random", "size": size, "parallel": 10}}
        found = tenants_on(platform, {"v": victim, "scan": {"cpus": scan_cpus, "workload": SCAN}})
        return found["v"]["llc_miss_ratio"]

    assert misses("6MiB", "9-12") < 0.02 < 0.2 < misses("6MiB", "1-4")
    assert misses("26MiB", "9-12") == pytest.approx(0.5, abs=0.03)


def test_cores_64_apart_keep_a_shared_buffer_coherent():
    def counts(cpus):
        shared = {"kind": "random", "size": "3MiB", "writes": 0.3}
        platform = {"preset": "xeon-6980p", "llc": {"nodes": 1, "hop": 0}}
        found = tenants_on(platform, {"t": {"cpus": cpus, "workload": shared}}, "20ms", "10ms")["t"]
        return found["llc_references"], found["llc_misses"], found["ipc"]

    assert counts([0, 64, 65]) == counts([0, 1, 2])


@pytest.mark.parametrize(
    ("platform", "keys", "says"),
    [
        ("epyc-7763", {"tenants.t0.bandwidth": "50%"}, "such as 8GB/s"),
        ("xeon-gold-6140", {"tenants.t0.bandwidth": "8GB/s"}, "only AMD"),
        ("epyc-7763", {"ddio.ways": 2}, "cannot write into the L3"),
        ("epyc-7763", {"tenants.t0.cores": 65}, "64 are left"),
        ("epyc-7763", {"tenants.t0.cores": 9, "tenants.t0.secure": True}, "secure tenant needs"),
        ("epyc-7763", {"platform.sockets": 2, "tenants.t0.cpus": "63-64"}, "one package"),
        ("xeon-platinum-8570", {"tenants.t0.mask": "0x5"}, "holes"),
        ("xeon-platinum-8570", {f"tenants.t{n}.ways": 1 for n in range(8)}, "allowed: 8"),
        ("xeon-gold-6140", {f"tenants.t{n}.ways": 1 for n in range(8)}, "allowed: 8"),
    ],
)
def test_what_the_machine_would_refuse_is_refused_before_the_run(platform, keys, says):
    tenants = {f"t{n}": {"workload": SCAN} for n in range(8)}
    with pytest.raises(InputError, match=says):
        load({"platform": platform, "duration": "1ms", "tenants": tenants}, keys)


def test_a_mask_may_have_holes_on_an_epyc():
    holed = {"t": {"mask": "0x5555", "workload": SCAN}}
    assert tenants_on("epyc-7763", holed)["t"]["llc_occupancy_bytes"] == pytest.approx(2**24, 0.03)


def test_a_tenant_across_two_l3s_has_its_mask_and_its_lines_in_both():
    found = tenants_on("epyc-7763", {"t": {"cpus": "6-9", "ways": 4, "workload": SCAN}})["t"]
    assert found["llc_occupancy_bytes"] == pytest.approx(2 * 4 * 2**21, rel=0.03)


def test_a_tenant_across_two_l3s_evicts_a_neighbour_in_either_and_not_in_a_third():
    small = {"kind": "random", "size": "8MiB"}
    neighbours = {f"cpu{cpu}": {"cpus": cpu, "workload": small} for cpu in (0, 15, 16)}
    found = tenants_on("epyc-7763", {"scan": {"cpus": "2-13", "workload": SCAN}} | neighbours)
    first, second, third = (found[name]["llc_miss_ratio"] for name in neighbours)
    assert min(first, second) > 0.3 and third < 0.01


def test_an_absolute_limit_holds_in_each_l3_of_a_tenant():
    scan = {"t": {"cpus": "7-8", "bandwidth": "3GB/s", "workload": SCAN}}
    found = tenants_on("epyc-7763", scan, "300ms", "150ms")["t"]
    assert found["memory_bytes_per_second"] == pytest.approx(6e9, rel=0.03)


def test_a_tenant_that_fits_no_l3_any_more_is_spread_and_a_policy_manages_it():
    tenants = {"wide": {"cores": 12, "workload": SCAN}, "v": {"cpus": 15, "workload": SCAN}}
    found = tenants_on("epyc-7763", tenants, "10ms", "5ms", policy="equal")
    assert {each["ways"] for each in found.values()} <= {8, 16}
    assert found["wide"]["instructions"] > 4 * found["v"]["instructions"]


def test_an_absolute_limit_slows_only_a_tenant_that_would_pass_it():
    def traffic(**limit):
        chase = {"t": limit | {"workload": {"kind": "chase", "size": "256MiB"}}}
        return tenants_on("epyc-7763", chase, "20ms", "10ms")["t"]["memory_bytes_per_second"]

    assert traffic(bandwidth="1GB/s") == pytest.approx(traffic(), rel=0.01)
    assert traffic(bandwidth="0.5GB/s") == pytest.approx(0.5e9, rel=0.03)


def test_under_io_alloc_a_switchs_nic_fills_the_switchs_l3():
    def switch_misses(**wiring):
        guest = {"kind": "forwarder", "via": "switch", "rate": "10Gbps", **wiring}
        tenants = {
            "switch": {"cpus": 0, "workload": {"kind": "switch"}},
            "joins": {"cpus": "7-8", "workload": {"kind": "random", "size": "4KiB"}},
            "guest": {"cpus": 9, "workload": guest},
        }
        found = tenants_on("epyc-9655", tenants, "15ms", "10ms", ddio={"ways": 8})
        return found["switch"]["llc_miss_ratio"]

    assert switch_misses() == switch_misses(device_socket=0)


@pytest.mark.parametrize("preset", ["xeon-gold-6140", "xeon-d-1540"])
def test_a_xeon_without_ddio_sends_every_write_to_memory(preset):
    router = {"workload": {"kind": "forwarder", "rate": "10Gbps", "packet": "1500B"}}
    platform = {"preset": preset, "ddio": {"kind": "none"}}
    summary = run({"platform": platform, "duration": "10ms", "tenants": {"router": router}})
    assert summary["ddio"]["write_miss_ratio"] == 1


@pytest.mark.parametrize(
    "busy", [SCAN, {"kind": "profile", "loops": [["64KiB", 1]], "uncached": 99}]
)
@pytest.mark.parametrize("length", ["2ms", "5ms", "20ms"])
def test_an_absolute_limit_holds_for_a_tenant_that_is_busy_half_of_the_time(length, busy):
    phases = [{"length": length}, {"length": length, "workload": busy}]
    scan = {"cores": 4, "bandwidth": "2GB/s", "workload": {"kind": "phases", "phases": phases}}
    found = tenants_on("epyc-7763", {"t": scan}, "120ms", "40ms")["t"]
    assert found["memory_bytes_per_second"] == pytest.approx(1e9, rel=0.15)


@pytest.mark.parametrize(("ways", "mask"), [(8, 0xC0), (12, 0xC00), (16, 0xC000)])
def test_ddio_keeps_the_top_ways_of_a_preset_with_another_number_of_them(ways, mask):
    platform = {"preset": "xeon-silver-4314", "llc": {"ways": ways}}
    tree = {"platform": platform, "duration": "1ms", "tenants": {"t": {"workload": SCAN}}}
    assert load(tree).timeline.limits.default_ddio.bits == mask
    assert load(tree, {"platform.ddio.mask": "0x30"}).timeline.limits.default_ddio.bits == 0x30


@pytest.mark.parametrize(
    "workload",
    [
        {"kind": "random", "size": "5MiB"},
        {"kind": "service", "rate": "200k", "lookups": 32, "size": "5MiB", "exponent": 0},
    ],
    ids=["stream", "service"],
)
def test_a_busy_sibling_halves_the_tlbs_of_its_own_core_alone(workload):
    def walks(siblings):
        spin = {"cpus": siblings, "workload": {"kind": "random", "size": "4KiB"}}
        tenants = {"t": {"cpus": "0-3", "workload": workload}, "spin": spin}
        found = tenants_on("xeon-gold-6140", tenants, "20ms", "10ms")["t"]
        return found["tlb_misses"] / found["instructions"]

    none, one, every = map(walks, ("26", "18", "18-21"))
    assert 0.15 < (one - none) / (every - none) < 0.3
