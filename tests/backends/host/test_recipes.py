"""Allocations written for other tools, carried out by those tools where they are at hand."""

import re
import shutil
import subprocess
from dataclasses import replace

import pytest
import yaml

from waylab.backends.recipes.choice import fixed_recipes, recipes
from waylab.models import Allocation, Need, WayMask
from waylab.models.parsing.cpu_list import parse_cpus
from waylab.policies.baselines.fixed import Fixed
from waylab.scenarios import load
from waylab.studies import optimize
from waylab.studies.reports.advice_findings import advice_findings

AWKWARD = "Web'; touch $(hit) /"


def advised(rig, **ddio):
    """Two partitions, one throttled, and on a second socket one more."""
    tenants = {AWKWARD: {"ways": 3}, "batch": {"mask": "0x30"}}
    if len(rig.domains) > 1:
        tenants |= {"far": {"socket": 1, "mask": "0xc0"}, "free": {"socket": 1}}
    timeline = rig.scenario(
        {name: keys | {"command": "x"} for name, keys in tenants.items()}
    ).timeline
    allocation = Allocation.declared(timeline.limits, (plan.tenant for plan in timeline.plans))
    before, allocation = allocation.unpartitioned(), allocation.with_bandwidth("batch", 40)
    return before, allocation.with_ddio(**ddio) if ddio else allocation, timeline.limits


def limits_by_cpu(rig):
    homes = {
        cpu: rig.resctrl.schemata(group)
        for group in ("", *rig.resctrl.control_groups())
        for cpu in parse_cpus(rig.kernel.read(rig.resctrl.path(group, "cpus_list")))
    }
    return {
        cpu: (WayMask(homes[cpu]["L3"][domain.cache_id]), homes[cpu]["MB"][domain.cache_id])
        for domain in rig.domains
        for cpu in domain.cpus
    }


@pytest.mark.parametrize("tool", ["schemata", "pqos"])
def test_commands_give_each_cpu_its_limits_and_take_them_back(real, tool):
    features = real.survey.features
    if features.mask_resources != ("L3",) or not features.takes_percent or real.survey.others:
        pytest.skip("it takes a plain mount with MBA and no groups")
    if tool == "pqos" and not shutil.which("pqos"):
        pytest.skip("pqos is not installed")
    unpartitioned, allocation, limits = advised(real)
    recipe, before = recipes(unpartitioned, allocation, limits)[tool], limits_by_cpu(real)
    groups = {cpu: allocation.group_of(name) for name, (cpu,) in allocation.cpus.items()}
    try:
        subprocess.run(["sh", "-ec", recipe.apply], check=True, cwd=real.folder)
        wanted = {cpu: (group.mask, group.bandwidth_percent) for cpu, group in groups.items()}
        assert limits_by_cpu(real) == before | wanted != before
        subprocess.run(["sh", "-ec", recipe.undo], check=True, cwd=real.folder)
        assert limits_by_cpu(real) == before
        left = real.resctrl.control_groups()
        assert all(real.resctrl.schemata(each) == real.resctrl.schemata("") for each in left)
        assert bool(left) == (tool == "pqos")
    finally:
        for group in real.resctrl.control_groups():
            real.resctrl.remove(group)


def test_sockets_share_classes_and_names_are_made_plain(fake):
    found = recipes(*advised(fake))
    assert list(found) == ["schemata", "pqos", "goresctrl"]
    assert unguarded(found["schemata"])[:3] == [
        "mkdir /sys/fs/resctrl/llc-web-touch-hit-far",
        "echo 'L3:0=7;1=c0' > /sys/fs/resctrl/llc-web-touch-hit-far/schemata",
        "echo 0,4 > /sys/fs/resctrl/llc-web-touch-hit-far/cpus_list",
    ]
    applied, undone = (
        yaml.safe_load(text)["partitions"]["whole"]["classes"]
        for text in (found["goresctrl"].apply, found["goresctrl"].undo)
    )
    assert applied["llc-batch"] == {"l3Allocation": {"0": "0x030"}, "mbAllocation": {"0": ["40%"]}}
    assert undone == {name: {} for name in applied}


