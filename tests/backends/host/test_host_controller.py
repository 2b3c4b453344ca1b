"""A policy that is left running."""

import gc
import json
import os
import signal
import socket
import sys
import time
from contextlib import closing
from urllib.request import urlopen

import pytest
from host_rig import Script

from waylab.backends.host.backend import Host
from waylab.backends.host.restore.journal import Journal, journal_file
from waylab.backends.host.restore.undo import Made
from waylab.models import Duration, InputError, RunError
from waylab.policies import Policy
from waylab.runs.folder import RunFolder
from waylab.scenarios import run
from waylab.scenarios.runner import run_on

DAY_NS = 86_400 * 10**9


def stop(_):
    os.kill(os.getpid(), signal.SIGTERM)


def test_with_no_duration_it_runs_until_sigterm_and_then_completes(rig):
    scenario = rig.scenario({"a": {"ways": 2}}, duration=None)
    before = rig.state()
    summary = rig.run(scenario, Script(*[lambda _: None] * 3, stop))
    assert summary["complete"] and summary["simulated_seconds"] >= 0.08 and rig.state() == before


def test_only_running_tenants_on_the_host_go_without_a_duration(fake):
    with pytest.raises(InputError, match="duration: is required"):
        fake.scenario({"a": {"command": "true"}}, duration=None)
    with pytest.raises(InputError, match="the simulator needs a `duration`"):
        run(fake.scenario({"a": {}}, duration=None))


def test_a_policy_that_hangs_ends_the_run_and_the_machine_is_restored(rig):
    def hang(_):
        while True:
            try:
                time.sleep(1)
            except Exception:
                continue

    scenario = rig.scenario({"a": {"ways": 2}}, duration=None, host={"policy_timeout": "500ms"})
    before = rig.state()
    with pytest.raises(RunError, match="the policy gave no answer in 500ms"):
        rig.run(scenario, Script(hang))
    assert rig.state() == before


@pytest.mark.parametrize("dry_run", [False, True])
def test_metrics_are_served_on_loopback_and_are_true_of_the_machine(fake, dry_run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port, pages = taken.getsockname()[1], []
    tenants = {"a": {"ways": 2}, "b": {"ways": 1, "stop": "1ms"}}
    scenario = fake.scenario(tenants, host={"metrics": port})
    assert scenario.timeline.host.metrics == f"127.0.0.1:{port}"

    def scrape(_):
        with urlopen(f"http://127.0.0.1:{port}/metrics") as page:
            pages.append(page.read().decode())

    fake.play(scenario, scrape, scrape, dry_run=dry_run)
    assert ('waylab_tenant_ways{tenant="a"} 2.0' in pages[-1]) != dry_run
    assert "drops_total{" not in pages[-1] and "waylab_reallocations_total 0.0" in pages[-1]


def test_the_journal_is_compacted_and_keeps_what_is_open(fake, monkeypatch):
    monkeypatch.setattr("waylab.backends.host.restore.journal._COMPACTED_BYTES", 2000)
    with closing(Journal(fake.kernel)) as journal:
        journal.record(Made("kept"))
        for number in range(100):
            journal.record(Made(f"group-{number}"))
            journal.forget(Made(f"group-{number}"))
        assert journal_file(fake.kernel).stat().st_size < 2200
        with pytest.raises(RunError, match="another waylab"):
            Journal(fake.kernel)
    with closing(Journal(fake.kernel)) as journal:
        assert journal.restore() == ["removed group kept"]


@pytest.mark.slow
def test_a_week_takes_flat_memory_and_bounded_disk(rig_on, monkeypatch, tmp_path):
    """A step every five minutes, with the folder's limit scaled down to match."""
    monkeypatch.setattr("waylab.runs.folder._MOST_ROTATED_BYTES", 2**16)
    monkeypatch.setattr("waylab.backends.host.restore.journal._COMPACTED_BYTES", 2**14)
    monkeypatch.setattr("waylab.backends.host.backend._TEND_NS", 300 * 10**9)
    rig, blocks, disk_bytes = rig_on(real_time=False), [], []

    class Restless(Policy):
        interval = Duration("5min")

        def step(self, seen):
            if seen.time_ns % DAY_NS == 0:
                gc.collect()
                blocks.append(sys.getallocatedblocks())
                disk_bytes.append(sum(file.stat().st_size for file in tmp_path.rglob("*.jsonl")))
            if seen.time_ns == 7 * DAY_NS:
                stop(seen)
            return seen.allocation.with_ways("a", 2 + seen.time_ns // self.interval % 3)

    tenants = {"a": {"ways": 2, "priority": "critical"}}
    scenario, out = rig.scenario(tenants, duration=None, sample="5min"), tmp_path / "run"
    host = Host(scenario.timeline, out, rig.kernel)
    run_on(host, scenario, Restless(), RunFolder(out, {}, rotates=True))
    assert json.loads((out / "summary.json").read_text())["simulated_seconds"] >= 7 * 86_400
    assert blocks[-1] - blocks[1] < 500  # one object kept at each step would make 1,440
    assert max(disk_bytes) < 2 * 2**16 + 2**15
