"""However a run ends, the machine is as it was."""

import json
import os
import pickle
import signal
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from itertools import count

import pytest
from host_rig import Script, before_each_change, wait_for

from waylab.backends.host.linux.processes import KernelTask, status_of
from waylab.backends.host.restore.journal import Journal, journal_file
from waylab.backends.host.restore.machine_lock import MachineLock
from waylab.backends.host.restore.undo import Made, Started
from waylab.models import InputError, RunError, WayMask


def busy_scenario(rig):
    """It makes every kind of change to the kernel, and takes a thread from somebody's group."""
    process = rig.process()
    rig.foreign_group("theirs", process.pid)
    tenants = {"a": {"pids": process.pid, "ways": 2}, "b": {}}
    return rig.scenario(tenants, host={"confine_system": True, "untried_ddio": True})


def update(seen):
    old = seen.allocation
    new = old.with_mask("b", WayMask(0x3)).with_mask("a", WayMask(0x1C)).with_ddio(3)
    return replace(new, cpus={"a": old.cpus["b"], "b": old.cpus["a"]}).with_paused("b")


def killed_at(step, rig, scenario):
    """Runs in a fork, which dies ahead of that change. False if there are not so many."""
    legacy, changes = rig.folder / "kernel.pickle", count()
    is_fake = hasattr(rig.kernel, "snapshot")

    def die(*_):
        if next(changes) == step:
            legacy.write_bytes(pickle.dumps(is_fake and rig.kernel.snapshot()))
            os.kill(os.getpid(), signal.SIGKILL)

    if not (child := os.fork()):
        try:
            before_each_change(rig.kernel, die)
            rig.play(scenario, update)
            os._exit(0)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    if status and is_fake:
        rig.kernel.resume(pickle.loads(legacy.read_bytes()))
    return bool(status)


def test_a_kill_at_any_step_leaves_nothing_after_restore(rig):
    scenario = busy_scenario(rig)
    rig.play(scenario, update)  # so that each fork finds everything loaded
    before, harmful = rig.state(), 0
    stride = 5 if hasattr(rig.kernel, "snapshot") else 1  # a real kernel gets every step
    for step in count(0, stride):
        if not killed_at(step, rig, scenario):
            break
        harmful += rig.state() | {"files": {}} != before
        MachineLock(rig.kernel).close()
        assert rig.state() == before, f"killed at change {step}"
    assert harmful >= 25 // stride and rig.state() == before


def test_the_next_run_restores_first(rig):
    scenario = busy_scenario(rig)
    before = rig.state()
    assert killed_at(15, rig, scenario) and rig.state() != before
    summary = rig.run(rig.scenario({"c": {"pids": next(iter(before["threads"]))}}, duration="1ms"))
    assert "were undone first" in summary["warnings"][0]
    assert rig.state() == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_restores_and_more_do_not_cut_that_short(rig, number):
    scenario, stops = busy_scenario(rig), []
    before, handler = rig.state(), signal.signal(number, signal.SIG_DFL)  # in case of nohup

    def interrupt(seen):
        assert rig.state() != before
        stops.append(before_each_change(rig.kernel, lambda *_: signal.raise_signal(number)))
        signal.raise_signal(number)

    try:
        with pytest.raises(KeyboardInterrupt, match=number.name):
            rig.run(scenario, Script(update, interrupt))
    finally:
        stops.pop()()
        assert signal.signal(number, handler) is signal.SIG_DFL
    assert rig.state() == before


def test_a_signal_in_the_middle_of_an_update_restores(fake):
    scenario = busy_scenario(fake)
    before = fake.state()
    for step in range(2, 28, 5):

        def interrupt(*_, changes=count(-step)):  # noqa: B008
            if next(changes) == 0:
                signal.raise_signal(signal.SIGTERM)

        stop = before_each_change(fake.kernel, interrupt)
        with pytest.raises(KeyboardInterrupt, match="SIGTERM"):
            fake.run(scenario, Script(update))
        stop()
        assert fake.state() == before


def test_a_policy_that_fails_restores(rig):
    scenario = busy_scenario(rig)
    before = rig.state()
    with pytest.raises(RunError, match="ZeroDivisionError"):
        rig.run(scenario, Script(update, lambda seen: 1 / 0))
    assert rig.state() == before


def test_a_second_instance_is_refused_and_undoes_nothing(rig):
    scenario = busy_scenario(rig)

    def intrude(seen):
        during = rig.state()
        for second in lambda: rig.run(scenario), lambda: MachineLock(rig.kernel):
            with pytest.raises(RunError, match="another waylab is using this machine"):
                second()
        assert rig.state() == during

    rig.play(scenario, intrude)


