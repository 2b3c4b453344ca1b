"""`waylab diff`, on folders whose figures are worked by hand, and on real runs and studies."""

import json
from itertools import count

import polars as pl
import pytest
from pytest import approx

from waylab import scenarios, studies
from waylab.runs.intervals import COLUMNS
from waylab.validation.diff.metrics import BY_NAME
from waylab.validation.diff.page import diff_page
from waylab.validation.diff.ranking import ranked

pytestmark = pytest.mark.usefixtures("in_threads")


@pytest.fixture
def diff(command):
    def record_of(*arguments):
        result = command("diff", *arguments, "--json")
        assert result.stdout, result.stderr
        record = json.loads(result.stdout)
        assert result.exit_code == (not record["alike"])
        return record

    return record_of


@pytest.fixture
def made(write):
    """A run of one tenant, with this IPC in each interval."""
    numbers = count()

    def folder(ipcs, step=1, masks=None, name=None, tenant="web", warmup=0, **figures):
        name = name or f"run-{next(numbers)}"
        counted = ipcs[warmup:]
        summary = {"format": 1, "scenario": "s", "policy": "p", "backend": "sim", "complete": True}
        summary |= {"simulated_seconds": step * len(ipcs), "measured_seconds": step * len(counted)}
        summary["tenants"] = {tenant: {"ipc": sum(counted) / len(counted), **figures}}
        file = write(f"{name}/summary.json", json.dumps(summary))
        rows = [
            {"time_seconds": step * (n + 1), "elapsed_seconds": step, "warmup": n < warmup}
            | {"tenant": tenant, "socket": 0, "ipc": ipc, "mask": masks[n] if masks else "0x3"}
            for n, ipc in enumerate(ipcs)
        ]
        pl.DataFrame(rows, COLUMNS).write_parquet(file.with_name("intervals.parquet"))
        return file.parent

    return folder


def figure(record, name):
    (found,) = (each for each in record["figures"] if each["figure"] == name)
    return found


def test_errors_are_ratios_or_points_and_tolerances_decide_the_status(diff, made):
    a, b = made([1.1], llc_miss_ratio=0.14), made([1.0], llc_miss_ratio=0.10)
    record = diff(a, b)
    assert [(each["error"], each["alike"]) for each in record["figures"]] == [
        (approx(0.1), True),
        (approx(0.04), False),
    ]
    assert diff(a, b, "--tolerance", "misses=4%")["alike"]
    assert diff(a, b, "--ignore", "misses")["alike"]
    assert not diff(a, b, "--ignore", "misses", "--tolerance", "5%")["alike"]
    assert not diff(a, b, "--tolerance", "50%")["alike"]  # points keep their own


def test_what_one_side_lacks_is_left_out_and_traffic_near_zero_is_no_error(diff, made):
    a = made([1], llc_miss_ratio=0.5, llc_misses=3000)
    record = diff(a, made([1], llc_miss_ratio=None, llc_misses=1000))
    assert [each["figure"] for each in record["figures"]] == ["ipc", "miss-rate"]
    assert record["alike"]


def test_timelines_are_aligned_across_intervals_warm_ups_and_offsets(diff, made):
    fine, coarse = made([9, 9, 1, 1, 2, 4], 0.5, warmup=2), made([5, 1, 3], 1)
    assert figure(diff(fine, coarse), "ipc")["timeline"] == {
        "time_seconds": [1.5, 2.5],
        "a": approx([1, 3]),
        "b": approx([1, 3]),
    }
    a, b = made([1, 3, 1, 3]), made([3, 1, 3, 1])
    swapped = figure(diff(a, b), "ipc")
    assert (swapped["error"], swapped["error_over_time"], swapped["alike"]) == (0, 1, False)
    assert diff(a, b, "--offset", "1s")["alike"] and diff(a, b, "--offset", "-1s")["alike"]
    assert "share no time" in diff(a, b, "--offset", "1h")["warnings"][0]


def test_repeats_give_the_spread(diff, made, tmp_path):
    for number, ipc in enumerate((0.9, 1, 1.1)):
        made([ipc], name=f"hw/{number}")
    found = figure(diff(made([1]), tmp_path / "hw"), "ipc")
    assert (found["runs"], found["spread"]) == ([1, 3], [None, approx(0.1)])


def test_decisions_may_come_later_but_not_otherwise(diff, command, made):
    def run(*masks):
        return made([1] * 4, masks=masks)

    a = run("0x3", "0x7", "0x7", "0xf")
    (late,) = diff(a, run("0x3", "0x3", "0x7", "0xf"))["decisions"]
    assert (late["alike"], late["share_apart"], late["first_difference"]) == (True, 0.25, None)
    other = run("0x3", "0x7", "0x1", "0x1")
    decision = {"time_seconds": 2, "changed": True, "reason": "it is idle"}
    (other / "decisions.jsonl").write_text(json.dumps(decision) + "\n")
    assert (result := command("diff", a, other)).exit_code == 1
    assert (
        "apart for 50.0% of the time. They part at change 2: A has web's mask 0xf from 3 s; "
        "B has web's mask 0x1 from 2 s (it is idle)"
    ) in result.stdout
    assert diff(a, other, "--tolerance", "decisions=50%")["alike"]


