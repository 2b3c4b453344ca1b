"""The kernel against the plain model, access for access."""

from collections import Counter
from random import Random

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from reference_model import EVENTS, Machine, Requester, counted

from waylab.models import _native

CORE_OPERATIONS = {
    "load": 40,
    "store": 20,
    "prefetch": 3,
    "flush": 2,
    "non_temporal_store": 2,
    "private_flush": 0.3,
}
THREADS = 0, 0, 1, 2  # their cores: the first two are hyperthreads
STEPS = 400


@st.composite
def geometries(draw):
    ways = draw(st.sampled_from([1, 2, 3, 4, 11, 12, 13, 20]))
    return {
        "l2_sets": draw(st.sampled_from([1, 2])),
        "l2_ways": draw(st.sampled_from([1, 2, 4, 16, 20])),
        "slices": draw(st.integers(1, 3)),
        "slice_sets": 2,
        "llc_ways": ways,
        "inclusive": draw(st.booleans()),
        "replacement": draw(st.sampled_from(["srrip", *_native.REPLACEMENT_RULES])),
        "bimodal_device_fills": draw(st.booleans()),
        "consumed_io_ways": draw(st.sampled_from([0, 3])) % 2**ways,
        "borrowed_io_ways": draw(st.sampled_from([0, 2])) % 2**ways,
        "replicates": draw(st.booleans()),
        "kept_io_share": draw(st.sampled_from([0, 0.25, 1])),
    }


class Both:
    """Does everything to the kernel and to the model."""

    def __init__(self, geometry, sockets, chance):
        self.kernel = _native.Hierarchy(_native.Geometry(**geometry), sockets, 7)
        self.model = Machine(geometry, sockets, 7)
        self.chance, self.ways = chance, geometry["llc_ways"]
        self.homes = geometry["slices"] * geometry["slice_sets"]
        self.tags = chance.randint(2, geometry["llc_ways"] + geometry["l2_ways"])
        self.references = Counter()
        self.requesters = []
        for socket in range(sockets):
            for core in *THREADS, None:
                ids = (len(self.requesters),) * 2
                native = (
                    self.kernel.device(socket, *ids)
                    if core is None
                    else self.kernel.thread(socket, core, *ids)
                )
                plain = Requester(self.model.sockets[socket], core, ids[0], 2**self.ways - 1)
                self.requesters.append((socket, native, plain))

    def step(self):
        socket, native, plain = self.chance.choice(self.requesters)
        luck = self.chance.random()
        if luck < 0.03:
            self.change_mask(socket, plain)
        elif plain.core is None:
            self.perform(native, plain, "dma_write" if luck < 0.7 else "dma_read", shared=True)
        elif luck < 0.08:
            self.perform_run(native, plain)
        else:
            (name,) = self.chance.choices(list(CORE_OPERATIONS), CORE_OPERATIONS.values())
            self.perform(native, plain, name, shared=luck < 0.6)

    def change_mask(self, socket, plain):
        first = self.chance.randrange(self.ways)
        plain.mask = 2 ** self.chance.randint(first + 1, self.ways) - 2**first
        if plain.core is None and self.chance.random() < 0.2:
            plain.mask = 0
        self.kernel.set_mask(socket, plain.owner, plain.mask)

    def line(self, plain, shared):
        tag = self.chance.randint(1, self.tags * self.homes)
        return tag + (0 if shared else 1000 * (plain.owner + 1)), tag % self.homes

    def perform(self, native, plain, name, shared):
        line = self.line(plain, shared)
        source = self.kernel.perform(native, _native.Operation.__members__[name], *line, shared)
        assert source.name == getattr(self.model, name)(plain, line)
        self.references[plain.owner] += (
            name in ("load", "store", "prefetch") and source.name != "l2"
        )

    def perform_run(self, native, plain):
        """Through the fast path that streams take."""
        shared = self.chance.random() < 0.5
        run = [
            (*self.line(plain, shared), self.chance.random() < 0.3)
            for _ in range(self.chance.randint(1, 60))
        ]
        sources = [source.name for source in _native.access_all(self.kernel, native, run, shared)]
        assert sources == [self.model.load(plain, (tag, home), write) for tag, home, write in run]
        self.references[plain.owner] += len(run) - sources.count("l2")

    def assert_same_counts(self):
        for _, native, plain in self.requesters:
            assert counted(native) == {name: plain.events[name] for name in EVENTS}
            assert +Counter(dict(enumerate(native.evicted_by_owner))) == plain.evicted
            assert (
                plain.events["llc_hits"] + plain.events["llc_misses"]
                == self.references[plain.owner]
            )
        for index, socket in enumerate(self.model.sockets):
            here = [native.slice_events for at, native, _ in self.requesters if at == index]
            for each, events in enumerate(np.sum(here, axis=(0, 2)).tolist()):
                assert events == [socket.slice_events[each][name] for name in EVENTS[:6]]

    def assert_same_contents(self):
        for index, socket in enumerate(self.model.sockets):
            assert set(self.kernel.llc_contents(index)) == {
                (home, way, entry.line[0], entry.owner, entry.dirty)
                for home, ways in socket.llc.sets.items()
                for way, entry in enumerate(ways)
                if entry
            }
            assert {
                (core, (tag, home), owner, dirty)
                for core in THREADS
                for home, _, tag, owner, dirty in self.kernel.l2_contents(index, core)
            } == {
                (core, entry.line, entry.owner, entry.dirty)
                for (core, _), lines in socket.l2s.items()
                for entry in lines.values()
            }


@settings(max_examples=120)
@given(geometries(), st.integers(1, 3), st.integers(0, 2**32))
def test_the_kernel_agrees_with_the_model(each_instruction_set, geometry, sockets, seed):
    both = Both(geometry, sockets, Random(seed))
    for _ in range(STEPS):
        both.step()
    both.assert_same_counts()
    both.assert_same_contents()
