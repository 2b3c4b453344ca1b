"""A pointer chase on one core, as the latency experiments run it."""

from ...models.parsing.units import KIB, MIB, NS_PER_SECOND
from ...runs.summary import figure_of
from .experiment import Lab, Overrides

_LONGEST_LOAD_NS, _WARM_PASSES = 150, 2


def chase_ns(
    lab: Lab, platform: Overrides, size_kib: int, pages: str, node_bytes: int = 64
) -> float:
    """For each load, once the caches hold what they can of the buffer."""
    warmup_ns = _WARM_PASSES * min(size_kib * KIB, 256 * MIB) // 64 * _LONGEST_LOAD_NS
    workload = {"kind": "chase", "size": size_kib * KIB, "node": node_bytes, "instructions": 1}
    scenario = {
        "platform": dict(platform),
        "warmup": f"{warmup_ns}ns",
        "duration": f"{2 * warmup_ns}ns",
        "tenants": {"chase": {"pages": pages, "workload": workload}},
    }
    return figure_of(lab.run(scenario), "chase", "mean_latency_seconds") * NS_PER_SECOND
