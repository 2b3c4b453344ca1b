"""The resctrl file system: what it offers, and its commands.

A group is named by its path below the mount: `` (the root), `web` or `web/mon_groups/cache`.
"""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from math import nan

from ....models import WayMask
from ....models.parsing.cpu_list import parse_cpus
from ....models.platform import Vendor
from .kernel import Kernel

Schemata = dict[str, dict[int, int]]
"""By resource and cache id."""

ROOT = ""
PREFIX = "waylab-"
_NOT_GROUPS = "info", "mon_data", "mon_groups"
_CACHES = "L2", "L3"  # their masks are in hex, and every other resource's values in decimal
_LIMBO_RETRIES = 30  # the kernel looks for drained monitoring ids once a second
_LIMBO_RETRY_NS = 100_000_000


def parse_schemata(text: str) -> Schemata:
    schemata: Schemata = {}
    for line in text.strip().splitlines():
        name, _, settings = (part.strip() for part in line.partition(":"))
        pairs = (setting.split("=") for setting in settings.split(";") if "=" in setting)
        base = 16 if name.startswith(_CACHES) else 10
        schemata[name] = {int(domain): int(value, base) for domain, value in pairs}
    return schemata


def format_schemata(schemata: Schemata) -> str:
    def line(name: str) -> str:
        form = "x" if name.startswith(_CACHES) else "d"
        return ";".join(f"{domain}={value:{form}}" for domain, value in schemata[name].items())

    return "".join(f"{name}:{line(name)}\n" for name in schemata if schemata[name])


@dataclass(frozen=True, kw_only=True)
class Features:
    mask_resources: tuple[str, ...] = ()  # L3, or under CDP both L3CODE and L3DATA
    all_ways: WayMask | None = None
    least_ways: int = 1
    sparse_masks: bool = False  # older kernels do not say
    mba_per_thread: bool = False
    io_ways: WayMask | None = None  # as at boot; it does not follow the DDIO register
    bandwidth_unit: str | None = None  # "%", or one in which a percentage would be misread
    classes: int = 0  # the fewest that any resource has, with the root's
    has_io_alloc: bool = False  # AMD's mask for I/O
    io_alloc: bool = False  # that is on, and holds the highest class
    assigns_counters: bool = False  # a group counts traffic only while it has one of a few
    events: frozenset[str] = frozenset()
    monitors: int = 0

    @property
    def takes_percent(self) -> bool:
        return self.bandwidth_unit == "%"


def find_mount(kernel: Kernel) -> tuple[str, list[str]] | None:
    """Its folder and options."""
    mounts = (line.split() for line in kernel.read("/proc/mounts").splitlines())
    return next(((each[1], each[3].split(",")) for each in mounts if each[2] == "resctrl"), None)


