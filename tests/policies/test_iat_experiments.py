"""The paper's experiments in the simulator, with a second scaled down to a few milliseconds."""

from functools import cache

import pytest

from waylab.runs.decisions import read_decisions
from waylab.scenarios import load, run

CONDITIONS = {
    "default": {},
    "no skipping": {"skip": "false"},
    "real counters": {"counters": "{noise: 2%, dropped: 5%, single_slice: true}"},
}
everywhere = pytest.mark.parametrize("condition", CONDITIONS)

SCALED = {
    "leaky-dma": {"duration": "120ms", "warmup": "80ms", "interval": "10ms"},
    "iat-shuffle": {
        "duration": "280ms",
        "warmup": "180ms",
        "interval": "20ms",
        "events": "[{at: 100ms, set: {tenants.reader.workload.size: 10MiB}}]",
    },
}


@cache
def outcome(name, policy, condition, out=None):
    overrides = SCALED[name] | CONDITIONS[condition]
    interval = overrides.pop("interval")
    return run(load(name, overrides), f"{policy},interval={interval}", out=out)


def baseline(name, policy, condition):
    """Counter faults never touch results, so `static` need not be run again with them."""
    blind = policy == "static" and condition == "real counters"
    return outcome(name, policy, "default" if blind else condition)


def rate(summary, tenant):
    return summary["tenants"][tenant]["operations_per_second"]


@everywhere
def test_iat_beats_static_on_leaky_dma_and_settles(condition, tmp_path):
    iat = outcome("leaky-dma", "iat", condition, tmp_path)
    static = baseline("leaky-dma", "static", condition)
    assert iat["tenants"]["switch"]["ipc"] > 1.02 * static["tenants"]["switch"]["ipc"]
    assert rate(iat, "switch") > 1.02 * rate(static, "switch")
    widths = [record.allocation.ddio.ways for record in read_decisions(tmp_path)]
    assert widths == sorted(widths)
    assert (widths[0], widths[-1], iat["reallocations"]) == (2, 6, 0)


@pytest.mark.slow
@everywhere
def test_iat_beats_static_and_core_only_on_the_shuffle_and_settles(condition):
    iat = outcome("iat-shuffle", "iat", condition)
    static, core_only = (baseline("iat-shuffle", p, condition) for p in ("static", "core-only"))
    assert rate(iat, "reader") > 1.3 * rate(static, "reader")
    assert rate(iat, "reader") > 1.05 * rate(core_only, "reader")
    masks = {name: tenant["mask"] for name, tenant in iat["tenants"].items()}
    assert masks["reader"] == "0x1e0"
    assert iat["ddio"]["mask"] in (masks["batch-a"], masks["batch-b"])
    assert iat["reallocations"] == 0
