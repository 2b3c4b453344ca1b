"""Counts of a log that are no tenant's, or whose tenant is in doubt."""

from collections.abc import Iterator, Sequence

from ...models import InputError
from ...models.parsing.units import NS_PER_SECOND
from ...runs.logs.counter_log import CounterLog, is_of_socket
from ..scenario import Scenario
from .tenants import SubjectMap

_LEAST_PER_SECOND = 1e6  # references or misses; a system's housekeeping makes fewer


def stray_share(log: CounterLog, scenario: Scenario) -> float:
    """Of the log's LLC references or misses, whichever is higher, in the L3s that have tenants."""
    owner, limits = SubjectMap(scenario), scenario.timeline.limits
    near = {cpu for plan in scenario.timeline.plans for cpu in limits.cpus(plan.tenant.socket)}
    shares = [0.0]
    for wanted in "llc_references", "llc_misses":
        owned = strays = 0.0
        for (subject, counter), series in log.counters.items():
            if counter == wanted and owner(subject, counter):
                owned += sum(series.values())
            elif counter == wanted and (not subject.cpus or near.intersection(subject.cpus)):
                strays += sum(series.values())
        if owned and strays > _LEAST_PER_SECOND * log.ends_ns[-1] / NS_PER_SECOND:
            shares.append(round(strays / (owned + strays), 3))
    return max(shares)


def doubts_of_threads(log: CounterLog, scenario: Scenario) -> Iterator[str]:
    """perf does not say which process a thread is of. Raises InputError if one that no tenant lists
    has the name of one that is listed."""
    tenants = scenario.settings.tenants
    listed = {pid: name for name, own in tenants.items() for pid in own.pids or ()}
    threads = dict.fromkeys(subject for subject, _ in log.counters if subject.thread_name)
    owners = {each.thread_name: listed[each.pids[0]] for each in threads if each.pids[0] in listed}
    unlisted = [each for each in threads if each.pids[0] not in listed]
    if namesakes := [each for each in unlisted if each.thread_name in owners]:
        name = namesakes[0].thread_name
        ids = ", ".join(str(each.pids[0]) for each in namesakes if each.thread_name == name)
        raise InputError(
            f"{log.file}: threads {ids} are called {name}, as one of {owners[name]}'s is, and perf "
            "does not say whose they are; add each to the `pids` of its tenant"
        )
    if owners and unlisted:
        yield f"{log.file} counts threads apart, so a tenant has only those in its `pids`"


def check_counted_once(logs: Sequence[CounterLog], scenario: Scenario) -> None:
    """A tenant that lists no `cpus` is also in the CPUs' counts that go to `everything_else`."""
    owner, tenants = SubjectMap(scenario), scenario.settings.tenants
    rest = next((name for name, own in tenants.items() if own.everything_else), None)
    owners = [{s: owner(s, key) for s, key in e.counters if not is_of_socket(key)} for e in logs]
    anywhere = (n for n, own in tenants.items() if own.is_adopted and not own.cpus and n != rest)
    counted = [name for name in anywhere if any(name in each.values() for each in owners)]
    for log, own in zip(logs, owners, strict=True):
        if rest and any(name == rest for s, name in own.items() if s.cpus and not s.cgroup):
            for name in (each for each in counted if each not in own.values()):
                raise InputError(
                    f"{log.file}: its CPUs' counts go to {rest} and include those of {name}, which "
                    f"another log has too; give {name} its `cpus`, or count both in one log"
                )
