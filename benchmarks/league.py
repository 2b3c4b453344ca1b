"""Sets `auto` against the other general policies and `best-static`, on generated nodes."""

from argparse import ArgumentParser
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from random import Random
from statistics import fmean
from typing import Any

from waylab.runs.summary_types import Summary
from waylab.scenarios import load, run
from waylab.scenarios.schema.presets import preset
from waylab.studies import compare
from waylab.studies.execution.solo import judged

Tree = dict[str, Any]
_PLATFORMS = "xeon-gold-6140", "xeon-silver-4314", "xeon-d-1540", "epyc-7763"
_STATIC = "shared", "equal", "best-static,runs=40"
_DYNAMIC = "lfoc", "ucp", "auto"
_STEADY = {"duration": "500ms", "warmup": "250ms"}
_SETTLED = {"duration": "10s", "warmup": "9s"}


def node(seed: int, number: int) -> Tree:
    """Two or three batch tenants, and on some a service, a forwarder or both."""
    chance = Random(f"{seed}/{number}")
    platform = preset(chance.choice(_PLATFORMS))
    llc_bytes = platform.llc.ways * platform.limits().way_bytes

    def size(least_share: float, most_share: float) -> str:
        return f"{round(llc_bytes * chance.uniform(least_share, most_share) / 2**20)}MiB"

    tenants: Tree = {}
    for index in range(chance.randint(2, 3)):
        kind = chance.choice(["sequential", "random", "random", "zipf", "chase"])
        span = (4, 8) if kind == "sequential" or chance.random() < 0.25 else (0.15, 0.9)
        keys = {"kind": kind, "size": size(*span), "instructions": chance.choice([20, 50, 150])}
        tenants[f"batch{index}"] = {"workload": keys}
    if chance.random() < 0.6:
        keys = {"kind": "service", "rate": "100k", "load": f"{chance.randint(40, 70)}%"}
        keys |= {"work": 4000, "lookups": 64, "size": size(0.2, 0.7), "exponent": 0}
        tenants["service"] = {"workload": keys}
    if chance.random() < 0.3:
        keys = {"kind": "forwarder", "rate": "10Gbps", "ring": chance.choice([512, 4096])}
        tenants["forwarder"] = {"priority": "critical", "workload": keys}
    tree = {"platform": platform.name, "tenants": tenants}
    if "service" in tenants:  # a target that it holds alone, with some room
        alone = run(tree | _STEADY | {"tenants": {"service": tenants["service"]}})
        target_seconds = 1.6 * alone["tenants"]["service"]["p99_latency_seconds"]
        tenants["service"]["target_latency"] = f"{round(target_seconds * 1e9)}ns"
    return tree


def play(seed: int, number: int) -> dict[str, Summary]:
    """Static policies are steady at once, so they run for less time."""
    tree = node(seed, number)
    results = compare(tree | _STEADY, _STATIC, seeds=1, workers=1)
    steady = load(tree | _STEADY)
    alone = {name: run(steady.alone(name, steady.timeline.duration_ns)) for name in tree["tenants"]}
    return results | {name: judged(run(tree | _SETTLED, name), alone) for name in _DYNAMIC}


def holds_target(result: Summary) -> bool:
    return bool(result["tenants"]["service"]["time_on_target"] >= 0.95)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--nodes", type=int, default=50)
    options = parser.parse_args()
    nodes = []
    with ProcessPoolExecutor() as processes:
        for results in processes.map(partial(play, options.seed), range(options.nodes)):
            nodes.append(results)
            cells = (f"{name} {each['system_throughput']:.2f}" for name, each in results.items())
            print(f"node {len(nodes) - 1}: {', '.join(cells)}", flush=True)
    served = [each for each in nodes if "service" in each["shared"]["tenants"]]
    print("| policy | over `shared` | at worst | targets held | drops | unfairness | changes |")
    print("|---" * 7 + "|")
    for policy in (*_STATIC, *_DYNAMIC):
        own = [each[policy] for each in nodes]
        gains = [
            n[policy]["system_throughput"] / n["shared"]["system_throughput"] - 1 for n in nodes
        ]
        held = sum(holds_target(each[policy]) for each in served)
        drops = sum(tenant["drops"] or 0 for each in own for tenant in each["tenants"].values())
        print(
            f"| `{policy}` | {fmean(gains):+.1%} | {min(gains):+.1%} | {held} of {len(served)} "
            f"| {drops:.0f} | {fmean(each['unfairness'] for each in own):.2f} "
            f"| {sum(each['reallocations'] for each in own):.0f} |"
        )


if __name__ == "__main__":
    main()
