"""The rules of docs/model.md in plain Python: no snoop filter, no bit planes, no fast path.

A line is (tag, home), where home numbers its LLC set over all slices.
"""

from collections import Counter, OrderedDict, defaultdict
from dataclasses import dataclass, field

EVENTS = (
    "llc_hits",
    "llc_misses",
    "dma_write_hits",
    "dma_write_misses",
    "dma_read_hits",
    "dma_read_misses",
    "memory_reads",
    "memory_writes",
)


def counted(native):
    """What the kernel has counted for one of its requesters, by the names in EVENTS."""
    rows = [events for stripes in native.slice_events for events in stripes]
    totals = *map(sum, zip(*rows, strict=True)), native.memory_reads, native.memory_writes
    return dict(zip(EVENTS, totals, strict=True))


class SplitMix:
    def __init__(self, seed):
        self.state = seed

    def below(self, bound):
        value = self.state = (self.state + 0x9E3779B97F4A7C15) % 2**64
        value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        value = (value ^ value >> 27) * 0x94D049BB133111EB % 2**64
        return ((value ^ value >> 31) >> 32) * bound >> 32


@dataclass
class Entry:
    line: tuple
    owner: int
    dirty: bool
    from_device: bool = False
    age: int = 0
    last_used: int = 0


class Llc:
    def __init__(self, ways, replacement, seed):
        self.sets = defaultdict(lambda: [None] * ways)
        self.replacement = replacement
        self.random = SplitMix(seed)
        self.uses = 0
        self.duel_score = 0

    def find(self, line):
        return next((entry for entry in self.sets[line[1]] if entry and entry.line == line), None)

    def touch(self, entry):
        self.uses += 1
        entry.age, entry.last_used = 0, self.uses

    def remove(self, line):
        entry, ways = self.find(line), self.sets[line[1]]
        if entry:
            ways[ways.index(entry)] = None
        return entry

    def fill(self, entry, mask, bimodal):
        """Returns the entry that had to leave."""
        ways = self.sets[entry.line[1]]
        way = self.victim(ways, [way for way in range(len(ways)) if mask >> way & 1])
        evicted, ways[way] = ways[way], entry
        self.touch(entry)
        if self.replacement not in ("lru", "random"):
            bimodal |= self.inserts_bimodally(entry.line[1], bool(evicted))
            entry.age = 3 if bimodal and self.random.below(32) else 2
        return evicted

    def victim(self, ways, allowed):
        if empty := [way for way in allowed if not ways[way]]:
            return empty[0]
        if self.replacement == "lru":
            return min(allowed, key=lambda way: ways[way].last_used)
        if self.replacement == "random":
            return allowed[self.random.below(len(allowed))]
        while not (oldest := [way for way in allowed if ways[way].age == 3]):
            for way in allowed:
                ways[way].age += 1
        return oldest[0]

    def inserts_bimodally(self, home, has_evicted):
        if self.replacement != "duelling":
            return self.replacement == "bimodal"
        leads = {0: "srrip", 19: "bimodal"}.get(home * 0x9E3779B1 % 2**32 >> 27)
        self.duel_score += {"srrip": 1, "bimodal": -1, None: 0}[leads] * has_evicted
        return leads == "bimodal" if leads else self.duel_score > 0


class Socket:
    def __init__(self, geometry, seed):
        self.llc = Llc(geometry["llc_ways"], geometry["replacement"], seed)
        self.l2_sets = geometry["l2_sets"]
        self.l2s = defaultdict(OrderedDict)  # by (core, set): its lines, the oldest first
        self.slice_events = defaultdict(Counter)
        self.kept_io_due = 0

    def l2_set(self, core, line):
        return self.l2s[core, line[1] % self.l2_sets]

    def copies(self, line):
        return [lines[line] for _, lines in sorted(self.l2s.items()) if line in lines]

    def remove_copies(self, line, but=None):
        return [l2.pop(line) for l2 in self.l2s.values() if line in l2 and l2 is not but]

    def remove_everywhere(self, line):
        return [entry for entry in (*self.remove_copies(line), self.llc.remove(line)) if entry]


@dataclass
class Requester:
    socket: Socket
    core: int | None  # None for a device
    owner: int
    mask: int
    events: Counter = field(default_factory=Counter)
    evicted: Counter = field(default_factory=Counter)


