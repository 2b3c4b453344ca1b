"""How good advice from a fit is, on generated nodes whose workloads are hidden from it.

Each node runs unpartitioned, on a platform whose timing is a little off. `fit` gets the counters
that pqos would give, with noise, and the rates that an operator knows. The advice of `optimize` on
the fitted scenario is then run on the true node, beside the best that a search finds there. All
that is done again after the measurement that `fit` suggests.
"""

import json
from argparse import ArgumentParser
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass, replace
from functools import partial
from math import nan
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from hidden_node import HiddenNode
from manual import store, table

from waylab.runs.summary_types import Record, Summary
from waylab.scenarios import run
from waylab.studies import optimize
from waylab.studies.execution.quick_runs import run_all
from waylab.studies.execution.solo import judged
from waylab.studies.fit.fitting import fit_run
from waylab.studies.fit.output import is_refused, scenario_text

Range = tuple[float, float, float]  # of a speedup: least, true and most

_RUNS, _TRIALS = 24, 8
_KEPT_SHARE, _LEAST_GAIN = 0.9, 0.02
_MOST_LOSS, _FEW_DROPS = 0.03, 20  # beyond which a critical tenant is harmed


@dataclass(frozen=True)
class Advised:
    """What came of one fit."""

    policy: str
    gain: float  # in system throughput, on the true node
    harms: bool
    misses_target: bool
    misfit: str | None  # the counter for which the fit was refused
    ranges: list[Range]


@dataclass(frozen=True)
class Outcome:
    searched_gain: float
    searched_misses_target: bool
    rounds: list[Advised]  # from one log, and after the measurement

    @property
    def best_gain(self) -> float:
        return max(self.searched_gain, *(each.gain for each in self.rounds))


class Judge:
    def __init__(self, node: HiddenNode) -> None:
        self._truth = truth = node.settled
        names = truth.timeline.tenants
        solos = run_all([truth.alone(name, truth.timeline.duration_ns) for name in names])
        self._alone = dict(zip(names, solos, strict=True))
        self._before = self._run("static")

    @property
    def misses_target_now(self) -> bool:
        return self._misses_target(self._before)

    def outcome(self, best_policy: str, rounds: list[Advised]) -> Outcome:
        best = self._run(best_policy)
        return Outcome(self._gain(best), self._misses_target(best), rounds)

    def advised(self, fit: Record, file: Path) -> Advised:
        if is_refused(fit):
            worst = max(fit["agreement"], key=lambda row: abs(row["error"]))
            misfit = f"{worst['subject']}'s {worst['figure']}, by {worst['error']:+.0%}"
            return Advised("static", 0, False, self.misses_target_now, misfit, [])
        after = self._run(policy := advice_from(fit, file))
        verdicts = self._harms(after), self._misses_target(after)
        return Advised(policy, self._gain(after), *verdicts, None, self.ranges(fit))

    def effects(self, policy: str) -> tuple[float, bool]:
        """Its gain, and whether it harms a critical tenant."""
        after = self._run(policy)
        return self._gain(after), self._harms(after)

    def ranges(self, fit: Record) -> list[Range]:
        before = self._before["tenants"]
        return [
            (round(each["least"], 3), round(before[name]["slowdown"], 3), round(each["most"], 3))
            for name, each in fit["speedups"].items()
        ]

    def _run(self, policy: str) -> Summary:
        return judged(run(self._truth, policy), self._alone)

    def _gain(self, after: Summary) -> float:
        return round(after["system_throughput"] / self._before["system_throughput"] - 1, 4)

    def _misses_target(self, run: Summary) -> bool:
        return any(
            run["tenants"][plan.tenant.name]["p99_latency_seconds"] > target
            for plan in self._truth.timeline.plans
            if (target := plan.tenant.target_latency_seconds)
        )

    def _harms(self, after: Summary) -> bool:
        for tenant in (p.tenant for p in self._truth.timeline.plans if p.tenant.critical):
            now, was = (each["tenants"][tenant.name] for each in (after, self._before))
            target = tenant.target_latency_seconds
            if (
                now["slowdown"] > was["slowdown"] * (1 + _MOST_LOSS)
                or now.get("drops", 0) > 2 * was.get("drops", 0) + _FEW_DROPS
                or (target and was["p99_latency_seconds"] <= target < now["p99_latency_seconds"])
            ):
                return True
        return False


