"""A Skylake server for the host backend. Its processes are real; their groups and CPUs are not."""

import errno
import os
import struct
from collections import Counter
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from waylab.backends.emulator.resctrl.filesystem import ResctrlModel
from waylab.backends.emulator.resctrl.hardware import RdtHardware
from waylab.backends.host.linux.kernel import Kernel
from waylab.backends.host.linux.processes import process_of, status_of
from waylab.models.parsing.cpu_list import format_cpus

MOUNT = "/sys/fs/resctrl"
UNITS = "/sys/bus/event_source/devices"
_TESTS = os.getpid()
WAY_BYTES = 2 * 2**20
SLICES = CHANNELS = 2
CHA, IMC = 100, 200  # the first unit's type
CHA_FORMAT = {
    "event": "config:0-7",
    "umask": "config:8-15",
    "filter_rem": "config1:32",
    "filter_loc": "config1:33",
    "filter_nm": "config1:36",
    "filter_not_nm": "config1:37",
    "filter_opc0": "config1:41-50",
    "filter_opc1": "config1:51-60",
}
SKYLAKE_EVENTS = {  # by type, config and config1, as Intel's tools spell them
    (0, 1, 0): "instructions",
    (3, 0x10003, 0): "tlb_misses",
    (0, 0, 0): "cycles",
    (0, 2, 0): "llc_references",
    (0, 3, 0): "llc_misses",
    (4, 0x4F2E, 0): "llc_references",
    (4, 0x412E, 0): "llc_misses",
    (4, 0x040004A3, 0): "stall_cycles",
    (4, 0x060006A3, 0): "miss_stall_cycles",
    (CHA, 0x1435, 0x1004903300000000): "write_hits",
    (CHA, 0x2435, 0x1004903300000000): "write_misses",
    (CHA, 0x1435, 0x00043C3300000000): "read_hits",
    (CHA, 0x2435, 0x00043C3300000000): "read_misses",
    (IMC, 0x0304, 0): "lines_read",
    (IMC, 0x0C04, 0): "lines_written",
}


class _Living:
    """It lists only the tests' descendants, which is quick on a busy machine."""

    def __contains__(self, thread):
        return Path(f"/proc/{thread}").exists()

    def __iter__(self):
        processes = [_TESTS]
        for process in processes:
            for thread in Kernel().names(f"/proc/{process}/task"):
                children = Kernel().read_if_there(f"/proc/{process}/task/{thread}/children")
                processes += map(int, (children or "").split())
                yield int(thread)


def skylake_rdt(domains, cpus, ways=11, **options):
    io_ways = 3 << ways - 2
    return RdtHardware(
        domains=domains,
        cpus=cpus,
        ways=ways,
        way_bytes=WAY_BYTES,
        shareable_bits=io_ways,
        **options,
    )


