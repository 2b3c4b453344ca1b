"""Fitting forwarders, switches and services to their drops and latencies."""

import pytest
from test_fit import HALF_IDLE, STORE, TRUTH, as_pqos_gives_it, hidden

from waylab.models import InputError
from waylab.models.known import Known
from waylab.scenarios import load, run
from waylab.scenarios.variants import alternative
from waylab.studies import optimize
from waylab.studies.fit import rule_choice
from waylab.studies.fit.agreement import MOST_ERROR
from waylab.studies.fit.bursts import cause_is_open
from waylab.studies.fit.fitting import fit_run
from waylab.studies.fit.flow_tables import FittedTable
from waylab.studies.fit.known_table import read_known
from waylab.studies.fit.output import fit_findings
from waylab.studies.fit.run_input import Source
from waylab.studies.search.goals import Objective
from waylab.studies.search.protection import Protection

PACKETS_PER_SECOND = 3e9 / 8 / 84
ROUTER = {"kind": "forwarder", "rate": "3Gbps", "packet": "64B", "flows": 12000}
ROUTER["functions"] = [{"entry": "256B"}]


@pytest.fixture(autouse=True)
def one_replacement_rule(monkeypatch):
    monkeypatch.setattr(rule_choice, "with_other_replacements", lambda platform: [])  # to be quick


def node(work_cycles, **keys):
    workload = ROUTER | {"work": work_cycles} | keys
    router = {"priority": "critical", "pages": "1G", "workload": workload}
    return TRUTH | {"tenants": {"router": router, "scan": TRUTH["tenants"]["scan"]}}


def drop_share(source, policy=None):
    router = run(source, policy)["tenants"]["router"]
    return router["drops"] / router["offered"]


def fitted_with_rates(folder, truth, alternatives=0, **known):
    log = as_pqos_gives_it(hidden(folder / "run", truth))
    known = {name: Known.model_validate(each) for name, each in known.items()}
    return fit_run(log, alternatives=alternatives, known=known)


def fitted(folder, truth, drops, alternatives=0, **keys):
    keys |= {"packets": PACKETS_PER_SECOND, "packet": "64B", "ring": 1024, "drops": drops}
    return fitted_with_rates(folder, truth, alternatives, router=keys)


def advice_on_drops(scenario, **keys):
    return optimize(scenario, "router.drops", search=["ways"], workers=1, **keys)


def test_an_overloaded_forwarder_is_advised_the_ways_that_end_its_drops(tmp_path):
    truth = node(work_cycles=240)
    share = drop_share(truth)
    fit = fitted(tmp_path, truth, share * PACKETS_PER_SECOND)
    advice = advice_on_drops(fit["scenario"], runs=6, trials=2)
    assert share > 0.05
    assert drop_share(fit["scenario"]) == pytest.approx(share, abs=0.015)
    assert drop_share(truth, advice["advice"]["policy"]) < share / 10


ISOLATED = "fixed,masks=router:0x7fe,scan:0x001"
BURSTS = {"arrivals": "bursty", "burst": 1400, "link": "100Gbps"}


def fitted_with_median(folder, truth, alternatives):
    router = run(truth)["tenants"]["router"]
    drops = router["drops"] / router["offered"] * PACKETS_PER_SECOND
    median = f"{round(1e9 * router['p50_latency_seconds'])}ns"
    return fitted(folder, truth, drops, alternatives, p50=median)


def router_alternatives(fit):
    return [each["tenants.router.workload"] for each in fit["scenario"]["alternatives"]]


def test_a_short_median_shows_that_drops_come_in_bursts(tmp_path):
    truth = node(0, **BURSTS)
    scenario = fitted_with_median(tmp_path, truth, alternatives=0)["scenario"]
    assert drop_share(truth, ISOLATED) > 0.15
    assert drop_share(scenario) == pytest.approx(drop_share(truth), abs=0.02)
    assert drop_share(scenario, ISOLATED) == pytest.approx(drop_share(truth, ISOLATED), abs=0.04)


