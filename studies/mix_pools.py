"""Drawing mixes from a pool: a scenario whose tenants need not fit on the machine together."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count
from math import comb
from typing import Any

from ..models import InputError
from ..models.keys import key_for
from ..scenarios import Scenario
from ..scenarios.compile.timeline import ends_by_itself
from ..scenarios.scenario import Location, find_scenario, from_document
from ..scenarios.schema.document import read_document
from ..scenarios.schema.overrides import parents_first, set_from_outside

MOST_MIXES = 10_000


class MixPool:
    def __init__(self, source: Location, overrides: Mapping[str, Any]) -> None:
        file = find_scenario(source)
        self.name, self._document = file.stem, read_document(file, str(source))
        for key, value in parents_first(overrides).items():
            set_from_outside(self._document, key, value)
        tenants = self._document.tree.get("tenants")
        if not tenants or not isinstance(tenants, dict):
            raise self._document.error(("tenants",), "a pool needs tenants to draw from")
        for key in "events", "jobs":
            if self._document.tree.get(key):
                raise self._document.error((key,), "a pool has none, since mixes go by work done")
        self.alone = {name: self.mix([name]) for name in tenants}
        for name, scenario in self.alone.items():
            settings = scenario.settings.tenants[name]
            if settings.start or settings.stop or any(map(ends_by_itself, scenario.timeline.plans)):
                problem = "a pool's tenants run throughout: give a duration, and no start or stop"
                raise self._document.error(("tenants", name), problem)

    def mix(self, names: Sequence[str]) -> Scenario:
        """In the pool's order, in which `ways` are laid out."""
        tree, places = self._document.tree, dict(self._document.places)
        tenants = {name: keys for name, keys in tree["tenants"].items() if name in names}
        document = replace(self._document, tree=tree | {"tenants": tenants}, places=places)
        return from_document(document, self.name)

    def draw(self, mixes: int, size: int, seed: int) -> list[list[str]]:
        """No two have the same members. Asking for more gives the same first ones."""
        if not 1 <= size <= len(self.alone):
            raise InputError(f"size = {size}: allowed: 1 to the pool's {len(self.alone)} tenants")
        if not 1 <= mixes <= (most := min(comb(len(self.alone), size), MOST_MIXES)):
            raise InputError(
                f"count = {mixes}: allowed: 1 to {most} mixes of {size} from this pool"
            )
        drawn: dict[frozenset[str], list[str]] = {}
        for attempt in count():
            _, names = zip(*sorted((key_for(seed, attempt, n), n) for n in self.alone), strict=True)
            drawn.setdefault(frozenset(names[:size]), list(names[:size]))
            if len(drawn) == mixes:
                break
        return list(drawn.values())
