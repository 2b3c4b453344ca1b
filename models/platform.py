"""A server's caches, memory and timing."""

from itertools import pairwise
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from ._native import REPLACEMENT_RULES
from .decision import Need
from .limits import Limits
from .mask import WayMask
from .parsing.settings import BadKey, ExistingFile, Settings, added_key, any_case, within
from .parsing.units import (
    LINE_BYTES,
    SMALL_PAGE_BYTES,
    Bytes,
    BytesPerSecond,
    Count,
    Duration,
    Hertz,
    Share,
)

Vendor = Literal["intel", "amd", "arm"]
IoCaching = Literal["ddio", "io_alloc", "none"]
Cycles = Annotated[float, within(0, 10_000)]
Clock = Annotated[Hertz, within(1e8, 1e10, "100MHz to 10GHz")]
TlbEntries = tuple[Annotated[Count, within(1, 2**20)], Annotated[Count, within(1, 2**20)]]
Ways = Annotated[Count, within(1, 20)]


class L2(Settings):
    size_bytes: Bytes = Field(alias="size")
    ways: Ways
    latency_cycles: Cycles = Field(14, alias="latency")

    @property
    def sets(self) -> int:
        return self.size_bytes // (self.ways * LINE_BYTES)

    @model_validator(mode="after")
    def _has_whole_sets(self) -> Self:
        whole = self.sets * self.ways * LINE_BYTES == self.size_bytes
        if not whole or self.sets < 64 or self.sets.bit_count() != 1:
            raise BadKey("size", "size / (ways x 64 B) must be a power of two, 64 or more")
        return self


class Llc(Settings):
    slices: Annotated[Count, within(1, 256)]
    sets: Annotated[Count, within(64, 16384)] = 2048
    ways: Ways
    inclusive: bool = False
    replacement: Annotated[str, any_case(*REPLACEMENT_RULES)] = "srrip"
    latency_cycles: Cycles = Field(70, alias="latency")
    peer_latency_cycles: Cycles = Field(110, alias="peer_latency")
    hash_file: ExistingFile | None = Field(None, alias="hash")
    nodes: Annotated[Count, within(1, 6)] = added_key(1)  # of sub-NUMA clustering
    sparse_masks: bool = added_key(False)
    # Its latencies are those with the cores at this clock. None: it runs at the cores' clock.
    clock_hz: Clock | None = added_key(None, alias="clock")
    hop_cycles: Cycles = added_key(4, alias="hop")  # there and back, between neighbouring slices

    @property
    def node_slices(self) -> int:
        return self.slices // self.nodes

    @model_validator(mode="after")
    def _has_whole_sets(self) -> Self:
        if self.sets.bit_count() != 1:
            raise BadKey("sets", "must be a power of two")
        if self.slices % self.nodes:
            raise BadKey("nodes", f"must divide the {self.slices} slices evenly")
        return self


class Ddio(Settings):
    # AMD's io_alloc is off until it is given a mask, and has no counters.
    kind: Annotated[IoCaching, any_case(*get_args(IoCaching))] = added_key("ddio")
    mask: WayMask | None = None  # the top two ways if not given
    bimodal: bool = True  # device fills are inserted as the next to go
    consumed_mask: WayMask = WayMask(0)  # where a core's read moves a line that a device wrote
    kept_share: Share = Field(0, alias="kept")  # of uses of such lines, which leave them in place
    borrowed_mask: WayMask = added_key(WayMask(0))  # devices fill these too, where no core does


class Nic(Settings):
    """How fast one queue sends. By default twice what was measured over PCIe 3."""

    queue_bytes_per_second: Annotated[BytesPerSecond, within(1e6, 1e13, "1MB/s to 10000GB/s")] = (
        Field(28e9, alias="queue_rate")
    )
    packet: Duration = Duration("12ns")  # on top, for each


# From Linux's resctrl self-tests on Skylake (Dave Martin) and, from 50 % on, on a Gold 6254.
_MBA_STEPS = 1, 0.667, 0.5, 0.325, 0.267, 0.264, 0.215, 0.215, 0.215