@pytest.mark.slow
def test_without_a_median_nobody_is_promised_an_end_to_drops(tmp_path):
    truth = node(0, **BURSTS | {"burst": 1150})
    fit = fitted(tmp_path, truth, drop_share(truth) * PACKETS_PER_SECOND, alternatives=2)
    advice = optimize(fit["scenario"], at_most={"drops": 0}, search=["ways"], runs=6, trials=2)
    assert drop_share(truth, ISOLATED) > 0.01
    assert (advice["feasible"], advice["advice"]["meets_limits"]) == (False, 1)
    assert "Give its `known` p50" in " ".join(fit["cautions"])


def test_alternatives_of_a_steady_overload_span_the_cost_of_a_miss(tmp_path):
    truth = node(work_cycles=240)
    fit = fitted_with_median(tmp_path, truth, alternatives=2)
    scenario, workloads = load(fit["scenario"]), router_alternatives(fit)
    least, most = sorted(each["parallel"] for each in workloads)
    assert least < 3 < 6 < most
    assert not any("burst" in each for each in workloads)
    for index in range(2):
        assert drop_share(alternative(scenario, index)) == pytest.approx(
            drop_share(truth), abs=0.02
        )


def test_a_forwarder_that_overlaps_fewer_misses_stalls_for_longer():
    def stall_cycles(parallel):
        short = node(0, parallel=parallel, rate="0.5Gbps") | {"duration": "6ms", "warmup": "3ms"}
        router = run(short)["tenants"]["router"]
        return (1 - router["ipce"]) * router["cycles"] / router["offered"]

    assert stall_cycles(1) == pytest.approx(2 * stall_cycles(2), rel=0.1)


@pytest.mark.parametrize(("lines", "flows"), [(0.2, 20480), (0.45, 29789), (0.6, 40960)])
def test_a_table_that_is_a_little_larger_than_l2_is_neither_dropped_nor_made_huge(lines, flows):
    table = FittedTable(lines, size_bytes=2**24, l2_bytes=2**20, in_l2_bytes=0)
    assert table.keys()["flows"] == flows  # of 64 bytes, in L2's size over 1 - lines


def test_alternatives_span_the_spare_time_of_a_forwarder_that_keeps_up(tmp_path):
    scenario = load(fitted(tmp_path, node(work_cycles=0), drops=0, alternatives=4)["scenario"])
    runs = [run(alternative(scenario, index)) for index in range(4)]
    busy = [each["tenants"]["router"]["busy_seconds"] / each["measured_seconds"] for each in runs]
    truth = run(node(work_cycles=0))
    true_busy = truth["tenants"]["router"]["busy_seconds"] / truth["measured_seconds"]
    assert min(busy) == pytest.approx(true_busy, abs=0.05)
    assert true_busy < 0.9 < max(busy)


@pytest.mark.parametrize(("packets", "is_known"), [(PACKETS_PER_SECOND, True), (1e6, False)])
def test_known_drops_replace_simulated_ones_only_at_their_rate(packets, is_known):
    scenario = load(node(200), {"tenants.router.known": {"packets": packets, "drops": 0}})
    assert (advice_on_drops(scenario, runs=1, trials=1)["current"]["goal"] == 0) == is_known


def test_drops_that_no_overload_explains_are_not_advised_away(tmp_path):
    fit = fitted(tmp_path, node(work_cycles=0), drops=2000)
    current = (advice := advice_on_drops(fit["scenario"], runs=4, trials=1))["current"]
    assert "bursts or pauses" in " ".join(fit["cautions"])
    assert current["goal"] == round(2000 * current["summary"]["measured_seconds"])
    assert not advice["change"]


