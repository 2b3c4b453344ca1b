"""The jobs of a run. They depend on the seed alone, so every policy gets the same ones."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from heapq import merge
from random import Random
from statistics import NormalDist

from ...models.keys import key_for
from .timeline import JobKind, JobStream, Spread, TenantPlan, Timeline


@dataclass(frozen=True)
class Job:
    plan: TenantPlan  # with no socket or CPUs yet
    kind: str
    at_ns: int
    length_ns: int  # from its admission


def jobs_of(timeline: Timeline) -> Iterator[Job]:
    """In order of arrival, drawn as they are asked for."""
    listed = (
        _job(each.kind, each.kind.name, each.at_ns, each.length_ns, timeline.seed)
        for each in sorted(timeline.listed_jobs, key=lambda each: each.at_ns)
    )
    drawn = _drawn(timeline.job_stream, timeline.seed) if timeline.job_stream else ()
    return merge(listed, drawn, key=lambda job: job.at_ns)


def _drawn(stream: JobStream, seed: int) -> Iterator[Job]:
    at_ns = 0
    for number in range(1, stream.count + 1):
        chance = Random(key_for(seed, "job", number))
        at_ns += _normal(stream.gaps, chance)
        length_ns = _normal(stream.lengths, chance)
        (kind,) = chance.choices(stream.kinds, stream.chances)
        yield _job(kind, f"{kind.name}#{number}", at_ns, length_ns, seed)


def _normal(spread: Spread, chance: Random) -> int:
    deviations = NormalDist().inv_cdf(max(chance.random(), 1e-12))
    return max(round(spread.mean_ns + deviations * spread.deviation_ns), spread.least_ns)


def _job(kind: JobKind, name: str, at_ns: int, length_ns: int, seed: int) -> Job:
    cores = kind.cores[key_for(seed, name, "cores") % len(kind.cores)]
    tenant = replace(kind.plan.tenant, name=name, cores=cores, cpus=())
    return Job(replace(kind.plan, tenant=tenant), kind.name, at_ns, length_ns)
