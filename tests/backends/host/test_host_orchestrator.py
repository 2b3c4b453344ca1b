"""Nodes whose cgroups and CPUs are somebody else's."""

import os
from pathlib import Path

import pytest
from host_rig import Script, before_each_change, until, wait_for

from waylab.backends.host.linux.cgroups import cgroup_mount, matching
from waylab.models import InputError, Need, RunError, WayMask
from waylab.models.parsing.cpu_list import format_cpus
from waylab.policies import Policy


class Node:
    """Makes cgroups as a kubelet would, below one of its own."""

    def __init__(self, rig):
        self.rig, self.top = rig, f"{cgroup_mount(rig.kernel)}/waylab-test-{os.getpid()}"
        self._is_fake, self._made = hasattr(rig.kernel, "files"), []

    def pod(self, name, cpus=None):
        process, folder = self.rig.process(), Path(self.top, name)
        if self._is_fake:
            self.rig.kernel.add(folder, {"cgroup.procs": process.pid, "cgroup.freeze": 0})
            return process
        for each in reversed([folder, *folder.parents]):
            if not each.exists():
                if cpus:
                    (each.parent / "cgroup.subtree_control").write_text("+cpuset")
                each.mkdir()
                self._made.append(each)
        if cpus:
            (folder / "cpuset.cpus").write_text(format_cpus(cpus))
        (folder / "cgroup.procs").write_text(str(process.pid))
        return process

    def move(self, pid, name):
        if not self._is_fake:
            Path(self.top, name, "cgroup.procs").write_text(str(pid))
            return
        files = self.rig.kernel.files
        for file in [each for each in files if each.endswith("/cgroup.procs")]:
            files[file] = "\n".join({*files[file].split()} - {str(pid)})
        files[f"{self.top}/{name}/cgroup.procs"] += f"\n{pid}"
        files[f"/proc/{pid}/cgroup"] = f"0::/{name}\n"

    def delete(self, name, process):
        process.kill()
        process.wait()
        if self._is_fake:
            for file in "cgroup.procs", "cgroup.freeze":
                del self.rig.kernel.files[f"{self.top}/{name}/{file}"]
        else:
            self._made.remove(folder := Path(self.top, name))
            folder.rmdir()

    def close(self):
        self.rig.close()
        for folder in reversed(self._made):
            folder.rmdir()


@pytest.fixture
def node(rig):
    yield (made := Node(rig))
    made.close()


@pytest.fixture
def real_node(real):
    yield (made := Node(real))
    made.close()


def test_patterns_are_resolved_again_as_pods_come_and_go(node):
    rig, pods = node.rig, {"first": node.pod("batch/pod-1")}
    bystander = node.pod("critical/pod-9")
    rig.foreign_group("theirs", pods["first"].pid)
    everywhere, sockets = rig.kernel.affinity(bystander.pid), range(len(rig.domains))

    def churn(seen):
        assert rig.mask_of(pods["first"].pid) == WayMask(0x3)
        node.delete("batch/pod-1", pods["first"])
        pods["second"] = node.pod("batch/pod-2/container")
        with rig.resctrl.locked():
            rig.resctrl.move(pods["second"].pid, "theirs")

    def check(seen):
        assert {rig.mask_of(pods["second"].pid, each) for each in sockets} == {WayMask(0x7)}
        assert rig.kernel.affinity(pods["second"].pid) == everywhere
        assert rig.class_of(bystander.pid) == ""

    rig.play(
        rig.scenario({"batch": {"cgroup": f"{node.top}/batch/pod-*", "ways": 2}}),
        churn,
        until(lambda _: rig.class_of(pods["second"].pid) != "theirs"),
        lambda seen: seen.allocation.with_ways("batch", 3),
        check,
    )
    assert rig.class_of(pods["second"].pid) == "theirs" and rig.resctrl.groups() == ["theirs"]


def test_everything_else_is_the_root_group_and_no_thread_is_moved_for_it(node):
    rig, pod, stranger = node.rig, node.pod("critical/pod-1"), node.rig.process()
    tenants = {"web": {"cgroup": f"{node.top}/*/pod-*", "ways": 4}}
    tenants["rest"] = {"everything_else": True, "ways": 3}
    before, throttles = rig.state(), rig.survey.features.takes_percent

    def swap(seen):
        assert rig.mask_of(stranger.pid) == WayMask(0x70)
        now = seen.allocation.with_mask("rest", WayMask(0x7)).with_mask("web", WayMask(0xF0))
        return now.with_bandwidth("rest", 30) if throttles else now

    def check(seen):
        assert rig.class_of(stranger.pid) == "" and len(rig.resctrl.control_groups()) == 1
        for socket in range(len(rig.domains)):
            assert rig.mask_of(stranger.pid, socket) == seen.allocation.mask("rest") == WayMask(0x7)
            assert rig.mask_of(pod.pid, socket) == WayMask(0xF0)
            assert not throttles or rig.bandwidth_of(stranger.pid, socket) == 30
        return seen.allocation.with_paused("rest")

    with pytest.raises(RunError, match="taken back: tenant rest is the rest of the system"):
        rig.run(rig.scenario(tenants), Script(swap, check))
    assert rig.state() == before


