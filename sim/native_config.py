"""A platform in the kernel's terms."""

from collections.abc import Sequence

from ..models import _native
from ..models.keys import key_for
from ..models.limits import BANDWIDTH_STEP_PERCENT
from ..models.parsing.units import LINE_BYTES, NS_PER_SECOND
from ..models.platform import Platform
from ..models.tenant import PageSize
from ..traces.workload import Mapping

_PAGE_SIZES = {
    "4K": _native.PageSize.small,
    "thp": _native.PageSize.transparent,
    "2M": _native.PageSize.huge,
    "1G": _native.PageSize.giant,
}


def geometry_of(platform: Platform) -> _native.Geometry:
    return _native.Geometry(
        l2_sets=platform.l2.sets,
        l2_ways=platform.l2.ways,
        slices=platform.llc.slices,
        slice_sets=platform.llc.sets,
        llc_ways=platform.llc.ways,
        inclusive=platform.llc.inclusive,
        replacement=platform.llc.replacement,
        bimodal_device_fills=platform.ddio.bimodal,
        consumed_io_ways=platform.ddio.consumed_mask.bits,
        kept_io_share=platform.ddio.kept_share,
        borrowed_io_ways=platform.ddio.borrowed_mask.bits,
        replicates=platform.l3_domains > 1,
    )


def timing_of(platform: Platform) -> _native.Timing:
    core, memory = platform.core, platform.memory
    return _native.Timing(
        cycles_per_ns=platform.clock_hz / 1e9,
        cycles_per_instruction=core.cycles_per_instruction,
        l2_cycles=platform.l2.latency_cycles,
        llc_cycles=platform.llc_hit_cycles,
        peer_l2_cycles=platform.in_core_cycles(platform.llc.peer_latency_cycles),
        hidden_cycles=core.hidden_cycles,
        other_socket_ns=memory.other_socket_latency,
        reads_in_flight=core.reads_in_flight,
        prefetches_in_flight=core.prefetches_in_flight or core.reads_in_flight,
        misprediction_cycles=core.misprediction_cycles,
        tlb_refill_cycles=platform.tlb.refill_cycles,
        walk_cycles=platform.tlb.walk_cycles,
        loaded_latency=[(rate / 1e9, latency_ns) for rate, latency_ns in memory.loaded_latency],
        pause_gap_ns=core.pause_every,
        pause_ns=core.pause,
        send_packet_ns=platform.nic.packet,
        send_line_ns=LINE_BYTES * NS_PER_SECOND / platform.nic.queue_bytes_per_second,
        domains_per_memory=platform.l3_domains,
    )


def mba_delay_ns(platform: Platform, percent: int) -> float:
    memory = platform.memory
    return memory.mba_delay * (*memory.mba_steps, 0)[percent // BANDWIDTH_STEP_PERCENT - 1]


def frames_of(
    key: int,
    region: int,
    pages: PageSize,
    mapping: Mapping,
    colours: Sequence[int] = (),
    colour_count: int = 1,
) -> _native.Frames:
    page_size = _native.PageSize.physical if mapping.physical else _PAGE_SIZES[pages]
    return _native.Frames(
        key_for(key, "frames", region), page_size, mapping.size_bytes, colours, colour_count
    )
