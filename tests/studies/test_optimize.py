import json
from functools import reduce

import polars as pl
import pytest

from waylab.models import InputError, WayMask
from waylab.scenarios import load, run
from waylab.studies import compare, optimize, sweep
from waylab.studies.reports.advice_findings import advice_findings
from waylab.studies.search import uncertainty
from waylab.studies.search.caveats import outside_validated_range
from waylab.studies.search.goals import Objective, Score
from waylab.studies.search.selection import Finalist, is_worth_changing, winner_of
from waylab.studies.search.space import Space

pytestmark = pytest.mark.usefixtures("in_threads")

FOUR_WAYS = {
    "platform.llc.ways": 4,
    "platform.ddio.mask": "0xc",
    "tenants.fits.workload.size": "96KiB",
    "duration": "600us",
    "warmup": "300us",
}


def finalist(costs, broken=0, complexity=()):
    scores = [Score(float(index < broken), cost, cost) for index, cost in enumerate(costs)]
    return Finalist(scores, complexity)


def test_a_search_of_a_quarter_of_the_space_matches_the_exhaustive_one(small, tmp_path):
    """The folder keeps every run, so only the first search simulates."""
    scenario, out = load(small, FOUR_WAYS), tmp_path / "out"
    asked = [
        {"goal": "throughput"},
        {"goal": "fairness"},
        {"goal": "stream.ipc", "at_most": {"fits.slowdown": 1.2}},
    ]
    for question in asked:
        everything, searched = (
            optimize(scenario, **question, search=["ways"], runs=runs, trials=0, out=out)
            for runs in (100, 25)
        )
        assert (everything["tried"], everything["exhaustive"]) == (100, True)
        assert (searched["tried"], searched["exhaustive"]) == (25, False)
        assert searched["advice"]["goal"] == pytest.approx(everything["advice"]["goal"], rel=0.01)
    assert searched["advice"]["summary"]["tenants"]["fits"]["slowdown"] <= 1.2
    assert pl.read_csv(out / "results.csv")["rank"].max() == 25


def test_advice_says_how_often_it_wins_and_can_be_run(waylab, small, tmp_path):
    options = "--runs", 8, "--trials", 3, "--workers", 1, "--out", "out", "--search", "ways"
    result = waylab("optimize", small, "--set", "tenants.fits.ways=1", *options)
    assert result.returncode == 0
    assert "Change to #1" in result.stdout
    assert "wins in 3 of 3 trials, and beats the current allocation in 3" in result.stdout
    assert "caches are not those of xeon-gold-6140" in result.stderr
    advice = json.loads((tmp_path / "out/advice.json").read_text())["advice"]
    masks = {name: each["mask"] for name, each in run(small, advice["policy"])["tenants"].items()}
    assert masks == {name: each["mask"] for name, each in advice["summary"]["tenants"].items()}


def advice_beside_a_doubtful_neighbour(small, write, **keys):
    """The neighbour seems to need no cache, but in one of its two alternatives it does."""
    needy = "alternatives: [{}, {tenants.stream.workload.size: 128KiB}]"
    changes = {
        **{"duration": "3ms", "warmup": "2ms", "tenants.fits.ways": 1},
        "tenants.fits.workload.size": "256KiB",
        "tenants.stream.workload": {"kind": "random", "size": "16KiB"},
    }
    scenario = load(write("unsure.yaml", small.read_text() + needy), changes)
    limits = {"stream.slowdown": 1.2}
    return optimize(
        scenario, "fits.ipc", at_most=limits, search=["ways"], runs=10, trials=2, **keys
    )


def test_no_safer_allocation_is_sought_if_the_risky_ones_gain_too_little(small, write):
    advice = advice_beside_a_doubtful_neighbour(small, write, least_gain=0.99)
    assert max(advice["finalists"], key=lambda each: each["gain"])["meets_limits"] == 1
    assert not advice["searched_again"] and not advice["change"]


def test_a_search_that_ends_at_the_edge_of_a_limit_goes_on_in_the_hardest_trial(small, write):
    advice = advice_beside_a_doubtful_neighbour(small, write)
    safe, *others = advice["finalists"]
    assert advice["searched_again"]
    assert safe["meets_limits"] == 2 and safe["gain"] > 0.1
    assert max(others, key=lambda each: each["gain"])["meets_limits"] == 1