def test_pods_are_frozen_and_thawed(node):
    rig, files = node.rig, [f"{node.top}/pod-{n}/cgroup.freeze" for n in (1, 2)]
    node.pod("pod-1"), node.pod("pod-2")
    during = []
    rig.play(
        rig.scenario({"a": {"cgroup": [f"{node.top}/pod-1", f"{node.top}/pod-2"], "pin": False}}),
        lambda seen: seen.allocation.with_paused("a"),
        lambda seen: during.extend(map(rig.kernel.read_if_there, files)),
    )
    assert during == ["1", "1"] and [*map(rig.kernel.read_if_there, files)] == ["0", "0"]


def test_a_real_cpuset_is_never_changed(real_node):
    rig, (first, second, *_) = real_node.rig, real_node.rig.domains[0].cores
    pod, folder = real_node.pod("pod", cpus=second), f"{real_node.top}/pod"
    before, paths = rig.state(), []
    stop = before_each_change(rig.kernel, lambda name, path, *_: paths.append(str(path)))
    with pytest.raises(RunError, match=r"a cpuset keeps its thread .*`pin: false`"):
        rig.run(rig.scenario({"a": {"cgroup": folder, "cpus": first[0]}}))
    scenario = rig.scenario({"a": {"cgroup": folder, "pin": False, "ways": 2}})
    rig.play(scenario, lambda _: wait_for(lambda: rig.mask_of(pod.pid) == WayMask(0x3)))
    stop()
    assert rig.state() == before and not any("cpuset" in path for path in paths)


def test_pods_are_counted_on_every_cpu_and_the_rest_is_what_is_left(fake):
    node, events = Node(fake), fake.kernel.events
    node.pod("pod-1"), node.pod("pod-2")
    tenants = {"pods": {"cgroup": f"{node.top}/pod-?"}, "rest": {"everything_else": True}}

    def work(seen):
        events["instructions", (f"{node.top}/pod-1", 3)] += 100
        events["instructions", (f"{node.top}/pod-2", 14)] += 20
        events["instructions", 3] += 105
        events["instructions", 14] += 22
        for group, held in (fake.resctrl.monitor_groups()[0], 1000), ("", 7):
            fake.kernel.resctrl.groups.counts |= {
                (group, each, "llc_occupancy"): held for each in (0, 2)
            }

    seen = fake.play(fake.scenario(tenants), work).seen[-1].tenants
    assert (seen["pods"].instructions, seen["rest"].instructions) == (120, 7)
    assert (seen["pods"].llc_occupancy_bytes, seen["rest"].llc_occupancy_bytes) == (2000, 14)


def test_a_pattern_finds_only_the_outermost_cgroups(fake):
    for name in "k/a/pod-1", "k/a/pod-1/pod-inner", "k/pod-2", "k/other":
        fake.kernel.add(f"/sys/fs/cgroup/{name}", {"cgroup.procs": ""})
    found = matching(fake.kernel, ["/sys/fs/cgroup/k/**/pod-*", "/sys/fs/cgroup/absent/*"])
    assert found == ("/sys/fs/cgroup/k/a/pod-1", "/sys/fs/cgroup/k/pod-2")


def test_a_pattern_that_matches_nothing_yet_is_a_warning(fake):
    summary = fake.run(fake.scenario({"a": {"cgroup": "pod-*"}}, duration="1ms"))
    assert summary["warnings"] == ["tenant a: no cgroup matched /sys/fs/cgroup/pod-* at its start"]


REST = {"everything_else": True}


@pytest.mark.parametrize(
    ("tenants", "keys", "words"),
    [
        ({"a": REST, "b": REST}, {}, "only one tenant can be"),
        ({"a": REST | {"stop": "1s"}}, {}, "no start or stop"),
        ({"a": REST}, {"host": {"confine_system": True}}, "not both"),
        (
            {"a": {"cgroup": "pod-*"}, "b": {"command": "true", "socket": 1}},
            {},
            "a is not pinned, and could get the ways of b",
        ),
        ({"a": REST}, {}, "needs moving CPUs, but tenant a is not pinned"),
    ],
)
def test_what_cannot_go_with_an_orchestrator_is_refused(fake, tenants, keys, words):
    class Mover(Policy):
        needs = (Need.CPUS,)

    with pytest.raises(InputError, match=words):
        fake.run(fake.scenario(tenants, **keys), Mover())