class Memory(Settings):
    loaded_latency: tuple[tuple[BytesPerSecond, Duration], ...] = (
        (0, Duration("90ns")),
        (100e9, Duration("170ns")),
    )
    other_socket_latency: Duration = Duration("140ns")
    mba_delay: Duration = Duration("30ns")  # between a core's requests at 10 %
    mba_steps: tuple[Share, ...] = added_key(_MBA_STEPS)  # of that delay, at 10 % to 90 %

    @model_validator(mode="after")
    def _rises(self) -> Self:
        curve = self.loaded_latency
        rises = all(low[0] < high[0] and low[1] <= high[1] for low, high in pairwise(curve))
        if len(curve) < 2 or not rises or curve[0][0] < 0 or not curve[0][1]:
            raise BadKey("loaded_latency", "needs two or more [traffic, latency] points that rise")
        steps = self.mba_steps
        if len(steps) != len(_MBA_STEPS) or any(low < high for low, high in pairwise(steps)):
            raise BadKey("mba_steps", "needs nine shares that do not rise, for 10% to 90%")
        return self


class Core(Settings):
    cycles_per_instruction: Annotated[float, within(0.05, 100)] = 0.5
    hidden_cycles: Cycles = 60  # of each latency, by out-of-order execution
    reads_in_flight: Annotated[float, within(1, 256)] = 12
    # Of a stream from memory. None: as many as reads.
    prefetches_in_flight: Annotated[float, within(1, 256)] | None = None
    pause_every: Annotated[Duration, within(1000, 10**15, "1us or more")] = Duration("1ms")
    pause: Duration = Duration("3us")
    window_instructions: Annotated[Count, within(1, 4096)] = added_key(224, alias="window")
    misprediction_cycles: Cycles = added_key(15, alias="misprediction")
    # What a busy hyperthread leaves its compute-bound sibling, as a share of its speed alone.
    sibling_speed: Annotated[Share, within(0.5, 1, "50% to 100%")] = added_key(0.65)


class Tlb(Settings):
    """The entries of the first and second TLB, for each page size. The defaults are Skylake's."""

    enabled: bool = True
    small: TlbEntries = Field((64, 1536), alias="4K")
    huge: TlbEntries = Field((32, 1536), alias="2M")
    giant: TlbEntries = Field((4, 16), alias="1G")
    refill_cycles: Cycles = Field(7, alias="refill")  # of the first from the second
    walk_cycles: Cycles = Field(10, alias="walk")  # beside the read of the page table's entry


class Basis(Settings):
    """Which keys were measured, inferred from measurements, or fitted. The rest are assumed."""

    measured: tuple[str, ...] = ()
    inferred: tuple[str, ...] = ()
    fitted: tuple[str, ...] = ()
    assumed: tuple[str, ...] = ()

    @property
    def derived(self) -> tuple[str, ...]:
        return self.inferred + self.fitted


