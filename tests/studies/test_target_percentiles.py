"""A latency target is judged at its own percentile, whichever that is."""

import pytest

from waylab.models import InputError
from waylab.scenarios import load, run
from waylab.studies import optimize
from waylab.studies.reports.advice_findings import advice_findings
from waylab.studies.search.goals import Objective, guessed_latencies
from waylab.studies.search.known_figures import KnownFigures

SERVICE = {"kind": "service", "rate": "1M", "load": "60%", "lookups": 2, "size": "16KiB"}


def node(small, **keys):
    return load(small, {"tenants": {"web": {"workload": SERVICE, **keys}}, "duration": "100ms"})


@pytest.mark.parametrize(
    ("percentile", "named", "is_met"), [(90, "p95", True), (99.99, "p999", False)]
)
def test_a_target_between_two_percentiles_is_judged_by_its_own(small, percentile, named, is_met):
    web = run(node(small, target_latency="1s", target_percentile=percentile))["tenants"]["web"]
    own, other = web["tail_latency_seconds"], web[f"{named}_latency_seconds"]
    assert (own < other) == is_met and own != other
    between = f"{round(1e9 * (own + other) / 2)}ns"
    scenario = node(small, target_latency=between, target_percentile=percentile)
    objective = Objective.parse(scenario, "throughput")
    assert (objective.slack(run(scenario)) >= 0) == is_met
    assert str(objective.limits[0]).startswith(f"p{percentile} latency of web")


def test_a_fit_scales_it_as_it_does_the_nearest_known_percentile(small):
    keys = {"target_latency": "1s", "target_percentile": 99.99, "latency_scales": {"p999": 1.5}}
    now = run(scenario := node(small, **keys))
    scaled = KnownFigures.of(scenario, now).applied(now, now)["tenants"]["web"]
    simulated_seconds = now["tenants"]["web"]["tail_latency_seconds"]
    assert scaled["tail_latency_seconds"] == pytest.approx(1.5 * simulated_seconds)


def test_it_is_no_limit_where_a_fit_guessed_it(small):
    keys = {"target_latency": "1ns", "target_percentile": 99.99, "guessed_latencies": ["p999"]}
    scenario = node(small, **keys)
    assert not Objective.parse(scenario, "throughput").limits
    assert [each.name for each in guessed_latencies(scenario)] == ["web.p999", "web.p99.99"]


def test_goals_name_only_the_percentiles_that_a_run_keeps(small):
    scenario = node(small, target_latency="1s", target_percentile=90)
    assert Objective.parse(scenario, "web.p99.9").goal.name == "web.p999"
    [limit] = Objective.parse(scenario, "web.p90", {"web.p90": "1ms"}).limits
    assert limit.bound == 0.001
    for goal in "web.p75", "p90":
        with pytest.raises(InputError, match="allowed: p50, p95, p99, p999, or the `target_perc"):
            Objective.parse(scenario, goal)


@pytest.mark.usefixtures("in_threads")
def test_advice_reports_it(small):
    scenario = node(small, target_latency="1s", target_percentile=99.99)
    advice = optimize(scenario, search=["ways"], runs=3, trials=2)
    assert "p99.99 latency of web" in str(advice_findings(advice))
