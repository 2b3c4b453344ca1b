from collections.abc import Collection, Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator

from ...models import Allocation, Decision, Duration, Need, Observation, SeenTenant, Tenant
from .fixed import Fixed, shares_of

_SMOOTHING = 0.5


class Trial(Fixed):
    """Watch, then try given masks, and take them back if a critical tenant suffers.

    It gives `waylab fit` counters under more allocations: trial,masks=web:0x7ff,batch:0x00c.
    A tenant suffers if it drops more, misses a latency target that it met, or loses `allowed_loss`
    of its IPC.
    """

    needs = Fixed.needs | {Need.CORE_COUNTERS}
    interval = Duration("500ms")

    then: Annotated[Mapping[str, str], BeforeValidator(shares_of)] = {}
    """Further masks, which it tries once it has tried the first for as long as it watched."""
    usual: Annotated[Mapping[str, str], BeforeValidator(shares_of)] = {}
    """The masks that it watches, and goes back to. By default, the declared ones."""
    watch: Duration = Duration("20s")
    """How long it counts before it tries the masks."""
    allowed_loss: float = 0.05
    """The share of its IPC that a critical tenant may lose."""

    _before: Allocation | None = None
    _stopped_by: str | None = None

    def check(self, tenants: Collection[Tenant]) -> None:
        super().check(tenants)
        for masks in self.usual, self.then:
            Fixed(masks=masks).check(tenants)

    def check_names(self, tenants: Collection[Tenant]) -> None:
        super().check_names(tenants)
        for masks in self.usual, self.then:
            Fixed(masks=masks).check_names(tenants)

    def arrange(self, seen: Observation) -> Any:
        self._watched: dict[str, list[SeenTenant]] = {}
        self._ipcs: dict[str, float] = {}
        self._from_ns, self._is_last = seen.time_ns, not self.then
        was_trying, self._before = self._before, None
        if self.usual or self.ddio_ways:
            return Fixed(masks=self.usual, ddio_ways=self.ddio_ways).arrange(seen)
        return Allocation.declared(seen.limits, seen.tenants.values()) if was_trying else None

    def step(self, seen: Observation) -> Decision | None:
        critical = {name: each for name, each in seen.tenants.items() if each.critical}
        if self._stopped_by:
            return None
        if self._before:
            self._stopped_by = self._harm(critical)
            if self._stopped_by:
                return Decision(self._before, "stopped", self._stopped_by)
            if self._is_last or seen.time_ns - self._from_ns < 2 * self.watch:
                return None
            self._ipcs.clear()  # a gain under the first masks must not hide a loss
            self._is_last, second = True, Fixed(masks=self.then)
            return Decision(second.laid_out(self._before, seen.tenants, seen.limits), "trying")
        for name, tenant in critical.items():
            self._watched.setdefault(name, []).append(tenant)
        if seen.time_ns - self._from_ns < self.watch:
            return None
        if unseen := [n for n, own in self._watched.items() if not any(e.ipc > 0 for e in own)]:
            self._stopped_by = f"{unseen[0]} had no IPC to watch, so no masks were tried"
            return Decision(seen.allocation, "stopped", self._stopped_by)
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