class Platform(Settings):
    format: Annotated[Count, within(1, 1, "1; a higher format needs a newer waylab")] = 1
    name: str = "custom"
    vendor: Annotated[Vendor, any_case(*get_args(Vendor))] = added_key("intel")
    sockets: Annotated[Count, within(1, 8)] = 1
    l3_domains: Annotated[Count, within(1, 32)] = added_key(1)  # in a socket; they share its memory
    cores: Annotated[Count, within(1, 256)]  # in a socket
    threads: Annotated[Count, within(1, 2)] = 2
    # By L3 domain and core, for a machine that numbers its CPUs otherwise than `limits` does.
    cpus: tuple[tuple[tuple[Count, ...], ...], ...] | None = None
    clock_hz: Clock = Field(alias="clock")
    l2: L2
    llc: Llc
    classes: Annotated[Count, within(1, 256)] = 16
    classes_with_mba: Annotated[Count, within(0, 256)] = 8
    ddio: Ddio = Field(default_factory=Ddio)
    nic: Nic = Field(default_factory=Nic)
    memory: Memory = Field(default_factory=Memory)
    core: Core = Field(default_factory=Core)
    tlb: Tlb = added_key(Tlb())
    basis: Basis = Field(default_factory=Basis)
    lacks: dict[Need, str] | None = None  # what the real machine does not offer, and why

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if self.cores % self.l3_domains:
            raise BadKey("l3_domains", f"must divide the {self.cores} cores evenly")
        if self.cpus and not (
            len(self.cpus) == self.domains
            and all(0 < len(cores) <= self.domain_cores and all(cores) for cores in self.cpus)
        ):
            raise BadKey(
                "cpus", f"needs, for each L3, up to {self.domain_cores} lists of a core's CPUs"
            )
        if self.l2.sets > self.llc.sets:
            raise BadKey("l2", f"has {self.l2.sets} sets; at most a slice's {self.llc.sets}")
        for key in "mask", "consumed_mask", "borrowed_mask":
            if (mask := getattr(self.ddio, key)) and mask.last >= self.llc.ways:
                raise BadKey("ddio", f"{key} {mask} is wider than the LLC's {self.llc.ways} ways")
        return self

    @property
    def domains(self) -> int:
        """The machine's L3 domains, which scenarios and policies call sockets."""
        return self.sockets * self.l3_domains

    @property
    def domain_cores(self) -> int:
        return self.cores // self.l3_domains

    @property
    def llc_hit_cycles(self) -> float:
        """In the cores' cycles, on average over the slices."""
        return self.in_core_cycles(self.llc.latency_cycles)

    @property
    def llc_cycle(self) -> float:
        """In the cores' cycles."""
        return self.clock_hz / (self.llc.clock_hz or self.clock_hz)

    def in_core_cycles(self, llc_cycles: float) -> float:
        """Of the way to the LLC, the part up to L2 follows the cores' clock."""
        return llc_cycles + max(llc_cycles - self.l2.latency_cycles, 0) * (self.llc_cycle - 1)

    @property
    def page_colours(self) -> int:
        """Small pages of different colours share none of the LLC's sets."""
        return self.llc.sets * LINE_BYTES // SMALL_PAGE_BYTES

    @property
    def offers(self) -> frozenset[Need]:
        """What such hardware can count and control."""
        has = {
            Need.DDIO_COUNTERS: self.ddio.kind == "ddio",
            Need.DDIO_MASK: self.ddio.kind != "none",
            Need.BANDWIDTH: self.vendor != "amd",  # policies give percentages
        }
        return frozenset(need for need in Need if has.get(need, True))

    def limits(self) -> Limits:
        """CPUs are numbered as Linux does: every core's first thread, then every second one."""
        total = self.sockets * self.cores
        ddio_ways = min(2, self.llc.ways) if self.ddio.kind == "ddio" else 0
        ddio = self.ddio.mask or WayMask.span(self.llc.ways - ddio_ways, ddio_ways)
        # Linux gives the least of all resources' classes, whether MBA is used or not.
        classes = min(self.classes_with_mba or self.classes, self.classes)
        return Limits(
            ways=self.llc.ways,
            way_bytes=self.llc.node_slices * self.llc.sets * LINE_BYTES,
            classes=classes,
            classes_with_mba=min(self.classes_with_mba, classes),
            default_ddio=ddio,
            least_ddio_ways=min(2, ddio.ways),
            adjustable_ddio=self.ddio.kind != "none",
            ddio_takes_class=self.ddio.kind == "io_alloc",
            sparse_masks=self.llc.sparse_masks,
            absolute_bandwidth=self.vendor == "amd",
            sockets=self.domains,
            domains_per_socket=self.l3_domains,
            cores=self.cpus
            or tuple(
                tuple(
                    tuple(range(first + core, total * self.threads, total))
                    for core in range(self.domain_cores)
                )
                for first in range(0, total, self.domain_cores)
            ),
        )