def test_an_allocation_that_changes_nothing_has_no_recipe(fake):
    *allocations, limits = advised(fake)
    assert [recipes(each, each, limits) for each in allocations] == [{}, {}]


def changing(tenants, masks, platform="xeon-gold-6140", **keys):
    workload = {"workload": {"kind": "random", "size": "1MiB"}}
    tenants = {name: own | workload for name, own in tenants.items()}
    scenario = load({"platform": platform, "duration": "1ms", "tenants": tenants, **keys})
    return fixed_recipes(Fixed(masks=masks), scenario.timeline, scenario.policy.build())


def test_a_pod_keeps_one_class_through_a_change_of_partitions():
    tenants = {"db": {"mask": "0xf"}, "scan": {"mask": "0xf0", "bandwidth": "20%"}, "new": {}}
    recipe = changing(tenants, "db:0x7ff,*:0x400")["goresctrl"]
    applied, undone = (
        yaml.safe_load(text)["partitions"]["whole"]["classes"]
        for text in (recipe.apply, recipe.undo)
    )
    top = {"l3Allocation": {"all": "0x400"}}
    assert applied == {"llc-db": {}, "llc-new": top, "llc-scan": top, "system/default": {}}
    assert undone == {
        "llc-db": {"l3Allocation": {"all": "0x00f"}},
        "llc-new": {},
        "llc-scan": {"l3Allocation": {"all": "0x0f0"}, "mbAllocation": {"all": ["20%"]}},
        "system/default": {},
    }


def test_recipes_start_from_the_allocation_of_a_scenarios_fixed_policy():
    policy = {"name": "fixed", "masks": "a:0x3", "ddio_ways": 4}
    found = changing({"a": {}}, "a:0x7ff", policy=policy)
    assert "echo 'L3:0=3' > /sys/fs/resctrl/llc-a/schemata" in found["schemata"].undo
    assert "0xc8b 0x600" in found["ddio"].apply


@pytest.mark.parametrize("running", [{"pids": [100]}, {"cgroup": "db.slice", "cores": 2}])
def test_a_running_tenant_goes_by_its_threads_unless_its_cpus_are_listed(running):
    found = changing({"db": running, "app": {"pids": [200], "cpus": "5"}}, "db:0x7f8,app:0x007")
    assigning = [line for line in unguarded(found["schemata"]) if "schemata" not in line]
    assert assigning == [
        "mkdir /sys/fs/resctrl/llc-db",
        "# write the id of each thread of db to /sys/fs/resctrl/llc-db/tasks",
        "mkdir /sys/fs/resctrl/llc-app",
        "echo 5 > /sys/fs/resctrl/llc-app/cpus_list",
    ]
    assert "pqos -I -a 'core:2=5'" in found["pqos"].apply
    assert "first pin" not in found["schemata"].note


def test_every_tenant_whose_threads_must_be_moved_is_named():
    tenants = {name: {"cgroup": name} for name in ("db", "backup", "etl")}
    found = changing(tenants, "db:0x1ff,*:0x600")
    assert all("backup, etl" in found[tool].apply for tool in ("schemata", "pqos", "goresctrl"))


def test_a_tenant_that_may_be_on_any_socket_keeps_its_limits_beside_another_sockets_tenants():
    tenants = {"agent": {"cgroup": "a", "mask": "0x00f"}, "db": {"cpus": "18", "mask": "0x7f0"}}
    platform = {"preset": "xeon-gold-6140", "sockets": 3}
    recipe = changing(tenants, "agent:0x400,db:0x7f0", platform)["schemata"]
    assert "echo 'L3:0=400;1=f;2=400' > /sys/fs/resctrl/llc-agent/schemata" in recipe.apply
    assert "echo 'L3:0=f;1=f;2=f' > /sys/fs/resctrl/llc-agent/schemata" in recipe.undo
    assert "echo 'L3:1=7f0' > /sys/fs/resctrl/llc-db/schemata" in recipe.apply