@pytest.mark.slow
def test_each_known_percentile_is_where_advice_starts(tmp_path):
    store = {"workload": STORE | {"work": 20000}}
    truth = TRUTH | {"tenants": TRUTH["tenants"] | {"table": store}}
    real = run(truth)["tenants"]["table"]
    seconds = {key: real[f"{key}_latency_seconds"] for key in ("p50", "p95")}
    keys = {key: f"{round(1e9 * each)}ns" for key, each in seconds.items()}
    fit = fitted_with_rates(tmp_path, truth, table={"requests": "40k", **keys})
    advice = optimize(fit["scenario"], search=["ways"], runs=1, trials=2, workers=1)
    assert fit["scenario"]["tenants"]["table"]["workload"]["work"] == pytest.approx(20000, rel=0.2)
    assert {"p50, us", "p95, us"} < set(fit_findings(fit).tables[0].headings)
    for key, each in seconds.items():
        got = advice["current"]["summary"]["tenants"]["table"][f"{key}_latency_seconds"]
        assert got == pytest.approx(each, rel=0.001)


def test_a_forwarders_latency_on_the_wire_is_not_advised_away():
    scenario = load(node(0), {"tenants.router.latency_scales": {"p99": 100}})
    advice = optimize(scenario, "router.p99", search=["ways"], runs=6, trials=1, workers=1)
    simulated_seconds = run(scenario)["tenants"]["router"]["p99_latency_seconds"]
    assert advice["current"]["goal"] == pytest.approx(100 * simulated_seconds, rel=0.05)
    assert advice["finalists"][0]["gain"] < 0.1


def test_a_guessed_latency_takes_no_limit_and_is_kept_in_place_of_its_target():
    keys = {"tenants.router.guessed_latencies": ["p99"], "tenants.router.target_latency": "1us"}
    scenario = load(node(0), keys)
    objective, now = Objective.parse(scenario, "throughput"), run(scenario)
    bounds = {e.figure.name: e.bound for e in Protection(scenario, objective).limits(now)}
    assert not objective.limits
    assert bounds["router.p99"] == pytest.approx(
        1.1 * now["tenants"]["router"]["p99_latency_seconds"]
    )
    with pytest.raises(
        InputError, match=r"could only guess the p99 latency of router.*`known` p99"
    ):
        optimize(scenario, at_most={"p99": "1ms"})


@pytest.mark.parametrize(
    ("known", "guessed"),
    [
        ({"requests": "1k", "p95": "1ms"}, ["p99", "p999"]),
        ({"requests": "1k", "p999": "1ms"}, ["p50", "p95", "p99"]),
        ({"packets": "1M", "p99": "1ms"}, ["p50", "p95", "p999"]),
    ],
)
def test_only_a_services_fitted_tail_tells_its_other_latencies(known, guessed):
    assert Known.model_validate(known).guessed_latencies == guessed


@pytest.mark.parametrize(
    ("bound", "holds"), [("30%", True), ("1%", False), ("2M/s", True), ("100k/s", False)]
)
def test_a_limit_on_drops_is_a_share_or_a_rate(bound, holds):
    scenario = load(node(240), {"duration": "6ms", "warmup": "3ms"})
    now = run(scenario)
    objective = Objective.parse(scenario, "memory", {"drops": bound}).spelt_out(now)
    assert now["tenants"]["router"]["drops"] < 100_000
    assert (objective.slack(now) >= 0) == holds


def test_asking_for_no_drops_does_not_weaken_the_protection_from_them():
    scenario = load(node(0), {"duration": "6ms", "warmup": "3ms"})
    now, dropping = run(scenario), run(node(400) | {"duration": "6ms", "warmup": "3ms"})
    objective = Objective.parse(scenario, "memory", {"router.drops": 0}).spelt_out(now)
    protection = Protection(scenario, objective)
    assert protection.harm(now, now) == 0 < protection.harm(dropping, now)


def test_a_count_of_drops_is_refused_where_the_duration_is_the_fits():
    with pytest.raises(InputError, match="give a rate such as 100/s"):
        optimize(
            load(node(0), {"tenants.router.guessed_latencies": ["p99"]}),
            at_most={"router.drops": "100k"},
        )


