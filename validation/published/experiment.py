"""What an experiment is, and the simulator as it sees it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from ...models.plugins import defined_in
from ...runs.summary_types import Summary
from ...scenarios import Scenario, load, run
from ...scenarios.scenario import Source
from .. import experiments as package
from .figure import Figure

Overrides = Mapping[str, Any]


@dataclass(frozen=True)
class Choice:
    """The values that a fit may give a platform's key."""

    key: str
    values: tuple[str, ...]


@dataclass(frozen=True)
class Span:
    """The positive values that a fit may give a platform's key."""

    key: str
    low: float
    high: float
    unit: str = ""


class Lab:
    """Runs scenarios with some platform keys changed, and never the same run twice."""

    def __init__(
        self, platform_keys: Overrides | None = None, tick: Callable[[], None] = lambda: None
    ) -> None:
        """`tick` is called several times a second, and may raise to stop."""
        self.tick = tick
        self._changes = {f"platform.{key}": value for key, value in (platform_keys or {}).items()}
        self._summaries: dict[str, Summary] = {}

    def load(self, scenario: Source, overrides: Overrides | None = None) -> Scenario:
        return load(scenario, {**(overrides or {}), **self._changes})

    def run(
        self,
        scenario: Source,
        overrides: Overrides | None = None,
        policy: str | None = None,
        seed: int | None = None,
    ) -> Summary:
        if (key := repr((scenario, overrides, policy, seed))) not in self._summaries:
            loaded = self.load(scenario, overrides)
            self._summaries[key] = run(loaded, policy, seed=seed, progress=lambda _: self.tick())
        return self._summaries[key]


class Experiment:
    """A subclass in a file of `experiments/` is named after that file, and titled by its
    docstring's first line. The docstring's rest says what was assumed of the set-up."""

    source: ClassVar[str]
    platform: ClassVar[str]
    quick: ClassVar[bool] = False  # it takes a few seconds, and is part of --quick
    fits: ClassVar[tuple[Span | Choice, ...]] = ()  # the keys that its fitted figures decide

    def fitted(self, lab: Lab) -> Iterable[Figure]:
        """The figures that the platform's fit sees."""
        return ()

    def consulted(self, lab: Lab) -> Iterable[Figure]:
        """Those by which a mechanism or a constant was chosen by hand. They count as fitted."""
        return ()

    def predicted(self, lab: Lab) -> Iterable[Figure]:
        """Those that played no part in making the model."""
        return ()


def experiments() -> dict[str, Experiment]:
    return {
        found.__module__.rpartition(".")[2].replace("_", "-"): found()
        for found in defined_in(package.__name__, Experiment)
    }
