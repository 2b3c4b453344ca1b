"""The performance events of each generation, from Intel's and Linux's tables, PCM and pqos."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ....models.parsing.units import LINE_BYTES
from .kernel import Kernel
from .topology import Topology

UNITS = "/sys/bus/event_source/devices"
HARDWARE, SOFTWARE, CACHE, RAW = 0, 1, 3, 4


@dataclass(frozen=True)
class Event:
    """Each count adds its weight to some of waylab's counters."""

    weights: Mapping[str, int]
    type: int = RAW  # an uncore unit's own takes its place
    config: int = 0
    terms: Mapping[str, int] = field(default_factory=dict)  # as a unit's `format` folder names them


Group = tuple[Event, ...]
"""Counted at the same moments, so that their ratios hold when counters are multiplexed."""


@dataclass(frozen=True)
class Uncore:
    units: str = ""  # uncore_UNITS_0, uncore_UNITS_1 and so on
    groups: tuple[Group, ...] = ()


@dataclass(frozen=True)
class Events:
    core: tuple[Group, ...]
    ddio: Uncore = Uncore()
    memory: Uncore = Uncore()
    # For the sanitizers.
    slice_requests: Uncore = Uncore()
    resteers: tuple[Group, ...] = ()

    @property
    def core_names(self) -> frozenset[str]:
        return frozenset(name for group in self.core for event in group for name in event.weights)


_PROGRESS = Event({"instructions": 1}, HARDWARE, 1), Event({"cycles": 1}, HARDWARE, 0)
_STALLS = Event({"stall_cycles": 1}, config=0x040004A3)
_MISS_STALLS = Event({"miss_stall_cycles": 1}, config=0x060006A3)
_LLC = Event({"llc_references": 1}, config=0x4F2E), Event({"llc_misses": 1}, config=0x412E)
_GENERIC_LLC = Event({"llc_references": 1}, HARDWARE, 2), Event({"llc_misses": 1}, HARDWARE, 3)
_ARM_LLC = Event({"llc_references": 1}, config=0x36), Event({"llc_misses": 1}, config=0x37)
# Loads' page walks. Skylake and Zen have no counter left for them, and sharing would blur the rest.
_WALKS = (Event({"tlb_misses": 1}, CACHE, 0x10003),)
_CORE_TO_BROADWELL = (*_PROGRESS, _STALLS), _LLC, _WALKS
_CORE = (*_PROGRESS, _STALLS, _MISS_STALLS), _LLC


def _tor_inserts(weights: Mapping[str, int], umask: int, **filters: int) -> Event:
    return Event(weights, terms={"event": 0x35, "umask": umask, **filters})


def _cbox(way: str, opcode: int, **filters: int) -> Group:
    """It counts all matches and the misses, so hits are the difference."""
    return (
        _tor_inserts({f"{way}_hits": 1}, 0x01, filter_opc=opcode, **filters),
        _tor_inserts({f"{way}_hits": -1, f"{way}_misses": 1}, 0x03, filter_opc=opcode, **filters),
    )


def _filtered_cha(way: str, **opcodes: int) -> Group:
    """A CHA has one filter, so the groups take turns."""
    filters = {"filter_rem": 1, "filter_loc": 1, "filter_nm": 1, "filter_not_nm": 1, **opcodes}
    return (
        _tor_inserts({f"{way}_hits": 1}, 0x14, **filters),
        _tor_inserts({f"{way}_misses": 1}, 0x24, **filters),
    )


def _extended_cha(way: str, *opcodes: int) -> Group:
    return tuple(
        _tor_inserts({f"{way}_{outcome}": 1}, opcode << 16 | umask)
        for opcode in opcodes
        for outcome, umask in (("hits", 0xFD04), ("misses", 0xFE04))
    )


def _cas_counts(events: tuple[int, ...], reads: int, writes: int) -> Uncore:
    group = tuple(
        Event({"memory_bytes": LINE_BYTES}, terms={"event": event, "umask": umask})
        for event in events
        for umask in (reads, writes)
    )
    return Uncore("imc", (group,))