class FakeKernel(Kernel):
    def __init__(self, cache_ids=(0, 2), cores=4, threads=2, model=0x55, real_time=True, **resctrl):
        total = len(cache_ids) * cores
        self.cpus = set(range(total * threads))
        self.rdt = skylake_rdt(cache_ids, len(self.cpus), **resctrl)
        self.resctrl = ResctrlModel(self.rdt, _Living, os.getpid, now_ns=self.now_ns)
        options = "rw,mba_MBps" if self.rdt.mba == "MiB/s" else "rw"
        self.files = {
            "/proc/mounts": f"resctrl {MOUNT} resctrl {options} 0 0\n",
            "/proc/filesystems": "nodev\tresctrl\n",
            "/proc/cpuinfo": f"vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t: {model}\n"
            "model name\t: Intel(R) Xeon(R) Gold 6140 CPU @ 2.30GHz\nstepping\t: 4\n"
            "flags\t: cqm rdt_a cat_l3\n\n",
            "/sys/devices/system/cpu/online": format_cpus(self.cpus),
        }
        for cpu in self.cpus:
            siblings = range(cpu % total, total * threads, total)
            self._add_cpu(cpu, siblings, cache_ids[cpu % total // cores])
        for name, first, units in ("cha", CHA, SLICES), ("imc", IMC, CHANNELS):
            for unit in range(units):
                files = {"type": first + unit, "cpumask": format_cpus(range(0, total, cores))}
                files |= {f"format/{term}": bits for term, bits in CHA_FORMAT.items()}
                self.add(f"{UNITS}/uncore_{name}_{unit}", files)
        self.add(f"{UNITS}/uncore_imc_free_running_0", {"type": 99, "cpumask": 0})
        self._socket_of = lambda cpu: cpu % total // cores
        self.msrs = [self.rdt.shareable_bits] * len(cache_ids)
        self.affinities = {}
        self.events = Counter()  # by name, and CPU or (whose, CPU); uncore units share equally
        self.running_share = 1  # of the time, for every group of counters
        self.counters, self._descriptors = {}, count(1000)
        self.is_root, self.lock = True, None
        self._clock_ns = None if real_time else 0

    def add(self, folder, files):
        self.files |= {f"{folder}/{name}": f"{text}\n" for name, text in files.items()}

    def snapshot(self):
        """What a forked process has to hand back."""
        groups = self.resctrl.groups
        return groups.by_name, groups.members, self.msrs, self.affinities, self.files

    def resume(self, snapshot):
        groups = self.resctrl.groups
        groups.by_name, groups.members, self.msrs, self.affinities, self.files = snapshot

    def _add_cpu(self, cpu, siblings, cache_id):
        folder = f"/sys/devices/system/cpu/cpu{cpu}"
        self.add(folder, {"topology/thread_siblings_list": format_cpus(siblings)})
        ways = self.rdt.ways
        caches = (1, 32, 8), (2, 1024, 16), (3, ways * WAY_BYTES // 1024, ways)
        for index, (level, kib, ways) in enumerate(caches):
            about = {"level": level, "type": "Unified", "size": f"{kib}K", "id": cache_id}
            self.add(f"{folder}/cache/index{index}", about | {"ways_of_associativity": ways})

    def _in_resctrl(self, path):
        return path[len(MOUNT) :].lstrip("/") if path.startswith(MOUNT) else None

    def read(self, path):
        if (inside := self._in_resctrl(path)) is not None:
            if inside.endswith("tasks"):
                self._inherit(_Living())
            return self.resctrl.read(inside)
        if path not in self.files and path.startswith("/sys"):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        return self.files[path] if path in self.files else super().read(path)

    def names(self, path):
        if (inside := self._in_resctrl(path)) is not None:
            return self.resctrl.names(inside) if self.resctrl.is_folder(inside) else []
        if not path.startswith("/sys"):
            return super().names(path)
        below = (each[len(path) + 1 :] for each in self.files if each.startswith(f"{path}/"))
        return sorted({each.partition("/")[0] for each in below})

    def folders(self, path):
        return [name for name in self.names(path) if self.is_folder(f"{path}/{name}")]

    def is_folder(self, path):
        inside = self._in_resctrl(path)
        return bool(self.names(path)) if inside is None else self.resctrl.is_folder(inside)

    def may_write(self, path):
        return self.is_root

    def write(self, path, text):
        if self._in_resctrl(path) is None:
            self.read(path)
            self.files[path] = text
        else:
            self._change(path, self.resctrl.write, text)

    def make_folder(self, path):
        self._change(path, self.resctrl.make)

    def remove_folder(self, path):
        self._change(path, self.resctrl.remove)

    def rename(self, old, new):
        self._change(old, self.resctrl.rename, self._in_resctrl(new))

    def _change(self, path, act, *arguments):
        assert self.lock == "exclusive", f"{path} was changed without the lock"
        act(self._in_resctrl(path), *arguments)

    @contextmanager
    def locked(self, path, exclusive):
        assert self.lock is None, "a second flock would wait for ever"
        self.lock = "exclusive" if exclusive else "shared"
        try:
            yield
        finally:
            self.lock = None

    def read_msr(self, cpu, register):
        assert register == 0xC8B
        return self.msrs[self._socket_of(cpu)]

    def write_msr(self, cpu, register, value):
        assert register == 0xC8B
        self.msrs[self._socket_of(cpu)] = value

    def _inherit(self, threads):
        """A thread that is seen for the first time has its parent's group and CPUs."""
        for thread in threads:
            if thread not in self.affinities and (status := status_of(self, thread)):
                process = process_of(self, thread)
                parent = status.parent if process == thread else process
                self._inherit([parent])
                self.affinities[thread] = self.affinities.get(parent, self.cpus)
                members = self.resctrl.groups.members
                members.setdefault(thread, members.get(parent, ""))

    def affinity(self, thread):
        self._inherit([thread := thread or os.getpid()])
        if thread not in _Living() or thread not in self.affinities:
            raise ProcessLookupError
        return set(self.affinities[thread])

    def set_affinity(self, thread, cpus):
        self.affinity(thread)
        if not set(cpus) & self.cpus:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        self.affinities[thread or os.getpid()] = set(cpus) & self.cpus

    def open_counter(self, attributes, cpu, leader, whose):
        kind, _, config, _, _, _, _, _, config1, _ = struct.unpack("<IIQQQQQ8sQQ", attributes)
        key = kind // 100 * 100 or kind, config, config1
        if key not in SKYLAKE_EVENTS:
            raise OSError(errno.ENOENT, os.strerror(errno.ENOENT))
        descriptor = next(self._descriptors)
        self.counters[descriptor] = []
        source = cpu if whose is None else (whose, cpu)
        units = SLICES if kind >= CHA else 1
        self.counters[descriptor if leader < 0 else leader].append(
            (SKYLAKE_EVENTS[key], source, units)
        )
        return descriptor

    def start_counters(self, leader):
        assert self.counters[leader]

    def read_counters(self, leader):
        now_ns, share = self.now_ns(), self.running_share
        counts = (self.events[name, at] / units for name, at, units in self.counters[leader])
        return now_ns, round(now_ns * share), *(round(each * share) for each in counts)

    def close_counter(self, descriptor):
        del self.counters[descriptor]

    def now_ns(self):
        return super().now_ns() if self._clock_ns is None else self._clock_ns

    def sleep(self, time_ns):
        if self._clock_ns is None:
            super().sleep(time_ns)
        else:
            self._clock_ns += time_ns
