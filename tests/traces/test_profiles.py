"""Curves, and profiles fitted to them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from trace_writers import Access, npy

from waylab.models import InputError
from waylab.scenarios import load, run
from waylab.traces.workloads.measured_curve import MeasuredCurve, read_curve

CLEAN = MeasuredCurve(ways=(1, 2), mpki=(12.5, 4), ipc=(0.5, 1.25))


def test_a_curve_falls_once_the_buffer_fits(command):
    workload = "kind: random, size: 4MiB"
    result = command("trace", "curve", workload, "--ways", "1,6", "--duration", "50ms", "--json")
    narrow, wide = result.json["points"]
    assert narrow["llc_miss_ratio"] > 0.25 > 0.02 > wide["llc_miss_ratio"]
    assert wide["ipc"] > narrow["ipc"]


def test_a_traces_curve_counts_its_second_pass_unless_cold(command, write):
    file = write("a.npy", npy([Access(64 * line) for line in range(32768)]))
    warm, cold = (
        command("trace", "curve", file, "--ways", "11", "--json", *more).json["points"][0]
        for more in ([], ["--cold"])
    )
    assert (warm["mpki"], cold["mpki"]) == (pytest.approx(0, abs=20), pytest.approx(1000, rel=0.05))


def test_a_saved_curve_can_be_fitted(command, tmp_path):
    short, workload = ("--duration", "300ms"), "kind: zipf, size: 24MiB, exponent: 0.6"
    table = command("trace", "curve", workload, "--ways", "1,3,6", *short, "--out", "zipf.csv")
    assert "MPKI" in table.stdout
    fit = command("trace", "fit", "zipf.csv", "--platform", "xeon-gold-6140", *short, "--json").json
    assert fit["mpki_error"] < 0.10
    assert fit["ipc_error"] < 0.05


def test_a_curve_of_huge_pages_is_fitted_and_checked_with_them(command, write):
    platform = write("p.yaml", "{preset: xeon-gold-6140, llc: {slices: 4}, l2: {size: 256KiB}}")
    options = "--platform", platform, "--duration", "60ms"
    workload = "kind: random, size: 3MiB"
    command("trace", "curve", workload, "--pages", "2M", *options, "--out", "huge.csv")
    fit = command("trace", "fit", "huge.csv", *options, "--json").json
    measured, simulated = ([each["mpki"] for each in fit[k]] for k in ("measured", "simulated"))
    assert simulated == pytest.approx(measured, abs=0.15 * measured[0])


def test_a_curve_starts_at_the_platforms_least_ways(command, write):
    platform = write("p.yaml", "{preset: xeon-gold-6140, llc: {least_ways: 10}}")
    options = "--platform", platform, "--duration", "1ms", "--json"
    points = command("trace", "curve", "kind: random, size: 1MiB", *options).json["points"]
    assert [each["ways"] for each in points] == [10, 11]


def test_a_curve_is_drawn(command, tmp_path):
    arguments = "kind: random, size: 4MiB", "--ways", "1,2", "--duration", "5ms", "--out", "c.svg"
    assert command("trace", "curve", *arguments).exit_code == 0
    assert "LLC misses per 1000 instructions" in (tmp_path / "c.svg").read_text()


@pytest.mark.parametrize("program", ["omnetpp06", "galgel00"])
def test_a_profile_follows_a_measured_program(shared_data, command, program):
    """benchmarks/profile_fit.py does this for every program of the table."""
    table = shared_data / "measured/pbbcache.csv"
    fit = command("trace", "fit", table, "--program", program, "--duration", "1s", "--json").json
    assert fit["mpki_error"] <= 0.10
    assert fit["ipc_error"] <= 0.05


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeffWays,MPKI,IPC\r\n2,4,1.25\r\n\r\n1,12.5,0.5\r\n",
        "Probe of 3 May\n\nways;mpki;ipc;;\n1;12,5;0,5;;\n;;;;\n2;4;1,25;;\n",
        'ways,llc_misses,instructions,ipc\n1,"12,500",1e6,0.5\n2,4000,"1,000,000",1.25',
        "ways\tmpki\tipc\n1\t12\t0.5\n1\t13\t0.5\nways\tmpki\tipc\n2\t4\t1.25\n",
        "program,ways,mpki,ipc\nSolver,1,12.5,0.5\nsolver.,2,4,1.25\n",
        "ways,bandwidth,mpki,ipc\n1,100%,12.5,0.5\n1,10%,12.5,0.1\n2,100%,4,1.25\n",
    ],
)
def test_a_table_as_people_save_it_gives_the_same_curve(write, saved):
    assert read_curve(write("c.csv", saved), None) == CLEAN


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("ways,ipc\n1,1\n", "no header names the columns ways and mpki"),
        ("ways,mpki\n1,3\n", "two or more numbers of ways"),
        ("ways,mpki\n1,3\n2,n/a\n", "c.csv:3: mpki = 'n/a': expected a number"),
        ("ways,mpki\n1,3\n2,1,5\n", "c.csv:3: has 3 cells, and the header 2"),
        ("ways,mpki\n1,3\n#REF!,2\n", "c.csv:3: ways = '#REF!'"),
        ("ways,mpki\n0,3\n", "c.csv:2: ways = '0': allowed: 1 to 64"),
        ("name,ways,mpki\na,1,3\nb,1,3\n", "choose one: a, b"),
    ],
)
def test_a_bad_table_is_named_with_its_cause(write, content, message):
    with pytest.raises(InputError, match=message):
        read_curve(write("c.csv", content), None)


@settings(max_examples=20)
@given(
    points=st.lists(st.tuples(st.floats(0, 1000), st.floats(0.001, 16)), min_size=2, max_size=20),
    separator=st.sampled_from(",;\t"),
)
def test_any_curve_is_read_back_and_gets_a_profile(scratch, points, separator):
    rows = [("ways", "mpki", "ipc"), *((ways, *point) for ways, point in enumerate(points, 1))]
    file = scratch("\n".join(separator.join(map(str, row)) for row in rows))
    curve = read_curve(file, None)
    assert list(zip(curve.mpki, curve.ipc, strict=True)) == points
    workload = {"kind": "profile", "file": str(file)}
    plans = load("overlap", {"tenants": {"app": {"workload": workload}}}).timeline.plans
    assert all(size > 0 and rate > 0 for size, rate in plans[0].workload.loops)


def alone_in_two_ways(workload):
    platform = {"preset": "xeon-gold-6140", "llc": {"slices": 4}, "l2": {"size": "256KiB"}}
    tenants = {"app": {"ways": 2, "pages": "4KiB", "workload": workload}}
    source = {"platform": platform, "duration": "40ms", "warmup": "20ms", "tenants": tenants}
    return run(source)["tenants"]["app"]


@pytest.mark.parametrize("size", ["2MiB", "64MiB"])
def test_a_table_misses_and_walks_pages_as_a_random_workload_does(size):
    table = alone_in_two_ways({"kind": "profile", "tables": [[size, 20]]})
    random = alone_in_two_ways({"kind": "random", "size": size, "instructions": 50})
    for figure in "llc_miss_ratio", "ipc":
        assert table[figure] == pytest.approx(random[figure], rel=0.03)


def test_scattered_says_whether_loops_and_tables_walk_pages():
    def walks(part, **keys):
        counted = alone_in_two_ways({"kind": "profile", part: [["64MiB", 20]], **keys})
        return counted["tlb_misses"] / counted["instructions"]

    assert walks("loops", scattered=1) == pytest.approx(walks("tables"), rel=0.01)
    assert walks("tables", scattered=0.5) == pytest.approx(walks("tables") / 2, rel=0.01)
    assert walks("tables", scattered=0) == walks("loops") == 0 < walks("tables")


def test_loops_and_tables_share_the_accesses_by_their_rates():
    both = {"kind": "profile", "loops": [["64MiB", 5]], "tables": [["64KiB", 15]]}
    counted = alone_in_two_ways(both)
    assert 1000 * counted["accesses"] / counted["instructions"] == pytest.approx(20, rel=0.01)
    assert 1000 * counted["llc_misses"] / counted["instructions"] == pytest.approx(5, rel=0.03)


def test_uncached_stores_add_traffic_and_no_misses():
    counted = alone_in_two_ways({"kind": "profile", "loops": [["64MiB", 5]], "uncached": 12})
    lines = counted["memory_bytes_per_second"] * counted["active_seconds"] / 64
    assert 1000 * counted["llc_misses"] / counted["instructions"] == pytest.approx(5, rel=0.03)
    assert 1000 * lines / counted["instructions"] == pytest.approx(5 + 12, rel=0.03)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"tables": []}, "tables.*1 to 64"),
        ({"tables": [["1KiB", 1]]}, "tables.*64KiB to 64GiB"),
        ({"tables": [["1MiB", 1]], "mpki": [2, 1]}, "give one of"),
        ({"tables": [["40GiB", 1]], "loops": [["40GiB", 1]]}, "more than 64GiB together"),
    ],
)
def test_bad_tables_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        load("overlap", {"tenants": {"app": {"workload": {"kind": "profile", **keys}}}})


@pytest.mark.parametrize(
    "rows",
    ["1,9,6.5\n2,9,6.5\n4,2,1.4\n", "1,9,100\n2,9,100\n4,2,100\n1,7,50\n8,1,50\n"],
    ids=["measured", "a setting"],
)
def test_only_a_setting_of_mba_selects_rows(write, rows):
    assert read_curve(write("a.csv", f"ways,mpki,bandwidth\n{rows}"), None).mpki == (9, 9, 2)
