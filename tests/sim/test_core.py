"""TLBs, slice distance, page colours and hyperthreads, against what can be worked out on paper."""

import numpy as np
import pytest
from pytest import approx

from waylab.models import InputError
from waylab.scenarios import load, run
from waylab.scenarios.schema.presets import preset
from waylab.studies.execution.solo import slowdown

GOLD = preset("xeon-gold-6140")
SPINNER = {"kind": "random", "size": "4KiB"}


def summary(tenants, exact=False, duration="40ms", **platform):
    source = {"platform": {"preset": GOLD.name, **platform}, "tenants": tenants}
    return run(source | {"duration": duration, "warmup": "20ms"}, exact=exact)


def alone(workload, exact=False, platform=(), **keys):
    return summary({"t": {"workload": workload, **keys}}, exact, **dict(platform))["tenants"]["t"]


def cycles_each(tenant):
    return tenant["cycles"] / tenant["accesses"]


@pytest.mark.parametrize(
    ("workload", "pages", "walks_per_access"),
    [
        ({"kind": "random", "size": "4MiB"}, "4K", 0),
        ({"kind": "random", "size": "24MiB"}, "4K", 1 - 1536 / 6144),
        ({"kind": "random", "size": "24MiB"}, "2M", 0),
        ({"kind": "random", "size": "6GiB"}, "2M", 0.5),
        ({"kind": "sequential", "size": "64MiB"}, "4K", 1 / 64),
        ({"kind": "strided", "size": "64MiB", "stride": "8KiB"}, "4K", 1),
    ],
)
def test_pages_beyond_the_second_tlb_are_walked(workload, pages, walks_per_access):
    tenant = alone(workload, pages=pages)
    assert tenant["tlb_misses"] / tenant["accesses"] == approx(walks_per_access, rel=0.01)


def test_the_parts_of_a_mix_share_the_tlb():
    part = {"workload": {"kind": "random", "size": "6MiB"}}
    tenant = alone({"kind": "mix", "parts": [part, part]})
    assert tenant["tlb_misses"] / tenant["accesses"] == approx(0.5, rel=0.02)


@pytest.mark.parametrize(("value", "pages_each"), [("64B", 1), ("2KiB", 1.5), ("1MiB", 257)])
def test_a_service_walks_for_every_page_of_a_value(value, pages_each):
    rate = round(200_000 / pages_each)
    service = {"kind": "service", "rate": rate, "size": "8GiB", "exponent": 0, "value": value}
    tenant = alone(service | {"arrivals": "constant"})
    index_walks = value != "1MiB"  # whose index has 16 pages
    walks_each = tenant["tlb_misses"] / tenant["offered"]
    assert walks_each == approx(pages_each + index_walks, rel=0.1)


@pytest.mark.parametrize("parallel", [1, 6])
def test_each_part_of_a_mix_overlaps_its_own_misses(parallel):
    table = {"kind": "random", "size": "256MiB", "instructions": 10, "parallel": parallel}
    parts = [{"workload": table}, {"workload": SPINNER | {"parallel": 12}}]
    mixed, apart = alone({"kind": "mix", "parts": parts}), map(alone, (table, SPINNER))
    assert 1 / mixed["ipc"] == approx(sum(0.5 / each["ipc"] for each in apart), rel=0.05)


def test_a_mixs_own_pace_replaces_its_parts_but_not_a_profiles_cpi():
    profile = {"kind": "profile", "cpi": 2, "stalls": 1, "loops": [["64KiB", 1]]}
    mixed = alone({"kind": "mix", "stalls": 0.25, "parts": [{"workload": profile}]})
    assert 1 / mixed["ipc"] == approx(2.25, rel=0.01)
    table = {"kind": "random", "size": "256MiB", "parallel": 2}
    mixed = alone({"kind": "mix", "parallel": 6, "parts": [{"workload": table}]})
    assert mixed["ipc"] == approx(alone(table | {"parallel": 6})["ipc"], rel=0.02)


def test_a_chase_pays_for_refills_and_walks_unless_the_tlb_is_off():
    in_l2, large = ({"kind": "chase", "size": size} for size in ("512KiB", "1GiB"))
    assert cycles_each(alone(in_l2)) - cycles_each(alone(in_l2, pages="2M")) == approx(
        3.5, rel=0.05
    )
    small, giant = (cycles_each(alone(large, pages=pages)) for pages in ("4K", "1G"))
    assert small > giant + GOLD.tlb.walk_cycles + GOLD.l2.latency_cycles
    assert cycles_each(alone(large, platform={"tlb": {"enabled": False}})) == approx(
        giant, rel=0.01
    )


def test_a_sampled_page_table_behaves_as_the_whole_one():
    workload = {"kind": "chase", "size": "256MiB"}
    default, exact = (
        summary({"t": {"workload": workload}}, each, "400ms") for each in (False, True)
    )
    assert default["sampling"]["one_set_in"] > [1]
    assert default["tenants"]["t"]["ipc"] == approx(exact["tenants"]["t"]["ipc"], rel=0.02)