@pytest.mark.parametrize("sizes", [{}, {"packet": "64B"}], ids=["by references", "by DDIO"])
def test_an_overload_does_not_hide_that_the_load_varies(tmp_path, sizes):
    rates = {"1ms": "2.1Gbps", "45ms": "3Gbps"}
    events = [{"at": at, "set": {"tenants.router.workload.rate": e}} for at, e in rates.items()]
    truth = node(240) | {"sample": "3ms", "events": events}
    router = run(truth)["tenants"]["router"]
    means = {"packets": router["offered"] / 0.03, "drops": router["drops"] / 0.03}
    means |= sizes
    log = as_pqos_gives_it(hidden(tmp_path / "run", truth))
    fitted_rates = Source(log, known={"router": Known.model_validate(means)}).main.tenants["router"]
    assert fitted_rates.packets == pytest.approx(PACKETS_PER_SECOND, rel=0.03)
    assert fitted_rates.drop_share == pytest.approx(drop_share(node(240)), abs=0.02)


def test_the_median_of_quiet_times_does_not_turn_an_overload_into_bursts(tmp_path):
    quiet = [{"at": "42ms", "set": {"tenants.router.workload.rate": "1.5Gbps"}}]
    truth = node(240) | {"sample": "3ms", "events": quiet}
    router = run(truth)["tenants"]["router"]
    keys = {"packets": router["offered"] / 0.03, "drops": router["drops"] / 0.03, "ring": 1024}
    keys |= {"p50": "5us", "p99": f"{round(1e9 * router['p99_latency_seconds'])}ns"}
    log = as_pqos_gives_it(hidden(tmp_path / "run", truth))
    source = Source(log, known={"router": Known.model_validate(keys)})
    own, known = source.main.tenants["router"], source.known["router"]
    assert list(known.latencies_seconds) == ["p99"]
    assert cause_is_open(own, known)


def test_a_runs_own_count_of_packets_shows_its_peak(tmp_path):
    quiet = [{"at": "45ms", "set": {"tenants.router.workload.rate": "1Gbps"}}]
    truth = node(240) | {"sample": "3ms", "events": quiet}
    truth["tenants"]["router"]["io"] = True
    router = Source(hidden(tmp_path / "run", truth)).main.tenants["router"]
    assert router.packets == pytest.approx(PACKETS_PER_SECOND, rel=0.01)


@pytest.mark.slow
def test_a_guest_that_its_own_work_overloads_is_not_promised_the_switchs_gain(tmp_path):
    guest = {"kind": "forwarder", "rate": "1Gbps", "packet": "64B", "flows": 1000, "work": 1450}
    tenants = {
        "ovs": {"priority": "switch", "workload": {"kind": "switch"}},
        "router": {"priority": "critical", "workload": guest | {"via": "ovs"}},
        "scan": TRUTH["tenants"]["scan"],
    }
    truth, packets = TRUTH | {"tenants": tenants}, PACKETS_PER_SECOND / 3
    known = {
        "packets": packets,
        "packet": "64B",
        "ring": 1024,
        "drops": drop_share(truth) * packets,
    }
    fit = fitted_with_rates(tmp_path, truth, alternatives=2, router=known)
    advice = optimize(fit["scenario"], at_most={"drops": 0}, search=["ways"], runs=6, trials=2)
    assert drop_share(truth, "fixed,masks=ovs:0x7fe,router:0x7fe,scan:0x001") > 0.03
    assert not advice["feasible"]


def test_a_forwarders_table_in_l2_is_lost_to_neighbours_in_an_inclusive_cache(tmp_path):
    router = ROUTER | {"flows": 900, "functions": [{"entry": "128B"}], "ring": 256}
    tenants = {
        "router": {"mask": "0xff0", "pages": "1G", "workload": router},
        "scan": TRUTH["tenants"]["scan"] | {"mask": "0x00f"},
    }
    truth = TRUTH | {
        "platform": {"preset": "xeon-d-1540", "llc": {"slices": 2}},
        "tenants": tenants,
    }
    known = {"packets": PACKETS_PER_SECOND, "packet": "64B", "ring": 256}
    fit = fitted_with_rates(tmp_path, truth, router=known)
    real, ours = (run(e, "shared")["tenants"]["router"]["ipc"] for e in (truth, fit["scenario"]))
    assert real < 0.97 * run(truth)["tenants"]["router"]["ipc"]
    assert ours == pytest.approx(real, rel=0.03)


