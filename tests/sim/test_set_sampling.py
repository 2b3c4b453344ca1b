"""Sampled sets, against --exact."""

import numpy as np
import pytest
from default_mode_rig import on_skylake, only
from pytest import approx

from waylab.policies import Policy
from waylab.scenarios import run

pytestmark = pytest.mark.usefixtures("no_spare_work")


def test_a_sampled_store_keeps_the_popularity_of_its_keys():
    store = {"kind": "service", "rate": "400k", "lookups": 32, "size": "64MiB"}
    source = on_skylake("600ms", "400ms", s={"target_latency": "200us", "workload": store})
    default, exact = (only(run(source, exact=each)) for each in (False, True))
    for key, share in ("ipc", 0.03), ("tlb_misses", 0.03), ("p99_latency_seconds", 0.1):
        assert default[key] == approx(exact[key], rel=share)


def test_every_core_of_a_service_gets_its_share_of_the_simulated_lookups():
    store = {"kind": "service", "rate": "400k", "lookups": 1, "size": "512KiB", "writes": 0.5}
    source = on_skylake("20s", "10s", s={"cores": 4, "workload": store})
    sampled, whole = (run(source | {"one_set_in": each}) for each in (16, 1))
    assert sampled["sampling"]["one_set_in"] == [16]
    assert only(sampled)["llc_references"] == approx(only(whole)["llc_references"], rel=0.05)


def test_a_few_l2_sets_that_overflow_are_not_left_out_of_the_sample():
    strided = {"kind": "strided", "size": "48001KiB", "stride": "4160B"}
    source = on_skylake("10ms", "0ms", t1={"workload": strided}) | {"platform": "xeon-silver-4314"}
    for seed in range(6):
        default, exact = (only(run(source, seed=seed, exact=each)) for each in (False, True))
        assert default["llc_miss_ratio"] == approx(exact["llc_miss_ratio"], abs=0.02)


@pytest.mark.parametrize(
    ("cores", "workload"),
    [
        (4, {"kind": "sequential", "size": "2MiB", "writes": "50%"}),
        (
            2,
            {
                "kind": "mix",
                "parts": [
                    {"workload": {"kind": "strided", "size": "48MiB", "stride": "1KiB"}},
                    {"workload": {"kind": "random", "size": "20MiB", "instructions": 20}},
                ],
            },
        ),
    ],
)
def test_cores_in_one_buffer_run_as_they_do_exactly(cores, workload):
    source = on_skylake("30ms", "15ms", app={"cores": cores, "workload": workload})
    assert only(run(source))["ipc"] == approx(only(run(source, exact=True))["ipc"], rel=0.03)


def test_cores_that_sweep_one_buffer_get_every_set_in_a_later_phase_too():
    phases = [{"length": "2ms"}, {"length": "2ms", "workload": {"kind": "matrices", "side": 96}}]

    def sample(copies):
        app = {"cores": 4, "workload": {"kind": "phases", "phases": phases, "copies": copies}}
        return run(on_skylake("40ms", app=app))["sampling"]["one_set_in"][0]

    assert sample(copies=False) == 1 < sample(copies=True)


def replayed(tmp_path, addresses, exact=False):
    np.save(tmp_path / "a.npy", np.concatenate(addresses).astype(np.uint64))
    workload = {"kind": "trace", "file": str(tmp_path / "a.npy"), "extra_instructions": 10}
    source = on_skylake(None, app={"pages": "2M", "workload": workload})
    return run(source, exact=exact)


def test_sets_that_a_trace_crowds_only_late_are_sampled(tmp_path):
    draw = np.random.default_rng(5).integers
    parts = [draw(2**23, size=1_200_000), draw(512, size=2_000_000) * 2**16 + 2**30]
    default, exact = (only(replayed(tmp_path, parts, each))["ipc"] for each in (False, True))
    assert default == approx(exact, rel=0.03)


