"""Control and monitor groups, and which threads and CPUs are in them.

A group is named by its path below the mount: `` (the root), `web` or `web/mon_groups/cache`.
"""

import errno
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count

from ....models.parsing.units import NS_PER_SECOND
from ...host.linux.resctrl import ROOT, Schemata
from .hardware import RdtHardware
from .status import CommandStatus

_LIMBO_NS = NS_PER_SECOND


@dataclass
class ResourceGroup:
    serial: int = 0  # tells it from an earlier group of the same name
    schemata: Schemata = field(default_factory=dict)  # empty in a monitor group
    cpus: set[int] = field(default_factory=set)
    mode: str = "shareable"


def parent_of(name: str) -> str:
    """A control group is its own parent."""
    return f"/{name}".partition("/mon_groups/")[0].lstrip("/")


def is_monitor(name: str) -> bool:
    return parent_of(name) != name


class GroupTable:
    def __init__(
        self, hardware: RdtHardware, status: CommandStatus, now_ns: Callable[[], int]
    ) -> None:
        self._hardware, self._status, self._now_ns = hardware, status, now_ns
        self.by_name = {ROOT: ResourceGroup(cpus=set(range(hardware.cpus)))}
        self.members: dict[int, str] = {}  # by thread; those that are missing are in the root
        # By group, domain and event, without its monitor groups. A word stands for a failed read.
        self.counts: dict[tuple[str, int, str], float | str] = {}
        self._serials = count(1)
        self._rmids_in_limbo = self._limbo_ends_ns = 0

    @property
    def controls(self) -> dict[str, ResourceGroup]:
        return {name: group for name, group in self.by_name.items() if not is_monitor(name)}

    def family(self, name: str) -> list[str]:
        """The group and its monitor groups."""
        return [each for each in self.by_name if name in (each, parent_of(each))]

    def control_group_of(self, thread: int | None, cpu: int) -> str:
        """Whose masks hold while the thread runs on the CPU."""
        own = parent_of(self.members.get(thread or 0, ROOT))
        return own or next(name for name, group in self.controls.items() if cpu in group.cpus)

    def monitor_group_of(self, thread: int | None, cpu: int) -> str:
        """Who is charged while the thread runs on the CPU."""
        holders = (name for name, group in self.by_name.items() if cpu in group.cpus)
        return self.members.get(thread or 0) or max(holders, key=len)

    def add(self, name: str, schemata: Schemata) -> None:
        if not is_monitor(name) and len(self.controls) == self._hardware.closids:
            raise self._status.refuse(errno.ENOSPC, "Out of CLOSIDs")
        in_limbo = self._limbo()
        if self._hardware.rmids and len(self.by_name) + in_limbo >= self._hardware.rmids:
            raise self._status.refuse(errno.EBUSY if in_limbo else errno.ENOSPC, "Out of RMIDs")
        self.by_name[name] = ResourceGroup(next(self._serials), schemata)

    def remove(self, name: str) -> None:
        successor, gone = parent_of(name) if is_monitor(name) else ROOT, self.family(name)
        self.by_name[successor].cpus |= self.by_name[name].cpus
        self.by_name = {each: group for each, group in self.by_name.items() if each not in gone}
        self.members = {t: successor if home in gone else home for t, home in self.members.items()}
        self.counts = {key: value for key, value in self.counts.items() if key[0] not in gone}
        if not self._limbo():
            self._limbo_ends_ns = self._now_ns() + _LIMBO_NS
        self._rmids_in_limbo += len(gone)

    def rename(self, old: str, new: str) -> None:
        """A monitor group takes its threads and its counts to its new parent."""
        self.by_name[new] = self.by_name.pop(old)
        self.members = {t: new if home == old else home for t, home in self.members.items()}
        for key in [key for key in self.counts if key[0] == old]:
            self.counts[new, key[1], key[2]] = self.counts.pop(key)

    def assign_thread(self, name: str, thread: int) -> None:
        if is_monitor(name) and parent_of(name) != parent_of(self.members.get(thread, ROOT)):
            raise self._status.refuse(errno.EINVAL, "Can't move task to different control group")
        self.members[thread] = name

    def assign_cpus(self, name: str, cpus: set[int]) -> None:
        group, parent = self.by_name[name], parent_of(name)
        if is_monitor(name):
            if cpus - self.by_name[parent].cpus:
                problem = "Can only add CPUs to mongroup that belong to parent"
                raise self._status.refuse(errno.EINVAL, problem)
            for sibling in filter(is_monitor, self.family(parent)):
                self.by_name[sibling].cpus -= cpus
        else:
            if name == ROOT and group.cpus - cpus:
                raise self._status.refuse(errno.EINVAL, "Can't drop CPUs from default group")
            self.by_name[ROOT].cpus |= group.cpus
            for other in self.by_name.values():
                other.cpus -= cpus
            for monitor in self.family(name):
                self.by_name[monitor].cpus = set()
        group.cpus = cpus

    def count(self, name: str, domain: int, event: str) -> int | str:
        """A control group's includes its monitor groups'."""
        total = 0
        for each in self.family(name):
            if isinstance(value := self.counts.get((each, domain, event), 0), str):
                return value
            total += int(value)
        return total

    def _limbo(self) -> int:
        """A freed RMID cannot be used until the kernel's next check, a second later."""
        if self._now_ns() >= self._limbo_ends_ns:
            self._rmids_in_limbo = 0
        return self._rmids_in_limbo
