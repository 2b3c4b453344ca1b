"""Repeatability, the run folder, and the order of things in the control loop."""

import json

import numpy as np
import polars as pl
import pytest

from waylab.models import _native
from waylab.policies import Policy
from waylab.scenarios import load, run

READER = {"ways": 2, "workload": {"kind": "random", "size": "8MiB", "writes": 0.5}}
ROUTER = {"ways": 2, "workload": {"kind": "forwarder", "rate": "20Gbps", "arrivals": "poisson"}}


@pytest.fixture
def mixed(scenario, tmp_path):
    """Every kind of agent, on two sockets and so on two threads."""
    np.save(tmp_path / "t.npy", np.random.default_rng(1).integers(2**22, size=50_000, dtype="u8"))
    trace = {"workload": {"kind": "trace", "file": "t.npy"}}
    tenants = {"reader": READER, "router": ROUTER, "trace": trace, "far": READER | {"socket": 1}}
    platform = {"preset": "xeon-gold-6140", "sockets": 2}
    return scenario(tenants, platform=platform, duration="20ms", warmup="5ms")


@pytest.mark.parametrize("exact", [False, True])
def test_a_seed_fixes_the_results_on_either_instruction_set(mixed, exact):
    first = run(mixed, exact=exact)
    try:
        _native.use_avx2(False)
        assert run(mixed, exact=exact) == first
    finally:
        _native.use_avx2(True)
    assert run(mixed, exact=exact, seed=2)["tenants"] != first["tenants"]


def test_a_run_folder_repeats_its_run(mixed, write, tmp_path):
    policy = write(
        "mine.py",
        """\
from waylab.policies import Policy

class Widen(Policy):
    ways: int = 3

    def step(self, seen):
        return seen.allocation.with_ddio(self.ways, socket=0)
""",
    )
    changed = load(mixed, {"tenants.reader.workload.size": "6MiB"})
    first = run(changed, f"{policy}:Widen,ways=4,interval=8ms", seed=5, out=tmp_path / "out")
    policy.unlink()
    assert json.loads((tmp_path / "out/summary.json").read_text()) == first
    again = run(tmp_path / "out/scenario.yaml")
    assert again | {key: first[key] for key in ("scenario", "policy")} == first
    assert (first["reallocations"], first["sockets"][0]["ddio"]["ways"]) == (1, 4)
    hashes = json.loads((tmp_path / "out/provenance.json").read_text())["trace_sha256"]
    assert list(hashes) == [str(tmp_path / "t.npy")]


def test_the_summary_is_the_sum_of_the_intervals_after_warm_up(mixed, tmp_path):
    summary = run(mixed, out=tmp_path / "out")
    rows = pl.read_parquet(tmp_path / "out/intervals.parquet").filter(~pl.col("warmup"))
    for name, tenant in summary["tenants"].items():
        own = rows.filter(tenant=name)
        assert own["elapsed_seconds"].sum() == pytest.approx(0.015)
        assert own["llc_misses"].sum() == pytest.approx(tenant["llc_misses"], abs=1)


def test_a_trace_runs_to_its_end_where_there_is_no_duration(scenario, tmp_path):
    np.save(tmp_path / "t.npy", np.tile(np.arange(40_000, dtype="u8") * 64, 3))
    trace = {"pages": "1G", "workload": {"kind": "trace", "file": "t.npy"}}
    tenant = run(scenario({"t": trace}, duration=None, warmup=None), exact=True)["tenants"]["t"]
    counts = [tenant[key] for key in ("accesses", "llc_references", "llc_misses")]
    assert counts == [120_000, 120_000, 40_000]


def test_a_tenants_frames_do_not_depend_on_its_neighbours(scenario):
    tight = {"mask": "0x00c", "workload": {"kind": "chase", "size": "4MiB"}}

    def held(tenants):
        file = scenario(tenants, duration="60ms", warmup="30ms")
        return run(file, exact=True)["tenants"]["t"]["llc_occupancy_bytes"]

    assert held({"first": READER, "t": tight}) == pytest.approx(held({"t": tight}), rel=0.002)


def test_at_one_instant_the_sample_precedes_events_and_events_the_policy(scenario):
    observed = []

    class Watcher(Policy):
        def step(self, seen):
            observed.append((seen.time_ns, seen.allocation.ddio.ways, seen.tenants["r"].miss_ratio))

    changes = {"ddio.ways": 4, "tenants.r.workload.size": "1GiB"}
    events = [{"at": "200ms", "set": changes}]
    small = {"workload": {"kind": "random", "size": "4MiB"}}
    run(scenario({"r": small}, events=events), Watcher(interval="100ms"))
    assert [(time_ns // 10**8, ways, round(missed)) for time_ns, ways, missed in observed] == [
        (1, 2, 0),
        (2, 4, 0),
        (3, 4, 1),
    ]


@pytest.mark.parametrize(
    ("policy", "masks"),
    [("static", ["0x003", "0x00c"]), ("shared", ["0x7ff"] * 2), ("equal", ["0x03f", "0x7c0"])],
)
def test_the_baselines_lay_masks_out(scenario, policy, masks):
    tenants = run(scenario({"a": READER, "b": READER}), policy)["tenants"]
    assert [tenant["mask"] for tenant in tenants.values()] == masks


def test_a_socket_may_stand_empty(scenario):
    late = READER | {"socket": 1, "start": "200ms"}
    file = scenario({"late": late}, platform={"preset": "xeon-gold-6140", "sockets": 2})
    idle, busy = (each["memory_bytes_per_second"] for each in run(file)["sockets"])
    assert idle == 0 < busy


def test_a_run_folder_names_bundled_traces_apart_from_where_waylab_is_installed(tmp_path):
    brief = {"duration": "3ms", "warmup": "0s", "events": []}
    first = run(load("demo", brief), out=tmp_path / "run")
    saved = tmp_path / "run" / "scenario.yaml"
    assert "file: bundled:sqlite.wlt" in saved.read_text()
    assert run(saved)["tenants"] == first["tenants"]
