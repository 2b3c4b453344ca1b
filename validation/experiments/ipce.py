from collections.abc import Iterator

from ..published import sources
from ..published.experiment import Experiment, Lab, Span
from ..published.figure import Figure, near, within
from ..published.lone_tenant import buffer_alone


class Ipce(Experiment):
    """IPC efficiency of the 6 MiB buffer on 1G pages."""

    source = sources.THESIS
    platform = "xeon-silver-4314"
    quick = True
    fits = (Span("core.hidden_cycles", 30, 100),)

    def fitted(self, lab: Lab) -> Iterator[Figure]:
        percent = 100 * buffer_alone(lab, "1G")(3, 100)["ipce"]
        yield Figure("in 3 ways", percent, within(1, of=94), "%")

    def predicted(self, lab: Lab) -> Iterator[Figure]:
        percent = 100 * buffer_alone(lab, "1G")(2, 20)["ipce"]
        yield Figure("in 2 ways at 20 % bandwidth", percent, near(42), "%")
