"""The closed loop of stalls, memory load and MBA, against what can be worked out on paper."""

import numpy as np
import pytest

from waylab.scenarios import run
from waylab.scenarios.schema.presets import preset, preset_names

GOLD = preset("xeon-gold-6140")
NS_PER_CYCLE = 1e9 / GOLD.clock_hz


@pytest.fixture
def alone(scenario):
    def tenant(workload, platform="xeon-gold-6140", **keys):
        file = scenario({"t": {"workload": workload, "pages": "1G", **keys}}, platform=platform)
        return run(file)["tenants"]["t"]

    return tenant


@pytest.mark.parametrize(
    ("size", "latency_ns"),
    [
        ("16KiB", 0),
        ("512KiB", GOLD.l2.latency_cycles * NS_PER_CYCLE),
        ("4MiB", GOLD.llc_hit_cycles * NS_PER_CYCLE),
        ("512MiB", GOLD.memory.loaded_latency[0][1]),
    ],
)
def test_a_pointer_chase_waits_for_the_level_that_holds_it(alone, size, latency_ns):
    work_ns = 2 * GOLD.core.cycles_per_instruction * NS_PER_CYCLE
    took_ns = alone({"kind": "chase", "size": size})["mean_latency_seconds"] * 1e9
    assert took_ns == pytest.approx(latency_ns + work_ns, rel=0.02)


def test_loads_in_flight_divide_the_stall(alone):
    one, four = (alone({"kind": "random", "size": "512MiB", "parallel": n}) for n in (1, 4))
    stalls = [each["cycles"] * (1 - each["ipce"]) / each["accesses"] for each in (one, four)]
    assert stalls[0] / stalls[1] == pytest.approx(4, rel=0.05)


@pytest.mark.parametrize("cores", [1, 16])
@pytest.mark.parametrize(
    ("workload", "in_flight"),
    [
        ({"kind": "sequential"}, GOLD.core.prefetches_in_flight),
        ({"kind": "random", "parallel": 12, "instructions": 8}, GOLD.core.reads_in_flight),
        ({"kind": "random", "parallel": 64, "instructions": 8}, GOLD.core.prefetches_in_flight),
    ],
)
def test_streams_obey_littles_law_on_the_loaded_latency_curve(alone, workload, in_flight, cores):
    rate = alone(workload | {"size": "4GiB"}, cores=cores)["memory_bytes_per_second"]
    latency_ns = np.interp(rate, *zip(*GOLD.memory.loaded_latency, strict=True))
    lines_in_flight = rate / 64 * latency_ns / 1e9
    assert lines_in_flight == pytest.approx(cores * in_flight, rel=0.02)


def test_mba_gates_each_core_and_spares_a_tenant_that_fits(alone):
    stream, fitting = {"kind": "sequential", "size": "1GiB"}, {"kind": "random", "size": "4MiB"}
    for cores in 1, 4:
        gated = alone(stream, bandwidth="10%", cores=cores)["memory_bytes_per_second"]
        assert gated == pytest.approx(cores * 64e9 / GOLD.memory.mba_delay, rel=0.02)
    assert alone(fitting, bandwidth="10%")["ipc"] == pytest.approx(alone(fitting)["ipc"], rel=0.01)


def test_hyperthreads_share_an_l2(scenario):
    def references(cpus):
        tenants = {
            f"t{cpu}": {
                "cpus": cpu,
                "workload": {"kind": "random", "size": "768KiB"},
                "pages": "2M",
            }
            for cpu in cpus
        }
        return run(scenario(tenants))["tenants"]["t0"]["llc_references"]

    assert references([0, 1]) == 0
    assert references([0, 18]) > 10**6


@pytest.mark.parametrize("name", preset_names())
def test_every_preset_holds_half_its_llc_and_not_twice_it(alone, name):
    limits = preset(name).limits()
    quick = {"kind": "random", "parallel": 10, "instructions": 8}  # fills it within the warm-up
    half, twice = (
        alone(quick | {"size": int(share * limits.ways * limits.way_bytes)}, name)
        for share in (0.5, 2)
    )
    assert half["llc_miss_ratio"] < 0.05
    assert twice["llc_miss_ratio"] == pytest.approx(0.5, abs=0.03)
