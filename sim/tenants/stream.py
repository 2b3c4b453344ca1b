"""A tenant whose cores each run a stream of accesses, as fast as they can."""

from math import inf
from statistics import mode

from ...models import _native
from ...models.keys import key_for
from ...models.parsing.units import NS_PER_SECOND
from ...models.sample import Sample
from ...traces.workload import StreamSetup, StreamWorkload, Workload
from .tenant import SimTenant

_Running = tuple[_native.Stream, _native.StreamCore]


class StreamTenant(SimTenant[StreamWorkload]):
    runs = StreamWorkload

    def __post_init__(self) -> None:
        super().__post_init__()
        self._running: list[_Running] = []
        self._copies = 1
        self._has_run = False
        # Recordings keep their place through moves and pauses: by core, and cores that share one.
        self._begun: dict[tuple[Workload, int, int], _Running] = {}

    def start(self) -> None:
        workload, engine = self.workload, self.context.engine
        mappings = workload.mappings(self.program.cores)
        self._copies, sharers = len(mappings), len(self.cores) // len(mappings)
        streams = [
            (region, stream)
            for copy, region in enumerate(self.map_memory())
            for stream in self._streams(copy, region, sharers, mappings[0].size_bytes)
        ]
        most_per_ns = (workload.demand_per_second or inf) / NS_PER_SECOND
        pace = workload.loads_in_flight, workload.own_stalls_per_instruction
        self._running = [
            (stream, _native.StreamCore(engine.world, port, region, stream, *pace))
            for port, (region, stream) in zip(self.cores, streams, strict=True)
        ]
        played = workload.model_copy(update={"demand_per_second": None})
        self._begun = {
            k: each for k, each in self._begun.items() if k[0] == played and self._has_run
        }
        for index, port in enumerate(self.cores):
            if (fresh := self._running[index])[0].passes >= 0:
                self._running[index] = self._begun.setdefault((played, index, sharers), fresh)
            _native.move_stream(self._running[index][1], engine.world, port)
            _native.set_demand(self._running[index][1], engine.world, most_per_ns)
            engine.add(self._running[index][1])

    def stop(self) -> None:
        for _, core in self._running:
            self.context.engine.remove(core)

    def elapse(self, time_ns: int) -> bool:
        self._has_run = True
        return super().elapse(time_ns)

    def amend(self, sample: Sample) -> Sample:
        """Time spent asleep counts against its rate too, and so does a thread's wait for the
        other threads of its recording."""
        has_threads = self.shares_lines and self._running[0][0].passes >= 0
        if not self.finished and (has_threads or self.workload.demand_per_second):
            return self._active_throughout(sample)
        if not (has_threads and self.cores):
            return super().amend(sample)
        world = self.context.engine.world
        idle_cycles = min(_native.cycles_since_end(core, world) for _, core in self._running)
        return self._active_throughout(sample, idle_cycles / self.context.platform.clock_hz)

    def slices_of(self, thread: int) -> tuple[int, ...]:
        """Each copy's memory is near its own core."""
        return self._slices_near(thread if self._copies > 1 else 0)

    @property
    def shares_lines(self) -> bool:
        return len(self._running) > self._copies

    @property
    def gap_instructions(self) -> float:
        sharers = len(self._running) // self._copies
        return self.workload.lap_instructions / sharers if sharers > 1 else inf

    @property
    def finished(self) -> bool:
        return bool(self._running) and all(core.finished for _, core in self._running)

    @property
    def passes(self) -> list[int]:
        playing = (stream.passes for stream, core in self._running if not core.finished)
        return [passes for passes in playing if passes >= 0 and self.cores]

    def _streams(
        self, copy: int, region: _native.Region, sharers: int, size_bytes: int
    ) -> list[_native.Stream]:
        def made_for(threads: int) -> list[_native.Stream]:
            key = key_for(self.program.key, copy)
            return self.workload.streams(region, sharers, key, self._setup(size_bytes, threads))

        by_core = self.threads_on_cores[copy * sharers :][:sharers]
        streams = made_for(usual := mode(by_core))
        # A recording's threads wait for each other, so they are made together.
        if len({*by_core}) == 1 or streams[0].passes >= 0:
            return streams
        (other,) = {*by_core} - {usual}
        choices = {usual: streams, other: made_for(other)}
        return [choices[threads][core] for core, threads in enumerate(by_core)]

    def _setup(self, size_bytes: int, threads: int) -> StreamSetup:
        platform = self.context.platform
        window = max(platform.core.window_instructions // threads, 1)
        overlap = window, platform.l2.sets * platform.l2.ways
        return StreamSetup(self.context.sampled, self.translation(size_bytes, threads), overlap)
