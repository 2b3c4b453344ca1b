"""The host backend and the recipes on an EPYC with two L3s."""

import pytest
from fake_epyc import FakeEpyc

from waylab.backends.host.calibrate.platform_file import describe_machine
from waylab.backends.host.capabilities import Survey
from waylab.backends.host.linux.dry_run import DryRun
from waylab.backends.recipes.choice import fixed_recipes
from waylab.models import InputError, Need
from waylab.policies import Policy
from waylab.scenarios import load

SCAN = {"kind": "sequential", "size": "64MiB"}


def test_its_platform_file_has_both_l3s_and_io_alloc():
    platform = describe_machine(Survey(FakeEpyc()))
    assert (platform.sockets, platform.l3_domains, platform.ddio.kind) == (1, 2, "io_alloc")


def test_io_alloc_holds_a_class_while_it_is_on():
    off, on = (Survey(FakeEpyc(masks)).free_classes for masks in (None, {0: 3, 1: 3}))
    assert on == off - 1


@pytest.mark.parametrize("found", [None, {0: 0xF, 1: 0xF0}])
def test_io_alloc_is_set_for_the_run_and_put_back(rig_on, found):
    rig, during = rig_on(kernel := FakeEpyc(found)), []
    scenario = rig.scenario({"a": {}}, ddio={"mask": "0xc000"})
    rig.play(scenario, lambda seen: during.append(kernel.io_masks))
    assert during == [{0: 0xC000, 1: 0xC000}] and kernel.io_masks == found


def test_a_run_that_asks_nothing_of_io_alloc_leaves_it_off(rig_on):
    rig, during = rig_on(kernel := FakeEpyc()), []
    rig.play(rig.scenario({"a": {"ways": 2}}), lambda seen: during.append(kernel.io_masks))
    assert during == [None]


def test_a_dry_run_only_says_that_it_would_turn_io_alloc_on(rig_on, capsys):
    rig = rig_on(kernel := FakeEpyc())
    scenario = rig.scenario({"a": {}}, ddio={"mask": "0xc000"})
    rig.kernel = DryRun(kernel)
    rig.play(scenario, lambda seen: None)
    assert kernel.io_masks is None and "0=c000" in capsys.readouterr().err


def test_a_tenant_across_both_l3s_has_its_mask_in_each(rig_on):
    rig, masks = rig_on(FakeEpyc()), []
    pid = rig.process().pid
    scenario = rig.scenario({"a": {"pids": [pid], "cpus": "3-4", "mask": "0x30"}})
    rig.play(scenario, lambda seen: masks.extend(rig.mask_of(pid, l3).bits for l3 in (0, 1)))
    assert masks == [0x30, 0x30]


def test_each_group_is_assigned_a_counter_and_too_few_refuse_a_policy_that_reads_them(rig_on):
    class Reader(Policy):
        needs = (Need.MEMORY_COUNTERS,)

    rig = rig_on(kernel := FakeEpyc())
    rig.play(rig.scenario({"a": {"ways": 2}}), lambda seen: None)
    assert any("mon_groups" in path for path, text in kernel.assigned if text.endswith("=e"))
    rig = rig_on(FakeEpyc(counters=1))
    with pytest.raises(InputError, match="traffic counters"):
        rig.run(rig.scenario({"a": {"ways": 2}, "b": {}}), Reader())


def test_recipes_move_a_tenant_and_give_limits_in_amds_unit():
    tenants = {"web": {"workload": SCAN}, "scan": {"bandwidth": "4GB/s", "workload": SCAN}}
    policy = {"name": "fixed", "masks": "web:0xff,scan:0x300", "cpus": "scan:8", "ddio_ways": 2}
    tree = {"platform": "epyc-9655", "duration": "1ms", "tenants": tenants, "policy": policy}
    scenario = load(tree)
    found = fixed_recipes(scenario.policy.build(), scenario.timeline, Policy())
    assert list(found) == ["taskset", "schemata", "io_alloc"]
    assert (found["taskset"].apply, found["taskset"].undo) == (
        "taskset -acp 8 PID  # scan\n",
        "taskset -acp 1 PID  # scan\n",
    )
    assert "'L3:0=ff;1=300'" in found["schemata"].apply
    assert "'MB:1=32'" in found["schemata"].apply  # in eighths of a GB/s


def test_a_moved_tenant_keeps_its_limit_beside_a_group_of_the_same_name():
    tenants = {
        name: {"cpus": cpu, "group": "g", "bandwidth": rate, "workload": SCAN}
        for name, cpu, rate in [("a", 0, "1GB/s"), ("b", 8, "8GB/s")]
    }
    policy = {"name": "fixed", "masks": "*:0xffff", "cpus": "a:9"}
    tree = {"platform": "epyc-7763", "duration": "1ms", "tenants": tenants, "policy": policy}
    scenario = load(tree)
    schemata = fixed_recipes(scenario.policy.build(), scenario.timeline, Policy())["schemata"].apply
    assert "'MB:1=8'" in schemata and "'MB:1=64'" in schemata
