"""Commands, their hooks and reports, and processes that are adopted."""

import os
import shutil
import time

import pytest
from host_rig import until, wait_for

from waylab.backends.host.backend import Host
from waylab.backends.host.linux.processes import status_of
from waylab.backends.host.tenants.service_metrics import Reports
from waylab.models import Allocation, InputError, RunError, Stressor, WayMask


def shell(text):
    return ["sh", "-c", text]


def written(rig, name):
    return rig.kernel.read_if_there(f"{rig.folder}/{name}") or ""


def test_a_command_and_its_children_are_placed_and_then_ended(rig):
    text = 'sleep 999 & echo "$0 $1 $2 $WAYLAB_CPUS $OWN" >said; echo $$ $! >pids; wait'
    tenant = {"command": [*shell(text), "{cpus}", "{cpu_mask}", "{json}"], "cores": 2, "ways": 3}
    tenant["environment"] = {"OWN": "n={cpu_count}"}
    before, (one, other) = rig.state(), (core[0] for core in rig.domains[0].cores[:2])

    def check(seen):
        for process in map(int, written(rig, "pids").split()):
            assert rig.kernel.affinity(process) == {one, other}
            assert rig.mask_of(process) == WayMask(0x7)

    rig.play(rig.scenario({"a": tenant}), until(lambda _: written(rig, "pids")), check)
    cpus = f"{one},{other}"
    assert written(rig, "said") == f"{cpus} {1 << one | 1 << other:#x} {{json}} {cpus} n=2"
    assert not any(status_of(rig.kernel, int(each)) for each in written(rig, "pids").split())
    assert rig.state() == before


def test_a_name_is_neither_a_path_nor_shell_text(rig):
    name = "/tmp/$(touch HIT); a\nb"
    groups = []
    scenario = rig.scenario(
        {name: {"command": shell("echo hello; touch up; exec sleep 999"), "ways": 2}}
    )
    summary = rig.run_until(
        scenario, lambda _: groups.extend(rig.resctrl.groups()) or (rig.folder / "up").exists()
    )
    assert not any("HIT" in each for each in (*groups, *map(str, rig.folder.rglob("*"))))
    assert (summary["folder"] / summary["host"]["tenants"][name]["log"]).read_text() == "hello\n"


def test_hooks_run_in_order_and_the_clock_waits_for_readiness(fake):
    tenant = {
        "before": shell("echo before >>order"),
        "command": shell("echo start >>order; sleep 0.1; echo up >>order; sleep 999"),
        "ready": "grep -q up order",
        "on_ready": shell("echo traffic >>order; echo $$ >generator; sleep 999"),
        "after": shell("echo after >>order"),
    }

    def first(seen):
        assert "up" in written(fake, "order")
        wait_for(lambda: written(fake, "generator"))
        assert fake.class_of(int(written(fake, "generator"))) == ""

    fake.play(fake.scenario({"a": tenant}), first)
    assert written(fake, "order").split() == ["before", "start", "up", "traffic", "after"]
    assert not status_of(fake.kernel, int(written(fake, "generator")))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (
            {"command": shell("echo oops; exit 3")},
            "tenant a ended with status 3; it printed:\n  oops",
        ),
        ({"command": "true", "ready": "false"}, "ended with status 0 before it was ready"),
        ({"ready": "false", "ready_timeout": "50ms"}, "was not ready within 50ms"),
        (
            {"before": shell("echo why; exit 2")},
            "`before` hook ended with status 2; it printed:\n  why",
        ),
        ({"on_ready": "false"}, "`on_ready` hook ended with status 1"),
    ],
)
def test_a_tenant_that_fails_ends_the_run_and_is_cleaned_up(fake, keys, words):
    before = fake.state()
    with pytest.raises(RunError, match=words):
        fake.run(fake.scenario({"a": {"command": "sleep 999", "after": "touch after"} | keys}))
    assert (fake.folder / "after").exists() and fake.state() == before


def test_an_after_hook_that_fails_is_a_warning(fake):
    scenario = fake.scenario({"a": {"command": "true", "after": "false"}}, duration="1ms")
    assert "an `after` hook failed" in fake.run(scenario)["warnings"][0]


