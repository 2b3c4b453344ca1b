"""From a log to a fit, where the scenario leaves open which CPUs, L3 or masks a tenant had."""

import polars as pl
import pytest
import yaml
from test_fit import TRUTH, as_pqos_gives_it, hidden
from test_fit_conditions import edit_scenario

from waylab.models import InputError
from waylab.models.known import Known
from waylab.scenarios import load, run
from waylab.scenarios.from_logs.importing import ImportedLogs
from waylab.studies import optimize
from waylab.studies.execution.entries import label_of
from waylab.studies.fit import rule_choice
from waylab.studies.fit.doubts import unplaced_tenants, unseen_tenants
from waylab.studies.fit.fitting import fit_run
from waylab.studies.fit.output import fit_findings, is_refused, scenario_text
from waylab.studies.fit.pressure import surroundings_of
from waylab.studies.fit.run_input import Source
from waylab.studies.fit.scenario_tree import tree_of
from waylab.studies.search.goals import Objective
from waylab.studies.search.known_figures import KnownFigures
from waylab.studies.search.space import Space, WayRange

TABLE, SCAN = (TRUTH["tenants"][name] for name in ("table", "scan"))
BUSY, IDLE = "0.50,20000000,40000000,2048.0,1200.0,0.0", "0.25,300,2000,0.0,0.0,0.0"
SERVING = "1.00,2000000,6000000,4096.0,125.0,0.0"


@pytest.fixture(autouse=True)
def one_replacement_rule(monkeypatch):
    monkeypatch.setattr(rule_choice, "with_other_replacements", lambda platform: [])  # to be quick


def pqos(rows, subjects="Core"):
    lines = [f'2026-05-01 10:00:0{n},"{who}",{row}' for n in (1, 2, 3) for who, row in rows.items()]
    head = f"Time,{subjects},IPC,LLC Misses,LLC References,LLC[KB],MBL[MB/s],MBR[MB/s]"
    return "\n".join([head, *lines, ""])


def perf(cycles_by_cpu):
    shares = {"cycles": 1, "instructions": 0.5, "cache-references": 0.02, "cache-misses": 0.01}
    return "".join(
        f"{n}.000000000,CPU{cpu},{cycles * share:.0f},,{event},1000000000,100.00,,\n"
        for n in (1, 2, 3)
        for cpu, cycles in cycles_by_cpu.items()
        for event, share in shares.items()
    )


def imported(tmp_path, log, tenants, **keys):
    (tmp_path / "log.csv").write_text(log)
    tree = {"platform": "xeon-gold-6140", "tenants": tenants} | keys
    (tmp_path / "node.yaml").write_text(yaml.safe_dump(tree, sort_keys=False))
    logs = ImportedLogs([tmp_path / "log.csv"], str(tmp_path / "node.yaml"), {})
    warnings = logs.save(tmp_path / "seen")["warnings"]
    return Source(tmp_path / "seen"), warnings


def written_tenants(source):
    return tree_of(source, dict.fromkeys(source.main.tenants, TABLE["workload"]))["tenants"]


def test_a_tenant_runs_on_as_many_of_its_cpus_as_it_has_threads():
    def table(**keys):
        own = run(TRUTH | {"tenants": {"table": TABLE | keys, "scan": SCAN | {"cpus": "5"}}})
        return own["tenants"]["table"]["operations_per_second"]

    narrow = run(TRUTH | {"tenants": {"table": TABLE | {"cpus": "0-3", "threads": 1}}})
    assert narrow["tenants"]["table"]["declared_cpus"] == 1
    assert table(cpus="0-3", threads=1) == table(cpus="0")
    assert table(cpus="0-3", threads=2) == table(cpus="0-1") == table(cpus="0-1", threads=8)


