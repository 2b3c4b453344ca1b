"""One IAT step for 16 tenants, beside validating an allocation, which any policy's change costs.

The paper's daemon takes up to 800 us an interval. In `steady` nothing moves. In `changing` a
tenant swings between two phases, so that every step resizes it and places every partition anew.
"""

from time import perf_counter

import pyperf

from waylab.models.validator import validate
from waylab.policies.iat import Iat
from waylab.policies.testing import Bench

STEPS = 200
ECHO = {"ways": 2, "priority": "critical", "does_io": True, "group": "echo"}
TENANTS = {
    "switch": {"ways": 2, "priority": "switch", "does_io": True},
    "echo-a": ECHO,
    "echo-b": ECHO,
    **{f"app-{i}": {"ways": 1, "priority": ("critical", "best-effort")[i % 2]} for i in range(13)},
}
CALM = {"llc_references": 1e7, "llc_misses": 1e6, "ipc": 1}
HUNGRY = {"llc_references": 3e7, "llc_misses": 9e6, "ipc": 0.5}


def observations(changing):
    bench = Bench(Iat(), TENANTS, ways=20)
    seen = [bench.seen]
    for step in range(STEPS):
        rates = dict.fromkeys(TENANTS, CALM)
        if changing:
            rates["app-0"] = (CALM | {"llc_misses": 0}, HUNGRY)[step % 2]
        bench.step(rates, ddio={"write_hits": 5e7, "write_misses": 1e7})
        seen.append(bench.seen)
    reallocations = sum(decision.allocation is not None for decision in bench.decisions[6:])
    assert reallocations == (STEPS - 5 if changing else 0), reallocations
    return seen


def time_steps(loops, seen):
    total_seconds = 0.0
    for _ in range(loops):
        policy = Iat()
        policy.arrange(seen[0])
        start = perf_counter()
        for each in seen[1:]:
            policy.step(each)
        total_seconds += perf_counter() - start
    return total_seconds


if __name__ == "__main__":
    runner = pyperf.Runner()
    for name in "steady", "changing":
        seen = observations(changing=name == "changing")
        runner.bench_time_func(f"iat-step-{name}", time_steps, seen, inner_loops=STEPS)
    last = seen[-1]
    runner.bench_func("validate-allocation", validate, last.allocation, last.limits, last.tenants)