def test_a_critical_tenant_is_harmed_under_no_alternative_unless_that_is_allowed(small, write):
    needy = "alternatives: [{}, {tenants.stream.workload.size: 128KiB}]"
    changes = {
        **{"duration": "3ms", "warmup": "2ms", "tenants.stream.priority": "critical"},
        **{"tenants.fits.ways": 1, "tenants.stream.ways": 5},
        "tenants.fits.workload.size": "256KiB",
        "tenants.stream.workload": {"kind": "random", "size": "16KiB"},
    }
    scenario = load(write("unsure.yaml", small.read_text() + needy), changes)
    careful, free = (
        optimize(scenario, "fits.ipc", search=["ways"], runs=10, trials=2, protect_critical=each)
        for each in (True, False)
    )
    now, advised, unprotected = (
        each["summary"]["tenants"]["stream"]["slowdown"]
        for each in (careful["current"], careful["advice"], free["advice"])
    )
    assert advised <= 1.02 * now < unprotected
    assert any(each["harmful_trials"] for each in careful["finalists"])


def test_a_fit_that_disagrees_with_its_counters_gives_no_advice(small):
    with pytest.raises(InputError, match=r"no advice\. Off in misses"):
        optimize(load(small, {"misfit": "Off in misses."}))


def test_tenants_that_do_not_compete_need_no_change(small):
    tiny = {f"tenants.{name}.workload.size": "16KiB" for name in ("fits", "stream")}
    advice = optimize(load(small, tiny | FOUR_WAYS | tiny), runs=4, trials=2)
    assert (advice["change"], advice["advice"]["policy"]) == (False, "static")
    assert advice_findings(advice).conclusion[0].startswith("Change nothing.")


def test_limits_that_nothing_meets_are_reported(small):
    advice = optimize(load(small, FOUR_WAYS), at_least={"ipc": 50}, runs=3, trials=0)
    assert not advice["feasible"]
    assert advice_findings(advice).conclusion[0].startswith("No allocation that was tried")


def test_best_static_is_one_allocation_that_no_rule_of_thumb_beats(small):
    scenario = load(small, FOUR_WAYS)
    result = compare(scenario, ["shared", "equal", "best-static,runs=12"], seeds=2)
    shared, equal, best = (each["runs"][0]["system_throughput"] for each in result.values())
    assert best >= equal and best > shared * 1.03
    found = result["best-static,runs=12"]["found"]
    assert found.startswith("fixed,masks=fits:")
    assert set(sweep(scenario, {}, ["best-static,runs=12"])["found"]) == {found}


def test_the_winner_keeps_to_the_limits_and_is_the_plainest_of_its_equals():
    risky, fancy = finalist([1] * 10, broken=2), finalist([2, 2.01] * 5, complexity=(1,))
    plain, slow = finalist([2.011, 2] * 5, complexity=(0,)), finalist([3] * 10, complexity=(0,))
    assert winner_of([risky, fancy, plain, slow]) is plain
    assert winner_of([risky, fancy, slow]) is fancy
    assert [each.wins([risky, fancy, slow]) for each in (risky, fancy, slow)] == [8, 2, 0]


@pytest.mark.parametrize(("excess", "bold_wins"), [(0.2, True), (3, False)])
def test_the_goal_decides_only_between_slight_breaches_of_a_limit(excess, bold_wins):
    def breaking(excess, cost):
        return Finalist([Score(excess, cost, cost)] * 2 + [Score(0, cost, cost)] * 6)

    bold, careful = breaking(excess, cost=1), breaking(0.1, cost=2)
    assert (winner_of([careful, bold]) is bold) == bold_wins


def test_finalists_differ_in_more_than_the_order_of_their_partitions(small):
    advice = optimize(small, search=["ways"], runs=30, trials=0)
    widths = [
        tuple(WayMask.parse(each["mask"]).ways for each in one["summary"]["tenants"].values())
        for one in advice["finalists"]
    ]
    assert len(set(widths)) == len(widths) > 2


