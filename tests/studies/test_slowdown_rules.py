"""What a tenant is held against, in each kind of study, where plain rates would mislead."""

import json

import numpy as np
import pytest

from waylab.scenarios import load, run
from waylab.studies import compare, mixes, sweep
from waylab.studies.sweeping import SweepFailed
from waylab.studies.zero_loss import zero_loss

SMALL = {"platform": {"preset": "xeon-gold-6140", "llc": {"slices": 4}}}
TABLE = {"kind": "random", "size": "3MiB"}
SCAN = {"cores": 4, "workload": {"kind": "random", "size": "256MiB", "parallel": 8}}
TIMES = {"duration": "40ms", "warmup": "20ms"}


@pytest.fixture
def node(write):
    return lambda tenants, **keys: write(
        "node.yaml", json.dumps(SMALL | {"tenants": tenants} | keys)
    )


@pytest.fixture
def trace(tmp_path):
    lines = np.random.default_rng(1).integers(0, 2**17, 50_000, dtype=np.uint64)
    np.save(tmp_path / "app.npy", lines * np.uint64(64))
    return {"kind": "trace", "file": "app.npy"}


def slowdown(file, name, policy="shared", others=()):
    return compare(file, [policy, *others], seeds=1)[policy]["tenants"][name]["slowdown"]


def mixed(file, *policies, **options):
    return mixes(file, policies, count=1, size=2, workers=1, **options)


@pytest.mark.parametrize(
    "workload",
    [
        {"kind": "service", "rate": "50k", "lookups": 64, "size": "4MiB", "exponent": 0},
        TABLE | {"demand": "300M"},
        {"kind": "phases", "phases": [{"length": "40ms", "workload": TABLE}, {"length": "1s"}]},
    ],
    ids=["service", "demand", "phases"],
)
def test_a_mix_judges_a_tenant_that_goes_by_the_clock_as_a_comparison_does(node, workload):
    file = node({"app": {"workload": workload}, "scan": SCAN}, **TIMES)
    (found,) = mixed(file, "shared").filter(tenant="app")["slowdown"]
    assert found == pytest.approx(slowdown(file, "app"), rel=0.05) and found > 1.3


def test_a_mix_sizes_rings_checks_names_and_warns_as_a_run_does(node, tmp_path):
    router = {"kind": "forwarder", "rate": "40Gbps", "packet": "1500B", "ring": 4096}
    file = node({"router": {"workload": router}, "app": {"workload": TABLE}}, **TIMES)
    rows = mixed(file, "static", "resq", "iat", out=tmp_path / "out").filter(tenant="router")
    static, resq, _ = rows["ddio_write_miss_ratio"]
    assert resq < static / 2
    assert "never stepped" in (tmp_path / "out/mixes.json").read_text()
    with pytest.raises(SweepFailed, match="masks has none for router"):
        mixed(file, "fixed,masks=ruter:0x001")


def test_demand_that_is_not_met_counts_as_a_slowdown(node):
    batch = {"cores": 4, "workload": {"kind": "random", "size": "256KiB", "demand": "1G"}}
    found = slowdown(node({"batch": batch}, **TIMES), "batch", "fixed,cpus=batch:0-1")
    assert found == pytest.approx(2, rel=0.02)


def test_a_tenant_alone_has_every_colour(node):
    file = node({"table": {"workload": TABLE}}, **TIMES)
    rows = sweep(file, {"tenants.table.colours": ["0-1", "0-31"]}, slowdown=True, workers=1)
    (narrow, wide), (slow, fast) = rows["slowdown"], rows["operations_per_second"]
    assert narrow == pytest.approx(fast / slow, rel=0.05) and wide == pytest.approx(1, abs=0.05)
    assert narrow > 2


def test_without_a_duration_a_policys_result_does_not_depend_on_the_others(node, trace):
    file = node({"app": {"workload": trace}, "table": {"workload": TABLE | {"size": "1MiB"}}})
    slow = "fixed,masks=app:0x001@10%,table:0x7fe"
    assert slowdown(file, "table") == slowdown(file, "table", others=[slow])