def test_cpus_that_waylab_chose_are_said_to_be_so():
    found = changing({"db": {"cores": 2}, "app": {"cpus": "5"}}, "db:0x7f8,app:0x007")
    assert all("first pin db to 0-1." in found[tool].note for tool in ("schemata", "pqos"))


def test_everything_else_is_limited_in_the_default_class_once_the_others_have_left_it():
    rest, narrowing = {"everything_else": True}, "echo 'L3:0=3' > /sys/fs/resctrl/schemata"
    found = changing({"db": {"cpus": "1"}, "rest": rest}, "db:0x7ff,rest:0x003")
    (own,) = re.findall(r"mkdir (.*)", found["schemata"].apply)
    assert found["schemata"].apply.splitlines()[-3:] == [
        f"echo 'L3:0=7ff' > {own}/schemata",
        f"echo 1 > {own}/cpus_list",
        narrowing,
    ]
    assert "echo 'L3:0=7ff' > /sys/fs/resctrl/schemata" in found["schemata"].undo
    assert found["pqos"].apply.splitlines()[-3:] == [
        "pqos -I -e 'llc@0:1=0x7ff'",
        "pqos -I -a 'core:1=1'",
        "pqos -I -e 'llc@0:0=0x003'",
    ]
    classes = yaml.safe_load(found["goresctrl"].apply)["partitions"]["whole"]["classes"]
    assert classes["system/default"] == {"l3Allocation": {"all": "0x003"}}
    unpinned = changing({"db": {"pids": [100]}, "rest": rest}, "db:0x7ff,rest:0x003")
    assert unpinned["schemata"].apply.splitlines()[-1] == f"# and only then: {narrowing}"


def test_a_limit_in_gigabytes_is_kept_and_tools_that_cannot_keep_it_are_named():
    found = changing({"db": {}, "scan": {"bandwidth": "4GB/s"}}, "*:0xff", "epyc-7763")
    (recipe,) = found.values()
    limit = "echo 'MB:0=32' > /sys/fs/resctrl/llc-scan/schemata"
    assert limit in recipe.apply and limit in recipe.undo
    assert "echo 1 > /sys/fs/resctrl/llc-scan/cpus_list" in recipe.apply
    assert "no recipe for pqos or goresctrl" in recipe.note


def unguarded(recipe):
    return [line for line in recipe.apply.splitlines() if "false; fi" not in line]


