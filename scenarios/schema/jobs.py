"""The keys of a scenario's `jobs` block, and of the pool files that it names."""

from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from ...backends.plan.launch import Launch
from ...models import Duration
from ...models.errors import suggest
from ...models.parsing.numbers import Numbers
from ...models.parsing.settings import BadKey, Settings, any_case, within
from ...models.parsing.units import Count, Share
from ...traces.catalog import AnyWorkload
from .document import read_document
from .fields import Format, Pages, check_names

MOST_JOBS = 100_000
_POOLS = Path(__file__).parents[1] / "pools"

Kind = Literal["single-thread", "multi-thread", "multi-programmed", "io-bound"]
Sensitivity = Literal["low", "medium", "high"]
_Kind = Annotated[Kind, any_case(*get_args(Kind))]
_Sensitivity = Annotated[Sensitivity, any_case(*get_args(Sensitivity))]
_Priority = Annotated[Literal["critical", "best-effort"], any_case("critical", "best-effort")]
_Time = Annotated[Duration, within(1000, 10**16, "1us or more")]


class JobSettings(Launch):
    cores: Numbers = (1,)
    """A count, or a range or set from which one is drawn: `2-4`, `1,2,12`."""
    priority: _Priority = "best-effort"
    """`critical` makes it a priority job."""
    target_ipce: Share | None = None
    """The share of its cycles that should not be stalled."""
    pages: Pages = "4K"
    """The size of its pages."""
    workload: AnyWorkload | None = None
    """What its cores do."""

    @model_validator(mode="after")
    def _can_be_started(self) -> Self:
        for key in "pids", "cgroup", "container":
            if getattr(self, key):
                raise BadKey(key, "a job is started by waylab; give a command or an image")
        if not self.workload and not self.names_a_program:
            raise BadKey("workload", "is required")
        return self


class ListedJobSettings(JobSettings):
    start: Duration = Duration("0s")
    """When it joins the queue."""
    length: _Time | None = None
    """How long it runs once admitted. By default, until the run ends."""
    stop: Duration | None = None
    """In place of `length`: when it would end if it did not have to wait."""

    @model_validator(mode="after")
    def _has_one_length(self) -> Self:
        if self.length and self.stop is not None:
            raise BadKey("stop", "give length or stop, not both")
        if self.stop is not None and self.stop <= self.start:
            raise BadKey("stop", f"must be after its start, {self.start}")
        return self


class PoolEntry(JobSettings):
    """Its labels steer the draw. No policy sees them."""

    kind: _Kind = "single-thread"
    """A label that steers the draw."""
    sensitivity: _Sensitivity = "medium"
    """How much it depends on the cache; another such label."""


class Pool(Settings):
    """A file of jobs to draw from."""

    format: Format = 1
    """The version of the file's format."""
    description: str = ""
    """One line for people to read."""
    jobs: dict[str, PoolEntry]
    """The jobs by name."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not self.jobs:
            raise BadKey("jobs", "needs at least one")
        check_names("jobs", self.jobs)
        return self


def bundled_pools() -> dict[str, Path]:
    return {file.stem: file for file in sorted(_POOLS.glob("*.yaml"))}


def _read_pools(written: object, info: ValidationInfo) -> object:
    """Each is a file, a bundled name or written in place."""

    def read(name: str) -> Pool:
        file = Path((info.context or {}).get("folder", ""), Path(name).expanduser())
        if not file.is_file() and name.lower() not in bundled_pools():
            hint = suggest(name, bundled_pools())
            raise ValueError(f"{name} is neither a file nor a bundled pool; {hint}")
        document = read_document(file if file.is_file() else bundled_pools()[name.lower()], name)
        return document.parse(Pool, document.tree, (), timed=True)

    pools = written if isinstance(written, list | tuple) else [written]
    return [read(each) if isinstance(each, str) else each for each in pools]


class SpreadSettings(Settings):
    """A normal distribution with a floor."""

    mean: _Time
    """The mean."""
    deviation: Duration = Duration("0s")
    """The standard deviation."""
    least: _Time = Duration("1ms")
    """The shortest time that is drawn."""


def _fixed(written: object) -> object:
    return {"mean": written, "least": written} if isinstance(written, str) else written


_Spread = Annotated[SpreadSettings, BeforeValidator(_fixed)]


class JobsSettings(Settings):
    listed: dict[str, ListedJobSettings] | None = Field(None, alias="list")
    """Jobs by name."""

    pools: Annotated[tuple[Pool, ...], BeforeValidator(_read_pools)] | None = None
    """Files of jobs to draw from, or the bundled `batch` and `priority`."""
    every: _Spread | None = None
    """The time between drawn jobs: a fixed one, or a distribution."""
    length: _Spread | None = None
    """How long each runs, likewise."""
    count: Annotated[Count, within(1, MOST_JOBS)] | None = None
    """Stops after this many."""
    priority_share: Share | None = Field(None, alias="priority")
    """The share of priority jobs."""
    kinds: dict[_Kind, Share] | None = None
    """The share of each kind."""
    sensitivities: dict[_Sensitivity, Share] | None = None
    """The share of each sensitivity."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not self.listed and not self.pools:
            raise BadKey("list", "or pools is required")
        check_names("list", self.listed or ())
        for key, value in self.model_dump(exclude={"listed", "pools"}).items():
            if value is not None and not self.pools:
                raise BadKey(key, "goes with pools")
            if value is None and self.pools and key in ("every", "length"):
                raise BadKey(key, "is required with pools, such as {mean: 5s, deviation: 2s}")
        for key, shares in ("kinds", self.kinds), ("sensitivities", self.sensitivities):
            if shares is not None and abs((total := sum(shares.values())) - 1) > 0.011:
                raise BadKey(key, f"add up to {total:.0%}; allowed: 100%")
        return self
