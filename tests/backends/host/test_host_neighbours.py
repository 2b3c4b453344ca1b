"""Beside other people's services and other programs' groups, with no option given."""

import json
from contextlib import contextmanager

import pytest
from host_rig import Script, until

from waylab.models import InputError, RunError, WayMask
from waylab.policies.baselines.trial import Trial

CRITICAL = {"priority": "critical", "mask": "0x00f"}


def set_mask(rig, group, bits, mode=None):
    """As another program would."""
    with rig.resctrl.locked():
        ids = [domain.cache_id for domain in rig.domains]
        masks = {name: dict.fromkeys(ids, bits) for name in rig.survey.features.mask_resources}
        rig.resctrl.set_schemata(group, masks)
        if mode:
            rig.kernel.write(rig.resctrl.path(group, "mode"), f"{mode}\n")


def mask_of(rig, group):
    resource = rig.survey.features.mask_resources[-1]
    return WayMask(rig.resctrl.schemata(group)[resource][rig.domains[0].cache_id])


@contextmanager
def root_given_back(rig):
    before = mask_of(rig, "")
    try:
        yield
    finally:
        rig.close()
        set_mask(rig, "", before.bits)


def warnings_after(rig, scenario, *steps):
    with pytest.raises(KeyboardInterrupt, match="script is over"):
        rig.run(scenario, Script(*steps), rig.folder / "run")
    return " ".join(json.loads((rig.folder / "run/summary.json").read_text())["warnings"])


def test_an_adopted_service_keeps_its_cpus_unless_it_is_given_some(rig):
    process, found = rig.process(), []
    everywhere = rig.kernel.affinity(process.pid)
    for cores in None, 1:
        scenario = rig.scenario({"a": {"pids": process.pid, "ways": 2, "cores": cores}})
        rig.play(scenario, lambda _: found.append(rig.kernel.affinity(process.pid)))
    assert found[0] == everywhere and len(found[1]) == 1


@pytest.mark.parametrize(
    ("tenant", "host", "overlaps"),
    [(CRITICAL, {}, False), (CRITICAL, {"confine_system": False}, True), ({"ways": 4}, {}, True)],
)
def test_the_root_keeps_off_a_critical_tenants_ways(rig, tenant, host, overlaps):
    scenario, found = rig.scenario({"a": {**tenant}}, host=host), []
    before = rig.state()
    rig.play(scenario, lambda _: found.append(mask_of(rig, "")))
    assert found[0].overlaps(WayMask(0x00F)) == overlaps and rig.state() == before


def test_a_group_that_overlaps_is_named_before_the_run_and_after(rig, capsys):
    rig.foreign_group("theirs")
    set_mask(rig, "theirs", 0x03C)
    said = "another program's group theirs can fill ways 0xc of a"
    assert said in warnings_after(rig, rig.scenario({"a": {**CRITICAL}})).replace("0x00c", "0xc")
    assert "group theirs can fill" in capsys.readouterr().err


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_secure_partition_refuses_such_a_group(fake, monkeypatch, dry_run):
    monkeypatch.setattr("waylab.backends.host.backend.HostSanitizer.verify", lambda _: None)
    fake.foreign_group("theirs")
    with pytest.raises(InputError, match=r"theirs can fill .* of a, which is secure"):
        fake.run(fake.scenario({"a": {"secure": True, "ways": 2}}), dry_run=dry_run)


@pytest.mark.parametrize("dry_run", [False, True])
@pytest.mark.parametrize("tenant", [{"mask": "0x006"}, {}], ids=["declared", "all ways"])
def test_a_dry_run_refuses_an_exclusive_group_as_the_real_one_does(rig, tenant, dry_run):
    with root_given_back(rig):
        rig.foreign_group("theirs")
        set_mask(rig, "", 0x7FC)
        set_mask(rig, "theirs", 0x003, mode="exclusive")
        with pytest.raises((InputError, RunError), match="group theirs is exclusive"):
            rig.run(rig.scenario({"a": {**tenant}}), dry_run=dry_run)


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_dry_run_counts_monitoring_ids_and_huge_pages(rig_on, dry_run):
    rig = rig_on(rmids=3)
    with pytest.raises(InputError, match="need 3 monitoring ids, and resctrl has 2 free"):
        rig.run(rig.scenario({"a": {}, "b": {}}), dry_run=dry_run)
    hungry = {"pages": "1G", "workload": {"kind": "random", "size": "2GiB"}}
    with pytest.raises(InputError, match="needs 2 more free 1G pages"):
        rig.run(rig.scenario({"a": hungry}), dry_run=dry_run)


def test_a_mask_that_is_changed_is_put_back_and_reported(rig):
    process, found = rig.process(), []
    said = warnings_after(
        rig,
        rig.scenario({"a": {"pids": process.pid, "mask": "0x00f"}}),
        lambda _: set_mask(rig, rig.class_of(process.pid), 0x0F0),
        lambda _: found.append(rig.mask_of(process.pid)),
    )
    assert found == [WayMask(0x00F)] and "=f0" in said and "waylab put" in said


