"""Other tools' default output, odd machines and impossible counts. Every log is made up."""

import polars as pl
import pytest
import yaml

MIB = 2**20
HEADER = "Time,Core,IPC,LLC Misses,LLC[KB],MBL[MB/s],MBR[MB/s]\n"


@pytest.fixture
def imported(command, write):
    def summary_of(*logs, options=()):
        files = [write(f"{index}.log", log) for index, log in enumerate(logs)]
        result = command("import", *files, *options, "--json")
        assert result.exit_code == 0, result.stderr
        return result.json

    return summary_of


def only(summary):
    (tenant,) = summary["tenants"].values()
    return tenant


def pqos(group, *misses, header=HEADER, traffic="100.0,0.0"):
    rows = (
        f"2024-05-01 10:00:0{n},{group},1.50,{each},64.0,{traffic}\n"
        for n, each in enumerate(misses)
    )
    return header + "".join(rows)


def perf(*rows):
    return "".join(f"1.000000000,{row},1000,100.00,,\n" for row in rows)


def test_pqos_text(imported):
    table = "\x1b[2JTIME 2024-05-01 10:00:0{}\n  CORE  IPC  MISSES  LLC[KB]  MBL[MB/s]\n"
    table += "  0,2  0.75  {}k  96.0  8.0\n"
    found = imported(table.format(0, 410) + table.format(1, 590))["tenants"]["cpu0+2"]
    assert (found["ipc"], found["llc_misses"]) == (0.75, 10**6)
    assert found["memory_bytes_per_second"] == 8 * MIB


@pytest.mark.parametrize(
    "count", ["1,234,567", "1.234.567", "1\u202f234\u202f567", "12,34,567", "1234567"]
)
def test_perf_text_in_any_locale(imported, count):
    log = (
        "#           time CPU      counts unit events\n"
        f"     1.000200000 CPU3  {count}      instructions   #  0.62  insn per cycle  (66.67%)\n"
        "     1.000200000 CPU3    2000000      cycles\n"
        "     1.000200000 CPU3   1,000.25 msec task-clock    #  1.000 CPUs utilized\n"
        "     1.000200000 CPU3  <not supported>      cache-misses\n"
    )
    summary = imported(log)
    assert summary["tenants"]["cpu3"]["instructions"] == 1234567
    assert summary["logs"][0]["other_events"]["task-clock"] == 1000.25


def test_perf_text_of_a_whole_run_gives_its_own_length(imported):
    log = (
        " Performance counter stats for './app':\n\n   4,000   cycles\n   6,000   instructions\n\n"
        "   2.500000000 seconds time elapsed\n\n   2.400000000 seconds user\n"
    )
    summary = imported(log)
    assert (only(summary)["ipc"], summary["measured_seconds"]) == (1.5, 2.5)


def test_pcm_pcie_text(imported):
    log = "Skt |  PCIRdCur  |  ItoM \n 0   12 K   3 M  (Total)\n"
    log += " 0   2 K   1 M  (Miss)\n 0   10 K   2 M  (Hit)\n"
    ddio = imported(log)["ddio"]
    assert (ddio["write_hits"], ddio["read_misses"]) == (2_000_000, 2000)


def test_uncore_events_under_one_name_add_up_and_repeated_core_events_do_not(imported):
    summary = imported(perf("5,,ddio_write_hits", "7,,ddio_write_hits", "9,,cycles", "9,,cycles"))
    assert (summary["ddio"]["write_hits"], only(summary)["cycles"]) == (12, 9)


def test_both_kinds_of_core_and_both_sub_channels_add_up(imported):
    cycles = "5,,cpu_core/cycles/", "7,,cpu_atom/cycles/"
    summary = imported(perf(*cycles, "1,,unc_m_cas_count_sch0.rd", "2,,unc_m_cas_count_sch1.wr"))
    assert (only(summary)["cycles"], summary["memory_bytes_per_second"]) == (12, 192)


def test_loads_and_stores_in_two_logs_add_up_and_a_repeat_is_named(imported):
    loads, stores = perf("5,,LLC-loads"), perf("7,,LLC-stores")
    assert only(imported(loads, stores))["llc_references"] == 12
    twice = imported(loads, loads)
    assert only(twice)["llc_references"] == 5 and "is not used" in twice["warnings"][0]


def test_generic_cache_events_are_not_the_llcs_on_amd(imported):
    summary = imported(perf("5,,cache-misses"), options=["--set", "platform.vendor=amd"])
    assert only(summary)["llc_misses"] is None and "on Intel only" in summary["warnings"][0]


