"""resctrl's files and folders. Paths are below the mount, and failures are OSErrors."""

import errno
import time
from collections.abc import Callable, Collection
from functools import partial

from ....models.parsing.cpu_list import format_cpus
from ...host.linux.resctrl import ROOT
from ..tree import File, FileTree, Folder, constant, os_error
from .groups import GroupTable, is_monitor, parent_of
from .hardware import EVENTS, RdtHardware
from .parsing import (
    SPACE,
    format_cpu_mask,
    parse_cpu_list,
    parse_cpu_mask,
    parse_int,
    parse_unsigned,
)
from .schemata import BANDWIDTH_STEP, SchemataRules
from .status import CommandStatus

KernelVersion = tuple[int, int]
_RENAMES_SINCE = 6, 5
_TASK_LISTS_SINCE = _SPARSE_MASKS_SINCE = 6, 7


class ResctrlModel(FileTree):
    def __init__(
        self,
        hardware: RdtHardware,
        threads: Callable[[], Collection[int]],
        caller: Callable[[], int],
        version: KernelVersion = (6, 12),
        now_ns: Callable[[], int] = time.monotonic_ns,
    ) -> None:
        """`threads` gives those that are alive, and `caller` the one that is writing."""
        self.hardware, self._version = hardware, version
        self._threads, self._caller = threads, caller
        self._status = CommandStatus()
        self.groups = GroupTable(hardware, self._status, now_ns)
        self._schemata = SchemataRules(hardware, self.groups, self._status)
        self.groups.by_name[ROOT].schemata = self._schemata.initial()
        self._threshold_bytes = hardware.in_whole_units(
            hardware.cache_bytes / (hardware.rmids or 1)
        )

    def root(self) -> Folder:
        controls = {name: partial(self._group, name) for name in self.groups.controls if name}
        return {"info": self._info, **self._group(ROOT), **controls}

    def make(self, path: str) -> None:
        parent, _, name = path.rpartition("/")
        if name in self.names(parent):
            raise os_error(errno.EEXIST)
        if "\n" in name:
            raise os_error(errno.EINVAL)
        if not self._is_monitors_place(path) and (parent or not self.hardware.closids):
            raise os_error(errno.EPERM)
        self.groups.add(path, {} if parent else self._schemata.initial())

    def remove(self, path: str) -> None:
        self.names(path)
        if path == ROOT or path not in self.groups.by_name:
            raise os_error(errno.EPERM)
        self.groups.remove(path)

    def rename(self, old: str, new: str) -> None:
        is_folder, status = self.is_folder(old), self._status
        if self._version < _RENAMES_SINCE:
            raise os_error(errno.EPERM)
        if old.partition("/")[0] == "info" or new.startswith("info/"):
            raise os_error(errno.ENOENT)
        status.clear()
        if not is_folder:
            raise status.refuse(errno.EPERM, "Source and destination must be directories", end="")
        if old not in self.groups.by_name or not is_monitor(old):
            raise status.refuse(errno.EPERM, "Source must be a MON group")
        if not self._is_monitors_place(new):
            raise status.refuse(errno.EPERM, "Destination must be a mon_groups subdirectory")
        if self.groups.by_name[old].cpus and parent_of(old) != parent_of(new):
            raise status.refuse(errno.EPERM, "Cannot move a MON group that monitors CPUs")
        if new in self.groups.by_name:
            raise os_error(errno.EEXIST)
        self.groups.rename(old, new)

    def identity(self, path: str) -> object:
        name = max((n for n in self.groups.by_name if f"{path}/".startswith(f"{n}/")), default=ROOT)
        return self.groups.by_name[name].serial, path.removeprefix(name)

    def _is_monitors_place(self, path: str) -> bool:
        *_, folder, name = f"/{path}".split("/")
        return bool(self.hardware.rmids) and folder == "mon_groups" != name

    def _info(self) -> Folder:
        hardware = self.hardware
        info: Folder = {"last_cmd_status": File(self._status.read)}
        for resource, closids in hardware.closids_by_resource.items():
            files = self._bandwidth_info() if resource == "MB" else self._cache_info(resource)
            info[resource] = files | {"num_closids": constant(closids)}
        if hardware.rmids:
            info["L3_MON"] = {
                "max_threshold_occupancy": File(
                    lambda: f"{self._threshold_bytes}\n", self._write_threshold
                ),
                "mon_features": constant("\n".join(EVENTS)),
                "num_rmids": constant(hardware.rmids),
            }
        return info

    def _cache_info(self, cache: str) -> Folder:
        return {
            "bit_usage": File(lambda: f"{self._schemata.bit_usage(cache)}\n"),
            "cbm_mask": constant(f"{self.hardware.full_mask:x}"),
            "min_cbm_bits": constant(1),
            "shareable_bits": constant(f"{self.hardware.shareable_bits:x}"),
            **({"sparse_masks": constant(0)} if self._version >= _SPARSE_MASKS_SINCE else {}),
        }

    def _bandwidth_info(self) -> Folder:
        return {
            "bandwidth_gran": constant(BANDWIDTH_STEP),
            "delay_linear": constant(1),
            "min_bandwidth": constant(BANDWIDTH_STEP),
            "thread_throttle_mode": constant("max"),
        }

    def _group(self, name: str) -> Folder:
        group, hardware, rules = self.groups.by_name[name], self.hardware, self._schemata
        files: Folder = {
            "cpus": File(
                lambda: f"{format_cpu_mask(group.cpus, hardware.cpus)}\n",
                partial(self._write_cpus, name, parse_cpu_mask),
            ),
            "cpus_list": File(
                lambda: f"{format_cpus(group.cpus)}\n",
                partial(self._write_cpus, name, parse_cpu_list),
            ),
            "tasks": File(partial(self._read_tasks, name), partial(self._write_tasks, name)),
        }
        if group.schemata:
            files["mode"] = File(
                lambda: f"{group.mode}\n", partial(self._write_line, rules.write_mode, name)
            )
            files["schemata"] = File(
                partial(rules.show, name, False), partial(self._write_line, rules.write, name)
            )
            files["size"] = File(partial(rules.show, name, True))
        if hardware.rmids:
            files["mon_data"] = {
                f"mon_L3_{each:02}": partial(self._counts, name, each) for each in hardware.domains
            }
            if not is_monitor(name):
                files["mon_groups"] = partial(self._monitors, name)
        return files

    def _monitors(self, parent: str) -> Folder:
        names = filter(is_monitor, self.groups.family(parent))
        return {name.rpartition("/")[2]: partial(self._group, name) for name in names}

    def _counts(self, name: str, domain: int) -> Folder:
        def read(event: str) -> str:
            return f"{self.groups.count(name, domain, event)}\n"

        return {event: File(partial(read, event)) for event in EVENTS}

    def _write_threshold(self, text: str) -> None:
        if (threshold_bytes := parse_unsigned(_to_nul(text), 0, 32)) > self.hardware.cache_bytes:
            raise os_error(errno.EINVAL)
        self._threshold_bytes = self.hardware.in_whole_units(threshold_bytes)

    def _write_line(self, write: Callable[[str, str], None], name: str, text: str) -> None:
        if not text.endswith("\n"):
            raise os_error(errno.EINVAL)
        self._status.clear()
        write(name, _to_nul(text[:-1]))

    def _write_cpus(self, name: str, parse: Callable[[str, int], set[int]], text: str) -> None:
        try:
            cpus = parse(_to_nul(text), self.hardware.cpus)
        except OSError as error:
            raise self._status.refuse(error.errno or 0, "Bad CPU list/mask") from None
        self.groups.assign_cpus(name, cpus)

    def _read_tasks(self, name: str) -> str:
        alive, family = sorted(self._threads()), self.groups.family(name)
        return "".join(f"{t}\n" for t in alive if self.groups.members.get(t, ROOT) in family)

    def _write_tasks(self, name: str, text: str) -> None:
        alive, rest = self._threads(), _to_nul(text)
        if self._version < _TASK_LISTS_SINCE:
            if (thread := _thread_id(rest.strip(SPACE))) is None or thread < 0:
                raise os_error(errno.EINVAL)
            self._status.clear()
            self._move(name, thread, alive)
            return
        self._status.clear()
        while rest[:1] not in ("", "\n"):
            word, _, rest = rest.partition(",")
            if (thread := _thread_id(word := word.strip(SPACE))) is None:
                raise self._status.refuse(errno.EINVAL, f"Task list parsing error pid {word}")
            if thread < 0:
                raise self._status.refuse(errno.EINVAL, f"Invalid pid {thread}")
            try:
                self._move(name, thread, alive)
            except OSError as error:
                problem = f"Error while processing task {thread}"
                raise self._status.refuse(error.errno or 0, problem) from None

    def _move(self, name: str, thread: int, alive: Collection[int]) -> None:
        if thread and thread not in alive:
            raise self._status.refuse(errno.ESRCH, f"No task {thread}")
        self.groups.assign_thread(name, thread or self._caller())


def _to_nul(text: str) -> str:
    return text.partition("\0")[0]


def _thread_id(word: str) -> int | None:
    try:
        return parse_int(word)
    except OSError:
        return None