def test_near_slices_are_quicker_and_hold_all_of_the_memory():
    chase = {"kind": "chase", "size": "2MiB"}
    near = summary({"t": {"workload": chase, "pages": "1G", "slices": 3}})
    held = [index for index, each in enumerate(near["slices"][0]) if each["occupancy_bytes"]]
    assert held == [0, 1, 5]  # core 0 is in the corner of a mesh that is five wide
    assert cycles_each(alone(chase, pages="1G")) == approx(GOLD.llc_hit_cycles + 1, rel=0.01)
    assert cycles_each(near["tenants"]["t"]) < GOLD.llc_hit_cycles - 5
    lookups = sum(each["hits"] + each["misses"] for each in near["slices"][0])
    assert lookups == approx(near["tenants"]["t"]["llc_references"], rel=1e-3)


def test_page_colours_keep_tenants_apart():
    def evicted(table, scan):
        tenants = {
            "table": {"colours": table, "workload": {"kind": "random", "size": "8MiB"}},
            "scan": {"colours": scan, "workload": {"kind": "sequential", "size": "128MiB"}},
        }
        return summary(tenants)["tenants"]["table"]["llc_lines_evicted_by"].get("scan", 0)

    assert evicted("0-23", "24-31") < evicted("0-31", "0-31") / 100


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        ({"slices": 19}, "allowed: 1 to 18"),
        ({"colours": "0-32"}, "allowed: 0 to 31"),
        ({"colours": 3, "pages": "2M"}, "needs `pages: 4K`"),
    ],
)
def test_a_placement_that_cannot_be_is_refused(keys, says):
    with pytest.raises(InputError, match=says):
        load(
            {
                "platform": GOLD.name,
                "duration": "1ms",
                "tenants": {"t": {"workload": SPINNER, **keys}},
            }
        )


def test_a_sibling_takes_issue_slots_as_far_as_it_computes():
    def speed(sibling, **keys):
        tenants = {
            "t": {"cpus": 0, "workload": SPINNER},
            "s": {"cpus": 18, "workload": sibling, **keys},
        }
        return summary(tenants)["tenants"]["t"]["ipc"] / alone(SPINNER)["ipc"]

    assert speed(SPINNER) == approx(GOLD.core.sibling_speed, rel=0.01)
    assert speed({"kind": "chase", "size": "256MiB"}) > 0.98
    assert speed(SPINNER, stop="10ms") == approx(1)


def test_siblings_split_the_tlb():
    reader = {"workload": {"kind": "random", "size": "6MiB"}}
    tenant = summary({"a": {"cpus": 0, **reader}, "b": {"cpus": 18, **reader}})["tenants"]["a"]
    assert tenant["tlb_misses"] / tenant["accesses"] == approx(0.5, rel=0.02)


def test_a_core_sleeps_when_it_is_ahead_of_its_demand():
    workload = {"kind": "random", "size": "64MiB"}
    flat_out, paced = alone(workload), alone(workload | {"demand": "100M"})
    assert paced["instructions"] == approx(100e6 * 0.02, rel=0.02)
    assert paced["busy_cores"] == approx(100e6 / paced["ipc"] / GOLD.clock_hz, rel=0.02)
    assert paced["busy_cores"] < flat_out["busy_cores"] / 4


def test_the_llc_keeps_its_own_clock():
    def hit_ns(clock):
        tenant = alone({"kind": "chase", "size": "4MiB"}, platform={"clock": clock}, pages="1G")
        return tenant["mean_latency_seconds"] * 1e9

    in_core_cycles = GOLD.l2.latency_cycles + 1
    assert hit_ns("2GHz") - hit_ns("4GHz") == approx(in_core_cycles / 4, rel=0.03)


def siblings(first, second, keys=(), **run_keys):
    tenants = {"a": {"cpus": "0", "workload": first}, "b": {"cpus": "18", "workload": second}}
    source = {"platform": GOLD.name, "duration": "20ms", "warmup": "10ms", "tenants": tenants}
    return run(source | dict(keys), **run_keys)["tenants"]


def test_a_sibling_costs_its_share_from_the_start():
    slow = SPINNER | {"instructions": 1000}
    found = siblings(slow, slow, {"warmup": "0ms", "sample": "20ms"}, exact=True)
    assert found["a"]["ipc"] == approx(2 * GOLD.core.sibling_speed, rel=0.01)


@pytest.mark.parametrize("sample", ["200us", "50ms"])
@pytest.mark.parametrize(
    ("sibling", "running"),
    [
        ({"kind": "forwarder", "rate": "1Gbps", "packet": "1500B", "work": 40_000}, 1),
        ({"kind": "service", "rate": 25_000, "work": 30_000, "lookups": 1, "size": "64KiB"}, 0.5),
    ],
)
def test_a_sibling_costs_the_time_that_it_runs_however_that_is_sampled(sibling, running, sample):
    found = siblings(SPINNER, sibling, {"duration": "60ms", "sample": sample}, exact=True)
    speed = 1 - running * (1 - GOLD.core.sibling_speed)
    assert found["a"]["ipc"] == approx(speed * alone(SPINNER)["ipc"], rel=0.02)


