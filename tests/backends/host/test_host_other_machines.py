"""Machines and kernels that differ from the usual Xeon."""

import errno
from math import isnan

import pytest
from fake_kernel import UNITS, FakeKernel
from host_rig import until

from waylab.backends.host.capabilities import Survey
from waylab.backends.host.doctor import examine
from waylab.backends.host.linux.perf import PerfReading, estimated
from waylab.backends.host.linux.perf_events import Event
from waylab.backends.host.linux.resctrl import parse_schemata
from waylab.models import Need, RunError, Stressor, WayMask

MIB = 2**20


def with_cpu(text, **options):
    kernel = FakeKernel(**options)
    kernel.files["/proc/cpuinfo"] = text + "\n\n"
    return kernel


def miss_events(kernel):
    groups = Survey(kernel).events.core
    return {event.config for group in groups for event in group if "llc_misses" in event.weights}


def test_amd_counts_its_own_l3_events_and_never_the_generic_ones():
    zen = "vendor_id : AuthenticAMD\ncpu family : {}\nmodel : 17"
    assert miss_events(with_cpu(zen.format(25))) == {0x5C43, 0xFF72}
    unknown = with_cpu(zen.format(99))
    assert not miss_events(unknown) and Survey(unknown).obstacles[Need.CORE_COUNTERS]


def test_arm_takes_percentages_and_has_llc_events_only_if_it_lists_them():
    kernel = with_cpu("CPU implementer : 0x41")
    features = Survey(kernel).features
    assert features.takes_percent and features.io_ways is None and not miss_events(kernel)
    kernel.add(f"{UNITS}/armv8_pmuv3_0/events", {"ll_cache_rd": "", "ll_cache_miss_rd": ""})
    assert miss_events(kernel) == {0x37}


def test_sierra_forest_has_no_count_of_all_stalls():
    events = Survey(FakeKernel(model=0xAF)).events
    assert "stall_cycles" not in events.core_names and events.ddio.groups


def test_only_cache_masks_are_in_hex():
    assert parse_schemata("GMB:0=  64\nL2CODE:0=10\n") == {"GMB": {0: 64}, "L2CODE": {0: 16}}


def test_a_ddio_mask_with_a_hole_is_reported_as_it_is():
    kernel = FakeKernel()
    kernel.msrs[0] = 0x60F
    assert Survey(kernel).obstacles[Need.DDIO_MASK].startswith("MSR 0xC8B reads 0x60f; waylab")


def test_sub_numa_clustering_shrinks_a_way(fake, rig_on):
    for node, cpus in enumerate(["0-1,8-9", "2-3,10-11", "4-5,12-13", "6-7,14-15"]):
        fake.kernel.add(f"/sys/devices/system/node/node{node}", {"cpulist": cpus})
    assert any("into 2 nodes" in each.detail for each in examine(Survey(fake.kernel)))
    assert fake.play(fake.scenario({"a": {}})).seen[0].limits.way_bytes == MIB


def test_a_cpu_on_which_a_group_never_had_its_turn_blanks_nothing():
    group = (Event({"cycles": 1}),)
    ran, waited = PerfReading(group, 90, 45, [450]), PerfReading(group, 10, 0, [0])
    assert estimated([ran, waited]) == {"cycles": 1000}
    assert isnan(estimated([waited])["cycles"])


def test_running_out_of_descriptors_is_an_error(fake, monkeypatch):
    opened = fake.kernel.open_counter

    def scarce(attributes, cpu, leader, whose):
        if whose:
            raise OSError(errno.EMFILE, "Too many open files")
        return opened(attributes, cpu, leader, whose)

    monkeypatch.setattr(fake.kernel, "open_counter", scarce)
    with pytest.raises(RunError, match="no file descriptors are left to count tenant a"):
        fake.run(fake.scenario({"a": {"cores": None}}))


@pytest.mark.parametrize("renames", [True, False])
def test_a_tenant_that_changes_class_never_seems_to_hold_nothing(fake, renames):
    fake.kernel.resctrl._version = (6, 12) if renames else (6, 1)
    counts = fake.kernel.resctrl.groups.counts
    counts["waylab-1/mon_groups/waylab-tenant-1", 0, "llc_occupancy"] = 4 * MIB
    script = fake.play(
        fake.scenario({"a": {}, "b": {}, "c": {}}),
        lambda seen: seen.allocation.with_mask("a", WayMask(0x3)),
    )
    before, after = (seen.tenants["a"].llc_occupancy_bytes for seen in script.seen)
    assert before == 4 * MIB and (after == before if renames else isnan(after))


@pytest.mark.parametrize("kind", ["memory-read", "memory-write"])
def test_memory_stressors_run_where_stress_ng_is_too_old(fake, monkeypatch, kind):
    monkeypatch.setattr("waylab.backends.host.tenants.stressors._takes", lambda _: False)
    monkeypatch.setattr("shutil.which", lambda name: name)

    def has_accessed(_):
        tallies = fake.kernel.state_folder().glob("*/stressor-*.tally")
        return any(any(file.read_bytes()[128:136]) for file in tallies)

    fake.play(
        fake.scenario({"a": {}}),
        lambda seen: seen.allocation.with_stressors(Stressor(kind, "a", (1,))),
        until(has_accessed),
    )
    assert not fake.children_running("load_generator")
