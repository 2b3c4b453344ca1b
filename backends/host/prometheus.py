"""A run's counters and allocation as Prometheus metrics."""

from math import isfinite

from ...models import Allocation, InputError
from ...models.sample import Sample

_TENANT_COUNTS = {
    "instructions": "Instructions retired.",
    "cycles": "Core cycles.",
    "llc_references": "References to the last-level cache.",
    "llc_misses": "Misses in the last-level cache.",
    "memory_bytes": "Memory traffic.",
    "offered": "Requests or packets that arrived.",
    "completed": "Requests or packets that were served.",
    "drops": "Requests or packets that were dropped.",
}
_TENANT_LEVELS = {
    "llc_occupancy_bytes": "Bytes held in the last-level cache.",
    "p99_latency_seconds": "The 99th percentile of the last sample's latencies.",
    "ways": "Ways in the tenant's mask.",
    "first_way": "The lowest way in the tenant's mask.",
    "bandwidth_percent": "The tenant's MBA setting.",
}
_DDIO_COUNTS = "write_hits", "write_misses", "read_hits", "read_misses"


class Exporter:
    """What was not measured has no series."""

    def __init__(self, address: str, is_dry_run: bool, reads_ddio_mask: bool) -> None:
        """A dry run's allocation is not in force, so it is left out."""
        self._is_dry_run, self._shows_ddio_ways = is_dry_run, reads_ddio_mask and not is_dry_run
        try:
            from prometheus_client import CollectorRegistry, Counter, Gauge, start_http_server
        except ImportError:
            raise InputError("host.metrics needs `pip install prometheus-client`") from None
        into = CollectorRegistry()
        self._counts = {
            name: Counter(f"waylab_tenant_{name}", text, ["tenant"], registry=into)
            for name, text in _TENANT_COUNTS.items()
        }
        self._levels = {
            name: Gauge(f"waylab_tenant_{name}", text, ["tenant"], registry=into)
            for name, text in _TENANT_LEVELS.items()
        }
        by_socket = ["socket"]
        self._ddio = Counter(
            "waylab_ddio_lines", "Device accesses.", [*by_socket, "kind"], registry=into
        )
        self._ddio_ways = Gauge(
            "waylab_ddio_ways", "Ways in DDIO's mask.", by_socket, registry=into
        )
        self._changes = Counter("waylab_reallocations", "Changes of allocation.", registry=into)
        self._sampled = Gauge("waylab_last_sample_timestamp_seconds", "Unix time.", registry=into)
        self._allocation: Allocation | None = None
        host, _, port = address.rpartition(":")
        try:
            self._server, _ = start_http_server(int(port), host.strip("[]"), into)
        except OSError as error:
            raise InputError(f"host.metrics = {address}: {error.strerror}") from None

    def add(self, sample: Sample, allocation: Allocation) -> None:
        for gauge in self._levels.values():
            for gone in self._allocation.cpus.keys() - allocation.cpus if self._allocation else ():
                gauge.remove(gone)
        for tenant, counted in sample.tenants.items():
            for name, counter in self._counts.items():
                if isfinite(count := getattr(counted, name)):
                    counter.labels(tenant).inc(count)
            mask = allocation.mask(tenant)
            held = mask.ways, mask.first, allocation.bandwidth(tenant)
            levels = counted.llc_occupancy_bytes, counted.tail_seconds(99)
            shown = levels if self._is_dry_run else (*levels, *held)
            for gauge, level in zip(self._levels.values(), shown, strict=False):
                gauge.labels(tenant).set(level) if isfinite(level) else gauge.remove(tenant)
        for socket, counted_there in enumerate(sample.sockets):
            if self._shows_ddio_ways:
                self._ddio_ways.labels(socket).set(allocation.sockets[socket].ddio.ways)
            for kind in _DDIO_COUNTS:
                if isfinite(lines := getattr(counted_there.ddio, kind)):
                    self._ddio.labels(socket, kind).inc(lines)
        self._changes.inc(_differ(self._allocation or allocation, allocation))
        self._allocation = allocation
        self._sampled.set_to_current_time()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()


def _differ(before: Allocation, after: Allocation) -> bool:
    """Tenants that come or go are no change."""
    staying = sorted(before.cpus.keys() & after.cpus.keys())

    def held(allocation: Allocation) -> list[object]:
        groups = map(allocation.group_of, staying)
        return [
            *((group.mask, group.written_bandwidth) for group in groups),
            *((allocation.cpus[name], name in allocation.paused) for name in staying),
            *(socket.ddio for socket in allocation.sockets),
        ]

    return held(before) != held(after)
