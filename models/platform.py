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
    """Of each core's L2."""
    ways: Ways
    """Its associativity."""
    latency_cycles: Cycles = Field(14, alias="latency")
    """Of a hit, in cycles."""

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
    """The slices of one LLC."""
    sets: Annotated[Count, within(64, 16384)] = 2048
    """The sets in each slice."""
    ways: Ways
    """Its associativity, which is the width of a mask."""
    inclusive: bool = False
    """Whether it holds a copy of every line in an L2, as on Broadwell."""
    replacement: Annotated[str, any_case(*REPLACEMENT_RULES)] = "srrip"
    """The rule that chooses which line to evict."""
    latency_cycles: Cycles = Field(70, alias="latency")
    """Of a hit, in cycles, on average over the slices."""
    peer_latency_cycles: Cycles = Field(110, alias="peer_latency")
    """Of a line that comes from another core's L2, in cycles."""
    hash_file: ExistingFile | None = Field(None, alias="hash")
    """A `BaseSequence_X.tbl` file with the measured slice hash."""
    nodes: Annotated[Count, within(1, 6)] = added_key(1)
    """The nodes of sub-NUMA clustering."""
    node_starts: tuple[Count, ...] = added_key(())
    """Each node's first CPU, if they differ in size. A node has the cores up to the next one's."""
    least_ways: Ways = added_key(1)
    """The fewest ways that a mask may have."""
    sparse_masks: bool = added_key(False)
    """Whether a mask may have holes."""
    clock_hz: Clock | None = added_key(None, alias="clock")
    """Its own clock, at which the latencies hold. By default it follows the cores'."""
    hop_cycles: Cycles = added_key(4, alias="hop")
    """The cycles to a neighbouring slice and back."""

    @property
    def node_slices(self) -> int:
        return self.slices // self.nodes

    @model_validator(mode="after")
    def _has_whole_sets(self) -> Self:
        if self.sets.bit_count() != 1:
            raise BadKey("sets", "must be a power of two")
        if self.least_ways > self.ways:
            raise BadKey("least_ways", f"allowed: 1 to {self.ways}")
        if self.slices % self.nodes:
            raise BadKey("nodes", f"must divide the {self.slices} slices evenly")
        return self


class Ddio(Settings):
    kind: Annotated[IoCaching, any_case(*get_args(IoCaching))] = added_key("ddio")
    """How devices write into the LLC. AMD's `io_alloc` is off until it is given a mask, and has no
    counters. With `none`, the other keys have no effect."""
    mask: WayMask | None = None
    """The ways that devices fill at boot. By default, the top two."""
    bimodal: bool = True
    """Whether most lines that devices fill are marked as the next to be evicted."""
    consumed_mask: WayMask = WayMask(0)
    """The ways to which a core's read moves a line that a device wrote."""
    kept_share: Share = Field(0, alias="kept")
    """The share of such reads that leave the line where it is."""
    borrowed_mask: WayMask = added_key(WayMask(0))
    """Ways that devices may also fill, where they hold no core's line."""


class Nic(Settings):
    """How fast one queue sends. By default twice what was measured over PCIe 3."""

    queue_bytes_per_second: Annotated[BytesPerSecond, within(1e6, 1e13, "1MB/s to 10000GB/s")] = (
        Field(28e9, alias="queue_rate")
    )
    """Bytes a second."""
    packet: Duration = Duration("12ns")
    """The time that each packet takes on top of that."""


# From Linux's resctrl self-tests on Skylake (Dave Martin) and, from 50 % on, on a Gold 6254.
_MBA_STEPS = 1, 0.667, 0.5, 0.325, 0.267, 0.264, 0.215, 0.215, 0.215


class Memory(Settings):
    loaded_latency: tuple[tuple[BytesPerSecond, Duration], ...] = (
        (0, Duration("90ns")),
        (100e9, Duration("170ns")),
    )
    """Points of `[traffic, latency]`. The last one is the peak."""
    other_socket_latency: Duration = Duration("140ns")
    """Of memory on another socket."""
    mba_delay: Duration = Duration("30ns")
    """The time between a core's requests at an MBA setting of 10%."""
    mba_steps: tuple[Share, ...] = added_key(_MBA_STEPS)
    """The share of that delay at each setting from 10% to 90%."""
    mba_per_thread: bool = added_key(False)
    """Whether resctrl's `thread_throttle_mode` is `per-thread`. If not, a core's hyperthreads both
    get the stricter of their settings."""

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
    """With no stalls."""
    hidden_cycles: Cycles = 60
    """The part of each latency that out-of-order execution hides."""
    reads_in_flight: Annotated[float, within(1, 256)] = 12
    """The most misses that a core can wait for at once."""
    prefetches_in_flight: Annotated[float, within(1, 256)] | None = None
    """The same for a stream from memory. By default, as many."""
    pause_every: Annotated[Duration, within(1000, 10**15, "1us or more")] = Duration("1ms")
    """The mean time between the random pauses of a core that serves a queue."""
    pause: Duration = Duration("3us")
    """The mean length of one."""
    window_instructions: Annotated[Count, within(1, 4096)] = added_key(224, alias="window")
    """The instructions that a core can have in flight."""
    misprediction_cycles: Cycles = added_key(15, alias="misprediction")
    """The cycles that a mispredicted branch costs."""
    sibling_speed: Annotated[Share, within(0.5, 1, "50% to 100%")] = added_key(0.65)
    """The share of its speed that a thread keeps beside a busy hyperthread."""