def test_hot_lines_that_stay_in_l2_do_not_force_a_finer_sample(tmp_path):
    draw = np.random.default_rng(5).integers
    hot = draw(2**11, size=12) * 4096 + 2**30  # in one set of L1, and so always past it
    parts = [np.where(draw(2, size=10**6), hot[np.arange(10**6) % 12], draw(2**26, size=10**6))]
    default, exact = (replayed(tmp_path, parts, each) for each in (False, True))
    assert default["sampling"]["one_set_in"] == [16]
    assert only(default)["ipc"] == approx(only(exact)["ipc"], rel=0.03)
    assert only(default)["llc_misses"] == approx(only(exact)["llc_misses"], rel=0.03)


def sampling(one_set_in=16, **workload):
    tenants = {"a": {"pages": "2M", "workload": workload}}
    source = {"platform": "xeon-gold-6140", "duration": "10s", "one_set_in": one_set_in}
    return run(source | {"tenants": tenants})["sampling"]


def test_a_result_states_its_sampling_which_is_finer_where_lines_are_few():
    many = sampling(kind="random", size="8MiB")
    few = sampling(kind="strided", size="8MiB", stride="16KiB")
    assert many["one_set_in"] == [16] and few["one_set_in"][0] < 16
    assert sampling(5, kind="random", size="8MiB")["one_set_in"] == [4]
    assert 0 < many["simulated_share"][0] < 0.1


def forwarding(exact=False, **keys):
    workload = {"kind": "forwarder", "rate": "10Gbps"} | keys
    tenants = {"router": {"ways": 2, "pages": "2M", "workload": workload}}
    source = {"platform": "xeon-gold-6140", "duration": "60ms", "warmup": "20ms"}
    return run(source | {"tenants": tenants}, exact=exact)


def test_small_packets_in_aligned_buffers_are_simulated_in_every_set():
    default, exact = (forwarding(each, packet="64B", buffer="2KiB") for each in (False, True))
    traffic = "memory_bytes_per_second"
    assert default[traffic] == pytest.approx(exact[traffic], rel=0.03)
    assert default["sampling"]["one_set_in"] == [1]
    assert forwarding(packet="64B")["sampling"]["one_set_in"] > [1]


def test_a_run_simulates_more_sets_where_a_few_crowded_ones_make_its_traffic():
    default, exact = (forwarding(each, rate="25Gbps", packet="1500B") for each in (False, True))
    assert default["sampling"]["one_set_in"][0] < 16 and default["warnings"] == []
    traffic = "memory_bytes_per_second"
    assert default[traffic] == approx(exact[traffic], rel=0.03)


def test_a_disk_whose_blocks_are_not_read_has_its_descriptors_in_the_sample():
    disk = {"kind": "storage", "rate": "7.9GB/s", "block": "32KiB", "depth": 4, "touch": "none"}
    tree = {"platform": "xeon-gold-6138", "duration": "100ms", "tenants": {"t": {"workload": disk}}}
    for seed in 1, 2, 3:
        assert run(tree, seed=seed)["tenants"]["t"]["llc_miss_ratio"] < 0.01


def test_the_queue_of_a_service_that_starts_cold_is_not_lost():
    service = {"kind": "service", "size": "44MiB", "work": 1000, "lookups": 30, "value": "1KiB"}
    tenants = {"t": {"cores": 2, "workload": service | {"exponent": 0.6, "rate": "400k"}}}
    tree = {"platform": "epyc-9655", "duration": "100ms", "tenants": tenants}
    default, full = (run(tree | {"skip": each})["tenants"]["t"] for each in (True, False))
    assert full["p999_latency_seconds"] > 100e-6
    assert default["p999_latency_seconds"] == pytest.approx(full["p999_latency_seconds"], rel=0.2)


