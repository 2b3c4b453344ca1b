"""Jobs as scenarios declare them, and on the simulator."""

from collections import Counter
from dataclasses import replace
from statistics import fmean, stdev

import polars as pl
import pytest
from jobs_rig import IDLE, rows_of, scenario_of

from waylab.backends.control.replay import replay
from waylab.backends.plan.arrivals import jobs_of
from waylab.backends.simulated import Simulated
from waylab.models import InputError
from waylab.policies import Policy
from waylab.runs.decisions import read_decisions
from waylab.scenarios import load, run
from waylab.scenarios.runner import run_on
from waylab.studies import compare

DRAWN = {"pools": ["batch"], "every": "1s", "length": "2s"}


def test_drawn_jobs_follow_the_seed_and_the_stated_shares():
    scenario = load("jobs-high-utilization", {"jobs.count": 3000})
    jobs = list(jobs_of(scenario.timeline))
    assert jobs[:50] == list(jobs_of(scenario.with_policy("least-loaded").timeline))[:50]
    assert jobs[0] != next(jobs_of(scenario.with_seed(2).timeline))
    lengths = [job.length_ns / 1e9 for job in jobs]
    assert (fmean(lengths), stdev(lengths)) == pytest.approx((140, 30), abs=2)
    assert min(lengths) >= 30 and jobs[-1].at_ns / 3000e9 == pytest.approx(5, abs=0.15)
    assert fmean(job.plan.tenant.critical for job in jobs) == pytest.approx(0.2, abs=0.025)
    assert fmean(job.plan.tenant.cores for job in jobs) == pytest.approx(1.5, abs=0.06)


def test_a_pool_is_read_beside_its_scenario_and_cores_are_drawn_from_a_set(write):
    write("in/pool.yaml", "jobs:\n  a: {cores: '1,3,99', workload: {kind: random, size: 1MiB}}")
    jobs = "jobs: {pools: pool.yaml, every: 1s, length: 1s, count: 40}"
    scenario = load(write("in/s.yaml", f"platform: xeon-d-1540\nduration: 1h\n{jobs}"))
    assert Counter(job.plan.tenant.cores for job in jobs_of(scenario.timeline)).keys() == {1, 3}


@pytest.mark.parametrize(
    ("jobs", "keys", "words"),
    [
        ({"a": {"cores": 5}}, {}, r"jobs.yaml:1: jobs.list.a.cores = 5: could never fit.* 4 free"),
        ({"a": {"cores": "5-8"}}, {}, "could never fit"),
        (
            {"a": {"cores": 3}},
            {"sockets": 1, "tenants": {"t": {"cores": 2, "workload": IDLE}}},
            "2 free",
        ),
        (DRAWN, {"cores": 1}, "compress-threads.cores.*could never fit"),
        ({"a": {}}, {"duration": None}, "duration: is required"),
        ({"a": {}}, {"tenants": {"a": {"workload": IDLE}}}, "name of a tenant too"),
        ({"a.b": {}}, {}, "without a dot"),
        ({"a": {"start": "2s", "stop": "1s"}}, {}, "must be after its start"),
        ({"a": {"pids": 2}}, {}, "give a command or an image"),
        (DRAWN | {"pools": ["bach"]}, {}, "neither a file nor a bundled pool.*batch"),
        (DRAWN | {"every": None}, {}, "every: is required with pools"),
        (DRAWN | {"every": "1us"}, {}, "allowed: up to 100000"),
        (DRAWN | {"priority": "10%"}, {}, "no job with `priority: critical`"),
        (DRAWN | {"kinds": {"io-bound": "50%"}}, {}, "add up to 50%"),
    ],
)
def test_jobs_that_cannot_run_are_refused_on_loading(tmp_path, jobs, keys, words):
    with pytest.raises(InputError, match=words):
        scenario_of(tmp_path, jobs, **keys)


def test_a_run_can_be_repeated_from_its_folder_and_replayed(tmp_path):
    drawn = DRAWN | {"pools": ["batch", "priority"], "every": "20ms", "length": "50ms"}
    policy = "dynamic-priority,interval=10ms,warmup=10ms,time=12ms,cooldown=1ms"
    scenario = scenario_of(tmp_path, drawn | {"priority": "40%"}, duration="150ms")
    first = run(scenario, policy, out=tmp_path / "out")
    assert first["jobs"]["ended"] and first["policy_results"]["probes"]
    again = load(tmp_path / "out/scenario.yaml")
    assert run(again)["jobs"] == first["jobs"]
    assert replay(read_decisions(tmp_path / "out"), again.policy.build())[1] is None


