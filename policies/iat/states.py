"""IAT's transitions. Numbers are the paper's edge labels; docs/iat.md explains the letters."""

from dataclasses import dataclass

from ..transitions import StateMachine, Transition

LOW_KEEP = "Low Keep"
IO_DEMAND = "I/O Demand"
HIGH_KEEP = "High Keep"
CORE_DEMAND = "Core Demand"
RECLAIM = "Reclaim"

WHY_STAY = {
    LOW_KEEP: "DDIO misses are low, and no way is left to reclaim",
    IO_DEMAND: "DDIO misses are still high",
    HIGH_KEEP: "DDIO misses are still high, and it may not grow",
    CORE_DEMAND: "an I/O tenant can still use a way",
    RECLAIM: "demand has not come back",
}


@dataclass(frozen=True, kw_only=True)
class Facts:
    """One socket's interval against the last. A trend is 1 for up, -1 for down, or 0."""

    state: str
    sampled: bool  # DDIO's counters are there
    high: bool  # DDIO's misses are above the low-miss threshold
    misses: int
    hits: int
    traffic: int
    io_references: int
    references_per_write: int
    at_most: bool  # DDIO may not grow
    at_least: bool  # DDIO may not shrink
    just_reclaimed: bool  # from DDIO
    io_wants_more: bool
    io_wants_fewer: bool
    ipc_moved: bool
    llc_moved: bool
    io_or_sharer_moved: bool  # the LLC counts of a tenant that does I/O or overlaps DDIO
    bystander_moved: bool  # the IPC and LLC counts of a tenant that does neither
    shuffle_would_help: bool
    first: bool

    @property
    def ddio_moved(self) -> bool:
        return bool(self.first or self.hits or self.misses)

    @property
    def nothing_to_reclaim(self) -> bool:
        return self.at_least and not self.io_wants_fewer

    @property
    def resting(self) -> bool:
        """Nothing is left to do about I/O, and DDIO's counts held still."""
        low = self.state == LOW_KEEP and not self.high and self.nothing_to_reclaim
        high = self.state == HIGH_KEEP and self.high and self.at_most
        return (low or high) and not (self.io_wants_more or self.ddio_moved)

    @property
    def cores_press(self) -> bool:
        """Larger packets also cost DDIO hits, but they add no references for each line written."""
        return self.high and self.hits < 0 < self.references_per_write


def _relieved(f: Facts) -> bool:
    return not f.high or (f.misses < 0 and f.traffic < 0)


def _crowded_out(f: Facts) -> bool:
    return f.cores_press and f.misses >= 0


def _starved(f: Facts) -> bool:
    return f.io_wants_more


_PRESS = "DDIO hits fell while I/O tenants made more LLC references for each DDIO write"
_RELIEVED = "DDIO misses are low, or fell with DDIO traffic"
_CROWDED_OUT = f"DDIO misses did not fall, and {_PRESS}"
_STARVED = "an I/O tenant's IPC fell while its miss rate rose"

# fmt: off
MACHINE: StateMachine[Facts] = StateMachine(
    LOW_KEEP,
    Transition("no-sample", None, None, "DDIO's counters are missing", lambda f: not f.sampled),
    Transition("stable", None, None, "at rest, and nothing moved",
               lambda f: f.resting and not (f.ipc_moved or f.llc_moved)),
    Transition("ipc-only", None, None, "at rest, and only IPC moved",
               lambda f: f.resting and not f.llc_moved),
    Transition("core-only", None, None, "at rest, and only tenants apart from I/O and DDIO moved",
               lambda f: f.resting and f.bystander_moved and not f.io_or_sharer_moved),
    Transition("shuffle-first", None, None,
               "a tenant on DDIO's ways moved with DDIO's counts, and another should be there",
               lambda f: f.shuffle_would_help),

    Transition("3", LOW_KEEP, CORE_DEMAND,
               f"DDIO misses are high, LLC references rose, and {_PRESS}",
               lambda f: f.cores_press and f.io_references > 0),
    Transition("a", LOW_KEEP, CORE_DEMAND, _STARVED, _starved),
    Transition("1", LOW_KEEP, IO_DEMAND, "DDIO misses are high", lambda f: f.high),
    Transition("d", LOW_KEEP, RECLAIM, "DDIO or an I/O tenant has a way to spare",
               lambda f: not f.nothing_to_reclaim),

    Transition("8", CORE_DEMAND, RECLAIM,
               "DDIO misses fell, or are low with no I/O tenant left to grow",
               lambda f: f.misses < 0 or not (f.high or f.io_wants_more)),
    Transition("4", CORE_DEMAND, IO_DEMAND,
               "DDIO misses are high, and rose with no fall in hits or no I/O tenant can grow",
               lambda f: f.high and ((f.misses > 0 and f.hits >= 0) or not f.io_wants_more)),

    Transition("6", IO_DEMAND, RECLAIM, _RELIEVED, _relieved),
    Transition("7", IO_DEMAND, CORE_DEMAND, _CROWDED_OUT, _crowded_out),
    Transition("10", IO_DEMAND, HIGH_KEEP, "DDIO misses are still high, and it may not grow",
               lambda f: f.at_most),

    Transition("11", HIGH_KEEP, RECLAIM, _RELIEVED, _relieved),
    Transition("12", HIGH_KEEP, CORE_DEMAND, _CROWDED_OUT, _crowded_out),
    Transition("b", HIGH_KEEP, CORE_DEMAND, _STARVED, _starved),
    Transition("e", HIGH_KEEP, IO_DEMAND, "something else has narrowed DDIO",
               lambda f: not f.at_most),

    Transition("9", RECLAIM, CORE_DEMAND, f"DDIO misses are high and rose, and {_PRESS}",
               lambda f: f.cores_press and f.misses > 0 and not f.just_reclaimed),
    Transition("c", RECLAIM, CORE_DEMAND, _STARVED, _starved),
    Transition("5", RECLAIM, IO_DEMAND, "DDIO misses are high, and not falling",
               lambda f: f.high and f.misses >= 0),
    Transition("2", RECLAIM, LOW_KEEP, "DDIO misses did not rise, and no way is left to reclaim",
               lambda f: f.misses <= 0 and f.nothing_to_reclaim),
)
# fmt: on
