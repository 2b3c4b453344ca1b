"""The whole simulated server."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from ..models import Allocation
from ..models.platform import Platform
from ..models.sample import Sample
from .sampling.sets import choose_sample
from .socket_group import Domain, Shortcuts
from .tenants.spec import Program


class _Abandoned(Exception):
    """Another socket has failed or been interrupted."""


class Machine:
    def __init__(
        self,
        platform: Platform,
        seed: int,
        programs: Sequence[Program],
        coarsest_sample: int,
        skips_time: bool,
    ) -> None:
        """`programs` are all that will ever run, since one set sample must suit them all."""
        everything = list(range(platform.sockets))
        coupled = any(each.device and each.device[1] != each.tenant.socket for each in programs)
        self._domains = []
        for sockets in [everything] if coupled else [[socket] for socket in everything]:
            here = dict.fromkeys(each for each in programs if each.tenant.socket in sockets)
            surveys = (survey for program in here for survey in program.surveys())
            sets = choose_sample(platform.l2.sets, surveys, coarsest_sample)
            self._domains.append(Domain(platform, sockets, seed, Shortcuts(sets, skips_time)))
        self._by_socket = [domain for domain in self._domains for _ in domain.sockets]
        self._threads = ThreadPoolExecutor(len(self._domains))

    @property
    def one_set_in(self) -> list[int]:
        """By socket."""
        return [domain.one_set_in for domain in self._by_socket]

    @property
    def awaits_traces(self) -> bool:
        return any(domain.awaits_traces for domain in self._domains)

    def domain(self, socket: int) -> Domain:
        return self._by_socket[socket]

    def allocate(self, allocation: Allocation) -> None:
        for domain in self._domains:
            domain.allocate(allocation)

    def advance(self, until_ns: int, tick: Callable[[int], None], until_traces_end: bool) -> int:
        """Returns the time reached. `tick` is given the time so far, and may raise to stop."""
        if until_traces_end:
            self._advance_all(until_ns, tick, until_traces_end=True)
            until_ns = max(domain.now_ns for domain in self._domains)
        self._advance_all(until_ns, tick, until_traces_end=False)
        return until_ns

    def sample(self) -> Sample:
        parts = [domain.sample() for domain in self._domains]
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

    def _advance_all(
        self, until_ns: int, tick: Callable[[int], None], until_traces_end: bool
    ) -> None:
        """The first domain runs on this thread, and each other on its own."""
        abandoned = Event()

        def shared_tick() -> None:
            if abandoned.is_set():
                raise _Abandoned
            tick(min(domain.now_ns for domain in self._domains))

        first, *others = self._domains
        running = [
            self._threads.submit(domain.advance, until_ns, shared_tick, until_traces_end)
            for domain in others
        ]
        try:
            first.advance(until_ns, shared_tick, until_traces_end)
            for each in running:
                each.result()
        finally:
            abandoned.set()