def advice_from(fit: Record, file: Path) -> str:
    file.write_text(scenario_text(fit))
    result = optimize(file, search=["ways"], runs=_RUNS, trials=_TRIALS, workers=1)
    return str(result["advice"]["policy"])


def kept(file: Path, make: Callable[[], str]) -> str:
    if not file.exists():
        file.write_text(make())
    return file.read_text()


def measure(node: HiddenNode, best_policy: str) -> Outcome:
    judge = Judge(node)
    with TemporaryDirectory() as name:
        scratch = Path(name)
        fit = fit_run(node.log(scratch / "seen"))
        first = second = judge.advised(fit, scratch / "seen.yaml")
        if trial := fit["measure_next"]:
            fit = fit_run(node.log(scratch / "trial", trial["policy"]))
            second = judge.advised(fit, scratch / "trial.yaml")
    return judge.outcome(best_policy, [first, second])


def outcome_of(folder: Path, seed: int, number: int) -> Outcome:
    def as_text() -> str:
        node = HiddenNode.draw(seed, number)
        best_policy = kept(folder / f"{seed}-{number}-best.txt", node.best_policy)
        return json.dumps(asdict(measure(node, best_policy)))

    outcome = Outcome(**json.loads(kept(folder / f"{seed}-{number}.json", as_text)))
    return replace(outcome, rounds=[Advised(**each) for each in outcome.rounds])


def findings(outcomes: Sequence[Outcome], index: int) -> Iterator[tuple[str, str]]:
    def count(chosen: list[bool]) -> str:
        return f"{sum(chosen)} of {len(chosen)}"

    advised = [each.rounds[index] for each in outcomes]
    gainful = [each for each in outcomes if each.best_gain >= _LEAST_GAIN]
    shares = [each.rounds[index].gain / each.best_gain for each in gainful]
    over_target = [e.rounds[index].misses_target for e in outcomes if not e.searched_misses_target]
    ahead = [each.rounds[index].gain * _KEPT_SHARE > each.searched_gain for each in gainful]
    ranges = [each for one in advised for each in one.ranges]
    widths = [most / least for least, _, most in ranges]
    yield "advice harms a critical tenant", count([each.harms for each in advised])
    yield "leaves a target missed that the search met", count(over_target)
    yield "fit is refused", count([bool(each.misfit) for each in advised])
    yield "keeps 90% of a gain of 2% or more", count([share >= _KEPT_SHARE for share in shares])
    yield "the search keeps under 90% of the advice's gain", count(ahead)
    kept_shares = f"{median(shares or [nan]):.0%}, {min(shares, default=nan):.0%}"
    yield "share kept: median, worst", kept_shares
    yield "worst change in throughput", f"{min(each.gain for each in advised):+.1%}"
    yield "ranges that hold the truth", count([a <= true <= b for a, true, b in ranges])
    yield "median of top over bottom", f"{median(widths or [nan]):.2f}"


def results(outcomes: Sequence[Outcome], seed: int) -> str:
    first, second = (dict(findings(outcomes, index)) for index in range(2))
    rows = [(label, figure, second[label]) for label, figure in first.items()]
    return table((f"seed {seed}", "from one log", "after measuring"), rows)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--nodes", type=int, default=60)
    parser.add_argument("--workers", type=int, help="nodes at a time; by default one for each CPU")
    parser.add_argument("--out", type=Path, help="keep each node's result here, and reuse those")
    parser.add_argument("--store", action="store_true", help="put the result into the manual")
    options = parser.parse_args()
    outcomes: list[Outcome] = []
    with TemporaryDirectory() as scratch, ProcessPoolExecutor(options.workers) as processes:
        (folder := options.out or Path(scratch)).mkdir(exist_ok=True)
        judge = partial(outcome_of, folder, options.seed)
        for outcome in processes.map(judge, range(options.nodes)):
            print(f"node {len(outcomes)}: {outcome}", flush=True)
            outcomes.append(outcome)
            if options.store:
                store("advice-accuracy.md", "advice", results(outcomes, options.seed))
    print(results(outcomes, options.seed))


if __name__ == "__main__":
    main()
