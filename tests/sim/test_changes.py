"""What a tenant keeps when an event changes its workload: its memory, its age and its phase."""

import pytest
from pytest import approx

from waylab.backends.plan.periods import periods_of
from waylab.scenarios import load, run

TABLE = {"kind": "random", "size": "8MiB"}
BUSY_THEN_IDLE = {
    "kind": "phases",
    "phases": [{"length": "100ms", "workload": TABLE | {"size": "64MiB"}}, {"length": "100ms"}],
}


def changed(workload, at, changes, warmup, duration, cores=1):
    keys = {f"tenants.t.workload{key}": value for key, value in changes.items()}
    return {
        "platform": "xeon-gold-6140",
        "warmup": warmup,
        "duration": duration,
        "tenants": {"t": {"cores": cores, "workload": workload}},
        "events": [{"at": at, "set": keys}] if keys else [],
    }


def after(*arguments, **keys):
    return run(changed(*arguments, **keys))["tenants"]["t"]


@pytest.mark.parametrize("cores", [1, 2])
@pytest.mark.parametrize("kind", ["sequential", "chase", "zipf"])
def test_another_kind_finds_the_same_pages_cached(kind, cores):
    then = {"": TABLE | {"kind": kind}}
    tenant = after(TABLE, "100ms", then, "100ms", "102ms", cores=cores)
    assert tenant["llc_miss_ratio"] < 0.01
    assert tenant["llc_occupancy_bytes"] <= 8 * 2**20


def test_a_generator_takes_no_pages_from_a_recording():
    source = changed({"kind": "program", "name": "xz"}, "20ms", {"": TABLE}, "20ms", "60ms")
    lines = 8 * 2**20 / 64
    assert run(source)["tenants"]["t"]["llc_misses"] == approx(lines, rel=0.05)


@pytest.mark.parametrize("sizes", [("64MiB", "65MiB"), ("65MiB", "64MiB"), ("63MiB", "64MiB")])
def test_popular_lines_stay_where_they_are_in_a_resized_buffer(sizes):
    zipf = {"kind": "zipf", "size": sizes[0], "exponent": 1.1}
    resized, kept = (after(zipf, "1s", keys, "1s", "1020ms") for keys in ({".size": sizes[1]}, {}))
    assert resized["llc_miss_ratio"] == approx(kept["llc_miss_ratio"], abs=0.02)


@pytest.mark.parametrize("was_service", [True, False])
def test_a_load_curve_counts_from_the_tenants_start(tmp_path, was_service):
    (file := tmp_path / "load.csv").write_text("time,load\n0,10%\n0.15,80%\n")
    service = {"kind": "service", "rate": "100k", "size": "1MiB", "arrivals": "constant"}
    service["file"] = str(file)
    then = {"": service | {"packet": "64B"}}
    tenant = after(service if was_service else TABLE, "190ms", then, "200ms", "300ms")
    assert tenant["offered"] == approx(8000, abs=2)


@pytest.mark.parametrize("at", ["90ms", "100ms", "150ms"])
@pytest.mark.parametrize("change", [{".demand": "100G"}, {".phases.0.workload.size": "32MiB"}])
def test_phases_go_on_through_an_event_that_keeps_their_lengths(change, at):
    source = changed(BUSY_THEN_IDLE, at, change, "100ms", "200ms")
    assert run(source)["tenants"]["t"]["llc_references"] == 0
    timeline = load(source | {"warmup": "0s"}).timeline
    starts_ms = {each.start_ns // 10**6 for each in periods_of(timeline, 350 * 10**6)}
    assert starts_ms == {0, 100, 200, 300, int(at[:-2])}


def test_phases_start_again_when_a_length_changes():
    change = {".phases.1.length": "200ms"}
    assert after(BUSY_THEN_IDLE, "150ms", change, "150ms", "200ms")["llc_references"] > 10**5
    assert after(BUSY_THEN_IDLE, "150ms", change, "250ms", "450ms")["llc_references"] == 0


@pytest.mark.parametrize("start", ["0s", "30ms"])
@pytest.mark.parametrize(
    ("first", "then", "miss_share"), [("off", None, 1), ("on", "off", 1), ("off", "on", 0)]
)
def test_a_jobs_device_follows_the_machines_ddio_mode(first, then, miss_share, start):
    disk = {"kind": "storage", "rate": "3GB/s", "depth": 4}
    source = {
        "platform": "xeon-gold-6140",
        "duration": "100ms",
        "warmup": "50ms",
        "what_if": ["ddio-off"],
        "ddio": {"mode": first},
        "events": [{"at": "20ms", "set": {"ddio.mode": then}}] if then else [],
        "jobs": {"list": {"disk": {"start": start, "workload": disk}}},
    }
    ddio = run(source)["ddio"]
    writes = ddio["write_misses"] + ddio["write_hits"]
    assert ddio["write_misses"] / writes == approx(miss_share, abs=0.01)


@pytest.mark.parametrize("is_first", [True, False])
def test_requests_count_only_while_the_tenant_serves(is_first):
    service = {"kind": "service", "rate": "100k", "size": "1MiB", "arrivals": "constant"}
    first, then = (service, TABLE) if is_first else (TABLE, service)
    tenant = after(first, "20ms", {"": then}, "0s", "100ms")
    assert tenant["offered"] == approx(2000 if is_first else 8000, abs=2)