def test_every_line_of_a_large_block_weighs_the_same():
    """The scan has an eighth of the page colours, so it evicts that share of the disk's lines."""
    disk = {"kind": "storage", "rate": "1GB/s", "block": "128KiB", "depth": 32, "touch": "none"}
    scan = {"kind": "sequential", "size": "64MiB"}
    tenants = {
        "disk": {"pages": "1G", "workload": disk},
        "scan": {"pages": "4K", "colours": "0-7", "workload": scan},
    }
    source = {"platform": "epyc-9655", "duration": "100ms", "warmup": "30ms", "ddio": {"ways": 2}}
    summary = run(source | {"policy": "shared", "tenants": tenants})
    assert summary["sampling"]["one_set_in"][0] > 1
    assert summary["ddio"]["write_miss_ratio"] == approx(1 / 8, abs=0.01)


def test_a_short_run_takes_more_sets_even_if_its_tenant_starts_late():
    workload = {"kind": "forwarder", "rate": "18Gbps", "packet": "256B", "flows": 5000}
    workload |= {"ring": 2048, "touch": "all"}
    source = on_skylake("33ms", router={"start": "22ms", "workload": workload})
    source["platform"] = "xeon-6980p"
    default, full = (only(run(source, exact=each)) for each in (False, True))
    assert default["mean_latency_seconds"] == approx(full["mean_latency_seconds"], rel=0.1)


def test_a_service_speeds_up_as_soon_as_its_cache_fills():
    service = {
        "kind": "service",
        "size": "5MiB",
        "work": 1000,
        "lookups": 256,
        "exponent": 0,
        "rate": "50k",
    }
    stream = {"kind": "sequential", "size": "64MiB"}
    source = on_skylake(
        "20ms",
        web={"mask": "0xf", "bandwidth": "20%", "workload": service},
        scan={"mask": "0x10", "cores": 2, "workload": stream},
    )
    default, full = (run(source, exact=each) for each in (False, True))
    assert default["sampling"]["one_set_in"][0] > 1
    assert default["tenants"]["web"]["ipc"] == approx(full["tenants"]["web"]["ipc"], rel=0.04)


def test_an_overloaded_service_does_not_write_over_its_unread_requests():
    service = {"kind": "service", "size": "32MiB", "work": 12000, "lookups": 25, "value": "256B"}
    service |= {"exponent": 0.6, "packet": "1500B", "rate": "400k"}
    disk = {"kind": "storage", "rate": "0.4GB/s", "block": "1MiB", "depth": 64}
    tenants = {"web": {"cores": 2, "mask": "0x1", "workload": service}, "disk": {"workload": disk}}
    source = {"platform": "xeon-platinum-8360y", "duration": "200ms", "tenants": tenants}
    default, full = (run(source, exact=each) for each in (False, True))
    assert default["sampling"]["one_set_in"][0] > 1
    assert full["tenants"]["web"]["drops"] > 1000
    assert default["ddio"]["write_misses"] == approx(full["ddio"]["write_misses"], rel=0.02)


def test_a_policy_reads_miss_ratios_that_are_no_noisier_than_the_tolerance():
    class Reader(Policy):
        def arrange(self, seen):
            self.ratios = []

        def step(self, seen):
            self.ratios.append(seen.tenants["web"].miss_ratio)

        def results(self):
            return {"spread": float(np.std(self.ratios[-30:]))}

    service = {"kind": "service", "size": "6MiB", "lookups": 32, "exponent": 0, "rate": "8k"}
    scan = {"kind": "sequential", "size": "64MiB", "instructions": 100}
    source = on_skylake(
        "600ms", web={"ways": 1, "workload": service}, scan={"ways": 2, "workload": scan}
    )
    default, full = (
        run(source, policy=Reader(interval="10ms"), exact=each)["policy_results"]["spread"]
        for each in (False, True)
    )
    assert default < full + 0.006