def test_a_sweep_sets_a_key_as_a_run_does_where_other_keys_follow_from_it(node, trace):
    file = node({"app": {"workload": trace}}, duration="50ms")
    rows = sweep(file, {"tenants.app.workload.repeat": [1, 2]}, workers=1)
    assert rows["accesses"].to_list() == [50_000, 100_000]
    file = node({"app": {"workload": {"kind": "program", "name": "redis"}}}, duration="1ms")
    rows = sweep(file, {"tenants.app.workload.name": ["gcc"]}, workers=1)
    alone = run(load(file, {"tenants.app.workload.name": "gcc"}))
    assert rows["ipc"][0] == alone["tenants"]["app"]["ipc"]


@pytest.mark.parametrize("exact", [False, True])
def test_a_short_thread_waits_for_the_others_before_a_trace_loops(node, write, exact):
    lines = np.random.default_rng(1).integers(0, 2**17, 20_000)
    rows = [f"{64 * line},r,{int(index >= 100)}" for index, line in enumerate(lines)]
    write("threads.csv", "\n".join(["address,op,thread", *rows]))

    def rate(cores):
        app = {"cores": cores, "workload": {"kind": "trace", "file": "threads.csv"}}
        return run(node({"app": app}, **TIMES), exact=exact)["tenants"]["app"]["accesses"]

    assert rate(2) == pytest.approx(rate(1), rel=0.05)


def test_a_run_that_ends_within_its_warm_up_says_so(node, trace):
    summary = run(node({"app": {"workload": trace}}, warmup="1s"))
    assert "ended within its warm-up" in " ".join(summary["warnings"])


@pytest.mark.parametrize(
    ("keys", "events"),
    [
        ({"start": "2ms"}, []),
        ({}, [{"at": "2ms", "set": {"tenants.router.workload.rate": "1Gbps"}}]),
    ],
)
def test_the_rate_without_loss_is_that_of_the_peak(node, keys, events):
    router = {"workload": {"kind": "forwarder", "rate": "2Gbps", "packet": "64B", "ring": 4096}}
    found = zero_loss(load(node({"router": router | keys}, duration="4ms", events=events)))
    assert found["bits_per_second"] == 2e9
    assert found["packets_per_second"] == pytest.approx(2e9 / (84 * 8), rel=0.01)


def test_slowing_a_recording_past_the_warmup_adds_nothing_to_the_throughput(node, trace):
    batch = {"ways": 1, "workload": trace | {"repeat": 12, "at_end": "stop"}}
    tenants = {"batch": batch, "table": {"ways": 2, "workload": TABLE | {"size": "512KiB"}}}
    lines = np.random.default_rng(1).integers(0, 3 * 2**14, 200_000, dtype=np.uint64)
    np.save(node(tenants).with_name("app.npy"), lines * np.uint64(64))
    found = compare(node(tenants, **TIMES), ["static", "shared"], seeds=1)
    assert found["shared"]["tenants"]["batch"]["slowdown"] is None
    assert found["static"]["tenants"]["batch"]["slowdown"] > 2
    for each in found.values():
        assert each["system_throughput"] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("quiet", [None, {"kind": "sequential", "size": "16KiB"}])
def test_a_slowdown_under_phases_is_that_of_the_instructions(node, quiet):
    phases = [{"length": "10ms", "workload": TABLE | {"instructions": 20}}, {"length": "10ms"}]
    phases[1] |= {"workload": quiet} if quiet else {}
    app = {"workload": {"kind": "phases", "phases": phases}}
    alone = run(node({"app": app}, **TIMES))["tenants"]["app"]
    found = compare(node({"app": app | {"ways": 1}}, **TIMES), ["static"], seeds=1)
    confined = found["static"]["tenants"]["app"]
    assert 1.2 < confined["slowdown"] == pytest.approx(alone["ipc"] / confined["ipc"], rel=0.01)