def test_a_command_is_restarted_on_request(fake):
    tenants = {name: {"command": shell(f"echo x >>{name}")} for name in ("once", "again")}
    tenants["again"]["restart"] = True
    summary = fake.run_until(
        fake.scenario(tenants), lambda _: written(fake, "again").count("x") > 2
    )
    assert written(fake, "once") == "x"
    assert summary["host"]["tenants"]["again"]["restarts"] >= 2


def test_a_script_is_told_to_end_before_its_children(fake, monkeypatch):
    """Or it would end with them, and never run its trap. The subshells scatter the ids."""
    (fake.folder / "nest.sh").write_text(
        "trap 'echo $1 >>tidied' TERM; (:); (:); (:); (:); (:); (:); (:); (:)\n"
        "if [ $1 -lt 6 ]; then sh nest.sh $(($1 + 1)) & else sleep 999 & echo up >up; fi; wait"
    )
    send = fake.kernel.signal
    monkeypatch.setattr(fake.kernel, "signal", lambda *each: (send(*each), time.sleep(0.02)))
    scenario = fake.scenario({"a": {"command": ["sh", "nest.sh", "1"]}})
    fake.run_until(scenario, lambda seen: written(fake, "up"))
    assert sorted(written(fake, "tidied").split()) == [*"123456"]


def test_a_service_reports_through_its_file(fake):
    report = "offered=12 completed=10 drops=2 latency=1ms*9 latency=30ms"
    text = f"trap 'echo score=7.5 >>$WAYLAB_REPORT' TERM; echo '{report}' >>$WAYLAB_REPORT"
    scenario = fake.scenario({"a": {"command": shell(f"{text}; sleep 999 & wait")}})
    summary = fake.run_until(scenario, lambda seen: seen.tenants["a"].completed == 10)
    tenant = summary["tenants"]["a"]
    assert (tenant["p50_latency_seconds"], tenant["p99_latency_seconds"]) == (0.001, 0.03)
    assert tenant["mean_latency_seconds"] == pytest.approx(0.0039)
    assert (tenant["offered"], tenant["drops"]) == (12, 2)
    assert summary["host"]["tenants"]["a"]["score"] == 7.5


def test_reports_survive_odd_lines_and_rotation(write):
    file, warnings = write("report", "completed=99\n"), []
    reports = Reports(file, warnings.append)
    with file.open("ab") as stream:
        stream.write(b"\xef\xbb\xbfcompleted=1\tdorps=3 latency=fast\r\n\ncompleted=2")
    assert reports.take().counts["completed"] == 1
    assert reports.take(final=True).counts["completed"] == 2
    file.write_text("completed=4\n")
    assert reports.take().counts["completed"] == 4
    assert len(warnings) == 1 and "did you mean drops?" in warnings[0]


def test_a_job_that_no_timeline_holds_can_be_admitted(fake):
    scenario = fake.scenario({"a": {}})
    (job,) = fake.scenario(
        {"job": {"command": shell("echo $$ >pid; sleep 999"), "ways": 2}}
    ).timeline.plans
    host = Host(scenario.timeline, None, fake.kernel)
    try:
        host.arrive(job)
        host.apply(Allocation.declared(host.limits, [job.tenant]), ())
        host.advance(1, lambda _: None, False)
        wait_for(lambda: written(fake, "pid"))
        assert fake.mask_of(int(written(fake, "pid"))) == WayMask(0x3)
    finally:
        host.close()


@pytest.mark.skipif(not shutil.which("stress-ng"), reason="stress-ng is not installed")
def test_a_stressor_runs_in_its_tenants_class_on_its_own_cpus(fake):
    process = fake.process()
    before = fake.state()

    def stressors():
        return set(fake.resctrl.threads(fake.class_of(process.pid))) - {process.pid}

    def check(seen):
        found.update(stressors())
        assert all(fake.kernel.affinity(each) == {3} for each in found)
        return seen.allocation.with_stressors()

    found = set()
    fake.play(
        fake.scenario({"a": {"pids": process.pid, "ways": 2}}),
        lambda seen: seen.allocation.with_stressors(Stressor("system-call", "a", (3,))),
        until(lambda _: len(stressors()) > 1),
        check,
    )
    assert not any(status_of(fake.kernel, each) for each in found) and fake.state() == before


