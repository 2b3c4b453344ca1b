"""SDCP's sanitizers (Han, Yu and Baek), run against the modelled caches of one socket."""

from ...models import Sanitize, WayMask, _native
from ...models.keys import key_for
from ...models.parsing.units import LINE_BYTES
from ...models.sanitizing import SanitizerOptions
from ...traces.workload import Mapping
from ..native_config import frames_of
from ..socket_group import SocketGroup

NAME = ".sanitizer"
_CORE_NS = 6_400_000  # as the paper measured; the model has no branch predictor to overwrite


class Sanitizer:
    def __init__(
        self, group: SocketGroup, socket: int, options: SanitizerOptions, seed: int
    ) -> None:
        self._group, self._socket = group, group.sockets.index(socket)
        context, platform = group.context, group.context.platform
        way_bytes = platform.limits().way_bytes
        size_bytes = options.buffer_bytes_for(way_bytes)
        pages = "2M" if options.pages == "thp" else options.pages  # the buffer is aligned
        frames = frames_of(key_for(seed, NAME), socket, pages, Mapping(size_bytes, True))
        cpu = platform.limits().cores[socket][0][0]
        spread = context.layout.spread(context.layout.slices_for(cpu, nearest=None))
        buffer = _native.Region(context.addresses, frames, True, spread)
        buffer.grow(frames, size_bytes)
        self._writer = _native.WaySanitizer(context.engine.world, buffer, size_bytes // LINE_BYTES)
        self._entries = way_bytes // LINE_BYTES // group.one_set_in
        self.qualities: list[float] = []  # of each way that it has overwritten
        self.cores = 0

    def clear(self, request: Sanitize) -> int:
        """Returns the nanoseconds that it takes. Cores go first, since their lines could
        otherwise fall into a clean way."""
        group, world = self._group, self._group.context.engine.world
        service_class, owner = group.add_owner(NAME)
        caches = group.context.engine.caches
        cores = sorted({group.context.core_by_cpu[cpu] for cpu in request.cpus})
        for core in cores:
            thread = caches.thread(self._socket, core, service_class, owner)
            _native.flush_private_cache(world, thread)
        self.cores += len(cores)
        spare_core = group.context.platform.domain_cores
        thread = caches.thread(self._socket, spare_core, service_class, owner)
        ways = [WayMask.span(way, 1) for way in request.ways or ()]
        for way in ways:
            caches.set_mask(self._socket, service_class, way.bits)
            self._writer.flush_then_write(world, thread)
            written = _native.lines_in_ways(world, self._socket, way.bits, owner)
            self.qualities.append(written / self._entries)
        # Each flush and each write waits for memory.
        accesses = 2 * self._writer.kept_lines * group.one_set_in * len(ways)
        way_ns: float = accesses * _native.memory_latency_ns(world, self._socket)
        return len(cores) * _CORE_NS + round(way_ns)
