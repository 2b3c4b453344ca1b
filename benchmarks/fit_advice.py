"""How much of the best allocation's gain is kept by advice from a fit. Nothing is timed.

    python benchmarks/fit_advice.py [--cases 20] [--first 1] [--counters pqos] [--keep DIR]

Each case is a seeded mix, run unpartitioned. `fit` gets that run without its workloads, and with
only the counters that a dry run or pqos gives. The advice of `optimize` on the fitted scenario is
then run on the true one. Exits with 1 unless most cases keep 90% of the gain.
"""

import argparse
import sys
from math import exp, log
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

import polars as pl
import yaml

from waylab.scenarios import run
from waylab.studies import compare, optimize
from waylab.studies.fit.fitting import fit_run
from waylab.studies.fit.output import scenario_text

TARGET = 0.9
# A quarter of the caches, which fill four times as soon.
PLATFORM = {"preset": "xeon-gold-6140", "llc": {"slices": 4}, "l2": {"size": "256KiB"}}
NEVER_COUNTED = "accesses", "operations"
MISSING = {
    "dry-run": ("llc_occupancy_bytes", "memory_bytes"),
    "pqos": ("instructions", "cycles", "stall_cycles", "miss_stall_cycles", "socket_memory_bytes"),
}


def true_scenario(seed):
    """One noisy neighbour, and two or three others, in kinds that a fit never uses."""
    chance = Random(seed)

    def between(low, high):
        return round(exp(chance.uniform(log(low), log(high))))

    def noisy():
        if chance.random() < 0.5:
            return {"kind": "sequential", "size": "64MiB", "instructions": between(15, 60)}
        return {"kind": "random", "size": "128MiB", "instructions": between(20, 60), "parallel": 8}

    def other():
        kind = chance.choice(["random", "random", "zipf", "zipf", "chase"])
        size = between(2000, 24000) if kind == "zipf" else between(400, 8000)
        own = {"exponent": round(chance.uniform(0.5, 1.1), 2)} if kind == "zipf" else {}
        pace = {"instructions": between(30, 200), "parallel": chance.choice([1, 1, 2, 4])}
        return {"kind": kind, "size": f"{size}KiB", **own, **pace}

    workloads = [noisy(), *(other() for _ in range(chance.randint(2, 3)))]
    chance.shuffle(workloads)
    for workload in workloads:
        workload |= {"writes": chance.choice([0, 0.3]), "stalls": round(chance.uniform(0, 0.5), 2)}
    tenants = {name: {"workload": each} for name, each in zip("abcd", workloads, strict=False)}
    times = {"duration": "60ms", "warmup": "30ms"}
    return {"platform": PLATFORM, "seed": seed, **times, "tenants": tenants}


def hidden_run(truth, folder, counters):
    whole = folder.with_name("whole")
    run(truth, out=whole)
    tree = yaml.safe_load((whole / "scenario.yaml").read_text())
    for tenant in tree["tenants"].values():
        del tenant["workload"]
    folder.mkdir()
    (folder / "scenario.yaml").write_text(yaml.safe_dump(tree))
    intervals = pl.read_parquet(whole / "intervals.parquet")
    intervals.drop(*NEVER_COUNTED, *MISSING[counters]).write_parquet(folder / "intervals.parquet")
    return folder


def judge(seed, counters, kept, scratch):
    """Gives the best gain in throughput, the share that each choice keeps, and the fit's error."""
    truth, fitted = scratch / "truth.yaml", scratch / "fitted.yaml"
    truth.write_text(yaml.safe_dump(true_scenario(seed)))
    fit = fit_run(hidden_run(truth, scratch / "run", counters))
    fitted.write_text(scenario_text(fit))
    advice = optimize(fitted, search=["ways"], runs=60, trials=8, workers=1)["advice"]["policy"]
    search = {"search": ["ways"], "runs": 100, "trials": 0, "least_gain": 0, "workers": 1}
    best = optimize(truth, **search, out=kept / f"best-{seed}")["advice"]["policy"]
    policies = list(dict.fromkeys(["static", "equal", advice, best]))
    runs = compare(truth, policies, seeds=1, workers=1)
    gains = {
        k: v["system_throughput"] / runs["static"]["system_throughput"] - 1 for k, v in runs.items()
    }
    most = max(gains.values())
    shares = [gains[each] / most if most else float(not gains[each]) for each in (advice, "equal")]
    return most, *shares, fit["worst_error"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=20)
    parser.add_argument("--first", type=int, default=1, help="the first case's seed")
    parser.add_argument("--counters", choices=MISSING, default="pqos")
    parser.add_argument("--keep", type=Path, help="a folder for the true searches, to reuse them")
    options = parser.parse_args()
    results = []
    for seed in range(options.first, options.first + options.cases):
        with TemporaryDirectory() as scratch:
            results.append(
                judge(seed, options.counters, options.keep or Path(scratch), Path(scratch))
            )
        line = "best gain {:5.1%}; advice keeps {:4.0%}, equal {:5.0%}; worst counter {:5.1%}"
        print(f"case {seed:3}:", line.format(*results[-1]), flush=True)
    _, advised, equal, errors = zip(*results, strict=True)
    for name, shares in ("advice", advised), ("equal", equal):
        print(
            f"{name}: {sum(each >= TARGET for each in shares)} of {len(shares)} keep {TARGET:.0%}; "
            f"median {median(shares):.0%}, worst {min(shares):.0%}"
        )
    print(f"worst counter of a fit: median {median(errors):.1%}, worst {max(errors):.1%}")
    return int(2 * sum(each >= TARGET for each in advised) <= len(advised))


if __name__ == "__main__":
    sys.exit(main())