class Resctrl:
    """Where it is not mounted, it has no features and no groups."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        mount = find_mount(kernel)
        self.folder, self._options = mount[0] if mount else None, mount[1] if mount else []
        self._is_locked = False

    def features(self, vendor: Vendor) -> Features:
        if self.folder is None:
            return Features()

        def info(name: str) -> str:
            return self._kernel.read_if_there(f"{self.folder}/info/{name}") or ""

        present = sorted(self._kernel.names(f"{self.folder}/info"))
        masked = tuple(name for name in present if name in ("L3", "L3CODE", "L3DATA"))
        l3 = masked[0] if masked else "L3"
        unit = "MiB/s" if "mba_MBps" in self._options else "1/8 GB/s" if vendor == "amd" else "%"
        # Arm calls every way shareable, which says nothing of I/O.
        io_bits = 0 if vendor == "arm" else int(info(f"{l3}/shareable_bits") or "0", 16)
        return Features(
            mask_resources=masked,
            all_ways=WayMask(int(info(f"{l3}/cbm_mask"), 16)) if masked else None,
            least_ways=max(int(info(f"{l3}/min_cbm_bits") or 1), 1),
            sparse_masks=info(f"{l3}/sparse_masks") == "1",
            mba_per_thread=info("MB/thread_throttle_mode") == "per-thread",
            io_ways=WayMask(io_bits) or None,
            bandwidth_unit=unit if "MB" in present else None,
            classes=min(
                (int(count) for name in present if (count := info(f"{name}/num_closids"))),
                default=0,
            ),
            has_io_alloc=info(f"{l3}/io_alloc") in ("enabled", "disabled"),
            io_alloc=info(f"{l3}/io_alloc") == "enabled",
            assigns_counters="[mbm_event]" in info("L3_MON/mbm_assign_mode"),
            events=frozenset(info("L3_MON/mon_features").split()),
            monitors=int(info("L3_MON/num_rmids") or 0),
        )

    def path(self, group: str, file: str = "") -> str:
        return "/".join(filter(None, (self.folder, group, file)))

    @contextmanager
    def locked(self, exclusive: bool = True) -> Iterator[None]:
        """pqos gives up after 100 ms, so it is held for one update at a time. It can nest."""
        if self.folder is None or self._is_locked:
            yield
            return
        with self._kernel.locked(self.folder, exclusive):
            try:
                self._is_locked = True
                yield
            finally:
                self._is_locked = False

    def exists(self, group: str) -> bool:
        return self.folder is not None and self._kernel.is_folder(self.path(group))

    def control_groups(self) -> list[str]:
        """Without the root."""
        names = self._kernel.names(self.folder) if self.folder else []
        return sorted(name for name in names if name not in _NOT_GROUPS and self.exists(name))

    def monitor_groups(self) -> list[str]:
        parents = [ROOT, *self.control_groups()] if self.folder else []
        return [
            monitor_in(parent, name)
            for parent in parents
            for name in self._kernel.names(self.path(parent, "mon_groups"))
        ]

    def groups(self) -> list[str]:
        """Without the root. A monitor group follows its parent, which also lists its threads."""
        return [*self.control_groups(), *self.monitor_groups()]

    def threads(self, group: str) -> list[int]:
        listed = self._kernel.read_if_there(self.path(group, "tasks")) or ""
        return [int(thread) for thread in listed.split()]

    def monitored(self, monitor: str) -> set[int]:
        """The threads of the monitor group of this name, in whichever class that is by now."""
        classes = ROOT, *filter(is_waylabs, self.control_groups())
        groups = (monitor_in(each, monitor) for each in classes if self.folder)
        return {thread for group in groups for thread in self.threads(group)}

    def cpus(self, group: str) -> list[int]:
        return parse_cpus(self._kernel.read_if_there(self.path(group, "cpus_list")) or "")

    def groups_by_thread(self) -> dict[int, str]:
        """Threads that are simply in the root are left out."""
        return {thread: group for group in self.groups() for thread in self.threads(group)}

    def schemata(self, group: str) -> Schemata:
        return parse_schemata(self._kernel.read(self.path(group, "schemata")))

    def schemata_if_there(self, group: str) -> Schemata:
        return parse_schemata(self._kernel.read_if_there(self.path(group, "schemata")) or "")

    def mode(self, group: str) -> str:
        return self._kernel.read_if_there(self.path(group, "mode")) or "shareable"

    def count(self, group: str, cache_id: int, event: str) -> float:
        """NaN where the kernel answers with a word, such as `Unavailable`."""
        file = f"{self.folder}/{group}/mon_data/mon_L3_{cache_id:02}/{event}"
        text = self._kernel.read_if_there(file) or ""
        return int(text) if text.isdigit() else nan

    def free_counters(self) -> int:
        """For traffic, where they are assigned: the fewest that any L3 has left."""
        left = self._kernel.read(self.path("info", "L3_MON/available_mbm_cntrs"))
        return min(int(each.partition("=")[2]) for each in left.split(";"))

    def assign_counter(self, group: str) -> None:
        """A new group takes two if there are any, and waylab reads only the total."""
        for setting in "mbm_local_bytes:*=_", "mbm_total_bytes:*=e":
            self._write(group, "mbm_L3_assignments", f"{setting}\n")

    def io_masks(self) -> dict[int, int] | None:
        """By cache id. None while io_alloc is off."""
        if self._kernel.read_if_there(self.path("info", self._io_alloc_file)) != "enabled":
            return None
        masks = self._kernel.read(self.path("info", f"{self._io_alloc_file}_cbm"))
        return parse_schemata(f"L3:{masks}")["L3"]

    def set_io_masks(self, masks: dict[int, int] | None) -> None:
        """None turns io_alloc off."""
        if (masks is None) != (self.io_masks() is None):
            self._write("info", self._io_alloc_file, f"{int(masks is not None)}\n")
        if masks:
            line = format_schemata({"L3": masks}).removeprefix("L3:")
            self._write("info", f"{self._io_alloc_file}_cbm", line)

    @property
    def _io_alloc_file(self) -> str:
        """Under CDP, the kernel keeps code and data alike."""
        return f"{'L3DATA' if 'cdp' in self._options else 'L3'}/io_alloc"

    def make(self, group: str) -> None:
        for retries_left in reversed(range(_LIMBO_RETRIES)):
            try:
                return self._command(self._kernel.make_folder, self.path(group))
            except OSError as error:
                if error.errno != errno.EBUSY or not retries_left:
                    raise
                self._kernel.sleep(_LIMBO_RETRY_NS)
        return None

    def remove(self, group: str) -> None:
        if self.exists(group):
            self._kernel.remove_folder(self.path(group))

    def rename(self, old: str, new: str) -> None:
        """Moves a monitor group to another class with its counts. Older kernels and Arm refuse."""
        self._kernel.rename(self.path(old), self.path(new))

    def set_schemata(self, group: str, schemata: Schemata) -> None:
        self._write(group, "schemata", format_schemata(schemata))

    def move(self, thread: int, group: str) -> None:
        """A monitor group takes only the threads of its parent. A thread may have ended."""
        parent, is_monitor, _ = f"/{group}".rpartition("/mon_groups/")
        with suppress(ProcessLookupError):
            for each in (parent.lstrip("/"), group) if is_monitor else (group,):
                self._write(each, "tasks", f"{thread}\n")

    def _write(self, group: str, file: str, text: str) -> None:
        self._command(lambda path: self._kernel.write(path, text), self.path(group, file))

    def _command(self, act: Callable[[str], None], path: str) -> None:
        """Adds the kernel's own words to a failure. They vary, so only errno is relied on."""
        try:
            act(path)
        except OSError as error:
            status = self._kernel.read_if_there(self.path("info", "last_cmd_status")) or "ok"
            words = "" if status == "ok" else f" (resctrl says: {'; '.join(status.splitlines())})"
            raise OSError(error.errno, f"{error.strerror}{words}", path) from None


def monitor_in(parent: str, name: str) -> str:
    return f"{parent}/mon_groups/{name}".lstrip("/")


def is_waylabs(group: str) -> bool:
    return group.rpartition("/")[2].startswith(PREFIX)
