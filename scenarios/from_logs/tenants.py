"""Whose counts a log holds: the tenants that it implies, or those that a scenario declares."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from ...models import InputError
from ...models.platform import Platform
from ...runs.logs.counter_log import CounterLog, Subject, is_of_socket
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
    wanted = pattern.removeprefix("/sys/fs/cgroup").strip("/")
    return fnmatchcase(cgroup.strip("/"), wanted)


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
        self.strays: dict[str, None] = {}

    def __call__(self, subject: Subject, counter: str) -> str | int | None:
        if is_of_socket(counter):
            return self._socket(subject, counter)
        found = next((name for name in self._settings if self._owns(name, subject)), self._rest)
        if found is None:
            self.strays[subject.name] = None
        return found

    def _owns(self, name: str, subject: Subject) -> bool:
        tenant = self._settings[name]
        if name == subject.name or (subject == Subject() and len(self._settings) == 1):
            return True
        if subject.cgroup:
            return any(_matches(subject.cgroup, pattern) for pattern in tenant.cgroup or ())
        if subject.pids:
            return {*subject.pids} <= {*(tenant.pids or ())}
        return bool(subject.cpus) and {*subject.cpus} <= self._cpus.get(name, set())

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