class Tlb(Settings):
    """The entries of the first and second TLB, for each page size. The defaults are Skylake's."""

    enabled: bool = True
    """Whether TLB misses are simulated."""
    small: TlbEntries = Field((64, 1536), alias="4K")
    """The entries for small pages."""
    huge: TlbEntries = Field((32, 1536), alias="2M")
    """The entries for 2 MiB pages."""
    giant: TlbEntries = Field((4, 16), alias="1G")
    """The entries for 1 GiB pages."""
    refill_cycles: Cycles = Field(7, alias="refill")
    """The cycles to refill the first TLB from the second."""
    walk_cycles: Cycles = Field(10, alias="walk")
    """The cycles of a page walk, besides reading the page table's entry."""


class Basis(Settings):
    """Which keys were measured, inferred from measurements, or fitted. The rest are assumed."""

    measured: tuple[str, ...] = ()
    """Keys that were measured or are published."""
    inferred: tuple[str, ...] = ()
    """Keys that were worked out from measurements."""
    fitted: tuple[str, ...] = ()
    """Keys that were fitted to measurements."""
    assumed: tuple[str, ...] = ()
    """Keys that are guesses, as are all that no list names."""

    @property
    def derived(self) -> tuple[str, ...]:
        return self.inferred + self.fitted


class Platform(Settings):
    format: Annotated[Count, within(1, 1, "1; a higher format needs a newer waylab")] = 1
    """The version of the file's format."""
    name: str = "custom"
    """What results call it."""
    vendor: Annotated[Vendor, any_case(*get_args(Vendor))] = added_key("intel")
    """Decides the unit of bandwidth limits, and what logged events mean."""
    sockets: Annotated[Count, within(1, 8)] = 1
    """The number of packages."""
    l3_domains: Annotated[Count, within(1, 32)] = added_key(1)
    """The L3s of one package, which divide its cores and share its memory."""
    cores: Annotated[Count, within(1, 256)]
    """The cores of one package."""
    threads: Annotated[Count, within(1, 2)] = 2
    """The hyperthreads of one core."""
    cpus: tuple[tuple[tuple[Count, ...], ...], ...] | None = None
    """Each core's CPU numbers, by L3, if they are not in Linux's usual order."""
    clock_hz: Clock = Field(alias="clock")
    """The cores' clock."""
    l2: L2
    """The private caches."""
    llc: Llc
    """The last-level cache."""
    classes: Annotated[Count, within(1, 256)] = 16
    """The cache's classes of service."""
    classes_with_mba: Annotated[Count, within(0, 256)] = 8
    """MBA's classes, or 0 without MBA. As in Linux, the lesser count holds."""
    ddio: Ddio = Field(default_factory=Ddio)
    """What devices do in the LLC."""
    nic: Nic = Field(default_factory=Nic)
    """The network cards."""
    memory: Memory = Field(default_factory=Memory)
    """The memory's timing."""
    core: Core = Field(default_factory=Core)
    """The cores' timing."""
    tlb: Tlb = added_key(Tlb())
    """The TLBs."""
    basis: Basis = Field(default_factory=Basis)
    """Where the values come from."""
    lacks: dict[Need, str] | None = None
    """What a saved machine does not offer, and why."""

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
        for cores in self.limits().cores if self.llc.node_starts else ():
            starts = [core[0] in self.llc.node_starts for core in cores]
            if not starts[0] or sum(starts) > self.llc.nodes:
                needs = f"each L3's first CPU, and up to {self.llc.nodes} for each"
                raise BadKey("llc", f"node_starts needs {needs}")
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
        mask = None if self.ddio.kind == "none" else self.ddio.mask  # which a preset may have set
        ddio = mask or WayMask.span(self.llc.ways - ddio_ways, ddio_ways)
        # Linux gives the least of all resources' classes, whether MBA is used or not.
        classes = min(self.classes_with_mba or self.classes, self.classes)
        return Limits(
            ways=self.llc.ways,
            way_bytes=self.llc.node_slices * self.llc.sets * LINE_BYTES,
            classes=classes,
            classes_with_mba=min(self.classes_with_mba, classes),
            default_ddio=ddio,
            consumed_mask=self.ddio.consumed_mask if ddio else WayMask(0),
            least_ddio_ways=min(2, ddio.ways),
            adjustable_ddio=self.ddio.kind != "none",
            ddio_takes_class=self.ddio.kind == "io_alloc",
            sparse_masks=self.llc.sparse_masks,
            absolute_bandwidth=self.vendor == "amd",
            inclusive=self.llc.inclusive,
            nodes=self.llc.nodes,
            node_starts=self.llc.node_starts,
            least_ways=self.llc.least_ways,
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
