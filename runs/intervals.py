"""The rows of `intervals.parquet`: one for each interval and tenant."""

import errno
from collections.abc import Iterator
from math import nan
from pathlib import Path
from typing import Any

from ..models import Allocation
from ..models.output import replacing
from ..models.parsing.units import NS_PER_SECOND
from ..models.sample import Sample, Work

_TENANT_COUNTS = (
    "instructions",
    "cycles",
    "stall_cycles",
    "miss_stall_cycles",
    "tlb_misses",
    "llc_references",
    "llc_misses",
    "llc_occupancy_bytes",
    "memory_bytes",
    "offered",
    "drops",
    "ipc",
    "ipce",
)
_PERCENTILES = {"p95_latency_seconds": 95, "p99_latency_seconds": 99, "p999_latency_seconds": 99.9}
_BATCH_BYTES, _GROUP_ROWS = 2**20, 8192
_WORK_COUNTS = "accesses", "operations"
_DDIO_COUNTS = "write_hits", "write_misses", "read_hits", "read_misses"

COLUMNS: dict[str, type] = {
    "time_seconds": float,
    "elapsed_seconds": float,
    "warmup": bool,
    "tenant": str,
    "socket": int,
    "mask": str,
    "ways": int,
    "bandwidth_percent": int,
    "bandwidth": str,
    **dict.fromkeys((*_TENANT_COUNTS, *_WORK_COUNTS), float),
    **dict.fromkeys(_PERCENTILES, float),
    "cpus": int,
    "ddio_mask": str,
    "ddio_ways": int,
    **{f"ddio_{name}": float for name in _DDIO_COUNTS},
    "socket_memory_bytes": float,
    "simulated_share": float,
}


def rows_of(
    time_ns: int, sample: Sample, allocation: Allocation, warming_up: bool
) -> Iterator[dict[str, Any]]:
    """A socket without tenants has a row if devices wrote there, or if there would be none."""

    def of_socket(socket: int) -> dict[str, Any]:
        counted, ddio = sample.sockets[socket], allocation.sockets[socket].ddio
        return {
            "time_seconds": time_ns / NS_PER_SECOND,
            "elapsed_seconds": sample.elapsed_ns / NS_PER_SECOND,
            "warmup": warming_up,
            "socket": socket,
            "ddio_mask": str(ddio),
            "ddio_ways": ddio.ways,
            **{f"ddio_{count}": getattr(counted.ddio, count) for count in _DDIO_COUNTS},
            "socket_memory_bytes": counted.memory_bytes,
            "simulated_share": sample.simulated_shares[socket] if sample.simulated_shares else nan,
        }

    for name, counters in sample.tenants.items():
        group, work = allocation.group_of(name), sample.work.get(name, Work())
        yield of_socket(allocation.socket_of(name)) | {
            "tenant": name,
            "mask": str(group.mask),
            "ways": group.mask.ways,
            "bandwidth_percent": group.bandwidth_percent,
            "bandwidth": group.written_bandwidth,
            **{count: getattr(counters, count) for count in _TENANT_COUNTS},
            **{count: getattr(work, count) for count in _WORK_COUNTS},
            **{key: counters.latencies.percentile(each) for key, each in _PERCENTILES.items()},
            "cpus": 0 if name in allocation.paused else len(allocation.cpus[name]),
        }
    occupied = set(map(allocation.socket_of, sample.tenants))
    for socket, counted in enumerate(sample.sockets):
        is_written = counted.ddio.write_hits + counted.ddio.write_misses > 0
        if socket not in occupied and (is_written or not (occupied or socket)):
            yield of_socket(socket) | {"tenant": None}


def convert_to_parquet(json_lines: Path, parquet: Path) -> None:
    """In batches, since polars would hold all of a file that it scans."""
    import polars as pl
    from polars.io.plugins import register_io_source

    def batches(*_: object) -> Iterator[pl.DataFrame]:
        while lines := source.readlines(_BATCH_BYTES):
            yield pl.read_ndjson(b"".join(lines), schema=schema)

    schema = pl.Schema(COLUMNS)
    with json_lines.open("rb") as source, replacing(parquet) as stream:
        rows = register_io_source(batches, schema=schema)
        try:
            rows.sink_parquet(stream, row_group_size=_GROUP_ROWS)
        except pl.exceptions.PolarsError as error:  # as which it reports a full disk
            raise OSError(errno.EIO, str(error)) from None
