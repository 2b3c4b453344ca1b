"""The limits that running tenants were under before a run, and what a fit makes of them."""

import pytest
from fake_epyc import FakeEpyc

from waylab.backends.host.linux.kernel import ANY_CPU
from waylab.models import InputError, WayMask
from waylab.studies.fit.fitting import fit_run
from waylab.studies.fit.run_input import Source

PER_SAMPLE = {"cycles": 4e7, "instructions": 2e7, "llc_references": 4e5, "llc_misses": 2e5}


def limit(rig, group, cpus="", **values):
    with rig.resctrl.locked():
        rig.resctrl.set_schemata(group, {name: {0: value} for name, value in values.items()})
        if cpus:
            rig.kernel.write(rig.resctrl.path(group, "cpus_list"), f"{cpus}\n")


def counted(rig, process, dry_run=True, **keys):
    """The summary of a run in which the process, as the tenant `a`, is busy."""

    def works_long_enough(seen):
        for thread in rig.threads(process):
            rig.kernel.events.update({(e, (thread, ANY_CPU)): n for e, n in PER_SAMPLE.items()})
        return seen.time_ns > 1e8

    scenario = rig.scenario({"a": {"pids": process.pid, "cpus": "1-2", **keys}})
    summary = rig.run_until(scenario, works_long_enough, dry_run=dry_run)
    (summary["folder"] / "scenario.yaml").write_text((rig.folder / "scenario.yaml").read_text())
    return summary


def fitted(rig, process, **keys):
    own = Source(counted(rig, process, **keys)["folder"]).main.tenants["a"]
    return own.mask.bits, own.bandwidth_percent


@pytest.mark.parametrize("declared", [{}, {"ways": 2}, {"mask": "0x0f0", "bandwidth": "50%"}])
def test_a_fit_takes_the_group_that_a_dry_run_found_whatever_is_declared(fake, declared):
    process = fake.process()
    assert fitted(fake, process, **declared) == (0x7FF, 100)
    fake.foreign_group("theirs", process.pid)
    limit(fake, "theirs", L3=0x018, MB=20)
    assert fitted(fake, process, **declared) == (0x018, 20)


def test_a_thread_in_no_control_group_follows_its_cpus_or_else_the_root(fake):
    process = fake.process()
    with fake.resctrl.locked():
        fake.resctrl.make("mon_groups/watched")
        fake.resctrl.move(process.pid, "mon_groups/watched")
    limit(fake, "", L3=0x0FF)
    assert fitted(fake, process) == (0x0FF, 100)
    fake.foreign_group("theirs")
    limit(fake, "theirs", cpus="1-2", L3=0x003)
    assert fitted(fake, process) == (0x003, 100)


def test_threads_under_different_limits_need_a_declared_mask(fake):
    process = fake.process(threads=5)
    fake.foreign_group("theirs", process.pid)
    limit(fake, "theirs", L3=0x003)
    with pytest.raises(InputError, match="threads of a were under different limits"):
        fitted(fake, process)
    assert fitted(fake, process, mask="0x003") == (0x003, 100)


def test_a_fit_of_limits_that_never_held_names_another_present_policy(fake):
    folder = counted(fake, fake.process(), ways=2)["folder"]
    assert fit_run(folder, alternatives=0)["scenario"]["policy"] == "shared"


def test_the_rest_of_the_system_follows_the_group_of_the_cpus_that_it_lists(fake):
    fake.foreign_group("theirs")
    limit(fake, "theirs", cpus="2-3", L3=0x003)
    scenario = fake.scenario({"rest": {"everything_else": True, "cpus": "2-3"}})
    summary = fake.run_until(scenario, lambda _: True, dry_run=True)
    assert summary["host"]["tenants"]["rest"]["found_limits"][0]["mask"] == "0x003"


def test_a_stored_dry_run_without_found_limits_is_fitted_under_its_first_masks(fake):
    folder = counted(fake, fake.process(), mask="0x003")["folder"]
    assert not Source(folder).cautions
    (folder / "summary.json").write_text('{"backend": "host", "host": {"dry_run": true}}')
    source = Source(folder)
    assert source.main.tenants["a"].mask == WayMask(0x003)
    assert "its first ones are taken" in " ".join(source.cautions)


def test_a_fit_takes_the_ddio_mask_that_a_dry_run_found(fake):
    fake.kernel.write_msr(0, 0xC8B, 0x780)
    assert Source(counted(fake, fake.process())["folder"]).main.ddio_mask == WayMask(0x780)


@pytest.mark.parametrize("by", ["thread", "cpu"])
def test_a_dry_run_reports_the_limits_of_a_threads_or_a_cpus_group(rig, by):
    process, masks = rig.process(), dict.fromkeys(rig.survey.features.mask_resources, 0x00C)
    rig.foreign_group("theirs", *[process.pid] * (by == "thread"))
    limit(rig, "theirs", cpus="1" * (by == "cpu"), **masks)
    scenario = rig.scenario({"a": {"pids": process.pid, "cpus": "1"}})
    summary = rig.run_until(scenario, lambda _: True, dry_run=True)
    (found,) = summary["host"]["tenants"]["a"]["found_limits"]
    assert WayMask.parse(found["mask"]) == WayMask(0x00C) and found["share"] == 1


def test_the_rest_of_the_system_is_found_in_the_root(fake):
    limit(fake, "", L3=0x00F, MB=50)
    scenario = fake.scenario({"rest": {"everything_else": True}})
    summary = fake.run_until(scenario, lambda _: True, dry_run=True)
    (found,) = summary["host"]["tenants"]["rest"]["found_limits"]
    assert (WayMask.parse(found["mask"]).bits, found["bandwidth_percent"]) == (0x00F, 50)


@pytest.mark.parametrize(
    ("declared", "warns"),
    [({}, True), ({"ways": 2}, True), ({"ways": 2, "bandwidth": "20%"}, False)],
)
def test_a_real_run_says_which_undeclared_limits_it_replaces(fake, declared, warns):
    process = fake.process()
    fake.foreign_group("theirs", process.pid)
    limit(fake, "theirs", L3=0x018, MB=20)
    warnings = " ".join(counted(fake, process, dry_run=False, **declared)["warnings"])
    assert ("it had mask 0x018 and a bandwidth of 20%" in warnings) == warns


def test_a_limit_in_gigabytes_must_be_declared_for_a_fit(rig_on):
    rig = rig_on(FakeEpyc())
    rig.foreign_group("theirs", (process := rig.process()).pid)
    limit(rig, "theirs", MB=32)
    with pytest.raises(InputError, match="a had a limit of 4GB/s"):
        fitted(rig, process)
