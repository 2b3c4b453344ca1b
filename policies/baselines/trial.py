from collections.abc import Mapping
from typing import Any

from ...models import Allocation, Decision, Duration, Observation, SeenTenant
from .fixed import Fixed

_SMOOTHING = 0.5


class Trial(Fixed):
    """Watch, then try given masks, and take them back if a critical tenant suffers.

    It gives `waylab fit` counters under two allocations: trial,masks=web:0x7ff,batch:0x00c.
    A tenant suffers if it drops more, misses a latency target that it met, or loses `allowed_loss`
    of its IPC.
    """

    interval = Duration("500ms")

    watch: Duration = Duration("20s")
    """How long it counts before it tries the masks."""
    allowed_loss: float = 0.05
    """The share of its IPC that a critical tenant may lose."""

    _before: Allocation | None = None
    _stopped_by: str | None = None

    def arrange(self, seen: Observation) -> Any:
        self._watched: dict[str, list[SeenTenant]] = {}
        self._ipcs: dict[str, float] = {}
        self._from_ns = seen.time_ns
        was_trying, self._before = self._before, None
        return Allocation.declared(seen.limits, seen.tenants.values()) if was_trying else None

    def step(self, seen: Observation) -> Decision | None:
        critical = {name: each for name, each in seen.tenants.items() if each.critical}
        if self._stopped_by:
            return None
        if self._before:
            self._stopped_by = self._harm(critical)
            return Decision(self._before, "stopped", self._stopped_by) if self._stopped_by else None
        for name, tenant in critical.items():
            self._watched.setdefault(name, []).append(tenant)
        if seen.time_ns - self._from_ns < self.watch:
            return None
        self._before = seen.allocation
        return Decision(self.laid_out(seen.allocation, seen.tenants, seen.limits), state="trying")

    def results(self) -> dict[str, Any]:
        return {"stopped": self._stopped_by}

    def _harm(self, critical: Mapping[str, SeenTenant]) -> str | None:
        for name, now in critical.items():
            watched = self._watched[name]
            if now.drops > max(each.drops for each in watched):
                return f"{name} dropped more than before"
            if now.slack_of(now) < 0 <= min(each.slack_of(each) for each in watched):
                return f"{name} missed its latency target"
            if usual := sorted(each.ipc for each in watched if each.ipc > 0):
                typical, last = usual[len(usual) // 2], self._ipcs.get(name)
                ipc = last or typical
                ipc += _SMOOTHING * (now.ipc - ipc) if now.ipc > 0 else 0
                if ipc < (1 - self.allowed_loss) * typical:
                    return f"{name}'s IPC fell from {typical:.2f} to {now.ipc:.2f}"
                self._ipcs[name] = ipc
        return None
