"""Carries out recipes between random allocations, on the resctrl that is mounted: TOOL SEED COUNT.

The machine is first put in the earlier allocation as somebody else might have done it: in any
classes, the default one included, and by CPU or by thread. Only for an emulator or a guest.
"""

import random
import subprocess
import sys
from pathlib import Path

import yaml

from waylab.backends.host.calibrate.platform_file import describe_machine
from waylab.backends.host.capabilities import Survey
from waylab.backends.host.linux.kernel import Kernel
from waylab.backends.recipes.choice import recipes
from waylab.models import Allocation, Group, Tenant, WayMask
from waylab.models.parsing.cpu_list import parse_cpus

MOUNT = Path("/sys/fs/resctrl")


def groups():
    return [each.parent for each in MOUNT.glob("*/schemata")]


def drawn(draw, tenants, limits):
    allocation = Allocation.declared(limits, tenants)
    for tenant in tenants if draw.random() < 0.85 else ():
        first = draw.randrange(limits.ways)
        mask = WayMask.span(first, draw.randint(1, limits.ways - first))
        group = Group(tenant.name, mask, (), draw.choice([100, 100, 20, 70]))
        group = draw.choice([group, group, *allocation.sockets[tenant.socket].groups[1:]])
        if draw.random() < 0.8:
            joined = Group(
                group.name, group.mask, (*group.tenants, tenant.name), group.bandwidth_percent
            )
            allocation = allocation.with_group(joined, socket=tenant.socket)
    return allocation


def wanted(allocation):
    return {name: (allocation.mask(name), allocation.bandwidth(name)) for name in allocation.cpus}


def in_force(tenants, threads):
    """A thread's own group comes before its CPU's."""
    folders = groups()
    by_thread = {int(t): each for each in folders for t in (each / "tasks").read_text().split()}
    by_cpu = {c: each for each in folders for c in parse_cpus((each / "cpus_list").read_text())}
    found = {}
    for tenant in tenants:
        home = by_thread.get(threads[tenant.name]) or by_cpu.get(tenant.cpus[0], MOUNT)
        rows = dict(row.strip().split(":") for row in (home / "schemata").read_text().splitlines())
        mask, percent = (rows[key].split(";")[tenant.socket].split("=")[1] for key in ("L3", "MB"))
        found[tenant.name] = WayMask(int(mask, 16)), int(percent)
    return found


def install(draw, allocation, limits, threads, cpu_share):
    def limit(folder, socket, group):
        text = f"L3:{socket}={group.mask.bits:x}\nMB:{socket}={group.bandwidth_percent}\n"
        (folder / "schemata").write_text(text)

    for folder in groups():
        folder.rmdir()
    for socket in range(limits.sockets):
        limit(MOUNT, socket, Group("", limits.all_ways))
    held = [(n, g) for n, each in enumerate(allocation.sockets) for g in each.groups if g.tenants]
    if all(group.name.startswith(".") for _, group in held):
        return
    # As pqos does, they take every class that there is.
    names = draw.choice(["COS{}", "llc-t{}", "their group {}"])
    folders = [MOUNT / names.format(n) for n in range(1, limits.classes_with_mba)]
    for folder in folders:
        folder.mkdir()
    for folder, (socket, group) in zip(
        draw.sample([MOUNT, *folders], len(held)), held, strict=True
    ):
        limit(folder, socket, group)
        if folder != MOUNT and draw.random() < cpu_share:
            cpus = (str(allocation.cpus[name][0]) for name in group.tenants)
            (folder / "cpus_list").write_text(",".join(cpus) + "\n")
        else:
            for name in group.tenants:
                (folder / "tasks").write_text(f"{threads[name]}\n")


def steps(tool, text, threads):
    if tool != "goresctrl":
        return text.splitlines()
    Path("classes.yaml").write_text(text)
    classes = yaml.safe_load(text)["partitions"]["whole"]["classes"]
    comments = (line[2:].split(" is for ") for line in text.splitlines() if line[0] == "#")
    members = [f"{c}={threads[t]}" for c, names in comments for t in names.split(", ")]
    assert members and {each.partition("=")[0] for each in members} <= classes.keys()
    unnamed = [f"system/default={thread}" for thread in threads.values()]
    return [f"./apply classes.yaml {' '.join(unnamed + members)}"]


def main(tool, seed, count):
    limits = describe_machine(Survey(Kernel())).limits()
    draw, free = random.Random(seed), (limits.all_ways, 100)
    cpus = [(n, cpu) for n in range(limits.sockets) for cpu in sorted(limits.cpus(n))[:3]][:5]
    tenants = [Tenant(name=f"t{cpu}", socket=n, cores=1, cpus=(cpu,)) for n, cpu in cpus]
    sleepers = {tenant.name: subprocess.Popen(["sleep", "999"]) for tenant in tenants}
    threads = {name: each.pid for name, each in sleepers.items()}
    try:
        while count:
            before, after = drawn(draw, tenants, limits), drawn(draw, tenants, limits)
            old, new = wanted(before), wanted(after)
            if old == new or (tool == "goresctrl" and {*old.values()} == {free}):
                continue
            count -= 1
            # A container runtime assigns only threads.
            install(draw, before, limits, threads, cpu_share=0 if tool == "goresctrl" else 0.5)
            assert in_force(tenants, threads) == old
            recipe = recipes(before, after, limits)[tool]
            for text, goal in (recipe.apply, new), (recipe.undo, old):
                for step in steps(tool, text, threads):
                    subprocess.run(["sh", "-ec", step], check=True, stdout=subprocess.DEVNULL)
                    now = in_force(tenants, threads)
                    for name, (mask, percent) in now.items():
                        own = old[name], new[name]
                        is_safe = any(not m - mask and percent >= p for m, p in own)
                        assert is_safe and mask in (free[0], own[0][0], own[1][0]), (step, name)
                assert now == goal, (text, now, goal)
    finally:
        for each in sleepers.values():
            each.kill()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