class Machine:
    """Each operation returns where it found its line."""

    def __init__(self, geometry, sockets, seed):
        self.geometry = geometry
        self.inclusive = geometry["inclusive"]
        self.sockets = [Socket(geometry, seed + index) for index in range(sockets)]

    def load(self, who, line, write=False):
        l2, source = who.socket.l2_set(who.core, line), "l2"
        if line not in l2:
            source, dirty = self.fetch(who, line, write)
            self.count(who, line, "llc_hits" if source in ("llc", "peer_l2") else "llc_misses")
            l2[line] = Entry(line, who.owner, dirty)
        l2.move_to_end(line)
        if write:
            l2[line].dirty = True
            who.socket.remove_copies(line, but=l2)
            self.purge(line, but=who.socket)
        if len(l2) > self.geometry["l2_ways"]:
            self.retire(who, l2.popitem(last=False)[1])
        return source

    prefetch = load

    def store(self, who, line):
        return self.load(who, line, write=True)

    def flush(self, who, line):
        who.events["memory_writes"] += any(entry.dirty for entry in self.purge(line))
        return "memory"

    def non_temporal_store(self, who, line):
        self.purge(line)
        who.events["memory_writes"] += 1
        return "memory"

    def private_flush(self, who, _):
        own = (lines for (core, _), lines in who.socket.l2s.items() if core == who.core)
        for line in [line for lines in own for line in lines]:
            self.flush(who, line)
        return "memory"

    def dma_write(self, who, line):
        if not who.mask:
            self.count(who, line, "dma_write_misses")
            return self.non_temporal_store(who, line)
        copies, entry = who.socket.remove_copies(line), who.socket.llc.find(line)
        self.count(who, line, "dma_write_hits" if entry or copies else "dma_write_misses")
        self.purge(line, but=who.socket)
        if entry:
            who.socket.llc.touch(entry)
            entry.owner, entry.dirty, entry.from_device = who.owner, True, True
            return "llc"
        written = Entry(line, who.owner, dirty=True, from_device=True)
        held = dict(enumerate(who.socket.llc.sets[line[1]]))
        has_room = any(who.mask >> way & 1 and not each for way, each in held.items())
        free = sum(1 << way for way, each in held.items() if not each or each.from_device)
        mask = who.mask if has_room else who.mask | free & self.geometry["borrowed_io_ways"]
        self.fill(who, written, mask, self.geometry["bimodal_device_fills"])
        return "peer_l2" if copies else "memory"

    def dma_read(self, who, line):
        if who.socket.llc.find(line) or who.socket.copies(line):
            self.count(who, line, "dma_read_hits")
            return "llc" if who.socket.llc.find(line) else "peer_l2"
        self.count(who, line, "dma_read_misses")
        if any(socket.llc.find(line) or socket.copies(line) for socket in self.sockets):
            return "other_socket"
        who.events["memory_reads"] += 1
        return "memory"

    def fetch(self, who, line, write):
        """Also returns whether the line reaches L2 dirty."""
        if entry := who.socket.llc.find(line):
            return "llc", self.hit(who, entry, write)
        if who.socket.copies(line):
            return "peer_l2", False
        remote = [] if self.geometry.get("replicates") else self.purge(line)
        who.events["memory_reads"] += not remote
        if self.inclusive:
            self.fill(who, Entry(line, who.owner, False), who.mask)
        return "other_socket" if remote else "memory", any(entry.dirty for entry in remote)

    def hit(self, who, entry, write):
        if self.inclusive:
            who.socket.llc.touch(entry)
            return False
        consumes = entry.from_device and not write
        if entry.from_device:
            kept, who.socket.kept_io_due = divmod(
                who.socket.kept_io_due + self.geometry["kept_io_share"], 1
            )
            if kept:
                return False
        who.socket.llc.remove(entry.line)
        if consumes and (ways := self.geometry["consumed_io_ways"]):
            self.fill(who, Entry(entry.line, who.owner, entry.dirty), ways)
            return False
        return entry.dirty

    def retire(self, who, leaver):
        llc = who.socket.llc
        in_llc, copies = llc.find(leaver.line), who.socket.copies(leaver.line)
        if self.inclusive:
            in_llc.dirty |= leaver.dirty
        elif copies:
            copies[0].dirty |= leaver.dirty
        elif not (in_llc and in_llc.from_device):
            llc.remove(leaver.line)
            leaver.dirty |= bool(in_llc and in_llc.dirty)
            self.fill(who, leaver, who.mask)

    def fill(self, who, entry, mask, bimodal=False):
        if evicted := who.socket.llc.fill(entry, mask, bimodal):
            copies = who.socket.remove_copies(evicted.line) if self.inclusive else []
            who.events["memory_writes"] += any(each.dirty for each in (evicted, *copies))
            who.evicted[evicted.owner] += 1

    def purge(self, line, but=None):
        others = (socket for socket in self.sockets if socket is not but)
        return [entry for socket in others for entry in socket.remove_everywhere(line)]

    def count(self, who, line, event):
        who.events[event] += 1
        who.socket.slice_events[line[1] // self.geometry["slice_sets"]][event] += 1
