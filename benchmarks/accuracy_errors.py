"""How far a default run is from its reference, figure by figure."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from waylab.scenarios import run

Tree = dict[str, Any]

# In per cent of the figure, or in points where the figure is a share.
TOLERANCES = {
    "IPC": 3,
    "rates": 3,
    "occupancy": 3,
    "memory traffic": 3,
    "miss ratios": 2,
    "mean latency": 10,
    "p50 to p99": 10,
    "p99.9": 20,
    "time on target": 5,
}
_LATENCIES = dict.fromkeys(("p50", "p95", "p99"), "p50 to p99") | {"p999": "p99.9"}
# An error in a figure near zero is taken as a share of these, not of the figure.
_LEAST_OCCUPANCY_BYTES = 2**20
_LEAST_MEMORY_BYTES_PER_SECOND = 1e8
_LEAST_TRAFFIC_SHARE = 0.05  # of the machine's
_LEAST_REFERENCES = 10_000  # below this a miss ratio says nothing
_OTHER_SEEDS = 3
MANY_DROPS = 200


@dataclass(frozen=True)
class Figure:
    kind: str
    value: float
    scale: float  # what an error is a share of


@dataclass(frozen=True)
class Error:
    kind: str
    subject: str
    got: float
    wanted: float
    percent: float

    @property
    def tolerances(self) -> float:
        return self.percent / TOLERANCES[self.kind]


@dataclass(frozen=True)
class Outcome:
    errors: list[Error]
    drops: list[tuple[int, int]]  # for each queue: by default, and in the reference
    sampling: Tree

    @property
    def took_a_shortcut(self) -> bool:
        return max(self.sampling["one_set_in"]) > 1 or min(self.sampling["simulated_share"]) < 1

    @property
    def worst(self) -> float:
        """In tolerances. Many drops that were reported as none count as three."""
        lost = any(not got and wanted >= MANY_DROPS for got, wanted in self.drops)
        return max([3 * lost, *(error.tolerances for error in self.errors)])


def figures(summary: Tree) -> Iterator[tuple[str, Figure]]:
    def relative(kind: str, value: float, least: float = 1e-12) -> Figure:
        return Figure(kind, value, max(value, least))

    traffic = summary["memory_bytes_per_second"]
    least_traffic = max(_LEAST_MEMORY_BYTES_PER_SECOND, _LEAST_TRAFFIC_SHARE * traffic)
    for name, tenant in summary["tenants"].items():
        if not tenant["cycles"]:
            continue
        found = {
            "ipc": relative("IPC", tenant["ipc"]),
            "operations": relative("rates", tenant["operations_per_second"] or 0),
            "occupancy": relative(
                "occupancy", tenant["llc_occupancy_bytes"], _LEAST_OCCUPANCY_BYTES
            ),
            "traffic": relative("memory traffic", tenant["memory_bytes_per_second"], least_traffic),
        }
        if references := tenant["llc_references"]:
            scale = max(_LEAST_REFERENCES / references, 1)
            found["misses"] = Figure("miss ratios", tenant["llc_miss_ratio"], scale)
        if "p99_latency_seconds" in tenant:
            for key, kind in (_LATENCIES | {"mean": "mean latency"}).items():
                found[key] = relative(kind, tenant[f"{key}_latency_seconds"])
        if tenant.get("time_on_target") is not None:
            found["on target"] = Figure("time on target", tenant["time_on_target"], 1)
        yield from ((f"{name} {key}", figure) for key, figure in found.items())
    for way in "write", "read":
        misses, hits = (summary["ddio"][f"{way}_{each}"] for each in ("misses", "hits"))
        if misses + hits >= _LEAST_REFERENCES:
            yield f"DDIO {way} misses", Figure("miss ratios", misses / (misses + hits), 1)
    yield "machine traffic", relative("memory traffic", traffic, _LEAST_MEMORY_BYTES_PER_SECOND)


def measure(scenario: Tree, reference: str) -> Outcome:
    """Where a figure is outside its tolerance, the reference is run with more seeds, and the
    range of that figure over them is taken off its error."""

    def run_reference(seed: int) -> Tree:
        return run(scenario | {"skip": False}, seed=seed, exact=reference == "exact")

    default, full = run(scenario), run_reference(scenario["seed"])
    got, wanted = dict(figures(default)), dict(figures(full))
    errors = [
        Error(
            figure.kind,
            subject,
            got[subject].value,
            figure.value,
            100 * abs(got[subject].value - figure.value) / figure.scale,
        )
        for subject, figure in wanted.items()
        if subject in got
    ]
    if any(error.tolerances > 1 for error in errors):
        seeds = range(scenario["seed"] + 1, scenario["seed"] + 1 + _OTHER_SEEDS)
        runs = [wanted, *(dict(figures(run_reference(seed))) for seed in seeds)]
        errors = [_beyond_noise(each, runs) if each.tolerances > 1 else each for each in errors]
    drops = [
        (default["tenants"][name]["drops"], tenant["drops"])
        for name, tenant in full["tenants"].items()
        if tenant.get("drops") is not None
    ]
    return Outcome(errors, drops, default["sampling"])


def _beyond_noise(error: Error, runs: list[dict[str, Figure]]) -> Error:
    values = [each[error.subject].value for each in runs if error.subject in each]
    noise_percent = 100 * (max(values) - min(values)) / runs[0][error.subject].scale
    return replace(error, percent=max(error.percent - noise_percent, 0))
