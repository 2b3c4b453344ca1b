"""How good advice from a fit is, on generated nodes whose workloads are hidden from it.

Each node runs unpartitioned, on a platform whose timing is a little off. `fit` gets the counters
that pqos would give, with noise, and the rates that an operator knows. The advice of `optimize` on
the fitted scenario is then run on the true node, beside the best that a search finds there.
"""

from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from math import nan
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import yaml
from manual import store, table
from nodes import STEADY, Node, Tree

from waylab.models import InputError
from waylab.runs.summary_types import Summary
from waylab.scenarios import Scenario, load, run
from waylab.studies import compare, optimize
from waylab.studies.fit.fitting import fit_run
from waylab.studies.fit.output import scenario_text
from waylab.studies.search.uncertainty import trials_of

_NOT_IN_PQOS = "accesses", "operations", "instructions", "cycles", "stall_cycles"
_NOT_IN_PQOS += "miss_stall_cycles", "socket_memory_bytes"
_NOISY = "ipc", "llc_references", "llc_misses", "llc_occupancy_bytes", "memory_bytes"
_NOISE, _TRIALS = 0.03, 8
_KEPT_SHARE, _LEAST_GAIN = 0.9, 0.02
_MOST_LOSS, _FEW_DROPS = 0.03, 20  # beyond which a critical tenant is harmed


@dataclass(frozen=True)
class Outcome:
    best_gain: float
    gain: float  # 0 if the fit was refused
    harms: bool
    is_refused: bool
    ranges: list[tuple[float, float, float]]  # of each speedup: least, true and most

    @property
    def keeps_gain(self) -> bool:
        return self.best_gain < _LEAST_GAIN or self.gain >= _KEPT_SHARE * self.best_gain


def hidden_run(tree: Tree, truth: Scenario, folder: Path) -> Path:
    summary = run(truth, out=folder.with_name("whole"))
    tenants: Tree = {}
    for name, tenant in tree["tenants"].items():
        counted, kind = summary["tenants"][name], tenant["workload"]["kind"]
        tenants[name] = {key: value for key, value in tenant.items() if key != "workload"}
        tenants[name] |= {"command": "hidden", "io": kind in ("forwarder", "storage")}
        rate = round((counted.get("offered") or 0) / summary["measured_seconds"])
        if kind == "service":
            p99 = f"{round(counted['p99_latency_seconds'] * 1e9)}ns"
            tenants[name]["known"] = {"requests": rate, "p99": p99}
        if kind == "forwarder":
            ring = tenant["workload"]["ring"]
            tenants[name]["known"] = {"packets": rate, "packet": "1500B", "ring": ring}
    folder.mkdir()
    (folder / "scenario.yaml").write_text(yaml.safe_dump(tree | {"tenants": tenants}))
    rows = pl.read_parquet(folder.with_name("whole") / "intervals.parquet").drop(_NOT_IN_PQOS)
    chance = np.random.default_rng(truth.timeline.seed)
    noisy = (pl.col(name) * pl.Series(chance.normal(1, _NOISE, len(rows))) for name in _NOISY)
    rows.with_columns(noisy).write_parquet(folder / "intervals.parquet")
    return folder


def harms(advised: Summary, before: Summary, critical: Sequence[str]) -> bool:
    return any(
        now["slowdown"] > was["slowdown"] * (1 + _MOST_LOSS)
        or now["drops"] > 2 * was["drops"] + _FEW_DROPS
        for now, was in ((advised["tenants"][name], before["tenants"][name]) for name in critical)
    )


def judge(seed: int, number: int) -> Outcome:
    tree = Node(seed, number).tree | STEADY
    truth = trials_of(load(tree), _TRIALS).scenarios[number % _TRIALS]
    with TemporaryDirectory() as scratch:
        fit = fit_run(hidden_run(tree, truth, Path(scratch, "run")))
        (fitted := Path(scratch, "fitted.yaml")).write_text(scenario_text(fit))
        try:
            advice = optimize(fitted, search=["ways"], runs=30, trials=_TRIALS, workers=1)
        except InputError:
            advice = None
    best = optimize(truth, search=["ways"], runs=40, trials=0, least_gain=0, workers=1)
    advised = advice["advice"]["policy"] if advice else "static"
    runs = compare(truth, list({"static", advised, best["advice"]["policy"]}), seeds=1, workers=1)
    before = runs["static"]
    gains = {k: v["system_throughput"] / before["system_throughput"] - 1 for k, v in runs.items()}
    ranges = [
        (each["least"], round(before["tenants"][name]["slowdown"], 3), each["most"])
        for name, each in fit["speedups"].items()
        if advice
    ]
    is_harmful = harms(runs[advised], before, before["critical"])
    return Outcome(max(gains.values()), gains[advised], is_harmful, not advice, ranges)


def findings(outcomes: Sequence[Outcome]) -> Iterator[tuple[str, str]]:
    def count(chosen: list[bool]) -> str:
        return f"{sum(chosen)} of {len(chosen)}"

    gaining = [each for each in outcomes if each.best_gain >= _LEAST_GAIN]
    shares = [each.gain / each.best_gain for each in gaining] or [nan]
    ranges = [each for outcome in outcomes for each in outcome.ranges]
    yield "nodes where the advice harms a critical tenant", count([e.harms for e in outcomes])
    yield "nodes whose fit is refused", count([each.is_refused for each in outcomes])
    yield (
        "nodes with 2% or more to gain that keep 90% of it",
        count([e.keeps_gain for e in gaining]),
    )
    yield "the share that they keep: median, and worst", f"{median(shares):.0%}, {min(shares):.0%}"
    yield "ranges that hold the true speedup", count([a <= true <= b for a, true, b in ranges])
    yield "a range's top over its bottom, median", f"{median(b / a for a, _, b in ranges):.2f}"


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--nodes", type=int, default=60)
    parser.add_argument("--store", action="store_true", help="put the result into the manual")
    options = parser.parse_args()
    outcomes: list[Outcome] = []
    heads = f"with seed {options.seed}", "measured"
    with ProcessPoolExecutor() as processes:
        for outcome in processes.map(partial(judge, options.seed), range(options.nodes)):
            print(f"node {len(outcomes)}: {outcome}", flush=True)
            outcomes.append(outcome)
            if options.store and any(each.ranges for each in outcomes):  # a whole run takes hours
                store("fit.md", "advice", table(heads, findings(outcomes)))
    print(table(heads, findings(outcomes)))


if __name__ == "__main__":
    main()
