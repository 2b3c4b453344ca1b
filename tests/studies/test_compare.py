import json
from statistics import fmean, stdev

import numpy as np
import polars as pl
import pytest

from waylab.models import InputError
from waylab.policies import Policy
from waylab.scenarios import load, run
from waylab.studies import PartlyFailed, compare
from waylab.studies.execution.solo import with_slowdowns
from waylab.studies.reports.comparison_findings import comparison_findings

BROKEN = """
from waylab.policies import Policy

class Broken(Policy):
    interval = "1ms"

    def step(self, seen):
        return seen.tenants["nobody"]
"""


def test_slowdowns_are_against_each_tenants_own_run_with_the_whole_cache(small, write):
    scenario = load(small, {"tenants.fits.ways": 1})
    result = compare(scenario, ["static"], seeds=3, seed=5)["static"]
    assert [each["seed"] for each in result["runs"]] == [5, 6, 7]
    alone = run(write("alone.yaml", small.read_text().split("  stream:")[0]), seed=6)
    counts = (each["tenants"]["fits"] for each in (alone, run(scenario, seed=6)))
    rates = [each["instructions"] / each["active_seconds"] for each in counts]
    second = result["runs"][1]
    fits, stream = (tenant["slowdown"] for tenant in second["tenants"].values())
    assert fits == rates[0] / rates[1] > 1.2
    assert second["system_throughput"] == pytest.approx(1 / fits + 1 / stream)
    assert second["unfairness"] == pytest.approx(fits / stream)
    values = [each["system_throughput"] for each in result["runs"]]
    assert result["system_throughput"] == pytest.approx(fmean(values))
    assert result["ci95"]["system_throughput"] == pytest.approx(
        4.303 * stdev(values) / 3**0.5, rel=1e-3
    )


def test_policies_that_do_the_same_get_the_same_figures_and_tie(small):
    result = compare(small, ["shared", "static"], seeds=2)
    assert result["shared"]["tenants"] == result["static"]["tenants"]
    assert comparison_findings(result).conclusion == ["Most throughput: too close to call."]


def test_a_failing_policy_shows_its_line_and_the_others_are_kept(waylab, small, write, tmp_path):
    write("broken.py", BROKEN)
    policies = "--policy", "shared", "--policy", "equal", "--policy", "broken.py:Broken"
    result = waylab("compare", small, *policies, "--seeds", 2, "--out", "out")
    assert result.returncode == 1
    assert result.stderr.count('seen.tenants["nobody"]') == 1
    for words in (
        "Most throughput:",
        "slowdown of fits",
        "unfairness",
        "memory traffic",
        "their range",
    ):
        assert words in result.stdout
    kept = json.loads((tmp_path / "out/comparison.json").read_text())
    assert list(kept) == ["shared", "equal"]
    assert (tmp_path / "out" / kept["equal"]["runs"][1]["run"] / "intervals.parquet").exists()
    assert pl.read_csv(tmp_path / "out/results.csv").height == 2 * 2 * 2


def test_a_comparison_resumes_and_grows_but_is_not_replaced(small, tmp_path):
    started, out = [], tmp_path / "out"

    class Counted(Policy):
        def arrange(self, seen):
            started.append(seen)

    first = compare(small, [Counted], seeds=1, out=out)
    grown = compare(small, [Counted], seeds=2, out=out)
    assert len(started) == 2
    assert grown["Counted"]["runs"][0] == first["Counted"]["runs"][0]
    assert first["Counted"]["ci95"]["system_throughput"] is None
    with pytest.raises(InputError, match="holds another comparison"):
        compare(small, ["equal"], out=out)


def test_a_policy_that_fails_on_one_seed_is_left_out(small):
    calls = []

    class Unlucky(Policy):
        def arrange(self, seen):
            calls.append(seen)
            assert calls[0] is seen

    with pytest.raises(PartlyFailed, match="Unlucky, seed") as failed:
        compare(small, [Unlucky, "shared"], seeds=2)
    assert list(failed.value.comparison) == ["shared"]


def test_a_critical_tenant_leads_the_conclusion_if_the_policy_matters_to_it(small):
    for critical, start in ("fits", "Least slowdown for fits"), ("stream", "Most throughput"):
        scenario = load(small, {f"tenants.{critical}.priority": "critical"})
        result = compare(scenario, ["shared", "equal"], seeds=1)
        assert comparison_findings(result).conclusion[0].startswith(start)


def test_progress_ends_at_one(small):
    shares = []
    compare(small, ["shared", "equal"], seeds=1, progress=shares.append)
    assert shares[0] < 0.5 and max(shares) == 1


def test_without_a_duration_the_runs_last_as_long_as_the_trace(small, tmp_path):
    np.save(tmp_path / "app.npy", np.arange(20_000, dtype=np.uint64) % 2048 * 64)
    trace = {"kind": "trace", "file": "app.npy"}
    scenario = load(small, {"duration": None, "warmup": 0, "tenants.fits.workload": trace})
    result = compare(scenario, ["shared"], seeds=1)["shared"]
    assert all(0.9 < tenant["slowdown"] < 20 for tenant in result["tenants"].values())


def test_a_starved_tenant_adds_nothing_to_throughput():
    judged = with_slowdowns({"tenants": {"a": {}, "b": {}}}, {"a": 2.0, "b": float("inf")})
    assert (judged["system_throughput"], judged["unfairness"]) == (0.5, None)
    assert judged["tenants"]["b"]["slowdown"] is None


@pytest.mark.parametrize(
    ("policies", "options", "message"),
    [
        ([], {}, "no policy to compare"),
        (["equal", "equal"], {}, "given twice"),
        (["eqal"], {}, "did you mean equal"),
        (["equal"], {"seeds": 0}, "allowed: 1 to 1000"),
        (["equal"], {"backend": "cloud"}, "no backend cloud"),
    ],
)
def test_bad_requests_are_refused_before_anything_is_written(
    small, tmp_path, policies, options, message
):
    with pytest.raises(InputError, match=message):
        compare(small, policies, out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_what_no_policy_can_run_is_bad_input(small):
    scenario = load(small, {"tenants.fits": {"command": "true"}})
    with pytest.raises(InputError, match="fits has no workload"):
        compare(scenario, ["shared", "equal"], seeds=1)
