"""How good advice is on generated nodes where one program works only part of the time.

The advice is run on the true node while that program works, and while it rests.
"""

from argparse import ArgumentParser
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

from fit_advice import Judge, advice_from
from hidden_node import HiddenNode
from manual import store
from nodes import Node, Tree

from waylab.models import WayMask
from waylab.scenarios.schema.presets import preset
from waylab.scenarios.variants import variant
from waylab.studies.fit.fitting import fit_run
from waylab.studies.fit.output import is_refused

_CYCLE_MS, _LOG = 800, {"duration": "900ms", "warmup": "100ms", "sample": "40ms"}
_SPINNING = {"kind": "random", "size": "64B"}
_LEAST_LOSS = 0.01


@dataclass(frozen=True)
class Outcome:
    policy: str | None  # None if the fit was refused
    gain: float = 0  # in system throughput, weighted by time
    harms: bool = False
    missed_target: bool = False  # before the advice, which may then cost throughput


def partitioned(tree: Tree, chance: Random) -> Tree:
    """Critical tenants share some ways, and the others the rest."""
    ways = preset(tree["platform"]["preset"]).llc.ways
    own = chance.randint(ways // 3, 2 * ways // 3)
    masks = {"critical": WayMask.span(ways - own, own), None: WayMask.span(0, ways - own)}
    tenants = tree["tenants"].items()
    return tree | {"tenants": {n: t | {"mask": str(masks[t.get("priority")])} for n, t in tenants}}


def outcome_of(seed: int, number: int) -> Outcome:
    chance, tree = Random(f"{seed}/{number}/periods"), Node(seed, number).tree
    tenants = tree["tenants"]
    generated = [name for name, each in tenants.items() if "instructions" in each["workload"]]
    name = chance.choice(generated or ["batch0"])
    workload = tenants[name]["workload"] if generated else {"kind": "sequential", "size": "64MiB"}
    if chance.random() < 0.3:
        tenants[chance.choice(["batch0", "batch1"])]["priority"] = "critical"
    tree = partitioned(tree, chance) if number % 2 else tree
    share = chance.uniform(0.08, 0.7)
    phases = [
        {"length": f"{round(_CYCLE_MS * (1 - share))}ms"},
        {"length": f"{round(_CYCLE_MS * share)}ms", "workload": workload},
    ]

    def running(own: Tree) -> HiddenNode:
        tenant = tree["tenants"][name] | {"workload": own}
        return HiddenNode.of(tree | {"tenants": tree["tenants"] | {name: tenant}}, number)

    node = running({"kind": "phases", "phases": phases})
    with TemporaryDirectory() as scratch:
        log = replace(node, truth=variant(node.truth, _LOG)).log(Path(scratch, "seen"))
        if is_refused(fit := fit_run(log)):
            return Outcome(None)
        policy = advice_from(fit, Path(scratch, "fitted.yaml"))
    judges = [Judge(running(each)) for each in (workload, _SPINNING)]
    (busy, quiet), harms = zip(*(each.effects(policy) for each in judges), strict=True)
    gain = round(share * busy + (1 - share) * quiet, 4)
    return Outcome(policy, gain, any(harms), any(each.misses_target_now for each in judges))


def results(outcomes: Sequence[Outcome], seed: int) -> str:
    changed = [each for each in outcomes if each.policy not in (None, "static")]
    gains = [each.gain for each in changed] or [0]
    losers = [each for each in changed if each.gain < -_LEAST_LOSS]
    return (
        f"Of {len(outcomes)} nodes of seed {seed}, the fit is refused on "
        f"{sum(each.policy is None for each in outcomes)}, and a change is advised on "
        f"{len(changed)}. It harms a critical tenant on {sum(each.harms for each in changed)}. It "
        f"moves the throughput by {median(gains):+.1%} in the median, and by {min(gains):+.1%} at "
        f"worst. It costs over {_LEAST_LOSS:.0%} on {len(losers)}, of which "
        f"{sum(each.missed_target for each in losers)} missed a latency target before."
    )


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--nodes", type=int, default=20)
    parser.add_argument("--store", action="store_true", help="put the result into the manual")
    options = parser.parse_args()
    outcomes: list[Outcome] = []
    with ProcessPoolExecutor() as processes:
        for outcome in processes.map(partial(outcome_of, options.seed), range(options.nodes)):
            print(f"node {len(outcomes)}: {outcome}", flush=True)
            outcomes.append(outcome)
    print(results(outcomes, options.seed))
    if options.store:
        store("advice-accuracy.md", "periods", results(outcomes, options.seed))


if __name__ == "__main__":
    main()
