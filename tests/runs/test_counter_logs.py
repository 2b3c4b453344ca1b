"""Logs of pqos, perf and pcm-pcie as run folders. All but the shared samples are made up."""

import json

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from waylab.models import InputError
from waylab.runs.logs.counter_log import Subject
from waylab.runs.logs.samples import read_log
from waylab.scenarios.schema.presets import preset

MIB = 2**20
PQOS = """Time,Core,IPC,LLC Misses,LLC[KB],MBL[MB/s],MBR[MB/s]
2024-05-01 23:59:58,"0-2,8",0.00,0,0.0,0.0,0.0
2024-05-01 23:59:58,"4",0.00,0,0.0,0.0,0.0
2024-05-01 23:59:59,"0-2,8",1.25,48000,5632.0,310.5,1.5
2024-05-01 23:59:59,"4",0.50,9000,704.0,55.0,0.0
2024-05-02 00:00:00,"0-2,8",0.75,52000,6144.0,286.5,1.5
2024-05-02 00:00:00,"4",0.50,18446744073709551000,704.0,55.0,0.0
"""
PCIE = """Skt,PCIRdCur,RFO,CRd,DRd,ItoM,PRd,WiL
0,140000,2800,0,0,9800000,0,420(Total)
0,14000,1400,0,0,2800000,0,420(Miss)
0,126000,1400,0,0,7000000,0,0(Hit)
"""
PERF = """     1.000000000,CPU3,2400,,instructions,1000,100.00,1.20,insn per cycle
     1.000000000,CPU3,2000,,cycles,1000,100.00,,
     1.000000000,CPU3,1900,,cycles:u,1000,100.00,,
     1.000000000,,,,,,,0.31,stalled cycles per insn
     1.000000000,CPU3,30,,LLC-load-misses,1000,100.00,,
     1.000000000,CPU3,12,,LLC-store-misses,1000,100.00,,
     1.000000000,CPU0,2.00,MiB,uncore_imc_0/cas_count_read/,1000,100.00,,
     1.000000000,CPU0,1.00,MiB,uncore_imc_1/cas_count_write/,1000,100.00,,
     1.000000000,CPU0,70,,unc_cha_tor_inserts.io_miss_itom,1000,50.00,,
     1.000000000,CPU0,5300,,uncore_cha_0/event=0x35,umask=0x24/,1000,100.00,,
"""
SAMPLES = {
    "cgroup-per-cpu.csv": (["root"], 2, {"task-clock": None, "cycles": None}),
    "cgroup.csv": (["root"], 2, {"task-clock": None}),
    "locale-de.csv": (["all"], 2, {"task-clock": 606.26, "context-switches": 1668}),
    "locale-de.jsonl": (["all"], 2, {"task-clock": 605.383674}),
    "per-core.csv": (["S0-D0-C0", "S0-D0-C1"], 2, {"task-clock": 611.64}),
    "per-cpu.csv": (["cpu0", "cpu1"], 2, {"task-clock": 613.1, "context-switches": 582}),
    "per-cpu.jsonl": (["cpu0", "cpu1"], 2, {"task-clock": 603.216128}),
    "per-socket-cgroup.jsonl": (["root"], 2, {"task-clock": None}),
    "per-socket.csv": (["socket0"], 2, {"task-clock": 613.01, "context-switches": 3522}),
    "plain.csv": (["all"], 3, {"task-clock": 1.68, "context-switches": 1}),
    "raw-event-summary.csv": (["all"], 2, {"software/config=3,config1=0/": 2731, "ctx": 2731}),
    "repeat.csv": (["all"], 1, {"task-clock": 1.54}),
}


@pytest.fixture
def imported(command, write):
    def summary_of(*logs, options=()):
        files = [write(f"{index}.log", log) for index, log in enumerate(logs)]
        result = command("import", *files, *options, "--json")
        assert result.exit_code == 0, result.stderr
        return result.json

    return summary_of


def parsed(file, interval=None):
    return read_log(file, interval, preset("xeon-gold-6140"))


@pytest.mark.parametrize("name", SAMPLES)
def test_real_perf_logs_give_their_counts(shared_data, imported, name):
    log = (shared_data / "counters/perf-6.1-vm" / name).read_bytes()
    summary = imported(log, options=["--interval", "1s"])
    tenants, intervals, totals = SAMPLES[name]
    assert list(summary["tenants"]) == tenants
    assert summary["logs"][0]["intervals"] == intervals
    assert {key: summary["logs"][0]["other_events"][key] for key in totals} == pytest.approx(totals)
    assert all(tenant["cycles"] is None for tenant in summary["tenants"].values())