@pytest.mark.parametrize("floating", [REST, {"pin": False, "socket": 0}])
def test_each_socket_has_its_own_masks_beside_a_tenant_that_is_not_pinned(fake, floating):
    far, found, before = fake.process(), [], fake.state()
    tenants = {
        "near": floating | {"mask": "0x003"},
        "far": {"pids": far.pid, "socket": 1, "mask": "0x00f", "priority": "critical"},
    }
    scenario = fake.scenario(tenants)
    near = next(iter(tenants["near"].get("pids", ())), 0)

    def look(_):
        found.extend(fake.mask_of(*each).bits for each in ((near, 0), (far.pid, 1), (0, 1)))

    fake.play(scenario, look)
    assert found[:2] == [0x003, 0x00F] and not found[2] & 0x00F
    assert fake.state()["schemata"] == before["schemata"]


@pytest.mark.parametrize("first", ["web", "batch"])
def test_a_process_follows_its_cgroup_and_ends_where_it_came_from(node, first):
    rig, web, _ = node.rig, node.pod("web"), node.pod("batch")
    mover = rig.process(threads=2)
    node.move(mover.pid, "batch")
    rig.foreign_group("gold", web.pid)
    masks = {"web": 0x00F, "batch": 0x030}
    tenants = {
        name: {"cgroup": f"{node.top}/{name}", "mask": hex(masks[name])}
        for name in sorted(masks, key=lambda name: name != first)
    }
    before, steps = rig.state(), []

    def has_joined(name):
        return lambda _: all(rig.mask_of(t).bits == masks[name] for t in rig.threads(mover))

    for name in "web", "batch", "web":
        steps += lambda _, name=name: node.move(mover.pid, name), until(has_joined(name))
    rig.play(rig.scenario(tenants), *steps)
    assert rig.state() == before


@pytest.mark.parametrize("is_seen_first", [True, False])
def test_a_process_that_leaves_for_no_tenants_cgroup_is_let_go(node, is_seen_first):
    rig, born = node.rig, []
    stayer, leaver = node.pod("web"), node.pod("elsewhere")
    node.move(leaver.pid, "web" if is_seen_first else "elsewhere")
    everywhere, before = rig.kernel.affinity(leaver.pid), rig.state()

    def leave(_):
        if not is_seen_first:  # as if the tenant had forked it just now
            with rig.resctrl.locked():
                rig.resctrl.move(leaver.pid, rig.resctrl.groups_by_thread()[stayer.pid])
            rig.kernel.set_affinity(leaver.pid, rig.kernel.affinity(stayer.pid))
        born.append(rig.class_of(leaver.pid))
        node.move(leaver.pid, "elsewhere")

    def check(_):
        assert rig.kernel.affinity(leaver.pid) == everywhere != rig.kernel.affinity(stayer.pid)
        assert born == [rig.class_of(stayer.pid)] != [""]

    scenario = rig.scenario({"web": {"cgroup": f"{node.top}/web", "ways": 4}})
    rig.play(scenario, leave, until(lambda _: not rig.class_of(leaver.pid)), check)
    assert rig.state() == before


def test_an_orphan_goes_where_the_rest_of_its_cgroup_came_from(node):
    rig, a, b, orphans = node.rig, node.pod("all/a"), node.pod("all/b"), []
    for process, name in (a, "a"), (b, "b"):
        node.move(process.pid, f"all/{name}")
        rig.foreign_group(f"for-{name}", process.pid)

    def fork(_):
        orphans.append(rig.process().pid)
        with rig.resctrl.locked():
            rig.resctrl.move(orphans[0], rig.resctrl.groups_by_thread()[b.pid])
        node.move(orphans[0], "all/b")

    rig.play(rig.scenario({"t": {"cgroup": f"{node.top}/all", "ways": 4, "cores": None}}), fork)
    assert rig.class_of(orphans[0]) == "for-b"


@pytest.mark.parametrize("first", ["web", "batch"])
def test_a_child_that_moves_to_another_tenant_at_birth_does_not_stay_pinned(node, first):
    rig, _, parent, child = node.rig, node.pod("web"), node.pod("batch"), node.pod("elsewhere")
    keys = {"web": {"mask": "0x00f", "pin": False}, "batch": {"mask": "0x030"}}
    in_order = sorted(keys, key=lambda name: name != first)
    tenants = {name: {"cgroup": f"{node.top}/{name}", **keys[name]} for name in in_order}
    before = rig.state()

    def fork(_):
        with rig.resctrl.locked():
            rig.resctrl.move(child.pid, rig.resctrl.groups_by_thread()[parent.pid])
        rig.kernel.set_affinity(child.pid, rig.kernel.affinity(parent.pid))
        node.move(child.pid, "web")

    rig.play(rig.scenario(tenants), fork, until(lambda _: rig.mask_of(child.pid).bits == 0x00F))
    assert rig.state() == before