LARGE_PACKETS = {"kind": "forwarder", "rate": "10Gbps"}
KNOWN_LARGE_PACKETS = {"packets": 1e10 / 8 / 1520, "packet": "1500B", "ring": 1024}


@pytest.mark.parametrize("flows", [1, 2000, 100_000])
def test_a_forwarder_goes_through_the_switch_beside_it(tmp_path, flows):
    tenants = {
        "ovs": {"priority": "switch", "workload": {"kind": "switch"}},
        "vm": {"workload": LARGE_PACKETS | {"via": "ovs", "flows": flows}},
        "scan": TRUTH["tenants"]["scan"],
    }
    fit = fitted_with_rates(tmp_path, TRUTH | {"tenants": tenants}, vm=KNOWN_LARGE_PACKETS)
    assert fit["scenario"]["tenants"]["vm"]["workload"]["via"] == "ovs"
    assert fit["worst_error"] < MOST_ERROR


def test_packets_may_come_in_on_another_socket(tmp_path):
    nic = {"socket": 1, "workload": LARGE_PACKETS | {"device_socket": 0}}
    tenants = {"nic": nic, "scan": TRUTH["tenants"]["scan"]}
    truth = TRUTH | {"platform": TRUTH["platform"] | {"sockets": 2}, "tenants": tenants}
    fit = fitted_with_rates(tmp_path, truth, nic=KNOWN_LARGE_PACKETS)
    assert fit["scenario"]["tenants"]["nic"]["workload"]["device_socket"] == 0
    assert fit["worst_error"] < MOST_ERROR


def test_known_packets_that_ddio_never_counted_are_a_misfit(tmp_path):
    truth = TRUTH | {"duration": "20ms", "warmup": "10ms"}
    fit = fitted_with_rates(tmp_path, truth, table=KNOWN_LARGE_PACKETS)
    errors = {(row["subject"], row["figure"]): row["error"] for row in fit["agreement"]}
    assert errors["DDIO 0", "references"] > 1


def test_a_service_with_io_gets_the_packets_that_devices_wrote(tmp_path):
    store = {"io": True, "workload": STORE | {"packet": "1KiB"}}
    truth = TRUTH | {"tenants": TRUTH["tenants"] | {"table": store}}
    fit = fitted_with_rates(tmp_path, truth, table={"requests": "40k"})
    assert fit["scenario"]["tenants"]["table"]["workload"]["packet"] == "1024B"
    assert "left out" not in " ".join(fit["cautions"])


def test_a_file_of_rates_keeps_the_sizes_that_the_scenario_gives(tmp_path):
    nic = {"known": {"packets": "1M", "drops": "5", "ring": 512}, "workload": LARGE_PACKETS}
    truth = TRUTH | {"duration": "4ms", "warmup": "2ms", "tenants": {"nic": nic}}
    given = {"nic": Known.model_validate({"packets": "800k"})}
    source = Source(hidden(tmp_path / "run", truth), known=given)
    assert source.known["nic"] == Known.model_validate({"packets": "800k", "ring": 512})


@pytest.mark.slow
def test_the_fit_of_a_trial_is_given_what_was_known(waylab, write, tmp_path):
    log = as_pqos_gives_it(hidden(tmp_path / "run", HALF_IDLE))
    known = write("my rates.csv", "tenant,requests\ntable,40k\n")
    said = waylab("fit", log, "--known", known, "--alternatives", "1", "--out", tmp_path / "f.yaml")
    assert f"waylab fit trial '--known={known}'" in " ".join(said.stdout.split())


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("tenant,drops\nnic,0\n", "drops: needs `packets`"),
        ("tenant,packets,drops\nnic,1M,5M\n", "drops: must be fewer than `packets`"),
        ("tenant,requests,p50,p99\nweb,1k,2ms,900us\n", "p99: cannot be shorter than p50"),
    ],
)
def test_known_figures_that_contradict_each_other_are_refused(write, text, says):
    with pytest.raises(InputError, match=f"known.csv:2: {says}"):
        read_known(write("known.csv", text))