def test_what_cannot_be_undone_is_kept_for_the_next_restore(fake):
    scenario, stops = busy_scenario(fake), []
    before = fake.state()

    def refuse_msrs(name, *_):
        if name == "write_msr":
            raise PermissionError("locked down")

    def break_them(seen):
        stops.append(before_each_change(fake.kernel, refuse_msrs))

    with pytest.raises(RunError, match="not all was undone: locked down"):
        fake.run(scenario, Script(update, break_them))
    assert [key for key, now in fake.state().items() if now != before[key]] == ["ddio", "files"]
    stops.pop()()
    MachineLock(fake.kernel).close()
    assert fake.state() == before


def left_in_journal(rig, entry, rewrite=lambda text: text):
    with closing(Journal(rig.kernel)) as journal:
        journal.record(entry)
    file = journal_file(rig.kernel)
    file.write_text(rewrite(file.read_text()))
    with closing(MachineLock(rig.kernel)) as machine_lock:
        return machine_lock.recovered


def test_a_journal_may_be_torn_but_not_damaged_stale_or_newer(fake):
    torn = left_in_journal(fake, Made("waylab-1"), lambda text: text + '{"do": {"gro')
    assert torn == ["removed group waylab-1"]
    assert not left_in_journal(fake, Made("x"), lambda text: text.replace('boot": "', 'boot": "0'))
    for old, new, error, words in (
        ('"format": 1', '"format": 2', InputError, "a newer waylab's"),
        ('"made"', '"mad"', RunError, "is damaged"),
    ):
        with pytest.raises(error, match=words):
            left_in_journal(fake, Made("x"), lambda text, o=old, n=new: text.replace(o, n))
        assert '"x"' in journal_file(fake.kernel).read_text()
        journal_file(fake.kernel).unlink()


def test_a_process_that_took_over_an_id_is_spared(fake):
    stranger = subprocess.Popen(["sleep", "999"], start_new_session=True)
    task = status_of(fake.kernel, stranger.pid).task
    left_in_journal(fake, Started(KernelTask(task.id, task.started - 1)))
    assert stranger.poll() is None
    left_in_journal(fake, Started(task))
    assert stranger.wait() == -signal.SIGTERM


def test_the_restore_command_ends_what_a_killed_run_started(bare, waylab, tmp_path):
    tenant = {"command": ["sh", "-c", "sleep 999 & echo $! >pid; wait"], "after": "touch after"}
    bare.scenario({"a": tenant})
    command = sys.executable, "-m", "waylab.cli", "run", "scenario.yaml", "--backend", "host"
    with subprocess.Popen([*command, "--out", "out"], cwd=tmp_path) as run:
        wait_for(lambda: bare.kernel.read_if_there(f"{tmp_path}/pid") or run.poll() is not None)
        run.kill()
    orphan = int((tmp_path / "pid").read_text())
    assert status_of(bare.kernel, orphan)
    assert "ran touch" in waylab("restore", "--json").json
    assert not status_of(bare.kernel, orphan) and (tmp_path / "after").exists()
    assert not json.loads((tmp_path / "out/summary.json").read_text())["complete"]


def test_a_dry_run_does_not_take_what_a_killed_run_left_for_the_allocation(fake):
    scenario = fake.scenario({"a": {}}, duration="40ms")
    with closing(Journal(fake.kernel)) as journal:
        journal.record(Made("waylab-1"))
    with pytest.raises(RunError, match="run `waylab restore` first"):
        fake.run(scenario, dry_run=True)
    MachineLock(fake.kernel).close()
    assert fake.run(scenario, dry_run=True)["complete"]


def test_a_command_that_becomes_a_daemon_does_not_outlive_the_run(real):
    file = real.folder / "pid"
    script = f"setsid -f sh -c 'echo $$ > pid; exec sleep 999'; until [ -s {file} ]; do :; done"
    tenant = {"cores": 1, "command": ["sh", "-c", script], "directory": str(real.folder)}

    def is_gone(_):
        return (
            file.exists() and file.read_text() and not status_of(real.kernel, int(file.read_text()))
        )

    summary = real.run_until(real.scenario({"cache": tenant}), is_gone)
    assert "left processes running" in " ".join(summary["warnings"])


def test_restoring_ends_whatever_is_in_a_commands_monitor_group(fake):
    command, daemon, bystander = (fake.process() for _ in range(3))
    fake.foreign_group("mon_groups/waylab-tenant-1", daemon.pid)
    task = status_of(fake.kernel, command.pid).task
    command.kill()
    command.wait()
    left_in_journal(fake, Started(task, monitor="waylab-tenant-1"))
    assert (daemon.wait(), bystander.poll()) == (-signal.SIGTERM, None)
