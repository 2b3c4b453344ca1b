"""perf events and DDIO's register, and a policy that cannot tell the host from the simulator."""

import mmap
import os
import struct
from contextlib import closing
from math import isfinite, isnan

import pytest
from fake_kernel import UNITS, FakeKernel
from host_rig import Script

from waylab.backends.host.backend import Host
from waylab.backends.host.linux.kernel import ANY_CPU, Kernel
from waylab.backends.host.linux.perf import Counters, encode, obstacle, on_cores
from waylab.backends.host.linux.perf_events import EVENTS, SOFTWARE, Event
from waylab.backends.simulated import Simulated
from waylab.models import InputError, RunError, WayMask
from waylab.policies.iat import Iat
from waylab.scenarios.runner import run_on

SOFTWARE_GROUP = Event({"task_ns": 1}, SOFTWARE, 1), Event({"faults": 1}, SOFTWARE, 2)


def test_the_real_perf_event_open_counts_software_events():
    kernel = Kernel()
    own = on_cores([SOFTWARE_GROUP], [ANY_CPU], os.getpid())
    if problem := obstacle(kernel, own):
        pytest.skip(problem)
    descriptors = len(kernel.names("/proc/self/fd"))
    with closing(Counters(kernel, own)) as counters, mmap.mmap(-1, 500 * mmap.PAGESIZE) as memory:
        memory.madvise(mmap.MADV_NOHUGEPAGE)
        memory[:: mmap.PAGESIZE] = bytes(500)
        first, second = counters.take(), counters.take()
    assert first["faults"] >= 500 > second["faults"] and first["task_ns"] > 0
    assert len(kernel.names("/proc/self/fd")) == descriptors


def test_a_real_cgroup_is_counted_apart_from_its_cpu(real):
    folder = f"/sys/fs/cgroup/waylab-test-{os.getpid()}"
    process, kernel = real.process(threads=2), real.kernel
    # Linux gives cgroups their perf_event state only once a controller is on, as systemd sees to.
    kernel.write("/sys/fs/cgroup/cgroup.subtree_control", "+cpuset")
    kernel.make_folder(folder)
    try:
        kernel.write(f"{folder}/cgroup.procs", str(process.pid))
        cpus = [cpu for domain in real.domains for cpu in domain.cpus]
        inside, whole = (
            Counters(kernel, on_cores([SOFTWARE_GROUP], cpus, w)) for w in (folder, None)
        )
        assert inside.take()["faults"] == 0
        real.more_threads(process, 5)
        real.process()
        assert 5 <= inside.take()["faults"] < whole.take()["faults"]
        inside.close(), whole.close()
    finally:
        real.close()
        kernel.remove_folder(folder)


def configs(generation, formats):
    kernel, unit = FakeKernel(), f"{UNITS}/uncore_x_0"
    kernel.add(unit, {"type": 7, **{f"format/{term}": bits for term, bits in formats.items()}})
    encoded = (encode(kernel, e, unit) for group in EVENTS[generation].ddio.groups for e in group)
    return [struct.unpack("<8xQ40xQ8x", each) for each in encoded]


def test_split_and_filtered_fields_are_encoded_as_intel_lists_them():
    ice_lake = configs("Ice Lake", {"event": "config:0-7", "umask": "config:8-15,32-57"})
    opcodes = 0xCC43FD, 0xCC43FE, 0xCD43FD, 0xCD43FE, 0xC8F3FD, 0xC8F3FE
    assert ice_lake == [(opcode << 32 | 0x435, 0) for opcode in opcodes]
    cbox = {"event": "config:0-7", "umask": "config:8-15", "tid_en": "config:19"}
    broadwell = configs(
        "Broadwell", cbox | {"filter_tid": "config1:0-5", "filter_opc": "config1:52-60"}
    )
    assert broadwell[1] == (1 << 19 | 0x335, 0x1C8 << 52 | 0x3E)
    with pytest.raises(OSError, match="umask field is too narrow"):
        configs("Ice Lake", cbox)


def seen_after(rig, *works):
    """What a policy sees after each of these has acted on the kernel."""
    return rig.play(rig.scenario({"a": {}}), *works).seen[1:]


def test_multiplexed_counts_are_scaled_and_slices_are_summed_by_socket(fake):
    def work(seen):
        events.update({("instructions", 0): 4000, ("write_hits", 0): 800, ("write_hits", 4): 80})
        events.update({("lines_read", 4): 16, ("lines_written", 4): 8})

    events, fake.kernel.running_share = fake.kernel.events, 0.25
    (seen,) = seen_after(fake, work)
    assert seen.tenants["a"].instructions == pytest.approx(4000, rel=1e-4)
    assert [each.ddio.write_hits for each in seen.sockets] == pytest.approx([800, 80], rel=1e-4)
    assert seen.sockets[1].memory_bytes == pytest.approx(24 * 64, rel=1e-4)


def test_a_count_that_wrapped_or_never_ran_is_missing_not_zero(fake):
    kernel = fake.kernel

    def traffic(value):
        group = fake.resctrl.monitor_groups()[0]
        kernel.resctrl.groups.counts[group, 0, "mbm_total_bytes"] = value

    def counted(instructions, moved):
        return lambda _: kernel.events.update({("instructions", 0): instructions}) or traffic(moved)

    def starve(seen):
        kernel.running_share = 0

    works = (
        counted(50, 640),
        counted(-20, 64),
        counted(2**47, "Unavailable"),
        counted(1, 64),
        starve,
    )
    tenants = [seen.tenants["a"] for seen in seen_after(fake, *works)]
    assert [isnan(each.instructions) for each in tenants] == [False, True, True, False, True]
    assert [isnan(each.memory_bytes) for each in tenants] == [False, True, True, True, False]
    assert (tenants[0].instructions, tenants[0].memory_bytes) == (50, 640)


