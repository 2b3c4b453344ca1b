"""Advice for scenarios that change: a mean over the run must not hide a bad part of it."""

import numpy as np
import pytest

from waylab.backends.plan.periods import periods_of
from waylab.backends.recipes.choice import fixed_recipes
from waylab.models import InputError
from waylab.models.period import Stretch
from waylab.policies.baselines.fixed import Fixed
from waylab.scenarios import load, run
from waylab.studies import compare, optimize
from waylab.studies.reports.advice_findings import advice_findings
from waylab.studies.search.goals import Objective
from waylab.studies.search.space import Space, WayRange

pytestmark = pytest.mark.usefixtures("in_threads")

MS = 1_000_000
LIGHT = {"kind": "sequential", "size": "4KiB", "instructions": 4}
CHASE = {"kind": "chase", "size": "128KiB"}
HUNGRY = {"kind": "random", "size": "256KiB", "instructions": 10}
SCAN = {"kind": "sequential", "size": "8MiB"}


def node(small, tenants, duration="8ms", warmup="2ms", **more):
    return load(small, {"tenants": tenants, "duration": duration, "warmup": warmup, **more})


def phases(*workloads, length="2ms"):
    return {"kind": "phases", "phases": [{"length": length, "workload": w} for w in workloads]}


def test_a_phase_that_comes_round_again_is_the_same_period(small):
    scenario = node(small, {"db": {"workload": phases(CHASE, LIGHT)}}, warmup="1ms")
    starts = [(1, 0), (2, 1), (4, 0), (6, 1)]
    assert periods_of(scenario.timeline, 8 * MS) == tuple(Stretch(a * MS, n) for a, n in starts)


def test_a_change_within_the_warm_up_makes_no_period(small):
    events = [{"at": "1ms", "set": {"tenants.db.workload.size": "64KiB"}}]
    assert not periods_of(node(small, {"db": {"workload": CHASE}}, events=events).timeline, 8 * MS)


def test_a_critical_tenant_is_not_slowed_in_a_phase_that_has_few_of_its_operations(small):
    tenants = {
        "db": {"priority": "critical", "mask": "0x3e", "workload": phases(CHASE, LIGHT)},
        "batch": {"mask": "0x01", "workload": HUNGRY},
    }
    result = optimize(node(small, tenants), search=["ways"], runs=12, trials=2)
    chasing = node(small, tenants, duration="6ms", warmup="4ms")
    truth = compare(chasing, ["static", f"advice={result['advice']['policy']}"], seeds=1)
    now, advised = (each["tenants"]["db"]["slowdown"] for each in truth.values())
    assert result["periods"] == 2 and advised < 1.04 * now
    free = optimize(
        node(small, tenants), search=["ways"], runs=12, trials=2, protect_critical=False
    )
    (harmed,) = compare(chasing, [free["advice"]["policy"]], seeds=1).values()
    whole = [free[each]["summary"]["tenants"]["db"]["slowdown"] for each in ("current", "advice")]
    assert harmed["tenants"]["db"]["slowdown"] > 1.5 * now and whole[1] < 1.1 * whole[0]


def test_a_limit_holds_while_a_late_tenant_runs(small):
    tenants = {"db": {"workload": CHASE}, "backup": {"start": "7ms", "workload": SCAN}}
    while_it_runs = run(node(small, tenants, warmup="7ms"))["memory_bytes_per_second"]
    limit = {"memory": f"{while_it_runs / 2e9:.2f}GB/s"}
    result = optimize(node(small, tenants), at_most=limit, runs=16, trials=0)
    assert result["current"]["summary"]["memory_bytes_per_second"] < while_it_runs / 2
    assert result["change"] and not result["current"]["meets_limits"]
    advised = run(node(small, tenants, warmup="7ms"), result["advice"]["policy"])
    assert advised["memory_bytes_per_second"] <= while_it_runs / 2
    assert "each of its 2 periods" in " ".join(advice_findings(result).conclusion)


def test_drops_a_second_are_over_the_tenants_own_time(small):
    scenario = node(small, {"web": {"workload": CHASE}})
    (limit,) = Objective.parse(scenario, "throughput", {"web.drops": "2000/s"}).limits
    late = {"measured_seconds": 2, "tenants": {"web": {"drops": 700, "active_seconds": 0.2}}}
    assert limit.slack(late) == pytest.approx(-0.75)


def test_a_share_over_100_percent_is_no_limit(small):
    with pytest.raises(InputError, match="up to 100%"):
        Objective.parse(load(small), "throughput", {"misses": "5"})


PAIR = {"web": {"cpus": "0", "workload": CHASE}, "batch": {"cpus": "1", "workload": SCAN}}


def test_a_search_of_ways_keeps_the_throttles_and_ddio_of_a_fixed_policy(small):
    scenario = node(small, PAIR, policy="fixed,masks=web:0x03,batch:0x3c@20%,ddio_ways=4")
    space = Space.of(scenario, ["ways"])
    assert space.declared.shares == (WayRange(0, 2), WayRange(2, 6, 20))
    assert all(space.policy(each).parameters["ddio_ways"] == 4 for each in space.everything())