def objection(recipe, files, folder):
    """What its guards print on a tree with these files, or None if they let it go on."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    guards = "\n".join(line for line in recipe.apply.splitlines() if line not in unguarded(recipe))
    script = guards.replace("/sys/fs/resctrl", ".")
    done = subprocess.run(["sh", "-ec", script], cwd=folder, capture_output=True, text=True)
    return done.stdout + done.stderr if done.returncode else None


def is_stopped(recipe, schemata, folder):
    root = "L3:" + ";".join(f"{l3}={recipe_mask(recipe)}" for l3 in range(12))
    said = objection(recipe, {"schemata": f"{root}\n", "theirs/schemata": f"{schemata}\n"}, folder)
    assert said is None or "theirs/schemata" in said
    return said is not None


def recipe_mask(recipe):
    return "ffff" if "ffff" in recipe.apply else "7ff"


OPEN = "L3:0=7ff;1=7ff\n"
WITH_L2 = {"info/L2/cbm_mask": "fffff\n", "schemata": f"    L2:0=fffff;1=fffff\n    {OPEN}"}


@pytest.mark.parametrize("tool", ["schemata", "pqos"])
@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"schemata": OPEN, "tasks": "1\n", "empty/tasks": "", "mon_groups/m/tasks": "7\n"}, None),
        ({"schemata": OPEN, "pods/tasks": "4242\n"}, "./pods/tasks"),
        ({"schemata": "L3:0=7ff;2=7ff\n"}, "cache ids"),
        ({"schemata": "L3CODE:0=7ff;1=7ff\n", "info/L3CODE/cbm_mask": "7ff\n"}, "with cdp"),
        ({"schemata": OPEN, "theirs/cpus_list": "2,16-19\n"}, "16-19"),
        ({"schemata": OPEN, "mon_groups/m/cpus_list": "18\n"}, "would lose them"),
        ({"schemata": OPEN, "theirs/cpus_list": "1-17,19\n", "idle/cpus_list": "\n"}, None),
        (WITH_L2, None),
        (WITH_L2 | {"theirs/schemata": "L2:0=000ff;1=fffff\n"}, "L2:0=000ff"),
    ],
)
def test_a_recipe_stops_where_it_would_not_do_what_was_advised(tmp_path, tool, files, said):
    tenants = {"a": {"command": "x", "cpus": 0}, "b": {"command": "x", "cpus": 18}}
    platform = {"preset": "xeon-gold-6140", "sockets": 2}
    timeline = load({"platform": platform, "duration": "1s", "tenants": tenants}).timeline
    recipe = fixed_recipes(Fixed(masks="a:0x7ff,b:0x003"), timeline, Fixed())[tool]
    found = objection(recipe, files, tmp_path)
    assert found is None if said is None else said in found


@pytest.mark.parametrize("tool", ["schemata", "pqos"])
@pytest.mark.parametrize(
    ("platform", "declared", "held", "stops"),
    [
        ("xeon-gold-6140", {}, "    L3:0=7ff;1=7ff\n    MB:0=100;1=100", False),
        ("xeon-gold-6140", {}, "L3DATA:0=7ff;1=100\nL3CODE:0=7ff;1=7ff", True),
        ("xeon-gold-6140", {"ways": 2}, "L3:0=003;1=7ff\nMB:0=100;1=100", False),
        ("xeon-gold-6140", {"ways": 2}, "L3:0=003;1=7ff\nMB:0= 10;1=100", True),
        ("xeon-gold-6140", {"bandwidth": "10%"}, "L3:0=003;1=7ff\nMB:0= 10;1=100", True),
        ("epyc-7763", {}, "SMBA:0=2048\n  MB:0=2048;1=2048\n  L3:0=ffff;1=ffff", False),
        ("epyc-7763", {}, "MB:0= 100;1=2048\nL3:0=ffff;1=ffff", True),
        ("xeon-gold-6140", {"mask": "0x030"}, "L3:0=030;1=030\nMB:0=100;1=100", False),
        ("xeon-gold-6140", {"mask": "0x030"}, "L3:0=300;1=7ff\nMB:0=100;1=100", True),
        ("xeon-gold-6140", {"mask": "0x030"}, "L3:0=030;1=003\nMB:0=100;1=100", True),
        ("xeon-gold-6140", {"bandwidth": "10%"}, "L3:0=7ff;1=7ff\nMB:0= 10;1=100", False),
        ("xeon-gold-6140", {"bandwidth": "10%"}, "L3:0=7ff;1=7ff\nMB:0= 40;1=100", True),
    ],
)
def test_a_recipe_stops_at_a_limit_that_is_not_declared(
    tmp_path, tool, platform, declared, held, stops
):
    recipe = changing({"scan": declared}, "scan:0x0f0", platform)[tool]
    assert is_stopped(recipe, held, tmp_path) == stops


@pytest.mark.parametrize(("steps", "stops"), [(32, False), (64, True)])
def test_a_recipe_stops_at_another_limit_in_gigabytes(tmp_path, steps, stops):
    recipe = changing({"scan": {"bandwidth": "4GB/s"}}, "*:0xff", "epyc-7763")["schemata"]
    assert is_stopped(recipe, f"MB:0=  {steps};1=2048\nL3:0=ffff;1=ffff", tmp_path) == stops


def test_the_ddio_register_gets_back_the_value_that_it_had(fake, write):
    """Shell functions stand in for msr-tools."""
    tools = 'modprobe() { :; }; rdmsr() { cat "$3-$4"; }; wrmsr() { echo "$4" >"$2-$3"; }\n'
    recipe, register = (
        recipes(*advised(fake, ways=5, socket=1))["ddio"],
        write("4-0xc8b", "0x700\n"),
    )
    _, first, limits = advised(fake, ways=5, socket=1)
    later = recipes(first, first.with_ddio(3, socket=1), limits)["ddio"]
    steps = [(recipe.apply, "0x7c0")] * 2 + [(later.apply, "0x700"), (later.undo, "0x7c0")]
    for script, value in *steps, (recipe.undo, "0x700"):
        subprocess.run(["/bin/sh", "-ec", tools + script], check=True, cwd=fake.folder)
        assert register.read_text() == f"{value}\n"
    assert [each.name for each in fake.folder.glob("*0xc8b")] == [register.name]
    for flags in "-ec", "-c":  # a second undoing has no saved value
        again = subprocess.run(["/bin/sh", flags, tools + recipe.undo], cwd=fake.folder)
        assert again.returncode and register.read_text() == "0x700\n"


def test_a_recipe_says_what_the_saved_machine_lacks_for_it():
    platform = {"preset": "xeon-gold-6140", "lacks": {Need.MASKS: "the kernel turns CAT off"}}
    assert "turns CAT off" in changing({"scan": {}}, "scan:0x0f0", platform)["schemata"].note


def test_advice_ends_in_the_winners_recipes_and_a_pod_gets_no_cpus(write):
    file = write(
        "node.yaml",
        """
        platform: {preset: xeon-gold-6140, l2: {size: 32KiB, ways: 8}, ddio: {mask: 0xc},
                   llc: {slices: 2, sets: 256, ways: 4}}
        duration: 600us
        warmup: 300us
        tenants:
          fits: {workload: {kind: random, size: 96KiB}}
          pods: {cgroup: "kubepods/*", workload: {kind: sequential, size: 16MiB}}
        """,
    )
    advice = optimize(file, "fits.ipc", search=["ways"], runs=8, trials=0, workers=1)
    mask = int(advice["advice"]["summary"]["tenants"]["pods"]["mask"], 16)
    schemata = advice["recipes"]["schemata"]["apply"]
    assert f"echo 'L3:0={mask:x}' > /sys/fs/resctrl/llc-pods/schemata\n# write the" in schemata
    assert "llc-pods/cpus_list" not in schemata
    assert [each.text for each in advice_findings(advice).listings[:2]] == [
        schemata,
        advice["recipes"]["schemata"]["undo"],
    ]


@pytest.mark.parametrize("tool", ["schemata", "pqos"])
@pytest.mark.parametrize("held", ["tasks", "cpus_list"])
def test_a_recipe_for_everything_else_leaves_other_groups_alone(tmp_path, tool, held):
    tenants = {"db": {"cpus": "1"}, "rest": {"everything_else": True}}
    recipe = changing(tenants, "db:0x7ff,rest:0x003")[tool]
    assert "${f%/mode}" not in recipe.apply + recipe.undo
    assert recipe.undo.splitlines()[-1].startswith(("rmdir", "pqos -I -a"))  # once all is lifted
    files = {"schemata": OPEN, "gold/tasks": "", "gold/cpus_list": "\n"}
    assert objection(recipe, files, tmp_path) is None
    assert f"./gold/{held}" in objection(recipe, {f"gold/{held}": "3\n"}, tmp_path)


@pytest.mark.parametrize("tool", ["schemata", "pqos"])
@pytest.mark.parametrize(("held", "stops"), [("030", False), ("0f0", False), ("00f", True)])
def test_an_undoing_stops_at_a_limit_of_neither_allocation(tmp_path, tool, held, stops):
    recipe = changing({"scan": {"mask": "0x030"}}, "scan:0x0f0")[tool]
    assert is_stopped(replace(recipe, apply=recipe.undo), f"L3:0={held}", tmp_path) == stops