@pytest.mark.parametrize(
    "log",
    [pqos({0: IDLE, 1: BUSY, 2: IDLE, 3: BUSY}), perf({0: 1e6, 1: 2.3e9, 2: 1e6, 3: 2.3e9})],
)
def test_cpus_that_a_log_shows_idle_get_no_work_and_stay_the_tenants(tmp_path, log):
    source, _ = imported(tmp_path, log, {"db": {"cpus": "0-3"}})
    own, written = source.main.tenants["db"], written_tenants(source)["db"]
    assert own.instructions == pytest.approx(2 * 0.5 * 2.3e9, rel=0.01)
    assert (written["cpus"], written["threads"]) == ([1, 3, 0, 2], 2)


def test_a_thread_is_fitted_in_the_l3_that_it_was_counted_in(tmp_path):
    tenants = {"db": {"cpus": "4-11"}, "app": {"cpus": "12"}}
    log = pqos(dict.fromkeys(range(4, 12), IDLE) | {8: BUSY, 12: BUSY})
    source, _ = imported(tmp_path, log, tenants, platform="epyc-7763")
    fitted = tree_of(source, {"db": TABLE["workload"], "app": SCAN["workload"]})
    fitted |= {"duration": "20ms", "warmup": "10ms"}
    on_its_cpu = fitted | {"tenants": fitted["tenants"] | {"db": TABLE | {"cpus": "8"}}}
    ours, right = (run(each)["tenants"]["db"]["ipc"] for each in (fitted, on_its_cpu))
    assert ours == pytest.approx(right, rel=0.03)


def test_a_thread_that_moves_between_cpus_is_not_taken_for_several(tmp_path):
    imported(tmp_path, perf({0: 6e8, 1: 6e8, 2: 6e8, 3: 1e5}), {"web": {"cpus": "0-3"}})
    known = Known.model_validate({"requests": "200k", "p50": "8us", "p99": "45us"})
    assert Source(tmp_path / "seen", known={"web": known}).main.tenants["web"].cores == 1


def test_a_running_tenant_gets_no_counts_of_cpus_that_it_does_not_list(tmp_path):
    tenants = {"db": {"cgroup": "db", "priority": "critical"}, "rest": {"everything_else": True}}
    source, _ = imported(tmp_path, perf({0: 2.3e9, 4: 2.3e9}), tenants)
    assert unseen_tenants(source) == ["db"]


def test_cpus_that_are_assumed_or_not_counted_are_named(tmp_path):
    _, warnings = imported(tmp_path, perf({0: 2.3e9}), {"scan": {"cores": 4}})
    assert warnings == [
        "scan lists no `cpus`, so it is taken to have run on 0-3",
        "no log counts CPUs 1-3 of scan; they are taken to be idle",
    ]


@pytest.mark.parametrize(
    ("keys", "policy", "unseen"),
    [
        ({"group": "back"}, "static", ["cron"]),
        ({}, "fixed,masks=scan:0x00f,*:0x0f0", ["cron"]),
        ({}, "fixed,masks=scan:0x00f,*:0x7ff", []),
        ({"group": "back"}, "fixed,masks=scan:0x00f,cron:0x7ff", []),
    ],
)
def test_an_idle_tenant_refuses_the_fit_only_if_it_has_a_limit(tmp_path, keys, policy, unseen):
    tenants = {
        "scan": {"cpus": "0", "group": "back", "mask": "0x00f"},
        "cron": {"cpus": "1"} | keys,
    }
    source, _ = imported(tmp_path, pqos({0: BUSY}), tenants, policy=policy)
    assert unseen_tenants(source) == unseen


def test_nobody_is_moved_while_a_tenant_with_cpus_is_left_out(tmp_path):
    tenants = {"db": {"cpus": "0"}, "app": {"cpus": "1"}, "cron": {"cpus": "8-15"}}
    imported(tmp_path, pqos({0: BUSY, 1: BUSY}), tenants, platform="epyc-7763")
    fitted = fit_run(tmp_path / "seen", alternatives=0)["scenario"]
    with pytest.raises(InputError, match="placement could give away the CPUs of cron"):
        optimize(fitted, search=["ways", "placement"])