def test_what_another_program_gave_the_root_and_ddio_is_theirs_at_the_end(rig):
    cpu, found = rig.domains[0].cpus[0], []

    def meddle(_):
        set_mask(rig, "", 0x0FF)
        rig.kernel.write_msr(cpu, 0xC8B, 0x7C0)

    def look(_):
        found.extend([mask_of(rig, "").bits, rig.kernel.read_msr(cpu, 0xC8B)])

    with root_given_back(rig):
        scenario = rig.scenario({"a": {**CRITICAL}}, ddio={"ways": 3}, host={"untried_ddio": True})
        said = warnings_after(rig, scenario, meddle, look)
        look(None)
    assert found == [0x7F0, 0x700, 0x0FF, 0x7C0]
    assert "in the root group" in said and "set DDIO's mask" in said


def test_restoring_leaves_what_was_changed_since_and_says_so(rig):
    process, cpu = rig.process(), rig.domains[0].cpus[0]
    elsewhere = {rig.domains[-1].cpus[-1]}

    def meddle_and_stop(_):
        set_mask(rig, "", 0x0FF)
        rig.kernel.write_msr(cpu, 0xC8B, 0x7C0)
        rig.foreign_group("theirs", process.pid)
        rig.kernel.set_affinity(process.pid, elsewhere)
        raise KeyboardInterrupt("the script is over")

    with root_given_back(rig):
        tenants = {"a": {"pids": process.pid, **CRITICAL}}
        scenario = rig.scenario(tenants, ddio={"ways": 3}, host={"untried_ddio": True})
        said = warnings_after(rig, scenario, meddle_and_stop)
        assert (mask_of(rig, "").bits, rig.kernel.read_msr(cpu, 0xC8B)) == (0x0FF, 0x7C0)
        assert (rig.class_of(process.pid), rig.kernel.affinity(process.pid)) == (
            "theirs",
            elsewhere,
        )
    assert said.count("which another program set after waylab did") == 3


def test_logs_are_private_and_a_failed_hook_shows_no_arguments(fake):
    tenant = {"command": "sleep 99", "after": ["sh", "-c", "exit 3", "hunter2"]}
    said = warnings_after(fake, fake.scenario({"a": tenant}), lambda _: None)
    assert "failed with status 3" in said and "hunter2" not in said
    modes = {log.stat().st_mode & 0o777 for log in (fake.folder / "run/logs").iterdir()}
    assert modes == {0o600}


def test_a_root_that_is_widened_later_is_kept_off_a_critical_tenants_ways(rig):
    found = []
    with root_given_back(rig):
        set_mask(rig, "", 0x0F0)
        said = warnings_after(
            rig,
            rig.scenario({"a": {**CRITICAL}}),
            lambda _: set_mask(rig, "", 0x0FF),
            lambda _: found.append(mask_of(rig, "").bits),
        )
        assert [*found, mask_of(rig, "").bits] == [0x0F0, 0x0FF]
    assert "in the root group; waylab set" in said


def test_a_root_that_is_narrowed_before_a_critical_tenant_comes_stays_so(rig):
    found = []
    with root_given_back(rig):
        rig.play(
            rig.scenario({"early": {}, "a": {**CRITICAL, "start": "500ms"}}),
            lambda _: set_mask(rig, "", 0x030),
            until(lambda seen: "a" in seen.tenants),
            lambda _: found.append(mask_of(rig, "").bits),
        )
        assert [*found, mask_of(rig, "").bits] == [0x030, 0x030]


@pytest.mark.parametrize("narrow", ["L3CODE", "L3DATA"])
def test_the_roots_code_and_data_both_keep_off_and_neither_is_widened(rig_on, narrow):
    rig, found = rig_on(caches=("L3CODE", "L3DATA")), []
    with rig.resctrl.locked():
        rig.resctrl.set_schemata("", {narrow: {0: 0x0F0}})
    scenario = rig.scenario({"a": {**CRITICAL}})
    before = rig.state()
    rig.play(scenario, lambda _: found.append(rig.resctrl.schemata("")))
    held = {name: found[0][name][0] for name in ("L3CODE", "L3DATA")}
    assert held == {"L3CODE": 0x7F0, "L3DATA": 0x7F0, narrow: 0x0F0} and rig.state() == before


def test_cpus_that_waylab_never_changed_stay_as_another_program_narrowed_them(rig):
    process, cpus = rig.process(), [core[0] for core in rig.domains[0].cores[:2]]
    rig.kernel.set_affinity(process.pid, cpus)
    scenario = rig.scenario({"a": {"pids": process.pid, "cpus": cpus, "ways": 4}})
    said = warnings_after(rig, scenario, lambda _: rig.kernel.set_affinity(process.pid, cpus[1:]))
    assert rig.kernel.affinity(process.pid) == {cpus[1]} and "left the group or CPUs" in said


def test_a_trial_is_refused_where_it_could_not_see_harm(rig_on, monkeypatch):
    monkeypatch.setattr("fake_kernel.SKYLAKE_EVENTS", {})
    rig = rig_on()
    with pytest.raises(InputError, match="core counters"):
        rig.run(rig.scenario({"a": {"priority": "critical"}}), Trial(masks="a:0x001"))


def test_a_trial_tries_nothing_on_a_critical_tenant_that_it_never_saw_run(fake):
    scenario = fake.scenario({"a": {"priority": "critical"}}, duration="200ms")
    summary = fake.run(scenario, Trial(masks="a:0x001", watch="40ms", interval="20ms"))
    assert summary["tenants"]["a"]["ways"] == 11 and not summary["reallocations"]
    assert "no IPC to watch" in summary["policy_results"]["stopped"]
