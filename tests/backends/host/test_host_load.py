"""The load generator and calibration, on this machine's real memory."""

import numpy as np
import pytest
from host_rig import until

from waylab import scenarios
from waylab.backends.host.calibrate import calibration
from waylab.backends.host.calibrate.cache_sizes import Step, find_steps
from waylab.backends.host.calibrate.platform_file import describe_machine, save_platform
from waylab.backends.host.linux.memory import MappedMemory, pool_file
from waylab.models import RunError
from waylab.models.parsing.units import GIB, KIB, MIB


def test_a_trace_is_performed_to_its_end_and_ends_the_run(bare):
    lines = np.random.default_rng(1).permutation(20_000).astype(np.uint64)
    np.save(bare.folder / "loads.npy", np.tile(lines * 64 + 2**40, 3))
    tenant = {"workload": {"kind": "trace", "file": "loads.npy", "at_end": "stop"}}
    summary = bare.run(bare.scenario({"a": tenant}, duration=None))
    assert summary["complete"] and summary["tenants"]["a"]["accesses"] == 60_000
    assert summary["host"]["tenants"]["a"]["huge_share"] == 0


def test_a_workload_is_pinned_and_follows_its_events(bare):
    if len(bare.kernel.affinity(0)) < 2:
        pytest.skip("it takes two CPUs")
    first, second = (core[0] for core in bare.domains[0].cores[:2])
    tenant = {"workload": {"kind": "random", "size": "64KiB"}, "cpus": first}
    events = [{"at": "200ms", "set": {"tenants.a.workload.instructions": 100_000}}]

    def runs_on(cpu):
        generators = bare.children_running("load_generator")
        return generators and all(bare.kernel.affinity(each) == {cpu} for each in generators)

    out = bare.folder / "out"
    bare.play(
        bare.scenario({"a": tenant}, events=events),
        until(lambda seen: runs_on(first)),
        lambda seen: seen.allocation.with_cpus("a", [second]),
        until(lambda seen: runs_on(second) and seen.time_ns > 400_000_000),
        out=out,
    )
    import polars as pl

    rows = pl.read_parquet(out / "intervals.parquet").filter(tenant="a")
    early, late = (rows.filter(pl.col("time_seconds").is_between(*s)) for s in ((0, 0.2), (0.3, 9)))
    assert early["accesses"].sum() > 10 * late["accesses"].sum() > 0
    assert not bare.children_running("load_generator")


def test_huge_pages_are_measured_not_assumed(bare):
    small, huge = MappedMemory("4K"), MappedMemory("thp")
    pages = small.pages(8 * MIB), huge.aligned_pages(8 * MIB)
    assert [each.size_bytes for each in pages] == [8 * MIB] * 2 and small.huge_share() == 0
    switch = bare.kernel.read_if_there("/sys/kernel/mm/transparent_hugepage/enabled")
    assert (huge.huge_share() > 0) == ("[never]" not in (switch or "[never]"))
    if bare.kernel.read_if_there(pool_file(GIB, "free_hugepages")) in (None, "0"):
        with pytest.raises(RunError, match="needs 1 more free 1G pages; raise /sys"):
            MappedMemory("1G").pages(MIB)


def test_a_pool_of_huge_pages_is_used(real):
    file = pool_file(2 * MIB, "nr_hugepages")
    before = real.kernel.read(file)
    real.kernel.write(file, str(int(before) + 2))
    try:
        memory = MappedMemory("2M")
        assert memory.pages(3 * MIB).size_bytes == 3 * MIB and memory.huge_share() == 1
    finally:
        real.kernel.write(file, before)


def test_steps_are_found_in_a_noisy_staircase():
    sizes = [round(8 * KIB * 2 ** (n / 3)) for n in range(45)]
    edges, plateaus = [32 * KIB, MIB, 24 * MIB], np.array([1.5, 5, 25, 95])
    times = plateaus[np.searchsorted(edges, sizes)] * np.random.default_rng(1).uniform(1, 1.1, 45)
    times[[3, 12, 30]] *= 5  # interruptions
    steps = find_steps(list(zip(sizes, times, strict=True)), 3)
    assert [step.latency_ns for step in steps] == pytest.approx(plateaus, rel=0.1)
    assert [step.size_bytes for step in steps[:3]] == pytest.approx(edges, rel=0.2)


@pytest.mark.resctrl
def test_calibration_really_runs(bare, monkeypatch):
    """On small buffers. `waylab calibrate` shows how near it comes to the caches' sizes."""
    monkeypatch.setattr(calibration, "_buffer_bytes", lambda stated: 4 * MIB)
    monkeypatch.setattr(calibration, "_SIZES_PER_DOUBLING", 1)
    before = bare.resctrl.groups()
    found = calibration.calibrate(bare.kernel, 0.004, lambda share: None)
    assert list(found.levels) == [*found.stated_bytes, "memory"] and found.clock_hz > 0
    assert len(found.mba_bytes_per_second) == 10 * bare.survey.features.takes_percent
    assert bare.resctrl.groups() == before


def test_a_calibration_becomes_a_platform_that_scenarios_load(fake, write):
    levels = {"L2": Step(5, MIB), "L3": Step(25, 9 * MIB), "memory": Step(80, None)}
    found = calibration.Calibration(
        clock_hz=3e9,
        huge_share=1,
        latency_ns_by_size=[],
        levels=levels,
        stated_bytes={},
        core_bytes_per_second=8e9,
        loaded_latency=[(0, 80), (2e10, 79), (6e10, 120), (6.1e10, 200)],
        loaded_share=1,
        other_socket_ns=135,
        mba_bytes_per_second={100: 8e9, 10: 1.6e9},
        warnings=[],
    )
    save_platform(
        calibration.calibrated(describe_machine(fake.survey), found), fake.folder / "p.yaml"
    )
    file = write("s.yaml", "{platform: p.yaml, duration: 1s, tenants: {a: {command: x}}}")
    platform = scenarios.load(file).timeline.platform
    assert (platform.l2.latency_cycles, platform.llc.latency_cycles) == (15, 75)
    assert platform.memory.loaded_latency == ((0, 80), (2e10, 80), (6e10, 120))
    assert (platform.memory.mba_delay, platform.core.reads_in_flight) == (40, 10)
    assert "llc.latency" in platform.basis.measured and platform.limits().cores[1][0] == (4, 12)