def test_pqos_gives_what_it_measured_and_no_more(imported, tmp_path):
    summary = imported(PQOS, options=["--out", "run"])
    group, single = summary["tenants"]["cpu0-2+8"], summary["tenants"]["cpu4"]
    assert summary["measured_seconds"] == 2
    assert (group["ipc"], group["llc_misses"]) == (1, 100_000)
    assert (group["llc_occupancy_bytes"], group["memory_bytes_per_second"]) == (6 * MIB, 300 * MIB)
    assert group["instructions"] is group["cycles"] is group["llc_references"] is None
    assert single["llc_misses"] == 18_000  # the good sample stands in for the wrapped one
    assert json.loads((tmp_path / "run/summary.json").read_text()) == summary
    rows = pl.read_parquet(tmp_path / "run/intervals.parquet")
    assert rows["llc_misses"].to_list() == [48_000, 9_000, 52_000, None]
    assert rows["cycles"].null_count() == 4


def test_pqos_samples_may_share_a_second(write):
    rows = (f'2024-05-01 10:00:{tick // 5:02},"7","2",1.0,5\n' for tick in range(60))
    log = parsed(write("a", "NOTE:  Mixed use\nTime,PID,Core,IPC,LLC Misses\n" + "".join(rows)))
    assert log.ends_ns[-1] == 12 * 10**9
    assert sum(log.counters[Subject(pids=(7,)), "llc_misses"].values()) == 300


def test_pqos_uncore_counts_are_hits_of_one_slice(imported):
    header = "Time,Socket,LLC Misses Read,LLC Misses Write,LLC References Read,LLC References Write"
    ddio = imported(f'{header}\n10:00:01,"0",1,2,3,6\n', options=["--interval", "1s"])["ddio"]
    assert (ddio["write_hits"], ddio["write_miss_ratio"]) == (6 * 18, 0.25)


def test_perf_events_become_counters(imported):
    summary = imported(PERF)
    assert list(summary["tenants"]) == ["cpu3"]
    assert (summary["tenants"]["cpu3"]["ipc"], summary["tenants"]["cpu3"]["llc_misses"]) == (
        1.2,
        42,
    )
    assert (summary["memory_bytes_per_second"], summary["ddio"]["write_misses"]) == (3 * MIB, 70)
    assert summary["logs"][0]["other_events"]["uncore_cha_0/event=0x35,umask=0x24/"] == 5300


def test_an_idle_task_counts_nothing_but_a_multiplexed_event_is_missing(write):
    rows = "1.0,8,,cycles,9,100.00", "2.0,<not counted>,,cycles,0,100.00"
    log = parsed(write("a", "\n".join([*rows, "3.0,<not counted>,,cycles,0,0.00"])))
    assert log.counters[Subject(), "cycles"] == {0: 8, 1: 0}


def test_logs_are_joined_on_the_first_ones_intervals(imported):
    summary = imported(PQOS, PCIE * 4, options=["--interval", "1s"])
    assert (summary["ddio"]["write_misses"], summary["ddio"]["read_hits"]) == (5_602_800, 252_000)
    halves = "".join(f"{tick / 2},CPU4,5,,cache-references,9,100.00\n" for tick in range(1, 5))
    assert imported(PQOS, halves)["tenants"]["cpu4"]["llc_references"] == 20


def test_a_scenario_names_the_tenants_and_their_masks(imported, write):
    tenants = "{web: {cpus: 0-8, ways: 4}, db: {cgroup: /sys/fs/cgroup/db.slice}}"
    scenario = write("lab.yaml", f"platform: xeon-gold-6140\ntenants: {tenants}")
    perf = "1.0,5,,cycles,db.slice,9,100.00\n1.0,7,,cycles,other,9,100.00\n"
    summary = imported(perf, PQOS, options=["--scenario", scenario])
    web = summary["tenants"]["web"]
    assert (web["mask"], web["llc_misses"]) == ("0x00f", 57_000)
    assert web["ipc"] == pytest.approx((4 * 1.25 + 0.5) / 5)
    assert summary["tenants"]["db"]["cycles"] == 5
    assert "left out, as no tenant's: other" in summary["warnings"]