def test_the_present_allocation_stays_if_it_is_the_likeliest_to_keep_the_limits(small, write):
    slow = "alternatives: [{}, {}, {}, {tenants.fits.workload.size: 64MiB}]"
    tiny = {f"tenants.{name}.workload.size": "16KiB" for name in ("fits", "stream")}
    scenario = load(write("unsure.yaml", small.read_text() + slow), FOUR_WAYS | tiny)
    limit = {"fits.ipc": 0.8 * run(scenario)["tenants"]["fits"]["ipc"]}
    advice = optimize(scenario, at_least=limit, search=["ways"], runs=4, trials=4)
    assert advice["current"]["meets_limits"] == 3
    assert advice_findings(advice).conclusion[0].startswith("Change nothing.")


@pytest.mark.parametrize(
    ("current", "winner", "change"),
    [
        (finalist([100] * 4), finalist([90] * 4), True),
        (finalist([100] * 4), finalist([99] * 4), False),
        (finalist([100] * 4), finalist([95, 94, 95, 20]), True),
        (finalist([100] * 4), finalist([100, 100, 100, 50]), True),
        (finalist([100] * 4), finalist([60, 130, 70, 110]), False),
        (finalist([100] * 4, broken=3), finalist([120] * 4), True),
        (finalist([100] * 4, broken=1), finalist([120] * 4), False),
        (finalist([100] * 4), finalist([50] * 4, broken=1), False),
        (finalist([100] * 4), finalist([40, 99, 100, 103]), True),
        (finalist([100] * 4), finalist([80, 99, 100, 103]), False),
        (finalist([100] * 4, broken=1), finalist([50] * 4, broken=1), True),
        (finalist([100] * 4, broken=3), finalist([50] * 4, broken=3), False),
    ],
)
def test_a_change_must_be_large_and_sure_or_mend_a_limit(current, winner, change):
    assert is_worth_changing(current, winner, least_gain=0.02) == change


def test_a_fault_in_an_alternative_is_placed_there(small):
    with pytest.raises(InputError, match=r"\(alternative 2\): seed = x"):
        uncertainty.trials_of(load(small, {"alternatives": [{}, {"seed": "x"}]}), 2)


def test_trials_vary_what_is_not_measured_and_go_through_the_alternatives(small):
    sizes = [{"tenants.fits.workload.size": size} for size in ("64KiB", "96KiB")]
    measured = {"platform.basis": {"measured": ["llc.latency"]}}
    scenario = load(small, {"alternatives": sizes} | measured)
    trials = [each.timeline for each in uncertainty.trials_of(scenario, 4).scenarios]
    assert [each.seed for each in trials] == [2, 3, 4, 5]
    assert [each.plans[0].workload.size_bytes // 1024 for each in trials] == [64, 96, 64, 96]
    for key in *uncertainty.FACTORS, *uncertainty.CHOICES:
        trees = [each.platform.model_dump(mode="json") for each in trials]
        values = {str(reduce(dict.get, key.split("."), tree)) for tree in trees}
        assert len(values) == (1 if key == "llc.latency" else 4), key
    pinned = load(small, {"alternatives": [each | {"platform.l2.latency": 14} for each in sizes]})
    assert "l2.latency" not in uncertainty.trials_of(pinned, 4).varied


def test_ddio_is_searched_only_where_there_is_io_and_groups_stay_whole(small):
    assert Space.of(load(small)).knobs == {"ways", "bandwidth"}
    space = Space.of(load("iat-shuffle", {"events": []}))
    assert "ddio" in space.knobs
    assert [tenant.name for tenant in space.units[0]] == ["echo-a", "echo-b"]


def test_only_advice_outside_the_validated_range_is_flagged():
    scenario = load("latent-contender", {"duration": "2ms", "warmup": 0})
    now = run(scenario)
    assert not list(outside_validated_range(scenario, now, now))
    bold = run(scenario, "fixed,masks=apart:0x00f@20%,*:0x7f0,ddio_ways=8")
    ddio, bandwidth = outside_validated_range(scenario, bold, now)
    assert "DDIO has 8 ways" in ddio and "bandwidth of apart." in bandwidth


def test_a_limit_is_read_in_its_figures_unit(small):
    limits = {"fits.p99": "2ms", "memory": "5GB/s", "misses": "5%", "drops": "1k"}
    parsed = Objective.parse(load(small), "throughput", limits).limits
    assert [limit.bound for limit in parsed] == [0.002, 5e9, 0.05, 1000]


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"goal": "througput"}, "did you mean throughput"),
        ({"goal": "fit.ipc"}, "did you mean fits"),
        ({"goal": "fits.memory"}, "machine's figure"),
        ({"at_most": {"fits.p99": "2"}}, "a time with a unit"),
        ({"at_most": {"slowdown": "nan"}}, "expected a number"),
        ({"at_most": {"drops": 0}}, "no figure for drops"),
        ({"search": ["cores"]}, "cannot be searched"),
        ({"runs": 0}, "allowed: 1 to"),
        ({"trials": -1}, "allowed: 0 to"),
    ],
)
def test_a_question_that_makes_no_sense_is_refused(small, question, message):
    with pytest.raises(InputError, match=message):
        optimize(load(small, FOUR_WAYS), **{"trials": 0} | question)


