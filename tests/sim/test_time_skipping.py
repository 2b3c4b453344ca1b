"""Skipped time, against runs that simulate all of it."""

from statistics import fmean

import numpy as np
import pytest
from default_mode_rig import on_skylake, only
from pytest import approx

from waylab.policies import Duration, Policy
from waylab.scenarios import run
from waylab.sim.sampling import audits
from waylab.sim.sampling.drift import FIGURES
from waylab.sim.sampling.stepping import Shortcuts

pytestmark = pytest.mark.usefixtures("no_spare_work")


def test_a_drift_of_half_a_second_is_followed_to_its_end():
    """Buffers creep out of DDIO's ways, so the misses fall for a long while."""
    router = {"kind": "forwarder", "rate": "25Gbps", "packet": "1500B", "ring": 4096}
    source = on_skylake(
        *("1200ms", "500ms"),
        database={"workload": {"kind": "random", "size": "12MiB", "writes": "10%"}},
        router={"pages": "1G", "workload": router},
        batch={
            "cores": 2,
            "workload": {"kind": "sequential", "size": "512MiB", "instructions": 40},
        },
    )
    default, full = (run(source | {"skip": each}, seed=3)["ddio"] for each in (True, False))
    assert default["write_miss_ratio"] == approx(full["write_miss_ratio"], abs=0.02)


def router(duration="2s", **keys):
    workload = {"kind": "forwarder", "rate": "25Gbps", "packet": "1500B", "ring": 256} | keys
    return on_skylake(duration, "200ms", router={"pages": "1G", "workload": workload})


@pytest.mark.parametrize(
    "keys", [{"ring": 64}, {"rate": "6Gbps", "packet": "64B", "arrivals": "poisson"}]
)
def test_pauses_cause_the_same_tail_and_drops_in_skipped_time(keys):
    default, full = run(router(**keys)), only(run(router(**keys) | {"skip": False}))
    assert default["sampling"]["simulated_share"][0] < 0.4 and full["drops"] > 200
    other = (only(run(router(**keys) | {"skip": each}, seed=2))["drops"] for each in (True, False))
    assert only(default)["drops"] + next(other) == approx(full["drops"] + next(other), rel=0.15)
    for key, share in ("mean", 0.1), ("p99", 0.1), ("p999", 0.2):
        latency = f"{key}_latency_seconds"
        assert only(default)[latency] == approx(full[latency], rel=share)


def test_rare_drops_are_the_same_in_skipped_time():
    """Arrivals are even, since Poisson ones make each overflow differ by tens of packets."""
    source = router(rate="6Gbps", packet="64B", ring=512)
    default, full = (only(run(source | {"skip": each}, seed=1))["drops"] for each in (True, False))
    assert 100 < full < 1000 and default == approx(full, rel=0.02)