def test_pods_go_to_their_pattern_and_the_rest_to_everything_else(imported, write):
    tenants = "{rest: {everything_else: true}, pods: {cgroup: kubepods/pod*}}"
    scenario = write("node.yaml", f"platform: xeon-gold-6140\ntenants: {tenants}")
    cycles = {"kubepods/pod1": 5, "kubepods/pod2": 6, "system.slice": 7}
    perf = "".join(f"1.0,{count},,cycles,{name},9,100.00\n" for name, count in cycles.items())
    found = imported(perf, options=["--scenario", scenario])["tenants"]
    assert (found["pods"]["cycles"], found["rest"]["cycles"]) == (11, 7)


@pytest.mark.parametrize("pods", ["k", "k/*", "k/**/a", "'**/k/?'"])
@pytest.mark.parametrize("everything", ["/", ""])
def test_nested_cgroups_are_counted_once(imported, write, pods, everything):
    tenants = f"{{rest: {{everything_else: true}}, db: {{cgroup: k/db}}, pods: {{cgroup: {pods}}}}}"
    scenario = write("node.yaml", f"platform: xeon-gold-6140\ntenants: {tenants}")
    cycles = {everything: 100, "k": 60, "k/db": 20, "k/db/redis": 19, "k/a": 40, "k/a/x": 30}
    perf = "".join(f"1.0,{count},,cycles,{name},9,100.00\n" for name, count in cycles.items())
    found = imported(perf, options=["--scenario", scenario])["tenants"]
    assert [found[name]["cycles"] for name in ("rest", "db", "pods")] == [40, 20, 40]


@pytest.mark.parametrize("subject", ["S0-D0-C2,2,", "S0,36,", ""])
def test_counts_of_unknown_cpus_do_not_go_to_everything_else(command, write, subject):
    tenants = "{db: {cpus: 2}, rest: {everything_else: true}}"
    scenario = write("node.yaml", f"platform: xeon-gold-6140\ntenants: {tenants}")
    log = write("perf.csv", f"1.0,{subject}5,,cycles,9,100.00\n")
    assert "give `perf stat` -A or -G" in command("import", log, "--scenario", scenario).stderr


def test_a_thread_with_the_name_of_a_tenants_must_be_listed(command, imported, write):
    perf = "".join(f"1.0,{each},5,,cycles,9,100.00\n" for each in ("db-100", "db-101", "sh-200"))

    def options(pids):
        tenants = f"{{db: {{pids: {pids}}}, rest: {{everything_else: true}}}}"
        return "--scenario", write("node.yaml", f"platform: xeon-gold-6140\ntenants: {tenants}")

    refused = command("import", write("perf.csv", perf), *options([100]))
    assert refused.exit_code and "threads 101 are called db" in refused.stderr
    assert imported(perf, options=options([100, 101]))["tenants"]["db"]["cycles"] == 10


def test_a_thread_that_perf_omits_from_an_interval_did_nothing_in_it(imported, write):
    rows = (1, "db-100"), (1, "io-101"), (2, "db-100"), (2, "gc-102")
    perf = "".join(f"{time}.0,{thread},5,,cycles,9,100.00\n" for time, thread in rows)
    scenario = write(
        "node.yaml", "platform: xeon-gold-6140\ntenants: {db: {pids: [100, 101, 102]}}"
    )
    assert imported(perf, options=["--scenario", scenario])["tenants"]["db"]["cycles"] == 20


def test_a_cgroups_counts_on_a_cpu_go_to_its_tenant_or_else_to_the_cpus(imported, write):
    tenants = "{app: {cpus: 1}, db: {cgroup: db}, rest: {everything_else: true}}"
    scenario = write("node.yaml", f"platform: xeon-gold-6140\ntenants: {tenants}")
    rows = (1, 9, "/"), (1, 2, "db"), (2, 4, "/")
    perf = "".join(f"1.0,CPU{cpu},{n},,cycles,{cgroup},9,100.00\n" for cpu, n, cgroup in rows)
    found = imported(perf, options=["--scenario", scenario])["tenants"]
    assert [found[name]["cycles"] for name in ("app", "db", "rest")] == [7, 2, 4]