@pytest.mark.parametrize("readers", [("CPU0", "CPU18"), ("CPU0", "CPU1"), ("N0,1", "N2,1")])
def test_uncore_rows_from_two_places_are_two_sockets(imported, readers):
    rows = (f"{each},{n},,unc_m_cas_count.rd" for n, each in enumerate(readers, 1))
    sockets = imported(perf(*rows))["sockets"]
    assert [each["memory_bytes_per_second"] for each in sockets] == [64, 128]


@pytest.mark.parametrize("group", ['"0-1,36-37"', '"0-71"', "0-1,4-5"])
def test_groups_with_hyperthreads_sockets_or_no_quotes(imported, group):
    assert only(imported(pqos(group, 4000, 5000)))["llc_misses"] == 9000


def test_a_group_of_processes_with_unquoted_cores(imported):
    log = pqos('"71,72,",2,3', 4000, 5000, header=HEADER.replace("Core", "PID,Core"))
    assert imported(log)["tenants"]["pid71-72"]["llc_misses"] == 9000


def test_the_sample_that_pqos_takes_at_once_is_left_out(imported):
    log = pqos("0", 37, 4000, 5000).replace("100.0", "0.0", 1)
    assert only(imported(log))["llc_misses"] == 9000


def test_a_remark_among_the_rows_is_skipped_with_a_warning(imported):
    summary = imported(pqos("0", 4000, 5000) + "Failed to poll monitoring data!\n")
    assert only(summary)["llc_misses"] == 9000 and "Failed to poll" in summary["warnings"][0]


def test_memory_regions_add_up(imported):
    header = HEADER.replace("MBL", "MBT-r0").replace("MBR", "MBT-r1")
    found = only(imported(pqos("0", 4000, 5000, header=header, traffic="3.0,4.0")))
    assert found["memory_bytes_per_second"] == 7 * MIB


def test_counts_that_no_hardware_can_make_are_left_out(imported):
    summary = imported(pqos("0", 3 * 10**11, 3 * 10**11))
    assert only(summary)["llc_misses"] is None
    assert "more than hardware can count" in summary["warnings"][0]


SHARED_CASES = {
    "import same-name.csv": {"ddio.write_hits": 22512636},
    "import first-sample.csv": {"tenants.cpu0-3.llc_misses": 16665571},
    "import second-socket.csv": {"memory_bytes_per_second": 120197115 + 117116015},
    "import impossible-pqos.csv": {"tenants.cpu0.llc_misses": None},
    "import impossible-pcie.csv": {"ddio.write_misses": 1574458 * 3 / 2},
    "import loads.csv stores.csv": {"tenants.all.llc_references": 318644355},
    "import hybrid.csv": {"tenants.all.instructions": 2326704647},
    "import siblings.csv": {"tenants.cpu0-3+36-39.llc_misses": 25575356},
    "import both-sockets.csv": {"tenants.cpu0-71.llc_misses": 13000810},
    "import pid-groups.csv": {"tenants.pid5120+5133.llc_misses": 1443459},
    "import unquoted-cores.csv": {"tenants.cpu0-3+8-11.llc_misses": 17425160},
    "import overflow-line.csv": {"tenants.cpu0-3.llc_misses": 14914652},
    "import pcie-text.txt": {"ddio.write_hits": 26000000},
    "import per-node.csv": {"memory_bytes_per_second": 445548777 + 350922038},
    "import pqos-text.log": {"tenants.cpu0-3.llc_misses": 16964000},
    "import perf-text.log": {"tenants.all.cycles": 5549409251},
    "trace info prefetched.trace": {"lines": 10},
    "trace info core-sharded.trace": {"instructions": 8, "threads": 2, "lines": 8},
    "trace info superblocks.lackey": {"instructions": 6, "lines": 4},
    "trace info dramsim3.trace": {"loads": 5, "stores": 3, "physical": True, "filtered": True},
    "trace info op-first.trace": {"loads": 5, "stores": 3},
    "trace info extra-column.txt": {"loads": 2, "stores": 2},
    "run service.yaml": {"tenants.store.offered": 40000},
}


@pytest.mark.parametrize("case", SHARED_CASES)
def test_the_shared_cases_give_their_results(shared_data, command, case):
    folder = shared_data / "cases" / "files"
    words = [folder / word if "." in word else word for word in case.split()]
    result = command(*words, "--json")
    assert result.exit_code == 0, result.stderr
    for path, wanted in SHARED_CASES[case].items():
        found = result.json
        for key in path.split("."):
            found = found[key]
        assert found == (wanted and pytest.approx(wanted, rel=1e-8)), path