def test_how_often_masks_change_does_not_bias_the_tail():
    class Restless(Policy):
        interval = Duration("10ms")

        def step(self, seen):
            return seen.allocation.with_ways("router", 5 + seen.time_ns // self.interval % 2)

    def mean_tail(policy):
        runs = (run(router("1s"), policy, seed=seed) for seed in (1, 2))
        return fmean(only(each)["p99_latency_seconds"] for each in runs)

    assert mean_tail(Restless) == approx(mean_tail("static"), rel=0.1)


def test_a_policy_sees_the_slow_drain_after_a_mask_shrinks():
    slow = {"kind": "random", "size": "12MiB", "instructions": 2000}
    source = {
        "platform": "xeon-gold-6140",
        "duration": "1500ms",
        "tenants": {
            "giver": {"mask": "0x0ff", "workload": slow},
            "taker": {"mask": "0x100", "workload": slow},
        },
        "events": [
            {"at": "1s", "set": {"tenants.giver.mask": "0x001", "tenants.taker.mask": "0x1fe"}}
        ],
    }

    def watched(exact):
        held_mib = []

        class Watch(Policy):
            interval = Duration("50ms")

            def step(self, seen):
                held_mib.append(seen.tenants["giver"].llc_occupancy_bytes / 2**20)

        run(source, Watch, exact=exact)
        return held_mib[19:]

    default, exact = watched(False), watched(True)
    assert default[:5] == sorted(default[:5], reverse=True) and default[2] > 2 * default[-1]
    assert default == pytest.approx(exact, abs=0.03 * exact[0])


def test_cores_that_go_round_one_buffer_catch_each_other_up_in_a_long_run():
    """They start further apart than their way can hold, so at first each of them misses."""
    chase = {"kind": "chase", "size": "3MiB", "instructions": 250, "writes": 1}
    source = {"platform": "xeon-d-1540", "duration": "1s", "warmup": "800ms"}
    source["tenants"] = {"four": {"cores": 4, "mask": "0x1", "workload": chase}}
    default, full = (only(run(source | {"skip": each}))["llc_miss_ratio"] for each in (True, False))
    assert full == approx(1 / 4, abs=0.02) and default == approx(full, abs=0.02)


def test_large_blocks_take_as_long_in_skipped_time():
    disk = {"kind": "storage", "rate": "0.4GB/s", "block": "1MiB", "depth": 64}
    tenants = {
        "disk": {"mask": "0x4", "workload": disk},
        "other": {"mask": "0x18", "workload": {"kind": "random", "size": "1MiB"}},
    }
    source = {"platform": "xeon-d-1540", "duration": "1500ms", "tenants": tenants}
    default, full = (run(source | {"skip": each}) for each in (True, False))
    assert default["sampling"]["simulated_share"][0] < 0.8
    got, wanted = (each["tenants"]["disk"]["p95_latency_seconds"] for each in (default, full))
    assert got == approx(wanted, rel=0.05)


def test_a_limit_that_is_never_reached_does_not_slow_a_disks_bursts():
    disk = {"cpus": "7-8", "workload": {"kind": "storage", "rate": "5.02GB/s", "depth": 4}}
    source = {"platform": "epyc-7763", "duration": "777ms"}
    free, limited = (
        only(run(source | {"tenants": {"disk": disk | keys}}))["p95_latency_seconds"]
        for keys in ({}, {"bandwidth": "5GB/s"})
    )
    assert limited == approx(free, rel=0.05)


def test_an_hour_with_a_change_each_second_stays_right_once_it_trusts_early_skips(monkeypatch):
    """Its first minute is run, with the care that the whole hour would get."""
    monkeypatch.setattr(Shortcuts, "measured_ns", 3600 * 10**9)
    sizes = [f"{size}KiB" for size in (500, 900, 700)]
    events = [
        {"at": f"{index}s", "set": {"tenants.app.workload.size": sizes[index % 3]}}
        for index in range(1, 60)
    ]
    tenants = {"app": {"ways": 4, "workload": {"kind": "random", "size": sizes[0]}}}
    platform = {"preset": "xeon-d-1540", "llc": {"slices": 1}, "l2": {"size": "64KiB"}}
    source = {"platform": platform, "duration": "60s", "warmup": "45s", "tenants": tenants}
    cares, add_stretch = [], audits.Audits.add_stretch

    def noted(checker, time_ns, care):
        cares.append(care)
        add_stretch(checker, time_ns, care)

    monkeypatch.setattr(audits.Audits, "add_stretch", noted)
    audited = run(source | {"events": events})
    assert cares[-10:].count(audits.Care.TRUSTING) >= 9
    monkeypatch.setattr(audits.Audits, "care_for", lambda *_: audits.Care.USUAL)
    usual = run(source | {"events": events})
    assert only(audited)["ipc"] == approx(only(usual)["ipc"], rel=0.015)


@pytest.mark.parametrize(("bias", "trusts"), [(0, True), (0.02, False)])
def test_early_skips_are_trusted_only_while_audits_show_no_bias(bias, trusts):
    checker, owners, cares = audits.Audits(run_ns=1e7), {"app": 0}, []
    noise = np.random.default_rng(1)
    for _ in range(1000):
        cares.append(checker.care_for(owners))
        checker.add_stretch(1000, cares[-1])
        if cares[-1] is audits.Care.AUDIT:
            checker.add_errors(noise.normal(bias, 0.005, (len(FIGURES), 1)), owners)
    assert (cares.count(audits.Care.TRUSTING) > 900) == trusts
    assert trusts or cares.count(audits.Care.TRUSTING) < 100


def test_skips_between_many_changes_do_not_add_up_in_a_cache_that_fills_slowly():
    service = {"kind": "service", "size": "64MiB", "lookups": 2, "exponent": 0, "rate": "20k"}
    events = [
        {"at": f"{30 * index}ms", "set": {"tenants.busy.mask": hex(1 + index % 2 * 2)}}
        for index in range(1, 30)
    ]
    busy = {"kind": "random", "size": "600KiB", "instructions": 8}
    tenants = {
        "web": {"mask": "0xffc", "workload": service},
        "busy": {"mask": "0x1", "workload": busy},
    }
    source = {"platform": "xeon-d-1540", "duration": "900ms", "tenants": tenants}
    default, full = (run(source | {"events": events, "skip": each}) for each in (True, False))
    got, wanted = (each["tenants"]["web"]["llc_occupancy_bytes"] for each in (default, full))
    assert got == approx(wanted, rel=0.03)


def test_a_disk_comes_back_to_its_cached_buffers_no_sooner_after_a_skip():
    """They are outside its new mask, and stay there until it has gone round its ring."""
    disk = {"kind": "storage", "rate": "0.5GB/s", "block": "1MiB", "depth": 256}
    source = on_skylake("3s", disk={"mask": "0x1fc", "workload": disk})
    for at_ms in 2500, 2650, 2800:
        events = [{"at": f"{at_ms}ms", "set": {"tenants.disk.mask": "0x4"}}]
        default = run(source | {"events": events, "duration": f"{at_ms + 300}ms"})
        assert default["sampling"]["simulated_share"][0] < 0.8
        assert only(default)["llc_occupancy_bytes"] > 7 * 0.95 * 2.25 * 2**20


def test_a_policy_reads_no_jumps_from_short_skips_in_a_recording():
    loops = {"kind": "profile", "loops": [["45MiB", 0.36], ["385KiB", 2.8]], "writes": 0}
    tenants = {
        "other": {"cores": 2, "mask": "0x7c", "workload": loops},
        "xz": {"cores": 2, "mask": "0x7", "workload": {"kind": "trace", "file": "bundled:xz.wlt"}},
    }
    source = {"platform": "xeon-gold-6138", "seed": 173582, "duration": "820ms", "tenants": tenants}

    def watched(skips):
        misses = []

        class Watch(Policy):
            def step(self, seen):
                misses.append(seen.tenants["xz"].llc_misses)

        run(source | {"skip": skips}, Watch(interval="51ms"))
        return misses

    assert watched(True) == approx(watched(False), rel=0.005)


@pytest.mark.parametrize(
    "slow",
    [
        {"kind": "sequential", "size": "8MiB", "instructions": 10_000},
        {"kind": "profile", "loops": [["8MiB", 0.1]]},
    ],
)
def test_a_slow_loop_in_a_cache_full_of_old_lines_comes_to_hit(slow):
    scan = {"kind": "sequential", "size": "1GiB", "instructions": 100}
    phases = [{"length": "100ms", "workload": scan}, {"length": "9s", "workload": slow}]
    source = on_skylake(
        *("2500ms", "2s"),
        busy={"ways": 4, "workload": {"kind": "random", "size": "3MiB", "instructions": 60}},
        looper={"ways": 6, "workload": {"kind": "phases", "phases": phases}},
    )
    default, full = (run(source | {"skip": each})["tenants"]["looper"] for each in (True, False))
    assert full["llc_miss_ratio"] < 0.2
    assert default["llc_miss_ratio"] == approx(full["llc_miss_ratio"], abs=0.02)


def test_a_forwarder_near_saturation_drains_its_backlog_in_skipped_time():
    source = router("3s", rate="1Gbps", ring=512, work=27_400, touch="all")
    source["tenants"]["router"]["pages"] = "4K"
    busy = {"kind": "random", "size": "6MiB", "instructions": 200}
    source["tenants"]["busy"] = {"ways": 4, "workload": busy}
    default, full = (run(source | {"skip": each}) for each in (True, False))
    assert default["sampling"]["simulated_share"][0] < 0.8
    for key in "mean_latency_seconds", "p99_latency_seconds":
        assert default["tenants"]["router"][key] == approx(full["tenants"]["router"][key], rel=0.1)


def test_a_slow_tenant_is_followed_while_its_l2_turns_over():
    source = on_skylake(
        *("3s", "2s"),
        busy={"ways": 4, "workload": {"kind": "random", "size": "2MiB", "instructions": 60}},
        slow={"ways": 6, "workload": {"kind": "random", "size": "1GiB", "instructions": 100}},
    )
    slower = {"tenants.slow.workload.size": "8MiB", "tenants.slow.workload.instructions": 100_000}
    source["events"] = [{"at": "500ms", "set": slower}]
    default, full = (run(source | {"skip": each})["tenants"]["slow"] for each in (True, False))
    assert default["llc_miss_ratio"] == approx(full["llc_miss_ratio"], abs=0.02)


@pytest.mark.parametrize("seed", [1, 2])
def test_a_large_ring_comes_back_to_its_buffers_in_the_same_order_after_a_skip(seed):
    forwarder = {"kind": "forwarder", "rate": "10Gbps", "ring": 4096, "work": 2000}
    source = on_skylake("3s", "1s", router={"workload": forwarder}) | {"seed": seed}
    default, full = (run(source | {"skip": each}) for each in (True, False))
    assert default["sampling"]["simulated_share"][0] < 0.6
    assert default["memory_bytes_per_second"] == approx(full["memory_bytes_per_second"], rel=0.03)


def test_a_slow_device_does_not_draw_skipped_time_from_its_cold_start():
    fast = {"kind": "storage", "rate": "6.48GB/s", "block": "1MiB", "depth": 4}
    slow = {"kind": "storage", "rate": "0.39GB/s", "block": "32KiB", "depth": 4, "touch": "none"}
    tenants = {"fast": {"workload": fast}, "slow": {"cores": 4, "workload": slow}}
    source = {"platform": "epyc-9655", "duration": "300ms", "ddio": {"ways": 5}, "tenants": tenants}
    default, full = (run(source | {"skip": each, "warmup": "50ms"}) for each in (True, False))
    assert default["sampling"]["simulated_share"][0] < 0.5
    got, wanted = (each["tenants"]["slow"]["p99_latency_seconds"] for each in (default, full))
    assert got == approx(wanted, rel=0.1)