def test_a_tenant_is_not_counted_again_in_another_logs_cpus(command, write):
    tenants = "{db: {cgroup: db}, rest: {everything_else: true}}"
    scenario = write("node.yaml", f"platform: xeon-gold-6140\ntenants: {tenants}")
    logs = write("pqos.csv", PQOS), write("perf.csv", "1.0,5,,cycles,db,9,100.00\n")
    assert "include those of db" in command("import", *logs, "--scenario", scenario).stderr


def test_a_policy_replays_on_a_log(imported, command, write):
    policy = write(
        "widen.py",
        "from waylab.policies import Policy\n"
        "class Widen(Policy):\n"
        "    def step(self, seen):\n"
        "        if seen.ddio.write_miss_ratio > 0.1:\n"
        "            return seen.allocation.with_ddio(3)\n",
    )
    imported(PCIE * 3, options=["--out", "plain"])
    imported(PCIE * 3, options=["--out", "asked", "--policy", f"{policy}:Widen"])
    assert command("replay", "plain", "--policy", "static").exit_code == 0
    assert command("replay", "plain", "--policy", f"{policy}:Widen").exit_code == 1
    assert command("replay", "asked", "--policy", f"{policy}:Widen").exit_code == 0


@pytest.mark.parametrize("log", [PQOS, PCIE * 2, PERF], ids=["pqos", "pcm-pcie", "perf"])
def test_a_log_as_people_save_it_gives_the_same_counts(write, log):
    saved = "\ufeffRun 7, on lab-3\r\n\r\n" + log.replace("\n", "\r\n\r\n")
    assert parsed(write("a", saved)).counters == parsed(write("b", log)).counters
    stopped = parsed(write("c", log + log.splitlines()[-1][:20]))
    assert stopped.counters == parsed(write("b", log)).counters
    assert "is cut short" in stopped.warnings[-1]


@pytest.mark.parametrize(
    ("log", "message"),
    [
        ("", "the file is empty"),
        ("a,b\n1,2\n", "no line is one of pqos"),
        (PQOS.replace("52000", "many"), "a.log:6: llcmisses = 'many'"),
        (PQOS.replace("23:59:58", "23:50:58"), "not evenly spaced; give --interval"),
        (PERF + "0.5,CPU3,1,,cycles,1,100.00\n", "a.log:11: time goes back"),
        (PERF.replace("2000,", "x,"), "a.log:2: "),
        ("15,,cycles,1,100.00,,\n", "record with perf stat -I"),
        ("Skt,PCIRdCur,ItoM\n0,1,2\n", "record with pcm-pcie -e"),
    ],
)
def test_a_bad_log_is_named_with_its_cause(command, write, tmp_path, log, message):
    result = command("import", write("a.log", log), "--out", "run")
    assert result.exit_code == 2
    assert message in result.stderr
    assert not (tmp_path / "run").exists()


LAYOUTS = {
    "pqos": lambda second, count: f"Time,Core,LLC Misses\n10:00:{second:02},0,{count}",
    "pcm-pcie": lambda second, count: f"Skt,ItoM\n0,{count}(Miss)",
    "perf": lambda second, count: f"{second}.000000001;S0;2;{count};;cache-misses;/a;9;66,67;;",
    "perf-json": lambda second, count: json.dumps(
        {"interval": second + 0.5, "counter-value": f"{count}.000000", "event": "cache-misses"}
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@settings(max_examples=15)
@given(counts=st.lists(st.integers(10**8, 10**10 - 1), min_size=2, max_size=20))
def test_a_reader_gives_back_the_counts_that_were_written(scratch, layout, counts):
    rows = (LAYOUTS[layout](*each) for each in enumerate(counts, 1))
    (series,) = parsed(scratch("\n".join(rows))).counters.values()
    assert list(series.values()) == counts


@pytest.mark.parametrize("log", [PQOS, PCIE * 2, PERF, LAYOUTS["perf-json"](1, 1)], ids=LAYOUTS)
@settings(max_examples=40)
@given(data=st.data())
def test_a_damaged_log_gives_counts_or_an_error_that_names_it(scratch, log, data):
    start, noise = (
        data.draw(st.integers(0, len(log))),
        data.draw(st.text('019,.;"-e\n{', max_size=5)),
    )
    file = scratch(log[:start] + noise + log[start + data.draw(st.integers(0, 9)) :])
    try:
        counters = parsed(file).counters
    except InputError as error:
        assert str(error).startswith(str(file))
    else:
        assert all(value >= 0 for series in counters.values() for value in series.values())
