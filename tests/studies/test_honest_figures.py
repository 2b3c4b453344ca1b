"""A comparison shows harm where there is some, and says what it could not measure."""

import pytest
from pytest import approx

from waylab.runs.figures import method
from waylab.studies import compare
from waylab.studies.execution.solo import slowdown
from waylab.studies.reports.findings import over_seeds
from waylab.studies.results.metrics import ON_TARGET, TAIL
from waylab.studies.results.statistics import mean_of, stated_ci95


def test_a_service_that_keeps_its_rate_but_works_harder_is_slowed(scenario):
    store = {"kind": "service", "rate": "100k", "lookups": 32, "size": "16MiB", "exponent": 0}
    scan = {"kind": "sequential", "size": "256MiB", "instructions": 40}
    file = scenario({"store": {"workload": store}, "scan": {"workload": scan}})
    result = compare(file, ["shared"], seeds=1)["shared"]
    assert result["tenants"]["store"]["operations_per_second"] == approx(1e5, rel=0.02)
    assert result["tenants"]["store"]["slowdown"] > 1.5 and result["unfairness"] > 1.5


def test_drops_count_against_a_queue():
    alone = {"operations_per_second": 100, "active_seconds": 1, "busy_seconds": 0.5}
    alone |= {"offered": 100, "drops": 0}
    dropping = alone | {"operations_per_second": 80, "busy_seconds": 0.4, "drops": 20}
    assert slowdown(dropping, alone) == approx(100 / 80)


@pytest.mark.parametrize(
    ("samples", "said"),
    [((1, 1), "every set,"), ((8, 8), "1 set in 8,"), ((8, 16), "1 set in 12 on average,")],
)
def test_a_mean_of_different_samples_is_called_one(samples, said):
    rest = {"exact": False, "platform": {"slice_hash": "measured"}}
    runs = [rest | {"sampling": {"one_set_in": [n], "simulated_share": [0.5]}} for n in samples]
    assert said in method(mean_of(runs))


def test_a_policy_that_had_no_time_is_named_with_the_time_that_it_needs(command, small):
    policies = "--policy", "static", "--policy", "iat", "--policy", "ucp"
    said = " ".join(command("compare", small, *policies, "--seeds", 1).output.split())
    assert "iat: the policy never stepped" in said and "duration well over 1s" in said
    assert "ucp: the policy was still probing in the measured time" in said
    assert "a warm-up of 400ms" in said and "static: the policy" not in said


@pytest.mark.parametrize(
    ("values", "metric", "shown"),
    [
        ([2e-6, 5.2e-6], TAIL, "3.6 us (2 to 5.2)"),
        ([2e-6, 2e-6, 8e-6], TAIL, "4 us (2 to 8)"),
        ([1, 1, 0.94], ON_TARGET, "98.0% (94.0% to 100.0%)"),
        ([0.49, 0.5, 0.51], ON_TARGET, "50.0% ± 2.5%"),
    ],
)
def test_an_interval_is_shown_only_where_it_is_possible(values, metric, shown):
    assert over_seeds(values, metric) == shown


def test_two_seeds_state_no_interval():
    assert stated_ci95([1.0, 1.001]) is None
