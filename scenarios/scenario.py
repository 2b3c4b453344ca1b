"""Loading a scenario from a file or by its bundled name."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

from ..backends.plan.timeline import Event, Timeline
from ..models import Duration, InputError
from ..models.errors import suggest
from ..models.parsing.settings import BUNDLED
from .compile.timeline import compile_timeline
from .schema.document import Document, read_document
from .schema.keys import ScenarioSettings
from .schema.overrides import parents_first, set_from_outside
from .schema.policy_choice import PolicyChoice, PolicyLike, choose_policy
from .schema.presets import parse_platform

Location = str | PathLike[str]
Source = Location | Mapping[str, Any]


@dataclass(frozen=True)
class Scenario:
    """A checked scenario, for `run` and `compare`. Only `name` is public."""

    name: str
    folder: Path
    settings: ScenarioSettings
    timeline: Timeline
    policy: PolicyChoice

    def with_policy(self, policy: PolicyLike) -> Self:
        choice = choose_policy(policy, Path()).over(self.policy)
        choice.build()
        return replace(self, policy=choice)

    def with_seed(self, seed: int) -> Self:
        if not 0 <= seed < 2**63:
            raise InputError(f"seed = {seed}: allowed: 0 to {2**63 - 1}")
        return replace(self, timeline=replace(self.timeline, seed=int(seed)))

    def retimed(
        self, events: Iterable[Event], *, duration_ns: int, warmup_ns: int, sample_ns: int
    ) -> Self:
        times_ns = {"duration": duration_ns, "warmup": warmup_ns, "sample": sample_ns}
        return replace(
            self,
            settings=self.settings.model_copy(
                update={name: Duration.from_ns(ns) for name, ns in times_ns.items()}
            ),
            timeline=replace(
                self.timeline,
                duration_ns=duration_ns,
                warmup_ns=warmup_ns,
                sample_ns=sample_ns,
                events=tuple(events),
            ),
        )

    def alone(self, tenant: str, duration_ns: int | None) -> Self:
        """One tenant on the same CPUs, with the whole machine to itself. It has the same frames,
        unless it was kept to some colours or slices."""
        settings, timeline = self.settings, self.timeline.alone(tenant)
        cpus = {plan.tenant.name: plan.tenant.cpus for plan in timeline.plans}
        own = "ddio", *(f"tenants.{name}." for name in timeline.tenants)
        events = (
            event.model_copy(
                update={"set": {k: v for k, v in event.set.items() if k.startswith(own)}}
            )
            for event in settings.events
        )
        freed = dict.fromkeys(("cores", "colours", "slices"))
        changes = {
            "duration": duration_ns and Duration.from_ns(duration_ns),
            "tenants": {
                name: settings.tenants[name].model_copy(update=freed | {"cpus": cpus[name]})
                for name in timeline.tenants
            },
            "jobs": None,
            "events": tuple(event for event in events if event.set),
        }
        return replace(
            self,
            settings=settings.model_copy(update=changes),
            timeline=replace(timeline, duration_ns=duration_ns),
            policy=choose_policy("shared", self.folder),
        )


def bundled_scenarios() -> dict[str, Path]:
    return {file.stem: file for file in sorted(BUNDLED.glob("*.yaml"))}


def load(source: Source, overrides: Mapping[str, Any] | None = None) -> Scenario:
    """Reads and checks a scenario: a file, a bundled one by name, or a dict with a file's keys.

    `overrides` maps dotted keys to values, as `--set` does. Raises InputError for bad input.
    """
    if isinstance(source, Mapping):
        return from_document(Document("scenario", Path.cwd(), dict(source)), "scenario", overrides)
    file = find_scenario(source)
    return from_document(read_document(file, str(source)), file.stem, overrides)


def from_document(
    document: Document, name: str, overrides: Mapping[str, Any] | None = None
) -> Scenario:
    for key, value in parents_first(overrides or {}).items():
        set_from_outside(document, key, value)
    timed = document.tree.get("duration") is not None
    settings = document.parse(ScenarioSettings, document.tree, (), timed=timed)
    platform = parse_platform(document, settings.platform, ("platform",))
    policy_folder = Path() if "policy" in (overrides or {}) else document.folder
    return Scenario(
        name=name,
        folder=document.folder,
        settings=settings,
        timeline=compile_timeline(document, settings, platform),
        policy=_policy(document, settings.policy, policy_folder),
    )


def find_scenario(source: Location) -> Path:
    bundled = bundled_scenarios()
    if Path(source).exists() and not Path(source).is_dir():
        return Path(source)
    if str(source).lower() in bundled:
        return bundled[str(source).lower()]
    hint = suggest(str(source), bundled)
    raise InputError(f"{source} is neither a scenario file nor a bundled scenario; {hint}")


def _policy(document: Document, written: Any, folder: Path) -> PolicyChoice:
    try:
        choice = choose_policy(written, folder)
        choice.build()
    except InputError as error:
        raise document.error(("policy",), str(error).removeprefix("policy ")) from None
    return choice
