"""The ways that devices write to: DDIO's register on Intel, and io_alloc on AMD.

Each saves what it finds, in a file named for the change. So applying it twice keeps the first
value, and an earlier change's file is not taken for this one's.
"""

from ...models import Limits, WayMask
from .guards import same_cache_ids, was_saved
from .recipe import MOUNT, Recipe, lines

Changes = dict[int, tuple[WayMask, WayMask]]  # by socket: the mask before and after


def ddio(changes: Changes, limits: Limits) -> Recipe:
    """Firmware numbers CPUs in several ways, so the machine is asked for one of each socket."""
    saving, setting, checks, undo = ["modprobe msr"], [], [], []
    for socket, (old, mask) in changes.items():
        packages = "/sys/devices/system/cpu/cpu*/topology/physical_package_id"
        find = f"cpu{socket}=$(grep -lx {socket} {packages} | head -n 1 | tr -dc 0-9)"
        register = f'-p "${{cpu{socket}:-{min(limits.cpus(socket))}}}" 0xc8b'
        saved = f"ddio-{socket}-{old}-to-{mask}.before"
        saving += [find, f"[ -s {saved} ] || rdmsr -c {register} > {saved}"]
        setting += [f"[ -s {saved} ] && wrmsr {register} {mask}", f"rdmsr -c {register}"]
        checks.append(was_saved(saved, "-s"))
        undo += [find, f'[ -s {saved} ] && wrmsr {register} "$(cat {saved})" && rm {saved}']
    apply = saving + setting
    return Recipe(
        "As root, with msr-tools. Intel does not document this register. It is known to work on "
        "Skylake and Cascade Lake, for masks of two ways or more that hold the top way.",
        lines(apply),
        lines(checks + undo),
    )


def io_alloc(changes: Changes, limits: Limits) -> Recipe:
    steps = "-".join(dict.fromkeys(f"{old}-to-{mask}" for old, mask in changes.values()))
    switch, saved = f"{MOUNT}/info/L3/io_alloc", f"io_alloc-{steps}.before"
    written = ";".join(f"{l3}={mask.bits:x}" for l3, (_, mask) in changes.items())
    apply = [
        *same_cache_ids(limits),
        f"[ -e {saved} ] || cat {switch}_cbm > {saved} || true",
        f"echo 1 > {switch}",
        f"echo '{written}' > {switch}_cbm",
    ]
    turning_off = f"elif [ -e {saved} ]; then echo 0 > {switch}"
    undo = [
        was_saved(saved, "-e"),
        f"if [ -s {saved} ]; then cat {saved} > {switch}_cbm; {turning_off}; fi",
    ]
    return Recipe(
        "As root, on Zen 5 or later. While it is on, io_alloc holds resctrl's highest class.",
        lines(apply),
        lines([*undo, f"rm {saved}"]),
    )
