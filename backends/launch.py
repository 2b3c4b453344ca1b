"""What a real machine runs, or adopts, in place of a tenant's workload."""

import shlex
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator

from ..models.settings import Settings
from ..models.units import Count


def _split_command(written: object) -> object:
    return shlex.split(written) if isinstance(written, str) else written


class Launch(Settings):
    """These keys are written among a tenant's own. The simulator ignores them."""

    command: Annotated[tuple[str, ...], BeforeValidator(_split_command)] | None = None
    image: str | None = None
    pids: tuple[Count, ...] | None = None
    cgroup: Path | None = None
    container: str | None = None

    @property
    def names_a_program(self) -> bool:
        return any((self.command, self.image, self.pids, self.cgroup, self.container))

    def launch_only(self) -> "Launch":
        """Without the keys that a subclass adds."""
        return Launch.model_construct(**{name: getattr(self, name) for name in Launch.model_fields})
