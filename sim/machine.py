"""The whole simulated server."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import Any

from ..models import Allocation
from ..models.platform import Platform
from ..models.sample import Sample
from .sampling.refinement import Change, Refiner
from .sampling.stepping import Shortcuts
from .sampling.tolerances import TOLERANCES
from .socket_group import SocketGroup
from .tenants.spec import Program


class _Abandoned(Exception):
    """Another socket has failed or been interrupted."""


class Machine:
    def __init__(
        self, platform: Platform, seed: int, programs: Sequence[Program], shortcuts: Shortcuts
    ) -> None:
        """`programs` are all that will ever run, since one set sample must suit them all."""
        everything, width = list(range(platform.domains)), platform.l3_domains
        by_memory = [everything[first : first + width] for first in everything[::width]]
        coupled = any(each.device and each.device[1] != each.tenant.socket for each in programs)
        self._refiners = []
        for sockets in [everything] if coupled else by_memory:
            here = dict.fromkeys(each for each in programs if each.tenant.socket in sockets)
            self._refiners.append(Refiner(platform, sockets, seed, list(here), shortcuts))
        self._by_socket = [each for each in self._refiners for _ in each.group.sockets]
        self._threads = ThreadPoolExecutor(len(self._refiners))

    def sampling(self) -> dict[str, Any]:
        """For the summary."""
        errors = [group.time.estimated_errors() for group in self._groups]
        return {
            "one_set_in": [each.group.one_set_in for each in self._by_socket],
            "estimated_error": {name: max(each[name] for each in errors) for name in TOLERANCES},
        }

    def slices(self) -> list[list[dict[str, int]]]:
        """For the summary: by L3 domain and slice."""
        return [domain for group in self._groups for domain in group.time.slices()]

    @property
    def awaits_traces(self) -> bool:
        return any(group.time.awaits_traces for group in self._groups)

    def group_of(self, socket: int) -> SocketGroup:
        """To read from. It may be replaced by a finer one whenever time passes."""
        return self._by_socket[socket].group

    def refiner_of(self, socket: int) -> Refiner:
        return self._by_socket[socket]

    def make(self, socket: int, change: Change) -> None:
        self._by_socket[socket].make(change)

    def allocate(self, allocation: Allocation) -> None:
        for refiner in self._refiners:
            refiner.make(lambda group: group.allocate(allocation))

    def expect_reading(self, window_ns: int) -> None:
        for refiner in self._refiners:
            refiner.reading_ns = window_ns

    def advance(self, until_ns: int, tick: Callable[[int], None], until_traces_end: bool) -> int:
        """Returns the time reached. `tick` is given the time so far, and may raise to stop."""
        if until_traces_end:
            self._advance_all(until_ns, tick, until_traces_end=True)
            until_ns = max(group.now_ns for group in self._groups)
        self._advance_all(until_ns, tick, until_traces_end=False)
        return until_ns

    def sample(self) -> Sample:
        parts = [refiner.sample() for refiner in self._refiners]
        return Sample(
            elapsed_ns=parts[0].elapsed_ns,
            tenants={name: each for part in parts for name, each in part.tenants.items()},
            devices={name: each for part in parts for name, each in part.devices.items()},
            work={name: each for part in parts for name, each in part.work.items()},
            sockets=tuple(socket for part in parts for socket in part.sockets),
            ddio_by_one_slice=tuple(each for part in parts for each in part.ddio_by_one_slice),
            simulated_shares=tuple(share for part in parts for share in part.simulated_shares),
        )

    def close(self) -> None:
        self._threads.shutdown()

    @property
    def _groups(self) -> list[SocketGroup]:
        return [refiner.group for refiner in self._refiners]

    def _advance_all(
        self, until_ns: int, tick: Callable[[int], None], until_traces_end: bool
    ) -> None:
        """The first group runs on this thread, and each other on its own."""
        abandoned = Event()

        def shared_tick() -> None:
            if abandoned.is_set():
                raise _Abandoned
            tick(min(group.now_ns for group in self._groups))

        first, *others = self._refiners
        running = [
            self._threads.submit(other.advance, until_ns, shared_tick, until_traces_end)
            for other in others
        ]
        try:
            first.advance(until_ns, shared_tick, until_traces_end)
            for each in running:
                each.result()
        finally:
            abandoned.set()
