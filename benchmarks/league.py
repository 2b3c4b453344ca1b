"""Sets `auto` against the other general policies and `best-static`, on generated nodes.

Every other node has its platform's assumed values varied, as the trials of `optimize` have.
"""

from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from math import nan
from statistics import fmean

from manual import store, table
from nodes import Node

from waylab.runs.summary_types import Summary
from waylab.scenarios import Scenario, load
from waylab.studies import compare
from waylab.studies.execution.applicable import obstacles
from waylab.studies.search.uncertainty import trials_of

Results = dict[str, Summary]

# The rivals' default intervals are for real caches, and would leave them no time to act here.
_RIVALS = {
    "shared": "",
    "equal": "",
    "auto": "",
    "ucp": "",
    "lfoc": "",
    "a4": ",interval=200ms",
    "iat": ",interval=200ms",
    "tail-cat": ",interval=200ms",
    "parties": ",interval=200ms",
    "heracles": ",interval=100ms,cooldown=2s",
}
_BEST = "best-static"
_SEARCH = {"duration": "120ms", "warmup": "40ms"}, "20ms"  # times, and the length of a phase
_MATCH = {"duration": "18s", "warmup": "10s", "sample": "500ms"}, "4s"
_TRIALS, _LEAST_TIME_ON_TARGET, _LEAST_GAIN = 8, 0.95, 0.02


def scenario(seed: int, number: int, times: dict[str, str], phase: str) -> Scenario:
    written = load(Node(seed, number, phase).tree | times)
    return trials_of(written, _TRIALS).scenarios[number // 2 % _TRIALS] if number % 2 else written


def play(seed: int, number: int) -> Results:
    """A fixed allocation is steady at once, so the search uses a shorter scenario."""
    searched = compare(scenario(seed, number, *_SEARCH), [f"{_BEST},runs=40"], seeds=1, workers=1)
    (found,) = (each["found"] for each in searched.values())
    match = scenario(seed, number, *_MATCH)
    refused = {name for name, why in obstacles(match).items() if why}
    if "service" not in match.timeline.tenants:
        refused |= {"tail-cat", "parties", "heracles"}
    policies = [f"{name}={name}{keys}" for name, keys in _RIVALS.items() if name not in refused]
    return compare(match, [*policies, f"{_BEST}={found}"], seeds=1, workers=1)


def gain(node: Results, policy: str) -> float:
    return float(node[policy]["system_throughput"] / node["shared"]["system_throughput"] - 1)


def holds_target(result: Summary) -> bool:
    return bool(result["tenants"]["service"]["time_on_target"] >= _LEAST_TIME_ON_TARGET)


def row(nodes: Sequence[Results], policy: str) -> list[str]:
    entered = [node for node in nodes if policy in node]
    own, gains = [node[policy] for node in entered], [gain(node, policy) for node in entered]
    served = [each for each in own if "service" in each["tenants"]]
    varied = [gain(node, policy) for node in nodes[1::2] if policy in node]
    unfairness = [each["unfairness"] for each in own if each["unfairness"]]
    return [
        *(f"`{policy}`", str(len(own))),
        *(f"{each:+.1%}" for each in (fmean(gains), min(gains), fmean(varied or gains))),
        f"{sum(map(holds_target, served))} of {len(served)}",
        f"{sum(t.get('drops') or 0 for each in own for t in each['tenants'].values()):,.0f}",
        f"{fmean(unfairness):.2f}" if unfairness else "-",
        f"{fmean(each['reallocations'] for each in own):.1f}",
    ]


def findings(nodes: Sequence[Results], phased: Sequence[Results]) -> Iterator[str]:
    policies = [name for name in (*_RIVALS, _BEST) if any(name in node for node in nodes)]
    policies.sort(key=lambda name: -fmean(gain(node, name) for node in nodes if name in node))
    heads = "policy", "nodes", "throughput over `shared`", "at worst", "on varied platforms"
    heads += "targets held", "drops", "unfairness", "changes"
    yield table(heads, (row(nodes, name) for name in policies)) + "\n"
    kept = sum(gain(node, "auto") for node in nodes) / (
        sum(gain(node, _BEST) for node in nodes) or nan
    )
    yield f"- `auto` keeps {kept:.0%} of `best-static`'s gain over `shared`."
    can = [n for n in nodes if "service" in n[_BEST]["tenants"] and holds_target(n[_BEST])]
    held = sum(holds_target(node["auto"]) for node in can)
    yield f"- It holds the target on {held} of the {len(can)} nodes where `best-static` does."
    worse = sum(gain(node, "auto") < -_LEAST_GAIN for node in nodes)
    yield f"- Its throughput is over 2% below `shared`'s on {worse} of {len(nodes)} nodes."
    ahead = sum(gain(node, "auto") > gain(node, _BEST) for node in phased)
    yield f"- It is ahead of `best-static` on {ahead} of the {len(phased)} nodes with phases."


def _result(seed: int, nodes: Sequence[Results], phased: Sequence[Results]) -> str:
    return f"On the first {len(nodes)} nodes of seed {seed}:\n\n" + "\n".join(
        findings(nodes, phased)
    )


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--nodes", type=int, default=50)
    parser.add_argument("--store", action="store_true", help="put the result into the manual")
    options = parser.parse_args()
    nodes = []
    phased = []
    with ProcessPoolExecutor() as processes:
        for number, results in enumerate(
            processes.map(partial(play, options.seed), range(options.nodes))
        ):
            cells = (f"{name} {gain(results, name):+.1%}" for name in results)
            print(f"node {number}: {', '.join(cells)}", flush=True)
            nodes.append(results)
            if Node(options.seed, number, "1s").has_phases:
                phased.append(results)
            if options.store:  # after each node, since a league takes half an hour or more
                store("auto.md", "league", _result(options.seed, nodes, phased))
    print(_result(options.seed, nodes, phased))


if __name__ == "__main__":
    main()
