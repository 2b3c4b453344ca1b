"""A sweep of 200 short cells on one core and on two, starting the workers included.

The target is a ratio of 0.6 or less, on a machine with two idle cores.
"""

import os
import tempfile

import pyperf

from waylab.studies import sweep

VARY = {"ddio.ways": "2..6", "tenants.apart.workload.size": "1..10MiB"}
SHORT = {"duration": ["20ms"], "warmup": ["10ms"]}


CORES = sorted(os.sched_getaffinity(0))


def run_sweep(workers: int) -> None:
    os.sched_setaffinity(0, CORES[:workers])  # or the planning would get a core of its own
    with tempfile.TemporaryDirectory() as out:
        table = sweep(
            "latent-contender",
            VARY | SHORT,
            ["static", "shared"],
            seeds=2,
            workers=workers,
            out=out,
        )
    assert table["cell"].n_unique() == 200


if __name__ == "__main__":
    runner = pyperf.Runner(processes=1, values=4, warmups=0, loops=1)
    one = runner.bench_func("sweep-1-core", run_sweep, 1)
    two = runner.bench_func("sweep-2-cores", run_sweep, 2)
    if one and two:
        print(f"two cores take {two.mean() / one.mean():.2f} of one core's time")