@pytest.mark.parametrize(
    ("columns", "cores", "ipc"),
    [
        ("LLC References", ["1.40,90000000", *["0.25,9000"] * 3], 1.4),
        ("LLC Misses", ["1.40,4000000", *["0.25,2000"] * 3], 1.4),
        ("MBL[MB/s]", ["1.40,300.0", *["0.25,0.1"] * 3], 1.4),
        # The second core of each of these is busy too.
        ("LLC Misses,LLC References", ["0.40,90000000,95000000", "0.80,500,3000000"], 0.6),
        ("LLC References", ["0.40,90000000", "3.00,9000"], 1.7),
        ("LLC Misses,LLC[KB]", ["0.40,90000000,900.0", "0.80,500,8000.0"], 0.6),
        ("LLC[KB]", ["0.40,900.0", "0.80,0.0"], 0.6),
    ],
)
def test_only_idle_cores_are_left_out_of_a_tenants_ipc(imported, write, columns, cores, ipc):
    rows = (f"2024-05-01 10:00:0{s},{n},{own}\n" for s in range(3) for n, own in enumerate(cores))
    scenario = write("node.yaml", "platform: xeon-gold-6140\ntenants: {db: {cpus: 0-3}}")
    summary = imported(
        f"Time,Core,IPC,{columns}\n{''.join(rows)}", options=["--scenario", scenario]
    )
    assert only(summary)["ipc"] == pytest.approx(ipc)


@pytest.fixture
def by_cgroup(imported, write, tmp_path):
    """Imports cgroups that keep so many cores busy. Gives the stored tenants and the warnings."""

    def tenants_and_warnings(declared, **busy_cores):
        tenants = {name: {"cgroup": name} | declared.get(name, {}) for name in busy_cores}
        platform = {"preset": "xeon-gold-6140", "cores": 8, "clock": "2GHz"}
        scenario = write("node.yaml", yaml.safe_dump({"platform": platform, "tenants": tenants}))
        log = perf(*(f"{round(n * 2e9)},,cycles,{name}" for name, n in busy_cores.items()))
        summary = imported(log, options=["--scenario", scenario, "--out", tmp_path / "seen"])
        stored = yaml.safe_load((tmp_path / "seen/scenario.yaml").read_text())
        return stored["tenants"], summary["warnings"]

    return tenants_and_warnings


def test_a_tenant_that_declares_no_cores_gets_those_that_it_keeps_busy(by_cgroup):
    tenants, warnings = by_cgroup({}, a=4.02, b=2.3, c=0.1)
    assert [each["cores"] for each in tenants.values()] == [4, 3, 1] and not warnings
    assert [each["pin"] for each in tenants.values()] == [False] * 3


def test_cores_in_turbo_still_fit_the_machine(by_cgroup):
    tenants, warnings = by_cgroup({}, a=5.6, b=2.8, c=2.8)
    assert [each["cores"] for each in tenants.values()] == [4, 2, 2]
    assert "5.6 cores at the platform's clock, and there is room for 4" in warnings[0]


def test_too_few_declared_cores_get_a_warning_and_turbo_does_not(by_cgroup):
    tenants, (warning,) = by_cgroup({"a": {"cores": 2}, "b": {"cpus": "6-7"}}, a=4, b=2.9)
    assert warning.startswith("a counts the cycles of 4.0 cores") and "declares only 2" in warning
    assert tenants["a"]["cores"] == 2


def test_pqos_rows_may_be_sorted_newest_first(imported, tmp_path):
    header, *rows = pqos("0", 1000, 2000, 3000).splitlines(keepends=True)
    summary = imported(header + "".join(reversed(rows)), options=("--out", "run"))
    assert summary["measured_seconds"] == 3
    misses = pl.read_parquet(tmp_path / "run" / "intervals.parquet")["llc_misses"]
    assert misses.to_list() == [1000, 2000, 3000]


def test_a_group_that_lacks_a_row_keeps_the_times_of_its_later_ones(imported, tmp_path):
    _, first, _, *rest = pqos("1", 1000, 2000, 3000, 4000).splitlines(keepends=True)
    imported(pqos("0", 500, 500, 500, 500) + "".join([first, *rest]), options=("--out", "run"))
    rows = pl.read_parquet(tmp_path / "run" / "intervals.parquet").filter(tenant="cpu1")
    assert rows["llc_misses"].fill_nan(None).to_list() == [1000, None, 3000, 4000]
