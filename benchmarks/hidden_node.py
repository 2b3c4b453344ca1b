"""A generated node as an operator meets it: counters and a few known rates, but no workloads."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import yaml
from nodes import STEADY, Node, Tree

from waylab.runs.summary_types import Summary
from waylab.scenarios import Scenario, load, run
from waylab.scenarios.variants import variant
from waylab.studies.execution.entries import label_of
from waylab.studies.execution.executors import choose_workers
from waylab.studies.execution.task_runner import TaskRunner
from waylab.studies.execution.tasks import Method
from waylab.studies.search.goals import Objective
from waylab.studies.search.searcher import Searcher
from waylab.studies.search.space import Space
from waylab.studies.search.uncertainty import trials_of

_NOT_IN_PQOS = "accesses", "operations", "instructions", "cycles", "stall_cycles"
_NOT_IN_PQOS += "miss_stall_cycles", "socket_memory_bytes", "offered", "drops"
_NOISY = "ipc", "llc_references", "llc_misses", "llc_occupancy_bytes", "memory_bytes"
_NOISE, _PLATFORMS, _SEARCHED = 0.03, 8, 40
_SETTLED = {"duration": "240ms", "warmup": "160ms"}  # a service takes that long to load its store
_TRIAL_MINUTE = {"duration": "360ms", "sample": "5ms"}  # in place of a real trial's minute
_TRIAL_TIMES = "watch=120ms,interval=20ms"


@dataclass(frozen=True)
class HiddenNode:
    tree: Tree  # with the platform that the operator believes in
    truth: Scenario  # whose timing and replacement are a little off

    @classmethod
    def draw(cls, seed: int, number: int) -> "HiddenNode":
        return cls.of(Node(seed, number).tree, number)

    @classmethod
    def of(cls, tree: Tree, number: int) -> "HiddenNode":
        tree = tree | STEADY
        return cls(tree, trials_of(load(tree), _PLATFORMS).scenarios[number % _PLATFORMS])

    @property
    def settled(self) -> Scenario:
        """On which advice is judged. The logs are of younger caches, to keep the fits short."""
        return variant(self.truth, _SETTLED)

    def best_policy(self) -> str:
        """Of those that a search on the true node tries, within its targets and without harm."""
        truth, method = self.settled, Method(judges_targets=False)
        space, goal = Space.of(truth, ["ways"]), Objective.parse(truth, "throughput")
        now = method.task("static", truth).with_seed(truth.timeline.seed)
        with TaskRunner(choose_workers(None, None, "sim", prefer_threads=True), None) as runner:
            ranked = Searcher(runner, method, now, space, goal, protects=True).search(_SEARCHED)
        return label_of(space.policy(ranked[0]))

    def log(self, folder: Path, trial: str | None = None, with_median: bool = False) -> Path:
        """A run folder with the counters that pqos gives, as it stands or under a `trial`.
        `with_median` adds each forwarder's p50 to what is known."""
        whole = folder.with_name(f"{folder.name}-whole")
        usual = run(self.truth, out=None if trial else whole)
        if trial:
            run(variant(self.truth, _TRIAL_MINUTE), f"{trial},{_TRIAL_TIMES}", out=whole)
        policy = yaml.safe_load((whole / "scenario.yaml").read_text())["policy"]
        tenants = {name: self._as_known(name, usual, with_median) for name in self.tree["tenants"]}
        folder.mkdir()
        known = self.tree | {"tenants": tenants, "policy": policy}
        (folder / "scenario.yaml").write_text(yaml.safe_dump(known))
        rows = pl.read_parquet(whole / "intervals.parquet").drop(_NOT_IN_PQOS)
        chance = np.random.default_rng(self.truth.timeline.seed)
        noisy = (pl.col(name) * pl.Series(chance.normal(1, _NOISE, len(rows))) for name in _NOISY)
        rows.with_columns(noisy).write_parquet(folder / "intervals.parquet")
        return folder

    def _as_known(self, name: str, summary: Summary, with_median: bool) -> Tree:
        tenant, counted = dict(self.tree["tenants"][name]), summary["tenants"][name]
        workload = tenant.pop("workload")
        tenant |= {"command": "hidden", "io": workload["kind"] in ("forwarder", "storage")}
        rate = round((counted.get("offered") or 0) / summary["measured_seconds"])
        if workload["kind"] == "service":
            p99 = f"{round(counted['p99_latency_seconds'] * 1e9)}ns"
            tenant["known"] = {"requests": rate, "p99": p99}
        if workload["kind"] == "forwarder":
            sizes = {"packet": workload.get("packet", "1500B"), "ring": workload["ring"]}
            drops = counted["drops"] / summary["measured_seconds"]
            tenant["known"] = {"packets": rate, "drops": drops, **sizes}
            if with_median:
                tenant["known"]["p50"] = f"{round(counted['p50_latency_seconds'] * 1e9)}ns"
        return tenant
