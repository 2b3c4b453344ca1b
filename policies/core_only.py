from ..models import Observation
from .iat.base import Controller, Outcome, PerSocket
from .iat.states import CORE_DEMAND, LOW_KEEP, RECLAIM
from .iat.trends import Trends
from .iat.way_allocator import Ways


class CoreOnly(PerSocket):
    """Give idle ways to tenants that miss more, taking DDIO's ways for idle. IAT's baseline."""

    def _controller(self, socket: int, seen: Observation, trends: Trends) -> Controller:
        return CoreController(Ways(socket, seen.limits, trends, ddio_ways="idle"))


class CoreController:
    """The core allocator alone, for every tenant. It reads none of DDIO's counters."""

    def __init__(self, ways: Ways) -> None:
        self.ways = ways
        self.state = LOW_KEEP

    def decide(self, seen: Observation) -> Outcome:
        wishes = {claim.wish for claim in self.ways.claims if claim.sampled}
        self.ways.serve(self.ways.claims)
        if "more" in wishes:
            self.state, why = CORE_DEMAND, "a tenant misses more, or its last way helped"
        elif "fewer" in wishes:
            self.state, why = RECLAIM, "a tenant uses the LLC less"
        else:
            self.state, why = LOW_KEEP, "no tenant has a way to gain or to return"
        return Outcome(why)