_NOT_CORES = {"filter_tid": 0x3E, "tid_en": 1}
_CBOX = Uncore(
    "cbox",
    (
        _cbox("write", 0x1C8, **_NOT_CORES),
        _cbox("write", 0x180, **_NOT_CORES),
        _cbox("read", 0x19E),
    ),
)
_SKYLAKE_CHA = Uncore(
    "cha",
    (
        _filtered_cha("write", filter_opc0=0x248, filter_opc1=0x200),
        _filtered_cha("read", filter_opc0=0x21E),
    ),
)
_CHA = Uncore("cha", (_extended_cha("write", 0xCC43, 0xCD43), _extended_cha("read", 0xC8F3)))

_LOOKUPS = Event({"requests": 1}, terms={"event": 0x34, "umask": 0x11, "filter_state": 0x7F})
_BACLEARS = Event({"resteers": 1}, config=0x1FE6)

_HASWELL = Events(
    _CORE_TO_BROADWELL,
    _CBOX,
    _cas_counts((0x04,), 0x03, 0x0C),
    slice_requests=Uncore("cbox", ((_LOOKUPS,),)),
    resteers=((_BACLEARS,),),
)
_SKYLAKE = Events(_CORE, _SKYLAKE_CHA, _HASWELL.memory)
_SAPPHIRE_RAPIDS = Events((*_CORE, _WALKS), _CHA, _cas_counts((0x05,), 0xCF, 0xF0))
_GRANITE_RAPIDS = Events((*_CORE, _WALKS), _CHA, _cas_counts((0x05, 0x06), 0xCF, 0xF0))
_FOREST_MISS_STALLS = Event({"miss_stall_cycles": 1}, config=0x7834)


def _zen(far_fills: int) -> Events:
    """Demand fills by where they came from, and L2 prefetches that hit and that missed the L3."""
    hit, miss = {"llc_references": 1}, {"llc_references": 1, "llc_misses": 1}
    configs = (hit, 0x0243), (miss, far_fills << 8 | 0x43), (hit, 0xFF71), (miss, 0xFF72)
    return Events((_PROGRESS, tuple(Event(weights, config=each) for weights, each in configs)))


EVENTS: dict[str, Events] = {
    "Haswell": _HASWELL,
    "Broadwell": _HASWELL,
    "Skylake": _SKYLAKE,
    "Cascade Lake": _SKYLAKE,
    "Ice Lake": Events((*_CORE, _WALKS), _CHA, _cas_counts((0x04,), 0x0F, 0x30)),
    "Sapphire Rapids": _SAPPHIRE_RAPIDS,
    "Emerald Rapids": _SAPPHIRE_RAPIDS,
    "Granite Rapids": _GRANITE_RAPIDS,
    "Sierra Forest": replace(_GRANITE_RAPIDS, core=((*_PROGRESS, _FOREST_MISS_STALLS), _LLC)),
    "Clearwater Forest": replace(_GRANITE_RAPIDS, core=(_PROGRESS, _LLC)),
    "Zen 2": _zen(0x58),
    **dict.fromkeys(("Zen 3", "Zen 4", "Zen 5"), _zen(0x5C)),
}


def events_of(kernel: Kernel, topology: Topology) -> Events:
    """The kernel's generic cache events mean the L2 on AMD, and the L1 on Arm."""
    if topology.generation:
        return EVENTS[topology.generation]
    if topology.vendor == "intel":
        return Events((_PROGRESS, _GENERIC_LLC))
    pmus = (f"{UNITS}/{name}/events" for name in kernel.names(UNITS) if name.startswith("arm"))
    has_llc = any({"ll_cache_rd", "ll_cache_miss_rd"} <= {*kernel.names(each)} for each in pmus)
    return Events((_PROGRESS, _ARM_LLC) if has_llc else (_PROGRESS,))