def test_a_printed_policy_runs_on_a_node_with_a_tenant_that_was_left_out(tmp_path):
    imported(tmp_path, pqos({0: BUSY}), {"table": {"cpus": "0"}, "cron": {"cpus": "1"}})
    fitted = load(fit_run(tmp_path / "seen", alternatives=0)["scenario"])
    space = Space.of(fitted)
    policy = label_of(space.policy(space.declared._replace(shares=(WayRange(0, 2),))))
    ran = run(TRUTH | {"tenants": {"table": TABLE, "cron": SCAN}}, policy)["tenants"]
    assert (ran["table"]["ways"], ran["cron"]["ways"]) == (2, 11)


def test_the_present_policy_is_spelt_out_for_the_scenario_that_was_imported(tmp_path):
    policy = "fixed,masks=table:0x7f0,scan:0x00f,ddio_ways=3"
    tenants = {"table": {"cpus": "0"}, "scan": {"cpus": "1"}}
    imported(tmp_path, pqos({0: BUSY, 1: BUSY}), tenants, policy=policy)
    fitted = fit_run(tmp_path / "seen", alternatives=0)["scenario"]
    advice = optimize(fitted, runs=2, trials=0, workers=1)
    assert advice["current"]["policy"] == policy
    assert all("ddio_ways=3" in each["policy"] for each in advice["finalists"])


@pytest.mark.parametrize(
    ("cpu", "row", "refused"), [(1, BUSY, True), (1, IDLE, False), (20, BUSY, False)]
)
def test_a_fit_is_refused_if_much_of_the_traffic_in_its_l3s_is_no_tenants(
    tmp_path, cpu, row, refused
):
    platform = {"preset": "xeon-gold-6140", "sockets": 2}
    imported(tmp_path, pqos({0: BUSY, cpu: row}), {"db": {"cpus": "0"}}, platform=platform)
    text = scenario_text(fit_run(tmp_path / "seen", alternatives=0))
    assert ("misfit: '50% of the log" in text) == refused


def test_the_suggested_trial_guards_a_service_that_only_its_known_requests_make_critical(tmp_path):
    known = {"requests": "200k", "p99": "45us"}
    tenants = {"web": {"cpus": "0"}, "scan": {"cpus": "1"}}
    imported(tmp_path, pqos({0: SERVING, 1: BUSY}), tenants)
    fit = fit_run(tmp_path / "seen", known={"web": Known.model_validate(known)}, alternatives=1)
    assert "--set tenants.web.priority=critical" in " ".join(fit_findings(fit).conclusion)
    declared = load(TRUTH | {"tenants": {"web": {"pids": [100], "known": known}}})
    assert declared.timeline.plans[0].tenant.critical


def test_a_socket_with_several_l3s_does_not_place_a_tenant(tmp_path):
    tenants = {"db": {"pids": [100], "socket": 0}}
    source, _ = imported(tmp_path, pqos({100: BUSY}, "PID"), tenants, platform="epyc-7763")
    assert unplaced_tenants(source) == ["db"]


def test_everything_else_gets_the_cpus_that_pqos_shows_at_work(tmp_path):
    tenants = {"db": {"cpus": "0"}, "rest": {"everything_else": True}}
    source, _ = imported(tmp_path, pqos({0: BUSY, "1-3": BUSY, 4: IDLE}), tenants)
    assert source.main.tenants["rest"].cores == 3


