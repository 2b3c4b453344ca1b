from ..models import Observation
from .core_only import CoreController
from .iat.base import Controller, PerSocket
from .iat.trends import Trends
from .iat.way_allocator import Ways


class IoIso(PerSocket):
    """Like core-only, but keep tenants off DDIO's ways and take from best-effort ones instead."""

    def _controller(self, socket: int, seen: Observation, trends: Trends) -> Controller:
        return CoreController(Ways(socket, seen.limits, trends, ddio_ways="reserved"))
