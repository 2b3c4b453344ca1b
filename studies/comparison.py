"""Comparing policies on one scenario, each tenant against its own solo run."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from ..models import InputError, RunError
from ..models.units import NS_PER_SECOND
from ..runs.folder import claim_folder, write_json
from ..runs.summary import Summary
from ..scenarios import Scenario, load
from ..scenarios.compiler import ends_by_itself
from ..scenarios.policy_choice import PolicyLike
from ..scenarios.runner import check_backend
from ..scenarios.scenario import Source
from .batch import Cell, run_cells
from .statistics import ci95_of, mean_of

MOST_SEEDS = 1000


class PartlyFailed(RunError):
    """Some policies failed; `comparison` holds the others."""

    def __init__(self, message: str, comparison: dict[str, Summary]) -> None:
        super().__init__(message)
        self.comparison = comparison


def compare(
    scenario: Scenario | Source,
    policies: Sequence[PolicyLike],
    *,
    seeds: int = 3,
    seed: int | None = None,
    exact: bool = False,
    backend: str = "sim",
    out: Source | None = None,
    progress: Callable[[float], None] | None = None,
) -> dict[str, Summary]:
    """Maps each policy to its summary, averaged over `seeds` seeds counted up from `seed`.

    Each summary gains `runs`, `ci95`, `system_throughput`, `unfairness` and, for each tenant,
    `slowdown`. `progress` is given the share that is done.
    """
    base = scenario if isinstance(scenario, Scenario) else load(scenario)
    if not 1 <= seeds <= MOST_SEEDS:
        raise InputError(f"seeds = {seeds}: allowed: 1 to {MOST_SEEDS}")
    first_seed = base.timeline.seed if seed is None else seed
    contenders = {
        label: [contender.with_seed(first_seed + index) for index in range(seeds)]
        for label, contender in _labelled(base, policies).items()
    }
    check_backend(backend)
    folder = None if out is None else claim_folder(Path(out))
    total_runs = seeds * (len(contenders) + len(base.timeline.tenants))

    def run_groups(
        groups: Mapping[str, list[Scenario]], prefix: str, done_before: int
    ) -> dict[str, list[Summary | RunError]]:
        names = _folder_names(groups)
        cells = [
            Cell(each, folder and folder / prefix / names[label] / f"seed-{each.timeline.seed}")
            for label, scenarios in groups.items()
            for each in scenarios
        ]
        report = progress or (lambda share: None)
        results = iter(
            run_cells(cells, exact, backend, lambda done: report((done_before + done) / total_runs))
        )
        return {label: [next(results) for _ in range(seeds)] for label in groups}

    together, failures = _sift(run_groups(contenders, "policies", 0))
    comparison = {}
    if together:
        solos = _solo_scenarios(next(iter(contenders.values())), together.values())
        alone, solo_failures = _sift(run_groups(solos, "solo", seeds * len(contenders)))
        if solo_failures:
            raise RunError("\n".join(solo_failures))
        comparison = {label: _judged(runs, alone) for label, runs in together.items()}
    if folder:
        write_json(folder / "comparison.json", comparison)
    if failures:
        raise PartlyFailed("\n".join(failures), comparison)
    return comparison


def _labelled(base: Scenario, policies: Sequence[PolicyLike]) -> dict[str, Scenario]:
    labelled: dict[str, Scenario] = {}
    for policy in policies:
        contender = base.with_policy(policy)
        given = [f"{key}={value}" for key, value in contender.policy.parameters.items()]
        label = policy if isinstance(policy, str) else ",".join([contender.policy.name, *given])
        if labelled.setdefault(label, contender) is not contender:
            raise InputError(f"policy {label} is given twice")
    if not labelled:
        raise InputError("there is no policy to compare")
    return labelled


def _folder_names(labels: Iterable[str]) -> dict[str, str]:
    """A label is the user's text, so only its plain characters go into a path."""
    names: dict[str, str] = {}
    for label in labels:
        name = re.sub(r"[^a-z0-9]+", "-", label.lower())[-60:].strip("-") or "unnamed"
        while name in names.values():
            name += f"-{len(names) + 1}"
        names[label] = name
    return names


def _sift(
    results: Mapping[str, list[Summary | RunError]],
) -> tuple[dict[str, list[Summary]], list[str]]:
    finished, failures = {}, []
    for label, runs in results.items():
        if errors := [each for each in runs if isinstance(each, RunError)]:
            failures.append(f"{label}: {errors[0]}")
        else:
            finished[label] = [each for each in runs if not isinstance(each, RunError)]
    return finished, failures


def _solo_scenarios(
    seeded: Sequence[Scenario], together: Iterable[list[Summary]]
) -> dict[str, list[Scenario]]:
    """Without a duration, a tenant that never ends runs alone as long as the longest run took."""
    timeline = seeded[0].timeline
    longest_seconds = max(run["simulated_seconds"] for runs in together for run in runs)
    solos = {}
    for name in timeline.tenants:
        duration_ns = timeline.duration_ns
        if duration_ns is None and not any(map(ends_by_itself, timeline.alone(name).plans)):
            duration_ns = round(longest_seconds * NS_PER_SECOND)
        solos[name] = [scenario.alone(name, duration_ns) for scenario in seeded]
    return solos


def _judged(runs: Sequence[Summary], alone: Mapping[str, list[Summary]]) -> Summary:
    for index, run in enumerate(runs):
        for name, tenant in run["tenants"].items():
            solo_rate = alone[name][index]["tenants"][name]["operations_per_second"]
            rate = tenant["operations_per_second"]
            tenant["slowdown"] = solo_rate / rate if solo_rate and rate else None
        slowdowns = [tenant["slowdown"] for tenant in run["tenants"].values()]
        known = None not in slowdowns
        run["system_throughput"] = sum(1 / each for each in slowdowns) if known else None
        run["unfairness"] = max(slowdowns) / min(slowdowns) if known else None
    return {
        **mean_of(runs),
        "seed": runs[0]["seed"],
        "warnings": list(dict.fromkeys(each for run in runs for each in run["warnings"])),
        "ci95": ci95_of([_figures(run) for run in runs]),
        "runs": list(runs),
    }


def _figures(run: Summary) -> Summary:
    labels = "format", "seed", "scenario", "policy", "backend", "exact", "complete", "platform"
    return {key: value for key, value in run.items() if key not in (*labels, "warnings")}
