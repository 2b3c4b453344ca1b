"""Spare work, spent where a small error could turn a decision or a verdict."""

import pytest
from default_mode_rig import on_skylake, only

from waylab.policies import Policy
from waylab.scenarios import run
from waylab.sim.sampling import cost

_BUSY = {"workload": {"kind": "random", "size": "40MiB", "parallel": 4}}


class Watch(Policy):
    def step(self, seen):
        return None


def shortcuts(summary):
    sampling = summary["sampling"]
    return sampling["one_set_in"][0], sampling["simulated_share"][0]


def test_a_cheap_run_with_a_policy_that_steps_is_the_exact_one():
    source = on_skylake("100ms", app=_BUSY)
    default, exact = (run(source, Watch(interval="10ms"), exact=each) for each in (False, True))
    assert shortcuts(default) == (1, 1)
    assert default["tenants"] == exact["tenants"]
    assert shortcuts(run(source, "static"))[0] > 1


def test_a_dearer_run_takes_as_many_sets_as_it_can_afford(monkeypatch):
    monkeypatch.setattr(cost, "SPARE_WORK", 4_000_000)
    summary = run(on_skylake("300ms", app=_BUSY), Watch(interval="50ms"))
    one_set_in, simulated_share = shortcuts(summary)
    assert simulated_share == 1
    assert 2_000_000 < only(summary)["accesses"] / one_set_in < 4_400_000


def test_a_long_run_keeps_its_shortcuts():
    one_set_in, simulated_share = shortcuts(run(on_skylake("60s", app=_BUSY), Watch(interval="1s")))
    assert one_set_in == 16 and simulated_share < 0.1


def test_a_run_that_turns_busy_goes_back_to_its_shortcuts(monkeypatch):
    monkeypatch.setattr(cost, "SPARE_WORK", 4_000_000)
    quiet = {"workload": {"kind": "random", "size": "40MiB", "instructions": 100_000}}
    source = on_skylake("20s", quiet=quiet, late=_BUSY | {"start": "5s"})
    summary = run(source, Watch(interval="1s"))
    assert shortcuts(summary)[0] > 1 and shortcuts(summary)[1] < 0.5
    alone = only(run(on_skylake("15s", late=_BUSY)))
    assert summary["tenants"]["late"]["accesses"] == pytest.approx(alone["accesses"], rel=0.03)


@pytest.mark.parametrize("seed", [1, 2])
def test_a_tail_near_its_target_is_judged_as_it_is_exactly(seed):
    def service(target_us):
        store = {"kind": "service", "rate": "100k", "lookups": 32, "size": "64MiB", "exponent": 0}
        web = {"target_latency": f"{target_us}us", "peak_rate": "1M", "workload": store}
        return on_skylake("400ms", "100ms", web=web) | {"seed": seed}

    far = run(service(10_000))
    assert shortcuts(far)[0] > 1
    near = service(round(only(far)["p99_latency_seconds"] * 1e6))
    default, exact = (only(run(near, exact=each))["time_on_target"] for each in (False, True))
    assert 0 < default == exact < 1


@pytest.mark.parametrize(("rate", "is_close"), [("400k", False), ("1150k", True), ("2M", False)])
def test_a_queue_near_saturation_is_a_close_call(rate, is_close):
    store = {"kind": "service", "rate": rate, "lookups": 2, "size": "8MiB", "work": 1700}
    source = on_skylake("200ms", "100ms", web={"peak_rate": "1M", "workload": store}, app=_BUSY)
    assert (shortcuts(run(source)) == (1, 1)) == is_close


@pytest.mark.usefixtures("no_spare_work")
def test_a_policy_that_leaves_no_time_to_skip_reads_the_true_requests():
    store = {"kind": "service", "rate": "20k", "lookups": 8, "size": "8MiB"}
    source = on_skylake("400ms", "200ms", web={"peak_rate": "1M", "workload": store}, app=_BUSY)
    default, full = (run(source | {"skip": each}, Watch(interval="10ms")) for each in (True, False))
    assert default["tenants"] == full["tenants"]


def test_cores_that_are_catching_each_other_up_are_a_close_call():
    chase = {"kind": "chase", "size": "20MiB", "instructions": 180}
    loop = {"cores": 4, "pages": "2M", "mask": "0x7fc00", "slices": 4, "workload": chase}
    source = on_skylake("116ms", "12ms", loop=loop) | {"platform": "xeon-platinum-8570"}
    source["events"] = [{"at": "39ms", "set": {"tenants.loop.mask": "0x7f"}}]
    default, exact = (only(run(source, exact=each))["llc_miss_ratio"] for each in (False, True))
    assert 0.3 < exact < 0.9
    assert default == pytest.approx(exact, abs=0.02)


@pytest.mark.parametrize(("cores", "queue"), [(1, 1), (1, 4), (4, 1)])
def test_a_short_queue_is_not_charged_for_the_requests_that_it_drops(cores, queue):
    service = {"kind": "service", "rate": cores * 100_000, "work": 16_000, "size": "1MiB"}
    web = {"cores": cores, "workload": service | {"variation": 1, "queue": queue}}
    default, exact = (only(run(on_skylake("300ms", web=web), exact=e)) for e in (False, True))
    assert exact["drops"] > 0.04 * exact["offered"]
    assert default["instructions"] == pytest.approx(exact["instructions"], rel=0.03)