@pytest.mark.parametrize(("cores", "threads"), [(4, 1), (4, 4), (2, 1), (2, 2)])
def test_a_services_latencies_tell_how_many_threads_it_has(tmp_path, cores, threads):
    service = {"kind": "service", "rate": "200k", "work": 8000, "lookups": 8, "size": "1MiB"}
    web = {"cores": cores, "threads": threads, "workload": service}
    folder = hidden(tmp_path / "run", TRUTH | {"duration": "130ms", "tenants": {"web": web}})
    edit_scenario(folder, lambda tree: tree["tenants"]["web"].pop("threads"))
    seen = yaml.safe_load((folder / "summary.json").read_text())["tenants"]["web"]
    known = {key: f"{float(seen[f'{key}_latency_seconds']) * 1e9:.0f}ns" for key in ("p50", "p99")}
    source = Source(folder, known={"web": Known.model_validate({"requests": "200k"} | known)})
    assert source.main.tenants["web"].cores == threads
    assert f"on {threads} of its {cores} CPUs" in " ".join(source.cautions)


@pytest.mark.parametrize("room", [18, 2])
def test_a_running_tenant_that_declares_no_cpus_gets_those_that_its_cycles_fill(tmp_path, room):
    folder = hidden(tmp_path / "run", TRUTH | {"tenants": {"scan": SCAN | {"cores": 3}}})
    edit_scenario(folder, lambda tree: tree["tenants"].update(scan={"cgroup": "scan.slice"}))
    edit_scenario(folder, lambda tree: tree["platform"].update(cores=room))
    rows = pl.read_parquet(folder / "intervals.parquet").with_columns(cpus=pl.col("cpus") // 3)
    rows.write_parquet(folder / "intervals.parquet")
    source = Source(folder)
    assert source.main.tenants["scan"].cores == min(room, 3)
    assert ("there is room for 2" in " ".join(source.cautions)) == (room == 2)


def test_a_process_is_not_pinned_to_the_cores_that_the_fit_gives_it(tmp_path):
    source, warnings = imported(tmp_path, pqos({100: BUSY}, "PID"), {"db": {"pids": [100]}})
    assert written_tenants(source)["db"]["pin"] is False
    assert "db is taken to keep one core busy" in " ".join(warnings)


@pytest.mark.parametrize(
    ("far", "keys", "unplaced", "stray_share"),
    [(IDLE, {}, [], 0), (BUSY, {}, [], 0.333), (IDLE, {"ways": 2}, ["rest"], 0)],
)
def test_everything_else_stands_for_no_other_l3_that_has_tenants(
    tmp_path, far, keys, unplaced, stray_share
):
    tenants = {"db": {"cpus": "20"}, "rest": {"everything_else": True, "cpus": "1"} | keys}
    platform = {"preset": "xeon-gold-6140", "sockets": 2}
    source, _ = imported(tmp_path, pqos({1: BUSY, 20: BUSY, 21: far}), tenants, platform=platform)
    assert (unplaced_tenants(source), source.stray_share) == (unplaced, stray_share)


@pytest.mark.parametrize(("keys", "unplaced"), [({}, []), ({"ways": 2}, ["agent"])])
def test_a_quiet_tenant_must_say_which_l3_it_is_on_if_it_has_limits(tmp_path, keys, unplaced):
    tenants = {"db": {"pids": [100], "cpus": "0"}, "agent": {"pids": [200]} | keys}
    platform = {"preset": "xeon-gold-6140", "sockets": 2}
    source, _ = imported(tmp_path, pqos({100: BUSY, 200: IDLE}, "PID"), tenants, platform=platform)
    assert unplaced_tenants(source) == unplaced


@pytest.mark.parametrize(
    ("sockets", "keys", "unplaced"),
    [(2, {}, ["app"]), (2, {"socket": 1}, []), (2, {"cpus": "20"}, []), (1, {}, [])],
)
def test_a_running_tenant_must_say_which_l3_it_is_on(tmp_path, sockets, keys, unplaced):
    tenants = {"db": {"pids": [100], "cpus": "0"}, "app": {"pids": [200]} | keys}
    platform = {"preset": "xeon-gold-6140", "sockets": sockets}
    source, _ = imported(tmp_path, pqos({100: BUSY, 200: BUSY}, "PID"), tenants, platform=platform)
    assert unplaced_tenants(source) == unplaced


def test_a_fit_with_an_unplaced_tenant_gives_no_advice(tmp_path):
    platform = TRUTH["platform"] | {"sockets": 2}
    imported(tmp_path, pqos({100: BUSY}, "PID"), {"db": {"pids": [100]}}, platform=platform)
    fit = fit_run(tmp_path / "seen", alternatives=0)
    assert is_refused(fit)
    assert "Nothing ties db to one L3" in yaml.safe_load(scenario_text(fit))["misfit"]


def test_a_log_is_of_the_allocation_that_its_scenarios_fixed_policy_holds(tmp_path):
    tenants = {"db": {"cpus": "0", "ways": 2}, "app": {"cpus": "1"}}
    policy = "fixed,masks=db:0x7f0,*:0x00f@50%,cpus=app:4,ddio_ways=3"
    source, warnings = imported(tmp_path, pqos({0: BUSY, 4: BUSY}), tenants, policy=policy)
    held = {n: (str(c.mask), c.bandwidth_percent) for n, c in source.main.tenants.items()}
    assert held == {"db": ("0x7f0", 100), "app": ("0x00f", 50)}
    assert source.main.ddio_mask.ways == 3
    assert "policy" not in " ".join(warnings)


def test_another_policy_of_the_scenario_is_said_to_be_left_out(tmp_path):
    _, warnings = imported(tmp_path, pqos({0: BUSY}), {"db": {"cpus": "0"}}, policy="equal")
    assert "not those of the scenario's policy equal" in " ".join(warnings)


def test_the_suggested_trial_watches_the_masks_of_the_policy_that_it_replaces(tmp_path):
    node = TRUTH | {"policy": "fixed,masks=table:0x003,scan:0x7fc,ddio_ways=3"}
    trial = fit_run(hidden(tmp_path / "run", node), alternatives=0)["measure_next"]["policy"]
    watched, usual = run(node, trial), run(node)  # it ends before the trial's watch does
    assert watched["tenants"]["table"]["ipc"] == pytest.approx(
        usual["tenants"]["table"]["ipc"], rel=0.02
    )
    assert watched["ddio"]["ways"] == 3


@pytest.mark.parametrize(
    ("uncounted", "guessed"),
    [
        ([], ["rate", "table.rate"]),
        (["memory_bytes"], ["rate", "table.rate", "memory"]),
        (["llc_references"], ["rate", "table.rate", "scan.misses"]),
    ],
)
def test_a_limit_on_a_figure_that_nothing_counted_is_refused(tmp_path, uncounted, guessed):
    folder = as_pqos_gives_it(hidden(tmp_path / "run"))
    file = folder / "intervals.parquet"
    pl.read_parquet(file).drop(*uncounted, "socket_memory_bytes", strict=False).write_parquet(file)
    scenario = load(fit_run(folder, alternatives=0)["scenario"])
    limits = {"rate": "1M", "table.rate": "1M", "memory": "9GB/s", "scan.misses": "50%"}
    for name, bound in (limits | {"table.ipc": "1"}).items():
        if name in guessed:
            with pytest.raises(InputError, match=f"{name}: the fit could only guess"):
                Objective.parse(scenario, "throughput", {name: bound})
        else:
            assert len(Objective.parse(scenario, "throughput", {name: bound}).limits) == 1


def test_memory_traffic_that_the_stand_ins_lack_is_counted_under_every_allocation(tmp_path):
    file = hidden(tmp_path / "run") / "intervals.parquet"
    rows = pl.read_parquet(file)
    more = pl.col("socket_memory_bytes") + 4e9 * pl.col("elapsed_seconds")  # as from the kernel
    rows.with_columns(more).write_parquet(file)
    scenario = load(fit_run(file.parent, alternatives=0)["scenario"])
    now, throttled = (run(scenario, each) for each in ("static", "fixed,masks=*:0x7ff@10%"))
    known = KnownFigures.of(scenario, now)
    for ours, policy in (now, "static"), (throttled, "fixed,masks=*:0x7ff@10%"):
        assert known.applied(ours, now)["memory_bytes_per_second"] == pytest.approx(
            run(TRUTH, policy)["memory_bytes_per_second"] + 4e9, rel=0.1
        )


def test_a_stream_on_another_node_of_sub_numa_clustering_is_no_rival(tmp_path):
    platform = {"preset": "xeon-6980p", "cores": 6, "llc": {"slices": 6}}
    table = {"cpus": "5", "workload": {"kind": "random", "size": "6MiB"}}
    scan = {"cpus": "0-1", "workload": {"kind": "sequential", "size": "256MiB"}}
    times, tenants = {"duration": "120ms", "warmup": "80ms"}, {"table": table, "scan": scan}
    run({"platform": platform, **times, "tenants": tenants}, out=tmp_path / "seen")
    source = Source(tmp_path / "seen", (), {})
    around = surroundings_of("table", source.main, 1, {}, source.platform)
    assert not around.pressure_bytes.any()
    assert not is_refused(fit_run(tmp_path / "seen", alternatives=0))


@pytest.mark.parametrize(
    ("batch", "group", "unplaced"),
    [({"cpus": "9-10"}, "9-10", []), ({"cpus": "8-9"}, "8-9", ["batch"]), ({"cores": 1}, "1", [])],
)
def test_a_tenant_must_be_on_one_node(tmp_path, batch, group, unplaced):
    platform = {"preset": "xeon-gold-6140", "llc": {"nodes": 2}}
    tenants = {"web": {"cpus": 0}, "batch": batch}
    source, _ = imported(tmp_path, pqos({0: SERVING, group: BUSY}), tenants, platform=platform)
    assert unplaced_tenants(source) == unplaced


def test_a_running_tenant_without_cpus_is_on_no_known_node(tmp_path):
    platform = {"preset": "xeon-gold-6140", "llc": {"nodes": 2}}
    log = pqos({101: SERVING}, subjects="PID")
    source, _ = imported(tmp_path, log, {"web": {"pids": [101], "socket": 0}}, platform=platform)
    assert unplaced_tenants(source) == ["web"]


def test_tenants_keep_their_cpus_beside_one_that_is_left_out(tmp_path):
    tenants = {"spare": {"cpus": 0}, "web": {"cores": 1}, "batch": {"cores": 1}}
    keys = {"host": {"confine_system": False}}
    source, _ = imported(tmp_path, pqos({1: SERVING, 2: BUSY}), tenants, **keys)
    fitted = load(tree_of(source, dict.fromkeys(("web", "batch"), TABLE["workload"]))).timeline
    assert [plan.tenant.cpus for plan in fitted.plans] == [(1,), (2,)]
    assert fitted.host.confine_system is False


@pytest.mark.parametrize(
    ("table", "scan", "message"),
    [
        ({"colours": "0-7"}, {}, "table has `colours`"),
        ({"cpus": 1, "stop": "45ms"}, {"cpus": 1, "start": "45ms"}, "use CPU 1 in turn"),
    ],
)
def test_what_a_fit_cannot_allow_for_is_refused(tmp_path, table, scan, message):
    truth = TRUTH | {"tenants": {"table": TABLE | table, "scan": SCAN | scan}}
    with pytest.raises(InputError, match=message):
        Source(hidden(tmp_path / "run", truth))


def test_a_ddio_mask_that_is_not_on_top_is_not_moved_by_a_search_of_ways():
    scenario = load(TRUTH | {"ddio": {"mask": "0x007"}, "alternatives": [{"seed": 2}]})
    space = Space.of(scenario, ["ways"])
    assert "ddio_ways" not in label_of(space.policy(space.declared))
