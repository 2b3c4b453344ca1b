from collections.abc import Iterator

from ..published import sources
from ..published.experiment import Experiment, Lab
from ..published.figure import Figure
from ..published.lone_tenant import HURT, UNHURT, WAYS, alone, lost_percent


class Matrices(Experiment):
    """Three matrices are bound by bandwidth until they fit.

    They are bound by it if a limit of 10 % costs 5 % of the IPC.
    """

    source = sources.THESIS
    platform = "xeon-silver-4314"

    def predicted(self, lab: Lab) -> Iterator[Figure]:
        for side, ways, target in (96, 3, HURT), (96, WAYS, UNHURT), (128, WAYS, HURT):
            measure = alone(lab, "matrices", "matrices", {"tenants.matrices.workload.side": side})
            yield Figure(
                f"IPC lost, {side}³ in {ways} ways", lost_percent(measure, ways, 10), target, "%"
            )
