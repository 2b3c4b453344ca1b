"""The numbers by which the kernel knows whose lines are whose."""

from collections.abc import Callable, Sequence

from .counts import Vector


class Owners:
    """Tenants and devices. The validator enforces the limit on classes of service, so the kernel
    can give each owner classes of its own: two, for a device's headers and payload."""

    def __init__(self) -> None:
        self.ids: dict[str, int] = {}  # in the order of the ids
        self._departed: list[str] = []

    def class_and_id(self, name: str, part: int = 0) -> tuple[int, int]:
        owner = self.ids.setdefault(name, len(self.ids))
        return 2 * owner + part, owner

    def depart(self, names: Sequence[str]) -> None:
        self._departed += names

    def arrive(self, names: Sequence[str], lines_held: Callable[[], Vector]) -> None:
        """They take over the ids of those who left and have no line left, since the counts grow
        with the square of the ids, and a run may see thousands of jobs."""
        self._departed = [name for name in self._departed if name not in names]
        if not self._departed:
            return
        lines = lines_held()
        drained = [name for name in self._departed if not lines[self.ids[name]]]
        heirs = dict(zip(drained, (name for name in names if name not in self.ids), strict=False))
        self._departed = [name for name in self._departed if name not in heirs]
        self.ids = {heirs.get(name, name): owner for name, owner in self.ids.items()}
