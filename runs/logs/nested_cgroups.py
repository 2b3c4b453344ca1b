"""perf counts a cgroup with all that are below it, so a log of several levels has counts twice."""

from dataclasses import replace

from .counter_log import CounterLog, Subject, is_of_socket

_ROOT = "/"


def lineage(cgroup: str) -> list[str]:
    """Itself and those above it, up to the root."""
    parts = cgroup.strip("/").split("/")
    return [*filter(None, ("/".join(parts[:end]) for end in range(len(parts), 0, -1))), _ROOT]


def separate_nested_cgroups(log: CounterLog) -> None:
    """Each subject keeps only the counts that no cgroup of the log below it has."""
    counters = log.counters
    whole = {
        (subject, name): dict(series)
        for (subject, name), series in counters.items()
        if subject.cgroup and not is_of_socket(name)
    }
    outer: dict[tuple[Subject, str], None] = {}
    for (subject, name), series in whole.items():
        # An event that was given no cgroup counts everything.
        above = (replace(subject, cgroup=each) for each in (*lineage(subject.cgroup)[1:], ""))
        if parent := next((each for each in above if (each, name) in counters), None):
            outer[parent, name], counts = None, counters[parent, name]
            for index in counts.keys() & series.keys():
                counts[index] = max(counts[index] - series[index], 0)
    for subject, name in outer:
        if subject.is_of_unknown_cpus:  # what is left of it is in no cgroup of the log
            left = counters.pop((subject, name))
            counters.setdefault((replace(subject, cgroup=_ROOT), name), left)
    if names := ", ".join(dict.fromkeys(subject.name for subject, _ in outer)):
        log.warnings.append(f"the counts of {names} leave out the log's cgroups that are inside")
