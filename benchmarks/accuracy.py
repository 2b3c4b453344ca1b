"""Runs generated scenarios by default and in full, and prints how far each kind of figure is off.

It exits with 1 unless 98 % of the figures are within tolerance, none is off by more than twice it,
and drops are unbiased. The worst failure is shrunk to a small scenario.
"""

import sys
from argparse import ArgumentParser
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from copy import deepcopy

import numpy as np
import yaml
from accuracy_errors import MANY_DROPS, TOLERANCES, Outcome, Tree, measure
from accuracy_scenarios import restless_scenario, scenario
from manual import store, table

from waylab.models import InputError, RunError

_LEAST_SHARE_WITHIN, _MOST_TOLERANCES = 0.98, 2
_PROGRESS_EVERY = 25
_OPTIONAL_KEYS = "events", "jobs", "policy", "ddio"

Draw = Callable[[int, int], tuple[Tree, str]]


def measure_number(draw: Draw, seed: int, number: int) -> Outcome | None:
    """None if the policy refuses the scenario."""
    try:
        return measure(*draw(seed, number))
    except (InputError, RunError):
        return None


def simpler(tree: Tree) -> Iterator[Tree]:
    """Copies that each lack one thing."""
    tenants = tree["tenants"]
    paths = [(key,) for key in _OPTIONAL_KEYS if key in tree]
    paths += [("tenants", name) for name in tenants]
    paths += [("tenants", name, key) for name in tenants for key in tenants[name]]
    paths += [
        ("tenants", name, "workload", k) for name in tenants for k in tenants[name]["workload"]
    ]
    for *parents, last in paths:
        branch = copy = deepcopy(tree)
        for key in parents:
            branch = branch[key]
        del branch[last]
        yield copy


def shrink(tree: Tree, reference: str) -> Tree:
    for candidate in simpler(tree):
        try:
            if measure(candidate, reference).worst > 1:
                return shrink(candidate, reference)
        except (InputError, RunError):
            continue
    return tree


def error_table(outcomes: Sequence[Outcome]) -> str:
    rows = []
    for kind, tolerance in TOLERANCES.items():
        if found := [e.percent for each in outcomes for e in each.errors if e.kind == kind]:
            cells = (f"{value:.2f}" for value in np.percentile(found, [50, 95, 100]))
            rows.append([kind, len(found), *cells, tolerance])
    heads = "error, in % or points", "figures", "median", "95th percentile", "worst", "tolerance"
    return table(heads, rows)


def drop_bias(outcomes: Sequence[Outcome]) -> tuple[bool, str]:
    """Whether drops are unbiased, and a sentence that says by how much they are off."""
    pairs = [pair for each in outcomes for pair in each.drops if sum(pair) >= MANY_DROPS]
    if len(pairs) < 2:
        return True, ""
    excess = np.array([200 * (got - wanted) / (got + wanted) for got, wanted in pairs])
    margin = 3 * excess.std(ddof=1) / len(excess) ** 0.5
    said = f"Drops were off by {excess.mean():+.1f} % ± {margin:.1f} over {len(pairs)} queues."
    return bool(abs(excess.mean()) <= max(margin, 1)), said


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scenarios", type=int, default=300)
    parser.add_argument("--only", type=int, nargs="+", help="the numbers of the scenarios to run")
    parser.add_argument("--restless", action="store_true", help="long runs with many changes")
    parser.add_argument("--no-shrink", action="store_true")
    parser.add_argument("--store", action="store_true", help="put the result into the manual")
    options = parser.parse_args()
    draw = restless_scenario if options.restless else scenario
    numbers = options.only or range(options.scenarios)
    outcomes: dict[int, Outcome] = {}
    with ProcessPoolExecutor() as processes:
        running = {processes.submit(measure_number, draw, options.seed, n): n for n in numbers}
        for done in as_completed(running):
            number, outcome = running[done], done.result()
            if outcome is None:
                continue
            outcomes[number] = outcome
            if len(outcomes) % _PROGRESS_EVERY == 0:
                print(f"{len(outcomes)} scenarios are done.", flush=True)
            for e in (error for error in outcome.errors if error.tolerances > 1):
                print(
                    f"scenario {number}: {e.subject} is {e.got:.4g} and should be {e.wanted:.4g}, "
                    f"{e.tolerances:.1f} tolerances off",
                    flush=True,
                )
    tolerances = np.array([e.tolerances for each in outcomes.values() for e in each.errors])
    share_within = (tolerances <= 1).mean()
    worst = max(outcomes, key=lambda number: outcomes[number].worst)
    far_off = sum(each.worst > _MOST_TOLERANCES for each in outcomes.values())
    is_unbiased, of_drops = drop_bias(list(outcomes.values()))
    shortened = sum(each.took_a_shortcut for each in outcomes.values())
    said = (
        f"In {len(outcomes)} scenarios of seed {options.seed}, {share_within:.2%} of "
        f"{len(tolerances):,} figures were within their tolerance. {far_off} scenarios had a "
        f"figure that was off by more than twice it. The worst, in scenario {worst}, was "
        f"{outcomes[worst].worst:.1f} tolerances off. {shortened} of the runs left out sets or "
        f"skipped time. {of_drops}"
    ).strip()
    result = f"{said}\n\n{error_table(list(outcomes.values()))}"
    print(result)
    if options.store:
        store("speed.md", *(("restless", said) if options.restless else ("accuracy", result)))
    passed = share_within >= _LEAST_SHARE_WITHIN and not far_off and is_unbiased
    if not passed and outcomes[worst].worst > 1 and not options.no_shrink:
        tree, reference = draw(options.seed, worst)
        print(f"# Scenario {worst}, shrunk. Its reference is {reference}.")
        print(yaml.safe_dump(shrink(tree, reference), sort_keys=False))
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
