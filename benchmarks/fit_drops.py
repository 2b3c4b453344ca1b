"""Whether advice from a fit ends a forwarder's drops, or at least adds none, on generated nodes.

Each has a forwarder with flow tables beside batch tenants. The nodes take turns: it nearly is
overloaded, it is, or bursts overflow its ring. `fit` gets pqos's counters, DDIO's, the packets,
ring and drops, and on every other node the median latency.
Advice may change ways, throttles and DDIO.
"""

from argparse import ArgumentParser
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from hidden_node import HiddenNode
from manual import store
from nodes import Node, Tree

from waylab.scenarios import Scenario, load, run
from waylab.studies import optimize
from waylab.studies.fit.fitting import fit_run
from waylab.studies.fit.output import is_refused

_RUNS, _TRIALS = 24, 8
_LOADS = (0.8, 1), (1.02, 1.25), (0.3, 0.8)  # of the forwarder's capacity; the last has bursts
_FEW_DROPS, _OVERLOAD = 1e-4, 0.01  # as shares; one long pause can cause the first


class Outcome(NamedTuple):
    """Shares of the packets that are dropped."""

    before: float
    after: float
    promised: float
    policy: str | None  # None if the fit was refused
    knows_median: bool


def drawn(seed: int, number: int) -> HiddenNode:
    chance, tree = Random(f"drops/{seed}/{number}"), Node(seed, number).tree
    packet_bytes = chance.choice([64, 256, 1500])
    functions = [
        {"entry": chance.choice(["64B", "128B", "256B"]), "writes": chance.random() < 0.5}
        for _ in range(chance.randint(1, 3))
    ]
    workload: Tree = {
        "kind": "forwarder",
        "rate": "40Gbps",
        "packet": f"{packet_bytes}B",
        "ring": chance.choice([512, 1024, 2048]),
        "flows": round(2000 * 20 ** chance.random()),
        "functions": functions,
        "work": chance.choice([0, 200, 600]) + packet_bytes // 2,
        "parallel": chance.choice([1.5, 2, 4, 4, 8]),
    }
    batch = {name: each for name, each in tree["tenants"].items() if name.startswith("batch")}
    tenants = batch | {"forwarder": {"priority": "critical", "workload": workload}}
    tree |= {"tenants": tenants, "platform": tree["platform"] | {"cores": len(tenants)}}
    capacity_gbps = 40 * (1 - drop_share(HiddenNode.of(tree, number).truth))
    workload["rate"] = f"{capacity_gbps * chance.uniform(*_LOADS[number % 3]):.4f}Gbps"
    if number % 3 == 2:
        peak = 1.5 * 12 ** chance.random()
        burst = round(workload["ring"] / (1 - 1 / peak) * chance.uniform(1.03, 1.4))
        workload |= {
            "arrivals": "bursty",
            "burst": burst,
            "link": f"{peak * capacity_gbps:.4f}Gbps",
        }
    return HiddenNode.of(tree, number)


def drop_share(scenario: Scenario, policy: str = "static") -> float:
    forwarder = run(scenario, policy)["tenants"]["forwarder"]
    return float(forwarder["drops"] / forwarder["offered"])


def outcome_of(seed: int, number: int) -> Outcome:
    """An overloaded node asks for fewer drops. The others ask for throughput without drops, and
    allow the forwarder any slowdown."""
    node = drawn(seed, number)
    before, knows_median = drop_share(node.truth), bool(number % 2)
    with TemporaryDirectory() as scratch:
        fit = fit_run(node.log(Path(scratch, "seen"), with_median=knows_median))
    if is_refused(fit):
        return Outcome(before, before, before, None, knows_median)
    goal = "forwarder.drops" if before > _OVERLOAD else "throughput"
    limits = {} if before > _OVERLOAD else {"forwarder.slowdown": 10}
    advice = optimize(
        load(fit["scenario"]), goal, at_most=limits, runs=_RUNS, trials=_TRIALS, workers=1
    )["advice"]
    promised = advice["summary"]["tenants"]["forwarder"]
    after = drop_share(node.truth, advice["policy"])
    promised_share = promised["drops"] / promised["offered"]
    return Outcome(before, after, promised_share, advice["policy"], knows_median)


def results(outcomes: list[Outcome], seed: int) -> str:
    overloaded = [each for each in outcomes if each.policy and each.before > _OVERLOAD]
    left = [each.after / each.before for each in overloaded]
    errors = [abs(each.after - each.promised) for each in overloaded]
    refused = sum(not each.policy for each in outcomes)
    worse = sum(each.after > 1.02 * each.before + _FEW_DROPS for each in outcomes)
    broken = sum(each.promised < _FEW_DROPS < each.after for each in overloaded)
    return (
        f"Of {len(outcomes)} nodes of seed {seed}, the fit is refused on {refused}, and advice "
        f"adds drops on {worse}. Of {len(overloaded)} overloaded forwarders, "
        f"{sum(each.after < _FEW_DROPS for each in overloaded)} stop dropping; {median(left):.0%} "
        f"of the drops are left in the median, and {max(left):.0%} at worst. The share of packets "
        f"that advice expects to be dropped is off by {100 * median(errors):.1f} points in the "
        f"median, and by {100 * max(errors):.1f} at worst. On {broken} it expects no drops, and "
        "some remain."
    )


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--nodes", type=int, default=24)
    parser.add_argument("--workers", type=int, help="nodes at a time; by default one for each CPU")
    parser.add_argument("--store", action="store_true", help="put the result into the manual")
    options, outcomes = parser.parse_args(), []
    with ProcessPoolExecutor(options.workers) as processes:
        for outcome in processes.map(partial(outcome_of, options.seed), range(options.nodes)):
            print(f"node {len(outcomes)}: {outcome}", flush=True)
            outcomes.append(outcome)
    print(result := results(outcomes, options.seed))
    if options.store:
        store("advice-accuracy.md", "drops", result)


if __name__ == "__main__":
    main()