def test_an_adopted_process_may_end(fake):
    process = fake.process()
    scenario = fake.scenario({"a": {"pids": process.pid}})
    steps = iter([process.kill, process.wait])
    summary = fake.run_until(scenario, lambda _: not (step := next(steps, None)) or step() is ...)
    assert summary["warnings"] == ["tenant a: its processes ended during the run"]


FORWARDER = {"kind": "forwarder", "rate": "1Gbps", "packet": "64B"}


@pytest.mark.parametrize(
    ("tenant", "keys", "words"),
    [
        ({"command": "./absent"}, {}, "tenant a: there is no program .*absent"),
        ({"command": "true", "directory": "absent"}, {}, "there is no directory"),
        ({"pids": 2**22}, {}, "there is no process 4194304"),
        ({"pids": os.getpid()}, {}, "holds waylab itself"),
        ({"cgroup": "absent"}, {}, "there is no cgroup /sys/fs/cgroup/absent"),
        ({"cgroup": "a/../.."}, {}, "below the root cgroup"),
        ({"command": "true", "pids": 2}, {}, "give command or pids, not both"),
        ({"command": "true", "pin": False}, {}, "goes with pids or cgroup or container"),
        ({"workload": FORWARDER}, {}, "forwarder workload cannot be replayed.*`command`"),
        ({}, {"what_if": ["one-way-ddio"]}, "only the simulator has"),
        ({}, {"platform": "xeon-silver-4314"}, "has 12 ways, and this machine 11.*doctor --save"),
        ({"cpus": 5}, {"platform": "xeon-gold-6140"}, "this machine's socket 0 has CPUs 0-3,8-11"),
    ],
)
def test_what_could_never_run_is_refused_before_any_change(fake, tenant, keys, words):
    with pytest.raises(InputError, match=words):
        fake.run(fake.scenario({"a": dict(tenant)}, **keys))
    assert not fake.resctrl.groups()


def test_a_policy_that_sizes_rings_is_refused(fake):
    with pytest.raises(InputError, match="Resq needs sizing rings, but on a real machine"):
        fake.run(fake.scenario({"a": {}}, policy="resq"))


def test_pids_may_list_a_thread_only_beside_its_process(fake):
    ids = fake.threads(fake.process(threads=2))
    found = []
    scenario = fake.scenario({"a": {"pids": ids, "mask": "0x00f"}})
    fake.play(scenario, lambda _: found.extend(fake.mask_of(each).bits for each in ids))
    assert found == [0x00F] * 2
    with pytest.raises(InputError, match=f"there is no process {ids[1]}"):
        fake.run(fake.scenario({"a": {"pids": ids[1:]}}))


def test_one_process_cannot_be_two_tenants(fake):
    pid = fake.process().pid
    before = fake.state()
    with pytest.raises(RunError, match=f"process {pid} is in both"):
        fake.run(fake.scenario({"a": {"pids": pid}, "b": {"pids": pid}}))
    assert fake.state() == before


def test_a_dry_run_prints_its_changes_and_makes_none(rig, capsys):
    process = rig.process()
    tenants = {"a": {"pids": process.pid, "ways": 2}, "b": {"command": "touch 'a b'"}}
    scenario, before = rig.scenario(tenants, host={"untried_ddio": True}), rig.state()

    def check(seen):
        assert (seen.allocation.ways("a"), seen.allocation.sockets[0].ddio.ways) == (3, 4)
        assert rig.state() == before

    def change(seen):
        return seen.allocation.with_ways("a", 3).with_ddio(4).with_paused("a")

    rig.play(scenario, change, check, dry_run=True)
    printed = capsys.readouterr().err
    for line in "=7\\n' to /sys/fs/resctrl/waylab-", "to MSR 0xc8b", "would run touch 'a b' for b":
        assert line in printed
    assert f"would send SIGSTOP to process {process.pid}" in printed
    assert rig.state() == before and not (rig.folder / "a b").exists()
