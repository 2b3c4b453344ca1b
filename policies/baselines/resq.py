from typing import Annotated

from ...models import Need
from ...models.parsing.settings import within
from ...models.parsing.units import Share
from ..policy import Policy


class Resq(Policy):
    """Keep the declared masks, and shrink NIC rings until all their buffers fit DDIO's ways.

    After Tootoonchian et al., "ResQ: Enabling SLOs in Network Function Virtualization", NSDI 2018.
    """

    needs = (Need.RING_SIZES,)

    fill: Annotated[Share, within(0.01, 1, "1% to 100%")] = 1
    """The share of DDIO's ways that the buffers may take."""

    def ring_share(self, buffer_bytes: int, ddio_bytes: int) -> float:
        """Drivers take only powers of two."""
        share = 1.0
        while buffer_bytes * share > ddio_bytes * self.fill:
            share /= 2
        return share
