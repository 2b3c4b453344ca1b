"""The tenant that stands for all that no other tenant holds: resctrl's root group."""

from ....models import RunError
from ..linux.resctrl import ROOT
from .lifecycle import HostProgram


class EverythingElse(HostProgram):
    """No thread is moved. `Classes` gives the root this tenant's mask and bandwidth."""

    is_ours = False

    @property
    def monitor(self) -> None:
        return None

    def processes(self) -> set[int]:
        return set()

    def join(self, group: str) -> None:
        self.group = ROOT

    def pause(self, paused: bool) -> None:
        if paused:
            raise RunError(f"tenant {self.tenant} is the rest of the system, which cannot pause")

    def _start(self) -> None:
        """It is running."""
        self._note_found(self.context.found.of_root(self.plan))

    def _exit_status(self) -> None:
        return None
