"""One tick of the host loop, beside the bare system calls that it makes, and the rate sustained.

A tick samples every tenant, reads the allocation back, asks the policy and writes the run folder.
The machine is the tests' stand-in for a two-socket Skylake, with 18 CHAs and 6 memory channels a
socket. For each file or group of counters that it is asked for, it also reads a real one. What a
Xeon adds is the interrupt by which the kernel reads a counter of another core. It takes root.
"""

import os
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from time import perf_counter

import pyperf

from waylab.backends.host.linux.kernel import Kernel
from waylab.backends.host.linux.perf import Counters, Request
from waylab.backends.host.linux.perf_events import SOFTWARE, Event
from waylab.policies import Policy

sys.path.append(str(Path(__file__).parents[1] / "tests" / "host"))
import fake_kernel
from host_rig import Rig

HERTZ_BY_TENANTS = {30: 10, 6: 50}
TICKS = 50
REAL_FILE = "/sys/devices/system/cpu/online"
fake_kernel.SLICES, fake_kernel.CHANNELS = 18, 6


class CostlyKernel(fake_kernel.FakeKernel):
    def __init__(self, real_time):
        super().__init__(cores=18, real_time=real_time)
        self.real, self.file_reads, self.counter_reads = Kernel(), 0, 0
        group = tuple(Event({}, SOFTWARE, config) for config in (2, 3, 4))
        self.leader = Counters(self.real, [Request(group, cpu=0)])._groups[0][0]

    def read(self, path):
        if path.startswith(fake_kernel.MOUNT):
            self.file_reads += 1
            self.real.read(REAL_FILE)
        return super().read(path)

    def read_counters(self, leader):
        self.counter_reads += 1
        self.real.read_counters(self.leader)
        return super().read_counters(leader)


class Stopwatch(Policy):
    def __init__(self, kernel, hertz, ticks):
        super().__init__(interval=f"{1000 // hertz}ms")
        self.kernel, self.ticks, self.marks = kernel, ticks, []

    def step(self, seen):
        self.marks.append((perf_counter(), self.kernel.file_reads, self.kernel.counter_reads))
        if len(self.marks) > self.ticks:
            raise KeyboardInterrupt


@contextmanager
def ticking(tenants, real_time):
    """Gives a function of a number of ticks: the seconds, file reads and counter reads in them."""
    with TemporaryDirectory() as folder:
        os.environ["WAYLAB_STATE"] = f"{folder}/state"
        rig, hertz = Rig(CostlyKernel(real_time), Path(folder)), HERTZ_BY_TENANTS[tenants]
        plans = {
            f"t{n}": {"socket": n % 2, "group": f"g{n % 6}", "ways": 2} for n in range(tenants)
        }

        def run(ticks):
            watch = Stopwatch(rig.kernel, hertz, ticks)
            try:
                rig.run(scenario, watch, Path(mkdtemp(dir=folder)))
            except KeyboardInterrupt:
                if len(watch.marks) <= ticks:
                    raise
            return [new - old for old, new in zip(watch.marks[0], watch.marks[-1], strict=True)]

        try:
            scenario = rig.scenario(plans, sample=f"{1000 // hertz}ms")
            yield rig.kernel, run
        finally:
            rig.close()


def time_ticks(loops, tenants):
    with ticking(tenants, real_time=False) as (_, run):
        return run(loops * TICKS)[0]


def time_bare_reads(loops, tenants):
    with ticking(tenants, real_time=False) as (kernel, run):
        _, file_reads, counter_reads = run(1)
        start = perf_counter()
        for _ in range(loops * TICKS * file_reads):
            kernel.real.read(REAL_FILE)
        for _ in range(loops * TICKS * counter_reads):
            kernel.real.read_counters(kernel.leader)
        return perf_counter() - start


if __name__ == "__main__":
    runner = pyperf.Runner(processes=2, loops=1)
    for tenants, hertz in HERTZ_BY_TENANTS.items():
        for name, timed in ("tick", time_ticks), ("bare-reads", time_bare_reads):
            runner.bench_time_func(f"{name}-{tenants}-tenants", timed, tenants, inner_loops=TICKS)
        if not runner.args.worker:
            with ticking(tenants, real_time=True) as (_, run):
                print(f"{tenants} tenants at {hertz} Hz: {5 * hertz / run(5 * hertz)[0]:.2f} Hz")
