"""A service's latencies against queueing theory and --exact, and its load over time."""

from math import log

import pytest

from waylab.models import InputError
from waylab.scenarios import load, run

CLOCK_HZ = 2e9
PERCENTILES = "p50", "p95", "p99", "p999"


def scenario(workload, duration="20s", tenants=None, **service):
    tenant = {"workload": {"kind": "service", "size": "64B", "lookups": 0, **workload}, **service}
    tenants = {"service": tenant, **(tenants or {})}
    return {"platform": "xeon-d-1540", "duration": duration, "tenants": tenants}


def served(source, **options):
    return run(load(source), **options)["tenants"]["service"]


@pytest.mark.parametrize("busy", [0.3, 0.8])
def test_one_core_with_exponential_work_is_an_m_m_1_queue(busy):
    per_second = 100_000
    work = {"rate": per_second, "load": busy, "work": CLOCK_HZ / per_second, "variation": "100%"}
    found = served(scenario(work))
    mean_seconds = 1 / (per_second * (1 - busy))
    assert found["mean_latency_seconds"] == pytest.approx(mean_seconds, rel=0.05)
    for key, share in zip(PERCENTILES, (0.5, 0.95, 0.99, 0.999), strict=True):
        expected = -log(1 - share) * mean_seconds
        assert found[f"{key}_latency_seconds"] == pytest.approx(expected, rel=0.1)


def test_fixed_work_waits_as_pollaczek_and_khinchine_say():
    found = served(scenario({"rate": 100_000, "load": 0.7, "work": CLOCK_HZ / 100_000}))
    assert found["mean_latency_seconds"] == pytest.approx(1e-5 * (1 + 0.7 / 0.6), rel=0.05)


def test_two_cores_share_one_queue_as_erlang_says():
    work = {"rate": 200_000, "load": 0.6, "work": CLOCK_HZ / 100_000, "variation": "100%"}
    found = served(scenario(work, cores=2))
    assert found["mean_latency_seconds"] == pytest.approx(1e-5 / (1 - 0.6**2), rel=0.05)


@pytest.mark.parametrize("overlap", [0.5, 4])
def test_lookups_that_overlap_share_their_wait(overlap):
    def stalls(**keys):
        store = {"rate": 20_000, "lookups": 32, "size": "1GiB", "exponent": 0, "work": 1, **keys}
        found = served(scenario(store, "50ms"))
        return found["cycles"] / found["offered"]

    assert stalls(parallel=overlap) == pytest.approx(stalls() / overlap, rel=0.05)


def test_an_overloaded_service_drops_what_it_cannot_queue():
    found = served(scenario({"rate": 100_000, "load": 2, "work": CLOCK_HZ / 100_000}, "1s"))
    assert found["operations_per_second"] == pytest.approx(100_000, rel=0.02)
    assert found["drops"] == pytest.approx(100_000, rel=0.03)


@pytest.mark.parametrize("packet", [{}, {"packet": "256B"}], ids=["plain", "by DDIO"])
def test_the_default_mode_keeps_the_percentiles_of_exact(packet):
    work = {"rate": "400k", "work": 2000, "lookups": 4, "size": "16MiB", "value": "128B", **packet}
    noise = {"noise": {"ways": 2, "workload": {"kind": "random", "size": "8MiB"}}}
    source = scenario(work, "400ms", noise, ways=2) | {"warmup": "50ms"}
    default, exact = served(source), served(source, exact=True)
    for key in (f"{each}_latency_seconds" for each in PERCENTILES):
        assert default[key] == pytest.approx(exact[key], rel=0.1)


@pytest.mark.parametrize(
    "text",
    [
        "time,load\n0,0.2\n1,0.6\n",
        "\ufeffExported today\r\n\r\nTime;Load\r\n0;20%\r\n1,0;0,6\r\n",
        "seconds\trate\n1700000000\t2e4\n1700000001\t60k\n",
    ],
)
def test_the_load_follows_a_file_however_it_was_saved(write, text):
    found = served(scenario({"rate": "100k", "file": str(write("load.csv", text))}, "2s"))
    assert found["load"] == pytest.approx(0.4, rel=0.02)


def test_a_day_rises_from_low_to_high_and_back():
    day = {"rate": "100k", "load": "diurnal", "day": "4s", "low": 0.1, "high": 0.9}
    assert served(scenario(day, "4s"))["load"] == pytest.approx(0.5, rel=0.02)
    noon = scenario(day, "2100ms") | {"warmup": "1900ms"}
    assert served(noon)["load"] == pytest.approx(0.9, rel=0.03)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0,0.2\n1,lots", r"load.csv:3: load = 'lots': expected a share"),
        ("5,0.2\n1,0.3", r"load.csv:3: time = '1': must be after the row before"),
        ("0,0.2,7", r"load.csv:2: has 3 cells, and the header 2"),
        ("#REF!,0.2", r"load.csv:2: time = '#REF!'"),
        ('"1,200",1', r"load.csv:2: time = '1,200': its mark could part thousands or decimals"),
        ("", r"load.csv: it has no rows"),
    ],
)
def test_a_bad_row_is_named(write, rows, message):
    file = write("load.csv", f"time,load\n{rows}\n")
    with pytest.raises(InputError, match=message):
        load(scenario({"rate": "100k", "file": str(file)}))


def test_sdcp_refuses_a_service_with_no_target(write, waylab):
    tenant = "web: {workload: {kind: service, rate: 1k, size: 1MiB}}"
    file = write("s.yaml", f"platform: xeon-d-1540\nduration: 1s\ntenants:\n  {tenant}\n")
    done = waylab("run", file, "--policy", "sdcp")
    assert done.returncode == 2
    assert "tenants.web is latency-critical but has no target" in done.stderr


def test_a_batch_tenants_peak_is_its_rate_on_every_core_and_follows_its_file(write):
    def peak_and_rate(workload):
        service = {"workload": {"kind": "service", "rate": "1k", "size": "64KiB"}}
        tree = {"platform": "xeon-d-1540", "duration": "100ms", "warmup": "50ms"}
        mixed = run(tree | {"tenants": {"b": {"workload": workload}, "s": service}})
        wide = run(tree | {"tenants": {"b": {"cores": 8, "workload": workload}}})
        return mixed["tenants"]["b"]["peak_per_second"], wide["tenants"]["b"][
            "operations_per_second"
        ]

    peak, rate = peak_and_rate({"kind": "random", "size": "8MiB"})
    assert peak == pytest.approx(rate, rel=0.02)
    for mpki in 0.5, 12:
        file = write("curve.csv", f"ways,mpki\n1,{mpki}\n2,{mpki}\n3,{mpki}\n")
        peak, rate = peak_and_rate({"kind": "profile", "file": str(file)})
        assert peak == pytest.approx(rate, rel=0.03)
