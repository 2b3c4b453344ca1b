"""Whose counts a log holds: the tenants that it implies, or those that a scenario declares."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from ...models import InputError
from ...models.platform import Platform
from ...runs.logs.counter_log import CounterLog, Subject, is_of_socket
from ...runs.logs.nested_cgroups import lineage
from ..scenario import Scenario
from ..schema.document import Tree


def implied_sockets(logs: Sequence[CounterLog], platform: Platform) -> int:
    """Enough for every socket and CPU that they name."""
    subjects = [subject for log in logs for subject, _ in log.counters]
    highest_cpu = max((cpu for subject in subjects for cpu in subject.cpus), default=0)
    needed = 1 + max((subject.socket or 0 for subject in subjects), default=0)
    if not platform.cpus:
        needed = max(needed, highest_cpu // (platform.cores * platform.threads) + 1)
    return max(needed, platform.sockets)


def implied_tenants(logs: Sequence[CounterLog], platform: Platform) -> Tree:
    """One for each subject. Single CPUs join a group that an earlier log has."""
    tenants: Tree = {}
    limits = platform.limits()
    packages = [
        {cpu for l3 in limits.package_of(first) for cpu in limits.cpus(l3)}
        for first in range(0, limits.sockets, limits.domains_per_socket)
    ]
    taken: set[int] = set()
    for log in logs:
        for subject, counter in log.counters:
            if is_of_socket(counter) or subject.name in tenants:
                continue
            if subject.cpus and not subject.cgroup:
                if not taken >= {*subject.cpus}:
                    cpus = max((each & {*subject.cpus} for each in packages), key=len)
                    if len(cpus) < len(subject.cpus):
                        log.warnings.append(
                            f"{subject.name} is not on one socket of a {platform.name}; its counts "
                            "are whole, and it is shown on the socket with most of its CPUs"
                        )
                    tenants[subject.name] = {"cpus": sorted(cpus - taken) or list(subject.cpus)}
                    taken |= {*subject.cpus}
                continue
            tenants[subject.name] = {
                "socket": subject.socket,
                "pids": list(subject.pids) or None,
                "cgroup": subject.cgroup if subject.cgroup.strip("/") else None,
            }
    return tenants or {Subject().name: {}}


def _matches(cgroup: str, pattern: str) -> bool:
    """As on the host: `*` stays within a name, and `**` stands for any number of them."""

    def match(names: list[str], parts: list[str]) -> bool:
        if parts[:1] == ["**"]:
            return any(match(names[skipped:], parts[1:]) for skipped in range(len(names) + 1))
        if not (names and parts):
            return names == parts
        return fnmatchcase(names[0], parts[0]) and match(names[1:], parts[1:])

    paths = cgroup, pattern.removeprefix("/sys/fs/cgroup")
    return match(*([*filter(None, each.split("/"))] for each in paths))


class SubjectMap:
    """Finds the tenant or the socket that a subject's counter belongs to."""

    def __init__(self, scenario: Scenario) -> None:
        self._settings = scenario.settings.tenants
        self._limits = scenario.timeline.limits
        self._cpus = {  # those that waylab would give a running tenant are not those that it had
            plan.tenant.name: {*plan.tenant.cpus}
            for plan in scenario.timeline.plans
            if plan.lists_cpus or not plan.launch.is_adopted
        }
        self._rest = next((name for name, of in self._settings.items() if of.everything_else), None)
        rests = (p for p in scenario.timeline.plans if p.launch.everything_else and p.names_l3)
        self._rests_l3 = next((self._limits.cpus(plan.tenant.socket) for plan in rests), None)
        self._owners: dict[Subject, str | None] = {}
        self.strays: dict[str, None] = {}

    def __call__(self, subject: Subject, counter: str) -> str | int | None:
        if is_of_socket(counter):
            return self._socket(subject, counter)
        if subject not in self._owners:
            self._owners[subject] = self._owner(subject)
        if (found := self._owners[subject]) is None:
            self.strays[subject.name] = None
        return found

    def _owner(self, subject: Subject) -> str | None:
        """Where tenants' cgroups are nested, the inner one has it."""
        if subject.name in self._settings:
            return subject.name
        if owners := [name for name in self._settings if self._owns(name, subject)]:
            return max(owners, key=lambda name: self._depth(name, subject))
        may_hold_others = subject.is_of_unknown_cpus and len(self._settings) > 1
        is_far = self._rests_l3 and subject.cpus and self._rests_l3.isdisjoint(subject.cpus)
        return None if may_hold_others or is_far else self._rest

    def _owns(self, name: str, subject: Subject) -> bool:
        tenant = self._settings[name]
        if subject == Subject() and len(self._settings) == 1:
            return True
        if subject.cgroup and (tenant.is_adopted or not subject.cpus):
            return self._depth(name, subject) > 0
        if subject.pids:
            return {*subject.pids} <= {*(tenant.pids or ())}
        return bool(subject.cpus) and {*subject.cpus} <= self._cpus.get(name, set())

    def _depth(self, name: str, subject: Subject) -> int:
        """Of the outermost cgroup that is the tenant's and holds the subject; 0 if none does."""
        own = self._settings[name].cgroup or ()
        for depth, cgroup in enumerate(reversed(lineage(subject.cgroup)), 1):
            if any(_matches(cgroup, each) for each in own):
                return depth
        return 0

    def _socket(self, subject: Subject, counter: str) -> int | None:
        sockets = range(self._limits.sockets)
        if subject.socket is not None:
            if subject.socket not in sockets:
                raise InputError(
                    f"a log has socket {subject.socket}; add --set platform.sockets="
                    f"{subject.socket + 1}"
                )
            return subject.socket
        near = [each for each in sockets if {*subject.cpus} <= self._limits.cpus(each)]
        if subject.core and len(near) > 1:  # the log's one node
            return 0
        if len(near) != 1:
            self.strays[f"{counter} of no one socket"] = None
        return near[0] if len(near) == 1 else None
