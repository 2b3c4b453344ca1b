"""Dividing a run at its events and phases, since a mean over all of it can hide a bad part."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from itertools import groupby, pairwise, takewhile

from ...models.period import Stretch
from ...traces.workloads.phases import Phases
from ...traces.workloads.trace import Trace
from .arrivals import jobs_of
from .timeline import Leave, SetDdio, Timeline

MOST_PERIODS = 24
_LEAST_NS, _LEAST_SHARE = 10_000_000, 0.05  # a period that is under both is mostly noise
_PARTS_OF_A_LOAD_CURVE = 6

_Mark = tuple[int, str | None, Hashable]  # when, whose state changes, and to what


def periods_of(
    timeline: Timeline, end_ns: int, finishes_ns: Mapping[str, int] | None = None
) -> tuple[Stretch, ...]:
    """Of the measured time. Empty if nothing changes in it. `finishes_ns` has the tenants whose
    traces end early, which only a run shows."""
    finishes = ((at_ns, name, None) for name, at_ns in (finishes_ns or {}).items())
    marks = sorted([*_marks(timeline, end_ns), *finishes], key=lambda mark: mark[0])
    state: dict[str | None, Hashable] = {}
    states: dict[int, Hashable] = {}
    for at_ns, at_once in groupby(marks, key=lambda mark: mark[0]):
        state |= {whose: new for _, whose, new in at_once}
        if at_ns < end_ns:
            states[max(at_ns, timeline.warmup_ns)] = frozenset(state.items())
    lengths_ns: Counter[Hashable] = Counter()
    for start_ns, next_ns in pairwise([*states, end_ns]):
        lengths_ns[states[start_ns]] += next_ns - start_ns
    if len(lengths_ns) < 2:
        return ()
    least_ns = min(_LEAST_NS, _LEAST_SHARE * (end_ns - timeline.warmup_ns))
    longest = {each for each, ns in lengths_ns.most_common(MOST_PERIODS) if ns >= least_ns}
    numbers = {each: n for n, each in enumerate(filter(longest.__contains__, lengths_ns))}
    return tuple(Stretch(at_ns, numbers.get(each)) for at_ns, each in states.items())


def _marks(timeline: Timeline, end_ns: int) -> Iterator[_Mark]:
    """Events that bring back an earlier state bring back its period."""
    for event in timeline.events:
        if isinstance(event, SetDdio):
            yield event.at_ns, None, event.mask
    for name in timeline.tenants:
        yield 0, name, None
        yield from _marks_of(name, timeline, end_ns)
    yield from _marks_of_jobs(timeline, end_ns)
    workloads = (plan.workload for plan in timeline.plans if plan.workload)
    if any(not (isinstance(each, Trace | Phases) or each.is_steady) for each in workloads):
        step_ns = (end_ns - timeline.warmup_ns) // _PARTS_OF_A_LOAD_CURVE
        parts = range(_PARTS_OF_A_LOAD_CURVE)
        yield from ((timeline.warmup_ns + part * step_ns, "", part) for part in parts)


def _marks_of_jobs(timeline: Timeline, end_ns: int) -> Iterator[_Mark]:
    """As if each were admitted when it arrives. Jobs of one kind are alike."""
    changes = []
    for job in takewhile(lambda job: job.at_ns < end_ns, jobs_of(timeline)):
        changes += [(job.at_ns, job.kind, 1), (job.at_ns + job.length_ns, job.kind, -1)]
    running: Counter[str] = Counter()
    yield from ((0, f"jobs.{kind}", 0) for _, kind, _ in changes)
    for at_ns, kind, change in sorted(changes):
        running[kind] += change
        yield at_ns, f"jobs.{kind}", running[kind]


def _marks_of(name: str, timeline: Timeline, end_ns: int) -> Iterator[_Mark]:
    events = [e for e in timeline.events if not isinstance(e, SetDdio)]
    own = [event for event in events if event.plan.tenant.name == name]
    yield from ((event.at_ns, f"{name}.declared", event.plan.tenant) for event in own)
    by_workload = groupby(own, lambda e: None if isinstance(e, Leave) else e.plan.workload)
    starts = [(next(alike).at_ns, workload) for workload, alike in by_workload]
    schedule = None
    for (at_ns, workload), (until_ns, _) in pairwise([*starts, (end_ns, None)]):
        if not isinstance(workload, Phases):
            schedule = None
            yield at_ns, name, workload
            continue
        if schedule != workload.schedule:
            schedule, lengths = workload.schedule, workload.lengths_in_turn(timeline.seed, name)
            ended, phase_end_ns = 0, at_ns + next(lengths)
        yield at_ns, name, workload.after(ended)
        while phase_end_ns < min(until_ns, end_ns):
            ended += 1
            yield phase_end_ns, name, workload.after(ended)
            phase_end_ns += next(lengths)
