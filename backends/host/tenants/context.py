"""What everything that runs on the machine shares."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ....models.output import hand_to_user
from ..found_limits import FoundLimits
from ..linux.kernel import Kernel
from ..linux.processes import ProcessTable
from ..linux.resctrl import Resctrl
from ..restore.journal import Journal
from ..restore.undo import Scratch

_MOST_WARNINGS = 200  # a run may last for months


class Members(NamedTuple):
    """A running tenant's, as of its last scan."""

    processes: frozenset[int]
    scan_again: Callable[[], object]


@dataclass
class HostContext:
    kernel: Kernel
    resctrl: Resctrl
    journal: Journal
    table: ProcessTable
    found: FoundLimits
    results: Path | None = None  # the run folder, which exists by the time that anything starts
    started: bool = False  # the run's clock
    warnings: dict[str, None] = field(default_factory=dict)
    adopted: dict[str, Members] = field(default_factory=dict)  # by tenant

    def warn(self, warning: str) -> None:
        if len(self.warnings) < _MOST_WARNINGS:
            self.warnings[warning] = None

    @cached_property
    def scratch(self) -> Path:
        """Other users can reach a file here only if they are told its path."""
        folder = self.kernel.state_folder() / secrets.token_hex(8)
        self.journal.record(Scratch(str(folder)))
        folder.mkdir(mode=0o711)
        return folder

    @cached_property
    def logs(self) -> Path:
        folder = (self.results or self.scratch).absolute() / "logs"
        folder.mkdir(mode=0o700, exist_ok=True)
        if self.results:
            hand_to_user(folder)
        return folder
