"""From the kernel's counts to the counters that hardware would show."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import nan

import numpy as np

from ..models import (
    DdioCounters,
    DeviceCounters,
    Latencies,
    SocketCounters,
    TenantCounters,
    _native,
)
from ..models.counters import ratio
from ..models.parsing.units import LINE_BYTES, NS_PER_SECOND
from ..models.platform import Platform
from ..models.sample import Sample, Work
from .counts import COLUMN, PortCounts, Vector
from .tenants.spec import Program

_BUCKET_SECONDS = np.array(_native.LATENCY_BUCKETS_NS) / NS_PER_SECOND


Row = Mapping[str, float]


def _total(rows: Sequence[Row], counter: str) -> float:
    return sum((row[counter] for row in rows), 0.0)


def latencies_from(counts: Vector) -> Latencies:
    """From a count for each of the kernel's buckets."""
    used = counts > 0
    return Latencies(tuple(zip(_BUCKET_SECONDS[used].tolist(), counts[used].tolist(), strict=True)))


class Readout:
    def __init__(
        self,
        port_counts: PortCounts,
        counts: Vector,
        owners: Mapping[str, int],
        elapsed_ns: int,
        platform: Platform,
    ) -> None:
        self._port_counts, self._counts, self._owners = port_counts, counts, owners
        self._elapsed_ns = elapsed_ns
        self._clock_hz, self._slices = platform.clock_hz, platform.llc.slices
        rows = port_counts.counters(counts).tolist()
        self._rows = {name: dict(zip(COLUMN, rows[owners[name]], strict=True)) for name in owners}

    def sample(
        self,
        programs: Sequence[Program],
        sockets: Sequence[int],
        occupancy_bytes: Vector,
        simulated_ns: int,
    ) -> Sample:
        tenants, work, devices = {}, {}, {}
        on_socket = defaultdict(list)
        evicted_by = self._evicted_by()
        for program in programs:
            name = program.tenant.name
            tenants[name] = self._tenant(program, float(occupancy_bytes[self._owners[name]]))
            work[name] = self._work(program, evicted_by[name])
            on_socket[program.tenant.socket].append(name)
            if program.device:
                device, socket = program.device
                devices[name] = self._device(device)
                on_socket[socket].append(device)
        first_slice = (self._port_counts.by_part(self._counts)[:, 0] * self._slices).tolist()
        in_first = {
            n: dict(zip(COLUMN, first_slice[i], strict=False)) for n, i in self._owners.items()
        }
        return Sample(
            elapsed_ns=self._elapsed_ns,
            tenants=tenants,
            devices=devices,
            work=work,
            sockets=tuple(self._socket(on_socket[socket]) for socket in sockets),
            ddio_by_one_slice=tuple(
                self._ddio([in_first[name] for name in on_socket[socket]]) for socket in sockets
            ),
            simulated_shares=(ratio(simulated_ns, self._elapsed_ns),) * len(sockets),
        )

    def _memory_bytes(self, names: Sequence[str]) -> float:
        rows = [self._rows[name] for name in names]
        return (_total(rows, "memory_reads") + _total(rows, "memory_writes")) * LINE_BYTES

    def _tenant(self, program: Program, occupancy_bytes: float) -> TenantCounters:
        name, reports = program.tenant.name, program.workload.does_io
        row = self._rows[name]
        return TenantCounters(
            elapsed_ns=self._elapsed_ns,
            instructions=row["instructions"],
            cycles=row["cycles"],
            stall_cycles=row["stall_cycles"],
            miss_stall_cycles=row["miss_stall_cycles"],
            tlb_misses=row["tlb_misses"],
            llc_references=row["llc_hits"] + row["llc_misses"],
            llc_misses=row["llc_misses"],
            llc_occupancy_bytes=occupancy_bytes,
            memory_bytes=self._memory_bytes([name]),
            offered=row["offered"] if reports else nan,
            completed=row["operations"] if reports else nan,
            drops=row["drops"] if reports else nan,
            latencies=self._latencies(name) if reports else Latencies(),
        )

    def _latencies(self, name: str) -> Latencies:
        return latencies_from(self._port_counts.latencies(self._counts, self._owners[name]))

    def _work(self, program: Program, evicted_by: Mapping[str, float]) -> Work:
        row = self._rows[program.tenant.name]
        return Work(
            accesses=row["accesses"],
            operations=row["operations"],
            operation_seconds=row["operation_cycles"] / self._clock_hz,
            busy_seconds=row["busy_cycles"] / self._clock_hz,
            active_seconds=row["cycles"] / len(program.tenant.cpus) / self._clock_hz,
            evicted_by=evicted_by,
        )

    def _evicted_by(self) -> defaultdict[str, dict[str, float]]:
        names, evictions = list(self._owners), self._port_counts.evictions(self._counts)
        by_victim: defaultdict[str, dict[str, float]] = defaultdict(dict)
        for evictor, row in zip(names, evictions.tolist(), strict=True):
            for victim, lines in zip(names, row, strict=True):
                if lines:
                    by_victim[victim][evictor] = lines
        return by_victim

    def _ddio(self, rows: Sequence[Row]) -> DdioCounters:
        return DdioCounters(
            elapsed_ns=self._elapsed_ns,
            write_hits=_total(rows, "dma_write_hits"),
            write_misses=_total(rows, "dma_write_misses"),
            read_hits=_total(rows, "dma_read_hits"),
            read_misses=_total(rows, "dma_read_misses"),
        )

    def _device(self, name: str) -> DeviceCounters:
        row = self._rows[name]
        return DeviceCounters(
            **vars(self._ddio([row])),
            offered=row["offered"],
            drops=row["drops"],
            summed_ring_fill=row["ring_fill"],
        )

    def _socket(self, names: Sequence[str]) -> SocketCounters:
        return SocketCounters(
            elapsed_ns=self._elapsed_ns,
            ddio=self._ddio([self._rows[name] for name in names]),
            memory_bytes=self._memory_bytes(names),
        )
