"""A tenant that is only a workload, which the load generator performs."""

import os
import pickle
from collections.abc import Sequence
from math import isfinite
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....models import InputError
from ....models.keys import key_for
from ....models.sample import Work
from ....traces.workload import StreamWorkload
from ...plan.timeline import TenantPlan
from ..linux.memory import POOL_BYTES, pool_file
from ..load.load_generator import LOAD_GENERATOR, Order, Setup, SharedTotals
from .command import Command
from .context import HostContext
from .lifecycle import Steps
from .service_metrics import Report

_LEAST_HUGE_SHARE = 0.25  # a small buffer's two ends are never huge


def _order(plan: TenantPlan, cpus: tuple[int, ...]) -> Order:
    assert isinstance(plan.workload, StreamWorkload)
    return Order(plan.workload, cpus)


def _size_bytes(order: Order) -> int:
    return sum(each.size_bytes for each in order.workload.mappings(len(order.cpus)))


class Replay(Command):
    def __init__(
        self, context: HostContext, forms: Sequence[TenantPlan], number: int, seed: int
    ) -> None:
        """`forms` are all that the tenant will take, in order."""
        super().__init__(context, forms[0], number)
        self._key = key_for(seed, self.tenant)
        self._largest = max((_order(each, each.tenant.cpus) for each in forms), key=_size_bytes)
        self._tally: SharedTotals | None = None
        self._orders = 0
        self._counted: NDArray[np.float64] = np.zeros(2)

    def prepare(self) -> None:
        if page_bytes := POOL_BYTES.get(self.plan.pages):
            mappings = self._largest.workload.mappings(len(self._largest.cpus))
            needed = sum(-(-each.size_bytes // page_bytes) for each in mappings)
            files = (
                pool_file(page_bytes, n) for n in ("free_hugepages", "nr_overcommit_hugepages")
            )
            if needed > (
                free := sum(int(self.context.kernel.read_if_there(f) or 0) for f in files)
            ):
                raise InputError(
                    f"tenant {self.tenant} needs {needed - free} more free {self.plan.pages} "
                    f"pages; raise {pool_file(page_bytes, 'nr_hugepages')}, or use `pages: thp`"
                )

    def change(self, plan: TenantPlan) -> None:
        self.plan = plan
        self._renew_order()

    def pin(self, cpus: tuple[int, ...]) -> None:
        before = self.cpus
        super().pin(cpus)
        if self.cpus != before:
            self._renew_order()

    def tend(self) -> None:
        super().tend()
        if self._tally and self._orders:
            self.has_ended = self._tally.whole[SharedTotals.ORDERS_FINISHED] >= self._orders

    def work(self, report: Report | None, elapsed_ns: int) -> Work:
        if self._tally is None:
            return Work()
        before, self._counted = self._counted, self._tally.cores[:, :2].copy()
        by_core = self._counted - before
        (accesses, seconds), longest_seconds = by_core.sum(0).tolist(), float(by_core[:, 1].max())
        return Work(
            accesses=accesses,
            operations=accesses,
            operation_seconds=seconds,
            active_seconds=longest_seconds,  # a recording's other threads may wait for that one
        )

    def results(self) -> dict[str, Any]:
        share = float(self._tally.whole[SharedTotals.HUGE_SHARE]) if self._tally else None
        if self.plan.pages == "thp" and share is not None and share < _LEAST_HUGE_SHARE:
            self._warn(f"only {share:.0%} of its memory is on huge pages")
        known = share is not None and isfinite(share) and self.is_ready
        return super().results() | {"huge_share": share if known else None}

    def _variables(self) -> dict[str, str]:
        return {"OPENBLAS_NUM_THREADS": "1"}  # numpy's would spin on the tenant's CPUs

    def _start(self) -> None:
        file = self.context.scratch / f"{self.label}.tally"
        self._tally = SharedTotals(file, most_cores=max(os.cpu_count() or 1, len(self.cpus)))
        child = self._spawn(LOAD_GENERATOR)
        child.release(keep_input=True)
        child.send(pickle.dumps(Setup(file, self.plan.pages, self._key, self._largest)))

    def _await_readiness(self) -> Steps:
        while self._tally and not self._tally.whole[SharedTotals.READY]:
            yield

    def _on_ready(self) -> Steps:
        """All start with the clock, or a short trace would be over before it."""
        while not self.context.started:
            yield
        self._send_order()

    def _renew_order(self) -> None:
        if self._orders:
            self._send_order()

    def _send_order(self) -> None:
        if self._child:
            self._orders += 1
            self.has_ended = False
            self._child.send(pickle.dumps(_order(self.plan, self.cpus)))
