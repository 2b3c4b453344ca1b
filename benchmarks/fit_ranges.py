"""Whether a fit's ranges hold the truth, on mixes of programs whose curves were measured.

    python benchmarks/fit_ranges.py TABLE.csv [--seed N] [--store]

TABLE is any table that `waylab trace fit` reads, such as PBBCache's metrics.csv.
"""

from argparse import ArgumentParser
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

from fit_advice import Judge, Range
from hidden_node import HiddenNode
from manual import store
from nodes import small_platform

from waylab.studies.fit.fitting import fit_run
from waylab.studies.fit.output import is_refused
from waylab.traces.workloads.measured_curve import programs_in

_AT_STAKE = 1.1  # a speedup that is worth knowing of


def ranges_of(table: Path, seed: int, number: int) -> list[Range]:
    """Empty if the fit is refused."""
    chance = Random(f"{seed}/{number}")
    programs = chance.sample(programs_in(table), chance.randint(3, 6))
    tenants = {
        f"batch{index}": {"workload": {"kind": "profile", "file": str(table), "program": program}}
        for index, program in enumerate(programs)
    }
    platform = small_platform("xeon-gold-6140", len(tenants))
    node = HiddenNode.of({"platform": platform, "seed": number + 1, "tenants": tenants}, number)
    with TemporaryDirectory() as scratch:
        fit = fit_run(node.log(Path(scratch, "seen")), alternatives=0)
    return [] if is_refused(fit) else Judge(node).ranges(fit)


def held(ranges: list[Range]) -> str:
    inside = sum(least <= true <= most for least, true, most in ranges)
    width = median(most / least for least, _, most in ranges)
    return f"{inside} of {len(ranges)} ranges hold it, with a median top over bottom of {width:.2f}"


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--mixes", type=int, default=30)
    parser.add_argument("--store", action="store_true", help="put the result into the manual")
    options = parser.parse_args()
    with ProcessPoolExecutor() as processes:
        measure = partial(ranges_of, options.table.resolve(), options.seed)
        mixes = list(processes.map(measure, range(options.mixes)))
    ranges = [each for mix in mixes for each in mix]
    worst = max(ranges, key=lambda each: max(each[0] / each[1], each[1] / each[2]))
    result = (
        f"In {len(mixes)} mixes of seed {options.seed}, {mixes.count([])} fits are refused, and "
        f"{held(ranges)}. Where the true speedup is over {_AT_STAKE}, "
        f"{held([each for each in ranges if each[1] > _AT_STAKE])}. The worst says {worst[0]:.2f} "
        f"to {worst[2]:.2f} for a true {worst[1]:.2f}."
    )
    print(result)
    if options.store:
        store("advice-accuracy.md", "ranges", result)


if __name__ == "__main__":
    main()