def test_placement_takes_a_scan_out_of_the_l3_that_it_would_flood():
    tenants = {
        "fits": {"cpus": 0, "workload": {"kind": "random", "size": "900KiB"}},
        "scan": {"cpus": 1, "workload": {"kind": "sequential", "size": "64MiB"}},
    }
    platform = {"preset": "epyc-7763", "l2": {"size": "32KiB"}, "llc": {"slices": 1, "sets": 1024}}
    tree = {"platform": platform, "duration": "12ms", "warmup": "9ms", "tenants": tenants}
    advice = optimize(tree, "fits.ipc", search=["placement"], runs=6, trials=0, workers=1)
    fits, scan = advice["advice"]["summary"]["tenants"].values()
    assert fits["socket"] != scan["socket"] and fits["slowdown"] == pytest.approx(1, abs=0.03)
    assert "taskset" in advice["recipes"]


def test_a_search_that_keeps_the_masks_refuses_one_with_holes():
    tenants = {"a": {"mask": "0x9", "workload": {"kind": "random", "size": "1MiB"}}}
    tree = {"platform": "epyc-7763", "duration": "1ms", "tenants": tenants}
    with pytest.raises(InputError, match="has holes"):
        optimize(tree, search=["placement"])


def test_a_short_search_tries_throttles_for_a_limit_on_memory_traffic(small):
    scenario = load(small, {"duration": "600us", "warmup": "300us"})
    limit = {"memory": f"{0.6 * run(scenario)['memory_bytes_per_second'] / 1e9:.3f}GB/s"}
    advice = optimize(scenario, at_most=limit, runs=9, trials=0, workers=1)
    tenants = advice["advice"]["summary"]["tenants"]
    assert advice["feasible"] and advice["tried"] == 9
    assert tenants["stream"]["bandwidth_percent"] < tenants["fits"]["bandwidth_percent"] == 100


def test_advice_to_remove_the_partitions_has_recipes(small):
    idle = {"kind": "random", "size": "4KiB"}
    changes = {"tenants.fits.mask": "0x1", "tenants.stream.workload": idle}
    advice = optimize(load(small, FOUR_WAYS | changes), runs=2, trials=0, workers=1)
    assert advice["advice"]["policy"] == "fixed,masks=fits:0x00f,stream:0x00f"
    recipe = advice["recipes"]["pqos"]
    assert "rmdir" in recipe["apply"] and "pqos" not in recipe["apply"]
    assert "pqos -I -e 'llc@0:1=0x001'" in recipe["undo"]


def test_a_tenant_with_a_limit_in_gigabytes_takes_a_class_of_its_own():
    scan = {"bandwidth": "1GB/s", "workload": {"kind": "random", "size": "1MiB"}}
    platform = {"preset": "epyc-7763", "classes": 3, "classes_with_mba": 0}
    tenants = {"a": scan, "b": scan, "c": scan | {"bandwidth": None}}
    space = Space.of(load({"platform": platform, "duration": "1ms", "tenants": tenants}))
    *limited, free = space.declared.shares
    assert space.allows(space.declared)
    assert not space.allows(space.declared._replace(shares=(*limited, free._replace(end=4))))
