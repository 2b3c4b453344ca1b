"""How closely simulated profiles follow the curves that they were fitted to. Nothing is timed.

    python benchmarks/profile_fit.py TABLE.csv [PLATFORM]

TABLE is any table that `waylab trace fit` reads, such as PBBCache's metrics.csv. Exits with 1 if a
program's median error is above the target.
"""

import sys
from pathlib import Path
from statistics import median

from waylab.models import Duration
from waylab.studies.profile_check import check_profile
from waylab.traces.workloads.measured_curve import programs_in

TARGETS = {"mpki_error": 0.10, "ipc_error": 0.05}


def main(table, platform="xeon-gold-6138"):
    errors = {name: {} for name in TARGETS}
    for program in programs_in(Path(table)):
        result = check_profile(Path(table), program, platform, Duration("8s"))
        found = {name: result[name] for name in TARGETS if result[name] is not None}
        print(f"{program:16}", *(f"{name} {error:6.1%}" for name, error in found.items()))
        for name, error in found.items():
            errors[name][program] = error
    missed = False
    for name, by_program in errors.items():
        worst = max(by_program, key=by_program.get)
        within = sum(error <= TARGETS[name] for error in by_program.values())
        missed |= within < len(by_program)
        print(
            f"{name}: {within} of {len(by_program)} within {TARGETS[name]:.0%}; median "
            f"{median(by_program.values()):.1%}, worst {by_program[worst]:.1%} ({worst})"
        )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
