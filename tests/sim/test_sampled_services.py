"""Services under the default mode's shortcuts, against runs that take fewer."""

import polars as pl
import pytest
from default_mode_rig import on_skylake, only
from pytest import approx

from waylab.scenarios import run

pytestmark = pytest.mark.usefixtures("no_spare_work")


def service(cores=1, **keys):
    return {"cores": cores, "peak_rate": "1G", "workload": {"kind": "service", **keys}}


def batch(kind, size, **keys):
    return {"peak_rate": "1G", "workload": {"kind": kind, "size": size, **keys}}


def default_and_unskipped(source, name):
    return [run(source | {"skip": each})["tenants"][name] for each in (True, False)]


def held_bytes(source, name, folder):
    run(source, out=folder)
    rows = pl.read_parquet(folder / "intervals.parquet").filter(tenant=name, warmup=False)
    return rows["llc_occupancy_bytes"].to_list()


@pytest.mark.parametrize("packet", [{}, {"packet": "256B"}])
@pytest.mark.parametrize("overload", [1.5, 3])
def test_a_backlog_grows_and_drains_in_skipped_time(overload, packet):
    store = {"lookups": 16_000, "size": "64MiB", "exponent": 0}
    web = service(rate=400, load=0.3, arrivals="constant", **store, **packet)
    events = [
        {"at": at, "set": {"tenants.web.workload.load": load}}
        for at, load in (("500ms", overload), ("1500ms", 0.5))
    ]
    source = on_skylake("8s", web=web)
    default, full = (run(source | {"events": events, "skip": each}) for each in (True, False))
    assert default["sampling"]["simulated_share"][0] < 0.6
    assert only(default)["accesses"] == approx(only(full)["accesses"], rel=0.02)


def test_the_lookups_of_a_rare_long_request_hit_each_others_lines():
    web = service(rate=20, lookups=30_000, size="2MiB", exponent=0)
    scan = batch("sequential", "256MiB", instructions=100)
    default, full = default_and_unskipped(on_skylake("1s", "300ms", web=web, scan=scan), "web")
    assert full["llc_miss_ratio"] < 0.7
    assert default["llc_miss_ratio"] == approx(full["llc_miss_ratio"], abs=0.02)


def test_a_rare_long_request_takes_a_neighbours_lines_all_at_once():
    web = service(rate=4, lookups=300_000, size="4GiB", exponent=0, arrivals="constant")
    other = batch("random", "8MiB", instructions=2000)
    source = on_skylake("3s", "1s", web=web | {"mask": "0x1f"}, other=other | {"mask": "0x1f"})
    default, full = default_and_unskipped(source, "other")
    assert default["llc_miss_ratio"] == approx(full["llc_miss_ratio"], abs=0.02)


def test_many_small_requests_still_let_time_be_skipped():
    web = service(rate="100k", lookups=16, size="64MiB")
    summary = run(on_skylake("5s", "1s", web=web, scan=batch("sequential", "256MiB")))
    assert summary["sampling"]["simulated_share"][0] < 0.5


def test_a_long_request_keeps_the_hot_lines_that_it_writes_on_its_core():
    web = service(4, rate="3k", lookups=1000, size="64MiB", writes="50%")
    default, full = default_and_unskipped(on_skylake("500ms", "200ms", web=web), "web")
    assert default["ipc"] == approx(full["ipc"], rel=0.02)


@pytest.mark.parametrize(
    "web",
    [
        service(rate="10k", value="64KiB", size="64MiB"),
        service(4, rate="1M", lookups=8, size="64MiB", exponent=1.5, writes="50%"),
    ],
    ids=["large values", "hot keys that all cores write"],
)
def test_a_store_that_cannot_be_scaled_down_keeps_its_sets(web):
    source = on_skylake("300ms", "100ms", web=web)
    default, exact = (only(run(source, exact=each)) for each in (False, True))
    assert default["ipc"] == approx(exact["ipc"], rel=0.02)
    assert default["llc_miss_ratio"] == approx(exact["llc_miss_ratio"], abs=0.02)


def test_a_rare_long_request_reuses_its_lines_in_an_l2_that_it_shares():
    web = {"cpus": "0", "workload": service(rate=100, lookups=8000, size="512KiB")["workload"]}
    sibling = batch("random", "2MiB", instructions=300) | {"cpus": "18"}
    source = on_skylake("1s", "300ms", web=web, sibling=sibling)
    default, full = default_and_unskipped(source, "web")
    assert default["ipc"] == approx(full["ipc"], rel=0.03)