def test_partitions_lift_a_priority_job_beside_streams(tmp_path):
    buffer = {"kind": "random", "size": "4MiB", "writes": 1}
    jobs = {"p": {"priority": "critical", "target_ipce": "90%", "pages": "1G", "workload": buffer}}
    jobs["b"] = {"cores": 3, "workload": {"kind": "random", "size": "256MiB", "parallel": 8}}
    scenario = scenario_of(tmp_path, jobs, sockets=1, duration="20s")
    found = compare(scenario, ["least-loaded", "dynamic-priority"], seeds=1, workers=1)
    plain, probed = (each["jobs"] for each in found.values())
    assert probed["priority_ipce"] > plain["priority_ipce"] + 0.1
    assert probed["batch_ipce"] > plain["batch_ipce"] - 0.02
    assert plain["time_on_target"] == 0 and probed["time_on_target"] > 0.6


def test_a_job_that_leaves_its_memory_behind_pays_for_it_until_it_returns(tmp_path):
    class ToAndFro(Policy):
        def step(self, seen):
            socket = 1 - seen.allocation.socket_of("a")
            cpus = seen.limits.cores[socket][0][:1]
            return seen.allocation.admit(replace(seen.tenants["a"], socket=socket, cpus=cpus))

    job = {"workload": {"kind": "random", "size": "512MiB"}}
    scenario = scenario_of(tmp_path, {"a": job}, duration="3s")
    summary = run(scenario, ToAndFro, out=tmp_path / "out")
    rows = pl.read_parquet(tmp_path / "out/intervals.parquet")
    home, away, back = (
        rows.filter(pl.col("time_seconds") == second)["ipc"].item() for second in (1, 2, 3)
    )
    assert away < 0.85 * home and back == pytest.approx(home, rel=0.03)
    assert rows_of(summary)["a"]["time_away"] == pytest.approx(1 / 3)
    traffic = [each["memory_bytes_per_second"] for each in summary["sockets"]]
    assert traffic[1] < 0.01 * traffic[0]


def test_a_job_ends_with_its_trace(tmp_path):
    import numpy as np

    np.save(tmp_path / "t.npy", np.arange(20_000, dtype=np.uint64) * 64)
    trace = {"kind": "trace", "file": "t.npy", "at_end": "stop"}
    scenario = scenario_of(tmp_path, {"a": {"workload": trace}, "b": {}}, 1, 1, duration="1s")
    rows = rows_of(run(scenario))
    assert rows["a"]["end_seconds"] == rows["b"]["queue_seconds"] == 0.05


def test_phases_go_round(tmp_path):
    busy = {"length": "100ms", "workload": {"kind": "random", "size": "64MiB"}}
    job = {"workload": {"kind": "phases", "phases": [busy, {"length": "100ms"}]}}
    scenario = scenario_of(tmp_path, {"a": job}, duration="400ms", sample="100ms")
    run(scenario, out=tmp_path / "out")
    misses = pl.read_parquet(tmp_path / "out/intervals.parquet")["llc_misses"]
    assert [each > 1000 for each in misses] == [True, False, True, False]


def test_a_departed_jobs_id_is_reused_once_its_lines_are_gone(tmp_path):
    pool = {"jobs": {"scan": {"workload": {"kind": "sequential", "size": "64MiB"}}}}
    jobs = {"pools": [pool], "every": "20ms", "length": "20ms"}
    scenario = scenario_of(tmp_path, jobs, 1, 1, duration="1s")
    machine = Simulated(scenario.timeline, exact=False)
    rows = run_on(machine, scenario, scenario.policy.build())["jobs"]["rows"]
    assert machine._machine.group_of(0).owner_id(rows[-1]["name"]) < len(rows) / 2
    assert all(row["llc_miss_ratio"] > 0.99 for row in rows)


def test_every_job_of_the_bundled_pools_runs(tmp_path):
    kinds = scenario_of(tmp_path, DRAWN).settings.jobs.pools[0].jobs
    jobs = {
        name: {"workload": entry.workload.model_dump(mode="json"), "cores": min(entry.cores)}
        for name, entry in kinds.items()
    }
    rows = rows_of(run(scenario_of(tmp_path, jobs, cores=16, duration="20ms")))
    assert all(0 < row["ipce"] <= 1 for row in rows.values())
    assert rows["arithmetic"]["ipce"] > 0.85 > 0.2 > rows["tree-large"]["ipce"]