def test_only_a_clear_lead_can_be_reversed():
    ipc, a = BY_NAME["ipc"], {"x": [1.0], "y": [2.0], "z": [2.01]}
    found = ranked(ipc, a, {"x": [1.0], "y": [2.01], "z": [2.0]})
    assert (found["a"], found["pairs"], found["reversed"]) == ([["z", "y"], ["x"]], 2, 0)
    assert ranked(ipc, a, {"x": [3.0], "y": [2.0], "z": [4.0]})["reversed"] == 1
    assert ranked(ipc, a, {"x": [1.0, 5.0], "y": [2.0], "z": [4.0]})["reversed"] == 0


def test_two_comparisons_rank_alike_until_the_policies_swap_effect(diff, command, small):
    policies = ["fixed,masks=fits:0x3e,stream:0x1", "fixed,masks=fits:0x1,stream:0x3e"]
    options = {"seeds": 2, "workers": 1}
    studies.compare(small, policies, out="a", **options)
    studies.compare(small, [*policies, "shared"], out="b", seed=7, **options)
    record = diff("a", "b", "--ignore", "misses")
    assert record["rankings"] and all(each["alike"] for each in record["rankings"])
    assert record["warnings"] == ["only b has shared"] and len(record["decisions"]) == 2
    table = pl.read_parquet("b/results.parquet")
    swapped = pl.col("policy").replace(policies, policies[::-1])
    table.with_columns(swapped).write_parquet("b/results.parquet")
    assert "do not rank alike" in command("diff", "a", "b").stdout
    assert all(chart.spec()["datasets"] for chart in diff_page(diff("a", "b")).charts)


def test_a_sweep_ranks_its_settings(diff, small):
    for out, ways in ("a", "1,2,5"), ("b", "5,1"):
        studies.sweep(small, {"tenants.fits.ways": ways}, out=out, workers=1)
    record = diff("a", "b")
    (by_ipc,) = (r for r in record["rankings"] if (r["figure"], r["tenant"]) == ("ipc", "fits"))
    assert record["alike"] and by_ipc["a"] == [["tenants.fits.ways=5"], ["tenants.fits.ways=1"]]


def test_an_imported_log_is_held_against_a_run(diff, command, write):
    tenant = "{cpus: 4, workload: {kind: random, size: 16KiB}}"
    write("one.yaml", f"platform: xeon-gold-6140\nduration: 2s\ntenants:\n  web: {tenant}\n")
    ipc = scenarios.run("one.yaml", out="sim")["tenants"]["web"]["ipc"]
    rows = (f'2024-05-01 10:00:0{n},"4",{ipc / 2 if n else 0},0,0.0\n' for n in range(3))
    write("pqos.csv", "Time,Core,IPC,LLC Misses,LLC[KB]\n" + "".join(rows))
    command("import", "pqos.csv", "--scenario", "one.yaml", "--out", "named")
    record = diff("sim", "named")
    assert figure(record, "ipc")["error"] == approx(1, abs=0.01) and not record["decisions"]
    command("import", "pqos.csv", "--out", "bare")
    assert "`waylab import --scenario`" in command("diff", "sim", "bare").stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["a", "nowhere"], "nowhere is not a folder"),
        (["a", "a/summary.json"], "`waylab import`"),
        (["a", "empty"], "holds no run"),
        (["a", "torn"], "summary.json cannot be read"),
        (["a", "foreign"], "not as waylab wrote it"),
        (["a", "newer"], "needs a newer waylab"),
        (["a", "other"], "only other has the tenants db"),
        (["a", "a", "--tolerance", "ipx=1%"], "ipc"),
        (["a", "a", "--tolerance", "ipc=10"], "write ipc=10%"),
        (["a", "a", "--offset", "3"], "--offset"),
    ],
)
def test_bad_input_is_named(command, made, write, arguments, words):
    made([1], name="a"), made([1], name="other", tenant="db"), write("empty/notes.txt", "")
    for name, text in ("torn", '{"for'), ("foreign", "{}"), ("newer", '{"format": 2}'):
        write(f"{name}/summary.json", text)
    result = command("diff", *arguments)
    assert result.exit_code == 2 and words in result.stderr


@pytest.mark.parametrize(
    ("change", "key"),
    [
        (["--set", "tenants.fits.workload.size=64KiB"], "tenants.fits.workload.size"),
        (["--set", "tenants.fits.ways=2"], "tenants.fits.ways"),
        (["--set", "platform.llc.slices=4"], "platform.llc.slices"),
    ],
)
def test_runs_that_differ_in_more_than_the_seed_are_not_averaged(command, small, change, key):
    command("run", small, "--out", "repeats/1")
    command("run", small, "--seed", 2, "--out", "repeats/2")
    assert command("diff", "repeats/1", "repeats", "--tolerance", "50%").exit_code == 0
    command("run", small, *change, "--out", "repeats/3")
    result = command("diff", "repeats/1", "repeats")
    assert result.exit_code == 2 and f"1 and 3 differ in {key}" in " ".join(result.stderr.split())


def test_limits_in_bytes_a_second_are_decisions(command, diff, scenario, tmp_path):
    for name, limit in ("a", "8GB/s"), ("b", "16GB/s"):
        scan = {"bandwidth": limit, "workload": {"kind": "sequential", "size": "64KiB"}}
        file = scenario({"scan": scan}, platform="epyc-9655", duration="2ms", warmup="1ms")
        command("run", file, "--out", name)
    (decided,) = diff("a", "b")["decisions"]
    assert not decided["alike"]
    assert decided["first_difference"]["b"]["settings"] == {"scan's bandwidth": "16 GB/s"}

    stored = tmp_path / "b/intervals.parquet"  # as format 1 was first written
    pl.read_parquet(stored).drop("bandwidth").write_parquet(stored)
    assert diff("a", "b")["decisions"][0]["alike"]