def test_a_forwarders_cold_misses_end_when_its_caches_have_filled():
    router = {"kind": "forwarder", "rate": "5Gbps", "packet": "256B", "ring": 512, "flows": 20_000}
    source = on_skylake(
        "30ms",
        router={"cores": 4, "pages": "1G", "workload": router | {"arrivals": "bursty"}},
        scan={"cores": 4, "ways": 1, "workload": {"kind": "sequential", "size": "64MiB"}},
    )
    default, full = (run(source, exact=each) for each in (False, True))
    assert default["sampling"]["one_set_in"][0] > 4
    got, wanted = (each["tenants"]["router"]["mean_latency_seconds"] for each in (default, full))
    assert got == approx(wanted, rel=0.05)


def test_a_result_estimates_its_error_which_is_none_when_exact():
    source = on_skylake("400ms", "100ms", a={"workload": {"kind": "random", "size": "30MiB"}})
    errors = run(source)["sampling"]["estimated_error"]
    assert 0 < errors["miss_ratios"] < 0.02 and 0 < errors["rates"] < 0.03
    assert set(run(source, exact=True)["sampling"]["estimated_error"].values()) == {0}


def test_a_few_small_blocks_keep_their_headers_in_the_sample():
    disk = {"kind": "storage", "rate": "5.6GB/s", "block": "4KiB", "depth": 4}
    source = {"platform": "epyc-9655", "duration": "200ms", "seed": 616590}
    source["tenants"] = {"t0": {"workload": disk}}
    default, exact = (only(run(source, exact=each))["ipc"] for each in (False, True))
    assert default == approx(exact, rel=0.03)


def test_a_short_run_with_a_recording_takes_every_set():
    summary = run(on_skylake("70ms", gcc={"workload": {"kind": "program", "name": "gcc"}}))
    assert summary["sampling"]["one_set_in"] == [1]


def test_hyperthreads_take_turns_before_their_l2_has_turned_over():
    router = {"kind": "forwarder", "rate": "56Gbps", "packet": "256B", "ring": 128, "work": 538}
    sweep = {"kind": "matrices", "side": 195, "instructions": 1}
    tenants = {
        "router": {"cpus": 96, "workload": router | {"flows": 126}},
        "sweep": {"cpus": 0, "pages": "2M", "peak_rate": "1G", "workload": sweep},
    }
    source = {"platform": "epyc-9655", "duration": "39ms", "tenants": tenants}
    default, exact = (run(source, exact=each) for each in (False, True))
    assert default["sampling"]["one_set_in"][0] > 2
    got, wanted = (each["tenants"]["router"]["llc_miss_ratio"] for each in (default, exact))
    assert got == approx(wanted, abs=0.02)


def test_cores_close_behind_each_other_in_a_loop_find_lines_where_they_do_exactly():
    sweep = {"kind": "strided", "size": "19MiB", "stride": "4KiB"}
    source = on_skylake("40ms", "20ms", loop={"cores": 4, "pages": "1G", "workload": sweep})
    source["platform"] = "xeon-platinum-8480"
    default, exact = (only(run(source, exact=each))["ipc"] for each in (False, True))
    assert default == approx(exact, rel=0.03)


def test_a_close_duel_goes_as_it_does_exactly():
    mixed = {"kind": "profile", "loops": [["7603KiB", 8.87]], "tables": [["5048KiB", 5.34]]}
    chase = {"kind": "chase", "size": "128MiB", "instructions": 346}
    busy = {"kind": "non-temporal", "size": "727KiB", "instructions": 14}  # so that sampling pays
    source = {
        "platform": {"preset": "epyc-9654", "llc": {"replacement": "duelling"}},
        "duration": "40ms",
        "seed": 3,
        "tenants": {
            "mixed": {"cores": 2, "start": "13ms", "peak_rate": "1G", "workload": mixed},
            "chase": {"cores": 4, "peak_rate": "1G", "workload": chase},
            "busy": {"peak_rate": "1G", "workload": busy},
        },
    }
    default, exact = (run(source, exact=each)["tenants"]["mixed"] for each in (False, True))
    assert default["llc_occupancy_bytes"] == approx(exact["llc_occupancy_bytes"], rel=0.03)