def test_latency_does_not_lag_behind_a_cache_that_warms_slowly():
    web = service(rate=360, lookups=780, size="4667KiB")
    disk = {"workload": {"kind": "storage", "rate": "0.24GB/s", "block": "128KiB", "depth": 4}}
    source = on_skylake("680ms", "340ms", web=web, disk=disk) | {"platform": "xeon-gold-5512u"}
    default, full = default_and_unskipped(source, "web")
    assert default["mean_latency_seconds"] == approx(full["mean_latency_seconds"], rel=0.04)


@pytest.mark.parametrize("one_set_in", [1, 4])
def test_packet_buffers_go_to_any_of_a_services_cores(one_set_in):
    keys = {"size": "2876KiB", "lookups": 2, "exponent": 0.6, "writes": 0.1, "packet": "1500B"}
    web = service(2, rate="300k", work=3129, variation=1, **keys) | {"pages": "2M"}
    source = on_skylake("500ms", web=web) | {"platform": "xeon-6980p", "one_set_in": one_set_in}
    default, full = default_and_unskipped(source, "web")
    assert default["llc_occupancy_bytes"] == approx(full["llc_occupancy_bytes"], rel=0.06)


def test_a_long_request_overflows_an_l2_before_other_cores_write_its_lines():
    web = service(16, rate=300, lookups=12_000, size="5MiB", exponent=0, writes="50%")
    source = on_skylake("500ms", "100ms", web=web) | {"platform": "xeon-silver-4314"}
    default, full = default_and_unskipped(source, "web")
    assert default["llc_references"] == approx(full["llc_references"], rel=0.03)


def test_a_store_of_few_large_values_overflows_the_l2s_as_it_does_exactly():
    keys = {"size": "4965KiB", "lookups": 4, "value": "16KiB", "exponent": 0.6, "writes": 0.5}
    source = on_skylake("20ms", "10ms", web=service(8, rate="300k", **keys))
    source["platform"] = "xeon-silver-4314"
    default, exact = (
        only(run(source, exact=each))["llc_occupancy_bytes"] for each in (False, True)
    )
    assert default == approx(exact, abs=0.03 * 2**20)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_busy_time_is_that_of_the_requests_that_came(seed):
    web = service(rate=50, work=2_000_000, variation=0.5, lookups=100, size="1MiB")
    default, full = default_and_unskipped(on_skylake("2s", web=web) | {"seed": seed}, "web")
    assert default["busy_seconds"] == approx(full["busy_seconds"], rel=0.01)


@pytest.mark.parametrize("seed", [1, 2])
def test_traffic_is_that_of_the_few_requests_that_came(seed):
    web = service(rate=100, lookups=30_000, size="4GiB", exponent=0)
    default, full = default_and_unskipped(on_skylake("500ms", web=web) | {"seed": seed}, "web")
    assert default["memory_bytes_per_second"] == approx(full["memory_bytes_per_second"], rel=0.03)


def test_few_requests_that_hit_write_back_as_many_of_a_neighbours_lines():
    keys = {"size": "2MiB", "lookups": 4000, "value": "1KiB", "exponent": 0.6}
    web = service(2, rate=600, arrivals="constant", **keys)
    scan = batch("random", "64MiB", instructions=100, writes=0.5)
    source = on_skylake("400ms", "200ms", web=web, scan=scan)
    source["platform"] = {"preset": "xeon-gold-6140", "llc": {"slices": 6}}
    default, full = default_and_unskipped(source, "web")
    assert default["memory_bytes_per_second"] == approx(full["memory_bytes_per_second"], abs=3e6)


@pytest.mark.parametrize("packet", [{}, {"packet": "128B"}])
def test_large_requests_press_evenly_on_each_of_two_l3s(tmp_path, packet):
    keys = {"size": "256MiB", "lookups": 4, "value": "256KiB", "exponent": 0, "variation": 1}
    web = {"cpus": "7-8", "mask": "0x3f", "bandwidth": "3GB/s", "pages": "2M", "peak_rate": "1G"}
    web["workload"] = {"kind": "service", "rate": "24k", **keys, **packet}
    scan = batch("random", "64MiB", instructions=300, parallel=8) | {"cpus": "0", "mask": "0x1"}
    source = on_skylake("200ms", "80ms", web=web, scan=scan) | {"platform": "epyc-9655"}
    default, full = (
        held_bytes(source | {"skip": skips}, "scan", tmp_path / str(skips))
        for skips in (True, False)
    )
    assert default == approx(full, rel=0.06)