def test_a_dry_run_counts_a_tenant_where_it_really_runs(fake):
    process = fake.process()

    def work(seen):
        fake.kernel.events.update({("cycles", (process.pid, ANY_CPU)): 70, ("cycles", 0): 999})

    scenario = fake.scenario({"a": {"pids": process.pid}, "unstarted": {"command": "true"}})
    seen = fake.play(scenario, work, dry_run=True).seen[-1].tenants
    assert seen["a"].cycles == 70 and isnan(seen["unstarted"].cycles)
    assert isnan(seen["a"].llc_occupancy_bytes)


def test_ticks_that_are_missed_are_dropped_and_rates_use_the_measured_time(rig_on):
    rig = rig_on(real_time=False)
    seen = seen_after(rig, lambda _: rig.kernel.sleep(105_000_000), lambda _: None, lambda _: None)
    assert [each.elapsed_ns // 10**6 for each in seen] == [120, 20, 20]


@pytest.mark.parametrize(
    ("model", "ddio", "words"),
    [
        (0x6A, {"ways": 4}, "known to work only on Skylake"),
        (0x55, {"mask": "0x0c0"}, "lacks the top way"),
    ],
)
def test_an_untried_ddio_mask_takes_an_opt_in(rig_on, model, ddio, words):
    rig, found = rig_on(model=model), []
    with pytest.raises(InputError, match=f"{words}.*untried_ddio"):
        rig.run(rig.scenario({"a": {}}, ddio=ddio))
    scenario = rig.scenario({"a": {}}, ddio=ddio, host={"untried_ddio": True})
    rig.play(scenario, lambda _: found.extend(rig.kernel.msrs))
    assert found == [0x780 if "ways" in ddio else 0xC0] * 2 and rig.kernel.msrs == [0x600] * 2


def test_the_register_is_read_back_and_gets_its_own_value_again(fake):
    fake.kernel.msrs = [0x700, 0x7C0]
    fake.play(fake.scenario({"a": {}}, ddio={"ways": 4}))
    assert fake.kernel.msrs == [0x700, 0x7C0]
    fake.kernel.write_msr = lambda *_: None  # as a hypervisor may
    with pytest.raises(RunError, match="reads 0x700 after 0x780 was written"):
        fake.run(fake.scenario({"a": {}}, ddio={"ways": 4}), Script())


class FedBySimulator(Host):
    """The simulator runs on the masks that the kernel holds, and its counts become the kernel's."""

    def __init__(self, rig, timeline):
        super().__init__(timeline, None, rig.kernel)
        self.rig, self.simulator = rig, Simulated(timeline, exact=False)
        self.pids = {plan.tenant.name: plan.launch.pids[0] for plan in timeline.plans}
        self.is_stale = False

    def arrive(self, plan):
        self.simulator.arrive(plan)
        super().arrive(plan)

    def change(self, plan):
        self.simulator.change(plan)

    def apply(self, allocation, sanitize):
        super().apply(allocation, sanitize)
        self.is_stale = True

    def advance(self, until_ns, progress, until_traces_end):
        super().advance(until_ns, progress, until_traces_end)
        held, events = self.allocation(), self.rig.kernel.events
        if self.is_stale:
            assert all(held.mask(n) == self.rig.mask_of(pid) for n, pid in self.pids.items())
            assert held.ddio == WayMask(self.rig.kernel.msrs[0])
            self.simulator.apply(held, ())
            self.is_stale = False
        self.simulator.advance(until_ns, progress, False)
        sample = self.simulator.sample()
        sources = [(held.cpus[name][0], counts) for name, counts in sample.tenants.items()]
        for cpu, counts in (*sources, (0, sample.sockets[0].ddio)):
            numbers = ((n, c) for n, c in vars(counts).items() if isinstance(c, float | int))
            events.update({(name, cpu): count for name, count in numbers if isfinite(count)})
        return until_ns


class Remembered(Iat):
    def step(self, seen):
        decision = super().step(seen)
        vars(self).setdefault("taken", []).append((decision.state, decision.allocation))
        return decision


def test_iat_decides_through_the_host_as_it_does_directly(rig_on):
    rig = rig_on(cache_ids=(0,), real_time=False)
    router = {"kind": "forwarder", "rate": "40Gbps", "packet": "1500B", "ring": 4096}
    tenants = {
        "router": {"workload": router, "ways": 2, "priority": "critical", "cores": 2},
        "app": {"workload": {"kind": "random", "size": "1MiB"}, "ways": 2, "priority": "critical"},
    }
    for tenant in tenants.values():
        tenant["pids"] = rig.process().pid
    events = [
        {"at": "160ms", "set": {"tenants.router.workload.rate": "100Mbps"}},
        {"at": "240ms", "set": {"tenants.app.workload.size": "12MiB"}},
    ]
    scenario = rig.scenario(tenants, duration="400ms", events=events)
    direct, hosted = Remembered(interval="20ms"), Remembered(interval="20ms")
    run_on(Simulated(scenario.timeline, exact=False), scenario, direct)
    run_on(FedBySimulator(rig, scenario.timeline), scenario, hosted)
    assert hosted.taken == direct.taken
    changes = [allocation for _, allocation in direct.taken if allocation]
    assert (
        len({each.ddio for each in changes}) > 1 and len({each.mask("app") for each in changes}) > 1
    )