def test_a_sibling_that_sleeps_or_has_ended_leaves_the_whole_tlb(tmp_path):
    np.save(tmp_path / "short.npy", np.arange(100) * 64)
    ended = {"kind": "trace", "file": str(tmp_path / "short.npy"), "at_end": "stop"}
    for sibling in ended, SPINNER | {"demand": "1k"}:
        assert siblings({"kind": "random", "size": "5MiB"}, sibling)["a"]["tlb_misses"] == 0


def test_recordings_on_siblings_are_treated_alike():
    found = siblings(*[{"kind": "program", "name": "redis"}] * 2, exact=True)
    assert found["a"]["tlb_misses"] == approx(found["b"]["tlb_misses"], rel=0.1)


def test_page_walks_wait_at_the_bandwidth_gate():
    gather = {"kind": "random", "size": "4GiB", "instructions": 1, "parallel": 12}
    small, giant = (alone(gather, pages=each, ways=1, bandwidth="10%") for each in ("4K", "1G"))
    assert small["memory_bytes_per_second"] <= 1.02 * giant["memory_bytes_per_second"]


@pytest.mark.parametrize(("pages", "walks_per_access"), [(1000, 0), (2000, 1)])
def test_a_looping_trace_keeps_its_tlb_between_passes(tmp_path, pages, walks_per_access):
    np.save(tmp_path / "loop.npy", np.arange(pages) * 4160)
    tenant = alone({"kind": "trace", "file": str(tmp_path / "loop.npy")}, exact=True)
    assert tenant["tlb_misses"] / tenant["accesses"] == approx(walks_per_access, abs=0.01)


def test_a_recording_keeps_its_place_and_memory_when_its_demand_changes():
    tenants = {"t": {"workload": {"kind": "program", "name": "redis", "demand": "100G"}}}
    source = {"platform": GOLD.name, "duration": "40ms", "warmup": "30ms", "tenants": tenants}
    event = {"at": "30ms", "set": {"tenants.t.workload.demand": "1G"}}
    changed = run(source | {"events": [event]})["tenants"]["t"]
    assert changed["llc_miss_ratio"] < 0.02 and changed["instructions"] == approx(1e7, rel=0.02)


def test_a_demand_sets_the_rate_and_busy_time_the_slowdown():
    workload = {"kind": "random", "size": "8MiB", "instructions": 80, "demand": "500M"}
    narrow, wide = alone(workload, ways=1), alone(workload)
    assert narrow["operations_per_second"] == approx(500e6 / 80, rel=0.01)
    assert slowdown(narrow, wide) == approx(wide["ipc"] / narrow["ipc"], rel=0.01)


def test_page_tables_keep_to_their_tenants_colours():
    gather = {"kind": "random", "size": "4GiB", "instructions": 4, "parallel": 8}
    tenants = {
        "table": {"colours": "0-15", "workload": {"kind": "random", "size": "8MiB"}},
        "gather": {"colours": "16-31", "workload": gather},
    }
    assert "gather" not in summary(tenants)["tenants"]["table"]["llc_lines_evicted_by"]


def test_every_colour_is_the_same_as_no_choice():
    workload = {"kind": "random", "size": "960KiB"}
    assert alone(workload, colours="0-31") == alone(workload)


def test_a_demand_on_both_threads_of_a_core_is_judged_by_busy_time():
    workload = {"kind": "random", "size": "6MiB", "demand": "1.8G"}
    tenants = {"t": {"cpus": "0,18", "ways": 2, "workload": workload}}
    tree = {"platform": "xeon-gold-6140", "duration": "60ms", "warmup": "40ms", "tenants": tenants}
    few, every = (run(tree, policy)["tenants"]["t"] for policy in ("static", "shared"))
    assert 0.5 < every["busy_seconds"] / 0.04 < 0.99
    cost_few, cost_every = (t["busy_seconds"] / t["operations_per_second"] for t in (few, every))
    assert slowdown(few, every) == pytest.approx(cost_few / cost_every)


def test_colours_are_refused_for_a_trace_of_physical_addresses(write):
    file = write("t.csv", "paddr\n0x1000\n")
    tenants = {"t": {"colours": "0-3", "workload": {"kind": "trace", "file": str(file)}}}
    with pytest.raises(InputError, match="already has its colours"):
        run({"platform": "xeon-gold-6140", "tenants": tenants})


def test_events_do_not_change_how_many_packets_an_overloaded_forwarder_is_offered():
    def offered(events):
        tenants = {"t": {"workload": {"kind": "forwarder", "rate": "10Gbps", "work": 20000}}}
        changes = [{"at": f"{n}ms", "set": {"tenants.t.workload.work": 20000 + n}} for n in events]
        tree = {"platform": "xeon-gold-6140", "duration": "20ms", "tenants": tenants}
        return run(tree | {"events": changes})["tenants"]["t"]["offered"]

    assert offered(range(1, 20)) == pytest.approx(offered([]), rel=0.01)
