"""SDCP's sanitizers on the real machine, from user space, and whether they can be trusted there."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict
from functools import cached_property
from typing import Any

from ....models import Allocation, InputError, Limits, Need, RunError, Sanitize, WayMask, _native
from ....models.parsing.cpu_list import format_cpus
from ....models.parsing.units import LINE_BYTES, NS_PER_SECOND
from ....models.sanitizing import SanitizerOptions
from ..capabilities import Survey
from ..linux.dry_run import announce
from ..linux.memory import MappedMemory
from ..linux.perf import Counters, obstacle, on_cores, on_uncore
from ..linux.resctrl import PREFIX, ROOT
from ..restore.undo import Made
from ..tenants.context import HostContext
from .jump_chain import JumpChain, best_chain
from .way_lines import find_way_lines

GROUP = f"{PREFIX}sanitizer"
_INCLUSIVE = "Haswell", "Broadwell"
_PRIVATE_CACHE_OVERWRITES = 4  # an L2 is not quite LRU, so its own size would leave lines behind
_THIS_THREAD = 0


def sanitizing_obstacle(survey: Survey) -> str | None:
    is_x86 = os.uname().machine == "x86_64"
    return survey.obstacles[Need.MASKS] if is_x86 else "the sanitizers are x86-64 code"


class HostSanitizer:
    """Runs on waylab's own thread, which it moves to the CPU and the way to be cleared."""

    def __init__(
        self, context: HostContext, survey: Survey, limits: Limits, options: SanitizerOptions
    ) -> None:
        self._context, self._survey, self._limits, self._options = context, survey, limits, options
        self._memory = MappedMemory(options.pages)
        self._way_lines: dict[int, _native.RealLines] = {}  # by socket
        self._coverages: list[float] = []
        self._chain = JumpChain()
        self._doubts: list[str] | None = None
        self._ways = self._cores = self._spent_ns = 0

    def verify(self) -> None:
        """Prepares for secure tenants. Raises InputError, unless the scenario accepts doubt."""
        self._doubts = [*self._doubts_on_sight()]
        possible = not (sanitizing_obstacle(self._survey) or self._context.kernel.dry)
        if possible and (self._options.accept_unverified or not self._doubts):
            self._doubts += self._calibrate()
        if not self._doubts:
            return
        problem = f"sanitizing cannot be verified on this machine: {'; '.join(self._doubts)}"
        if not self._options.accept_unverified:
            raise InputError(
                f"the scenario has secure tenants, but {problem}. To run it although their data "
                "may stay behind, use `--set sanitizer.accept_unverified=true`"
            )
        self._context.warn(problem)

    def clear(self, requests: Sequence[Sanitize], before: Allocation) -> None:
        """Nobody may be using these. Cores go first, since their lines could fall into a way."""
        kernel = self._context.kernel
        started_ns = kernel.now_ns()
        for request in requests:
            if kernel.dry:
                cpus = format_cpus(request.cpus) or "none"
                announce(f"sanitize ways {request.ways or 'none'} and CPUs {cpus}")
                continue
            for core in self._limits.cores[request.socket]:
                if cpus_left := [cpu for cpu in core if cpu in request.cpus]:
                    self._clear_core(request, cpus_left, before)
            for way in request.ways or ():
                self._clear_way(request, way)
        self._spent_ns += kernel.now_ns() - started_ns

    def findings(self) -> dict[str, Any]:
        """Keys for the summary. Hardware does not show a cache's contents, so nobody can audit."""
        if self._doubts is None and not self._spent_ns:
            return {}
        return {
            "leaked_lines": None,
            "sanitizing": {
                "ways": self._ways,
                "cores": self._cores,
                "seconds": self._spent_ns / NS_PER_SECOND,
                "quality": None,
                "least_quality": None,
                "verified": self._doubts == [] and bool(self._coverages),
                "coverage": min(self._coverages, default=None),
                "jump_chain": asdict(self._chain),
            },
        }

    def _doubts_on_sight(self) -> Iterator[str]:
        survey = self._survey
        if problem := sanitizing_obstacle(survey):
            yield problem
            return
        if survey.topology.generation not in _INCLUSIVE:
            yield "its LLC is not known to be inclusive, so a write may never reach the way"
            return
        if self._limits.least_ways > 1:
            yield f"a mask has at least {self._limits.least_ways} ways, so none can be singled out"
        if self._options.pages == "4K":
            yield "on 4K pages a line's set is unknown"
        if problem := survey.uncore_obstacle(survey.events.slice_requests):
            yield f"a line's slice cannot be found ({problem})"
        if problem := self._resteer_obstacle:
            yield f"the jump chain cannot be checked ({problem})"

    def _calibrate(self) -> Iterator[str]:
        for socket in range(self._limits.sockets):
            self._lines_of_a_way(socket)
        self._private_lines.write()  # if there is no memory for them, now is the time to fail
        if self._options.pages == "thp" and self._memory.huge_share() < 1:
            yield "the kernel did not make the whole buffer huge; use `sanitizer.pages: 2M`"
        if (coverage := min(self._coverages, default=1)) < 1:
            yield (
                f"the buffer covers only {int(coverage * 1000) / 10}% of a way; raise "
                "`sanitizer.buffer` or `sanitizer.flushes`"
            )
        if not self._resteer_obstacle:
            cpu, groups = self._spare_cpu(0), self._survey.events.resteers
            requests = on_cores(groups, [cpu], threading.get_native_id())
            with self._on(cpu), closing(Counters(self._context.kernel, requests)) as counters:
                self._chain = best_chain(lambda: counters.take()["resteers"])
            if self._chain.entries_filled is None:
                yield "no front-end resteer was counted, so the jump chain is unchecked"

    @cached_property
    def _resteer_obstacle(self) -> str | None:
        if not (groups := self._survey.events.resteers):
            return f"waylab knows no resteer event for {self._survey.topology.name}"
        return obstacle(self._context.kernel, on_cores(groups, [self._spare_cpu(0)], None))

    def _lines_of_a_way(self, socket: int) -> _native.RealLines:
        """Without the slices' counters, every line of the buffer."""
        if socket not in self._way_lines:
            kernel, uncore = self._context.kernel, self._survey.events.slice_requests
            size_bytes = self._options.buffer_bytes_for(self._limits.way_bytes)
            kept: Sequence[int] = range(size_bytes // LINE_BYTES)
            with self._on(self._spare_cpu(socket)):  # so that the memory is that socket's
                pages = self._pages(size_bytes)
                if self._options.pages != "4K" and not self._survey.uncore_obstacle(uncore):
                    slices = on_uncore(kernel, uncore, self._limits.cpus(socket))
                    entries = self._limits.way_bytes // LINE_BYTES
                    sets, flushes = entries // len(slices), self._options.flushes
                    found = find_way_lines(kernel, pages, slices, sets, flushes)
                    self._coverages.append(len(found) / entries)
                    kept = found if len(found) == entries else kept
            self._way_lines[socket] = _native.RealLines(pages, kept)
        return self._way_lines[socket]

    def _clear_way(self, request: Sanitize, way: int) -> None:
        lines, least = self._lines_of_a_way(request.socket), self._limits.least_ways
        mask = WayMask.span(min(way, self._limits.ways - least), least)
        cpu = max(request.cpus, default=self._spare_cpu(request.socket))
        with self._on(cpu), self._filling(request.socket, mask):
            lines.flush()  # a hit in another way would skip the fill
            lines.write()
        self._ways += 1

    def _clear_core(self, request: Sanitize, cpus: list[int], before: Allocation) -> None:
        """What the private caches give up goes to the ways of the tenant that had the core."""
        masks = (before.mask(name) for name, held in before.cpus.items() if {*cpus} & {*held})
        lines, chain = self._private_lines, self._chain.loaded()
        with self._filling(request.socket, next(masks, self._limits.all_ways)):
            for cpu in cpus:  # hyperthreads may each have a part of the branch target buffer
                with self._on(cpu):
                    lines.write()
                    chain.run(1)
        self._cores += 1

    @cached_property
    def _private_lines(self) -> _native.RealLines:
        size_bytes = _PRIVATE_CACHE_OVERWRITES * self._survey.topology.caches[2].size_bytes
        return _native.RealLines(self._pages(size_bytes), range(size_bytes // LINE_BYTES))

    def _pages(self, size_bytes: int) -> _native.RealPages:
        try:
            return self._memory.aligned_pages(size_bytes)
        except RunError as error:
            raise RunError(f"sanitizer: {error}") from None

    def _spare_cpu(self, socket: int) -> int:
        """Tenants are laid out from the first CPU up."""
        return max(self._limits.cpus(socket))

    @contextmanager
    def _on(self, cpu: int) -> Iterator[None]:
        kernel = self._context.kernel
        usual = kernel.affinity(_THIS_THREAD)
        kernel.set_affinity(_THIS_THREAD, [cpu])
        try:
            yield
        finally:
            kernel.set_affinity(_THIS_THREAD, usual)

    @contextmanager
    def _filling(self, socket: int, mask: WayMask) -> Iterator[None]:
        resctrl, thread = self._context.resctrl, threading.get_native_id()
        cache_id = self._survey.topology.domains[socket].cache_id
        masks = {name: {cache_id: mask.bits} for name in self._survey.features.mask_resources}
        with resctrl.locked():
            usual = self._usual_group
            resctrl.set_schemata(self._own_group, masks)
            resctrl.move(thread, self._own_group)
        try:
            yield
        finally:
            with resctrl.locked():
                resctrl.move(thread, usual)

    @cached_property
    def _usual_group(self) -> str:
        return self._context.resctrl.groups_by_thread().get(threading.get_native_id(), ROOT)

    @cached_property
    def _own_group(self) -> str:
        if self._context.resctrl.exists(GROUP):
            raise RunError(f"somebody else has made {self._context.resctrl.path(GROUP)}")
        self._context.journal.record(Made(GROUP))
        self._context.resctrl.make(GROUP)
        return GROUP
