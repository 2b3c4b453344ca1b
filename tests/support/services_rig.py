"""A 16-core, 20-way socket on a bench, with a service whose peak is 1,000 requests a second."""

from dataclasses import replace

from waylab.policies.testing import Bench
from waylab.policies.testing.synthetic import made_up_limits

SERVICE = {"priority": "critical", "target_latency_seconds": 1.0, "peak_per_second": 1000}


def bench_for(policy, tenants, cores=16, ways=20, **options):
    limits = made_up_limits(ways, 1)
    return Bench(
        policy, tenants, limits=replace(limits, cores=(limits.cores[0][:cores],)), **options
    )


def serving(load, slack):
    return {"service": {"offered": 1000 * load, "latency": 1 - slack}}


def held(bench, name):
    """Its cores and ways."""
    allocation = bench.allocation
    return (
        (0, 0) if name in allocation.paused else (len(allocation.cpus[name]), allocation.ways(name))
    )


def until(bench, label, rates, **more):
    for _ in range(100):
        if label in (decision := bench.step(rates, **more)).transitions:
            return decision
    raise AssertionError(f"{label} was never taken")