def test_search_and_recipes_start_from_the_allocation_after_the_warm_up(small):
    events = [{"at": "1ms", "set": {"tenants.batch.bandwidth": "20%", "tenants.web.mask": "0x30"}}]
    scenario = node(small, PAIR, events=events)
    assert Space.of(scenario, ["ways"]).declared.shares == (WayRange(4, 6), WayRange(0, 6, 20))
    found = fixed_recipes(Fixed(masks="*:0x3f"), scenario.timeline, scenario.policy.build())
    assert "L3:0=30" in found["schemata"].undo and "MB:0=20" in found["schemata"].undo


def test_a_cpu_that_two_tenants_use_in_turn_is_put_into_no_class(small):
    tenants = {
        "web": {"cpus": "0", "stop": "4ms", "workload": CHASE},
        "night": {"cpus": "0", "start": "4ms", "workload": SCAN},
        "db": {"cpus": "1", "workload": CHASE},
    }
    scenario = node(small, tenants)
    advice = Fixed(masks="web:0x3e,db:0x3e,night:0x01")
    text = fixed_recipes(advice, scenario.timeline, scenario.policy.build())["schemata"].apply
    assert [line.split()[1] for line in text.splitlines() if line.endswith("cpus_list")] == ["1"]
    assert "each thread of web" in text and "each thread of night" in text


def test_a_priority_job_is_protected(small):
    jobs = {"list": {"pay": {"priority": "critical", "workload": CHASE}}}
    batch = {"mask": "0x01", "bandwidth": "20%", "workload": HUNGRY}
    result = optimize(node(small, {"batch": batch}, jobs=jobs), runs=10, trials=1)
    now, advised = (result[e]["summary"]["jobs"]["priority_ipce"] for e in ("current", "advice"))
    assert advised >= 0.98 * now and any(each["harmful_trials"] for each in result["finalists"])


@pytest.mark.parametrize(("per_thread", "is_slowed"), [(False, True), (True, False)])
def test_a_throttle_on_one_hyperthread_slows_the_other(per_thread, is_slowed):
    def rate(bandwidth):
        platform = {"preset": "xeon-gold-6140", "memory": {"mba_per_thread": per_thread}}
        batch = {"cpus": "18", "bandwidth": bandwidth, "workload": LIGHT}
        tenants = {"web": {"cpus": "0", "workload": SCAN | {"size": "1GiB"}}, "batch": batch}
        summary = run({"platform": platform, "duration": "1ms", "tenants": tenants})
        return summary["tenants"]["web"]["operations_per_second"]

    assert (rate("10%") < 0.7 * rate("100%")) == is_slowed


def test_a_job_makes_a_period(small):
    job = {"start": "6ms", "length": "1ms", "cores": 1, "workload": SCAN}
    scenario = node(small, {"db": {"workload": CHASE}}, jobs={"list": {"backup": job}})
    starts = [(2, 0), (6, 1), (7, 0)]
    assert periods_of(scenario.timeline, 8 * MS) == tuple(Stretch(a * MS, n) for a, n in starts)


def test_a_limit_holds_while_a_recording_plays(small, tmp_path):
    np.save(file := tmp_path / "scan.npy", np.arange(0, 2**24, 64, dtype=np.uint64))
    batch = {"start": "2ms", "workload": {"kind": "trace", "file": str(file), "at_end": "stop"}}
    scenario = node(small, {"db": {"workload": CHASE}, "batch": batch}, duration="30ms")
    over_the_run = compare(scenario, ["static"], seeds=1)["static"]["tenants"]["db"]["slowdown"]
    limit = {"db.slowdown": round(1.1 * over_the_run, 2)}
    result = optimize(scenario, at_most=limit, search=["ways"], runs=4, trials=0)
    assert result["periods"] == 2 and not result["current"]["meets_limits"]


def test_a_tenant_that_leaves_in_the_warm_up_is_left_out_of_the_throughput(small):
    scenario = node(small, {"db": {"workload": CHASE}, "setup": {"stop": "1ms", "workload": LIGHT}})
    found = optimize(scenario, search=["ways"], runs=2, trials=0)["current"]["summary"]
    assert found["system_throughput"] == pytest.approx(1, rel=0.02)


def test_a_throttled_hyperthread_that_sleeps_does_not_throttle_its_sibling():
    def rate(sibling):
        scan = {"cpus": 0, "workload": {"kind": "sequential", "size": "256MiB"}}
        tenants = {"scan": scan, "other": {"cpus": 18, "bandwidth": "10%", "workload": sibling}}
        tree = {"platform": "xeon-gold-6140", "duration": "20ms", "warmup": "10ms"}
        return run(tree | {"tenants": tenants})["tenants"]["scan"]["operations_per_second"]

    assert rate({"kind": "service", "rate": 100, "size": "4KiB"}) > 4 * rate(LIGHT)
