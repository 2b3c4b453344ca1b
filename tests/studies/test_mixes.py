import json
from statistics import geometric_mean

import numpy as np
import pytest

from waylab.models import InputError
from waylab.scenarios import load, run
from waylab.studies import compare, mixes
from waylab.studies.mix_pools import MixPool
from waylab.studies.reports.mix_findings import mix_findings

pytestmark = pytest.mark.usefixtures("in_threads")

MORE = {
    f"tenants.{name}": {"workload": {"kind": "random", "size": "64KiB"}}
    for name in ("third", "fourth")
}


def test_draws_are_seeded_distinct_and_can_be_extended():
    pool = MixPool("workload-pool", {})
    drawn = pool.draw(66, 2, seed=1)
    assert len({frozenset(each) for each in drawn}) == 66
    assert pool.draw(5, 2, seed=1) == drawn[:5] != pool.draw(5, 2, seed=2)
    with pytest.raises(InputError, match="allowed: 1 to 66 mixes"):
        pool.draw(67, 2, seed=1)


def test_a_pool_may_be_larger_than_the_machine(small):
    pool = MixPool(small, MORE | {"platform.cores": 2})
    assert pool.mix(["fourth", "fits"]).timeline.tenants == ("fits", "fourth")


def test_steady_workloads_get_the_slowdowns_that_compare_finds(small):
    table = mixes(small, ["shared"], count=1, size=2)
    compared = compare(small, ["shared"], seeds=1)["shared"]["tenants"]
    for name, slowdown in table.select("tenant", "slowdown").rows():
        assert slowdown == pytest.approx(compared[name]["slowdown"], rel=0.05)


def test_a_program_with_phases_is_timed_over_the_same_work(small, tmp_path):
    """Only its first phase needs the cache. In one way it is still in that when time is up."""
    hungry = np.random.default_rng(1).integers(2048, size=15_000) * 64
    calm = np.arange(900_000) % 64 * 64
    np.save(tmp_path / "phases.npy", np.concatenate([hungry, calm]).astype(np.uint64))
    changes = {
        "tenants": {"app": {"ways": 1, "workload": {"kind": "trace", "file": "phases.npy"}}},
        "duration": "330us",
        "warmup": 0,
        "sample": "20us",
    }
    (slowdown,) = mixes(small, ["static"], count=1, size=1, overrides=changes, exact=True)[
        "slowdown"
    ]
    alone, confined = (
        run(load(small, changes), policy, exact=True)["tenants"]["app"]["operations_per_second"]
        for policy in ("shared", "static")
    )
    assert 1.2 < slowdown < alone / confined / 2


def test_the_findings_are_geometric_means_against_the_first_policy(small, tmp_path):
    table = mixes(small, ["shared", "equal"], count=3, size=3, overrides=MORE, out=tmp_path / "o")
    assert table.height == 3 * 2 * 3
    shared, equal = (
        geometric_mean(table.filter(policy=name)["system_throughput"])
        for name in ("shared", "equal")
    )
    findings = mix_findings(json.loads((tmp_path / "o/mixes.json").read_text()), table)
    name, throughput, _, _, against, *_ = findings.tables[0].rows[1]
    assert (name, throughput) == ("equal", f"{equal:.2f}")
    assert against.startswith(f"{equal / shared - 1:+.1%} (")


@pytest.mark.parametrize(
    "change", [{"tenants.fits.start": "1ms"}, {"events": [{"at": "1ms", "set": {"ddio.ways": 3}}]}]
)
def test_a_pool_with_a_timetable_is_refused(small, change):
    with pytest.raises(InputError, match="a pool"):
        MixPool(small, change)
