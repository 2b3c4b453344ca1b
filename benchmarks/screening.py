"""How much `best-static` loses by searching on a shortened scenario, on generated nodes."""

from argparse import ArgumentParser
from statistics import median
from unittest.mock import patch

from manual import store
from nodes import Node

from waylab.studies import compare
from waylab.studies.search import screening

_TIMES, _PHASE, _POLICY = {"duration": "3s", "warmup": "1s"}, "500ms", "best-static,runs=60"


def throughput(seed: int, number: int) -> float:
    (found,) = compare(Node(seed, number, _PHASE).tree | _TIMES, [_POLICY], seeds=1).values()
    return float(found["system_throughput"])


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--nodes", type=int, default=12)
    parser.add_argument("--store", action="store_true", help="put the result into the manual")
    options, gains = parser.parse_args(), []
    for number in range(options.nodes):
        screened = throughput(options.seed, number)
        with patch.object(screening, "_ever_longer", return_value=()):
            gains.append(screened / throughput(options.seed, number) - 1)
        result = (
            f"On {len(gains)} generated nodes of seed {options.seed}, its throughput differs from "
            f"that of a search at full length by {median(gains):+.1%} in the median, and by "
            f"{min(gains):+.1%} at worst."
        )
        print(f"node {number}: {gains[-1]:+.1%}. {result}", flush=True)
        if options.store:
            store("speed.md", "screening", result)


if __name__ == "__main__":
    main()
