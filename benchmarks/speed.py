"""The simulator's speed and memory, each beside its baseline in the same run.

python benchmarks/speed.py [--only GROUP ...] [pyperf's options]
"""

import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import speed_cases as cases
from pyperf import Benchmark, Runner

from waylab.scenarios import run

LOADS = 20_000_000
EXACT_SHORTENING = 40  # --exact takes the same time for every second, so a shorter run will do
_WAYLAB = [sys.executable, "-m", "waylab.cli"]


def time_exact(loops: int, scenario: Path) -> float:
    start = perf_counter()
    for _ in range(loops):
        run(scenario, exact=True)
    return perf_counter() - start


def time_trace(loops: int, name: str) -> float:
    """Reading the file, L1, translation, the slice hash and timing are all inside."""
    with TemporaryDirectory() as folder:
        return time_exact(loops, cases.trace(Path(folder), name, LOADS))


def time_pycachesim(loops: int, name: str) -> float:
    from cachesim import Cache, CacheSimulator, MainMemory

    addresses, seconds = cases.pattern(name, LOADS).tolist(), 0.0
    for _ in range(loops):
        llc = Cache("LLC", 16384, 16, 64, "LRU")
        l2 = Cache("L2", 1024, 16, 64, "LRU", load_from=llc, store_to=llc)
        memory = MainMemory()
        memory.load_to(llc)
        memory.store_from(llc)
        simulator, start = CacheSimulator(l2, memory), perf_counter()
        simulator.load(addresses, length=1)
        seconds += perf_counter() - start
    return seconds


def run_command(runner: Runner, name: str, scenario: Path, *flags: str) -> Benchmark | None:
    """The whole command: starting Python, loading, simulating and writing the run folder."""
    out = scenario.with_suffix("")
    line = shlex.join([*_WAYLAB, "run", str(scenario), *flags, "--out", str(out)])
    return runner.bench_command(name, ["sh", "-c", f"{line} && rm -r {shlex.quote(str(out))}"])


def cost(command: Benchmark) -> str:
    peak_bytes = max(run.get_metadata()["command_max_rss"] for run in command.get_runs())
    return f"{command.median():.2f} s and {peak_bytes / 2**20:.0f} MiB"


def exact(runner: Runner, folder: Path) -> Iterator[str]:
    for name in cases.PATTERNS:
        ours = runner.bench_time_func(name, time_trace, name, inner_loops=LOADS)
        peer = runner.bench_time_func(f"peer-{name}", time_pycachesim, name, inner_loops=LOADS)
        if ours and peer:
            rate, peers = 1e-6 / ours.median(), 1e-6 / peer.median()
            yield f"{name}: {rate:.1f} M/s, {rate / peers:.1f} times pycachesim's {peers:.1f}"


def packets(runner: Runner, folder: Path) -> Iterator[str]:
    whole = cases.write(folder, "whole", cases.packets(phase_ms=2000))
    short = cases.write(folder, "short", cases.packets(phase_ms=2000 // EXACT_SHORTENING))
    default = run_command(runner, "packets", whole)
    reference = runner.bench_time_func("packets-exact-shortened", time_exact, short)
    if default and reference:
        ratio = reference.median() * EXACT_SHORTENING / default.median()
        yield f"packets: {cost(default)}, {ratio:.0f} times as fast as --exact"


def tenfold(runner: Runner, what: str, small: Path, large: Path) -> Iterator[str]:
    once, tenfold = (run_command(runner, each.stem, each) for each in (small, large))
    if once and tenfold:
        ratio = tenfold.median() / once.median()
        yield f"ten times the {what}: {cost(tenfold)}, {ratio:.1f} times {cost(once)}"


def hour(runner: Runner, folder: Path) -> Iterator[str]:
    files = (cases.write(folder, f"server-{each}s", cases.server(each)) for each in (360, 3600))
    return tenfold(runner, "duration", *files)


def tenants(runner: Runner, folder: Path) -> Iterator[str]:
    files = (cases.write(folder, f"{n}-tenants", cases.server(60, n, cores=30)) for n in (6, 60))
    return tenfold(runner, "tenants", *files)


def trace_length(runner: Runner, folder: Path) -> Iterator[str]:
    files = (cases.trace(folder, "random-256MiB", LOADS // 2, repeats) for repeats in (1, 10))
    return tenfold(runner, "trace length", *files)


def start_up(runner: Runner, folder: Path) -> Iterator[str]:
    ours = runner.bench_command("help", [*_WAYLAB, "--help"])
    bare = runner.bench_command("python", [sys.executable, "-c", "pass"])
    if ours and bare:
        yield f"--help: {cost(ours)}, {ours.median() / bare.median():.0f} times Python's own start"


GROUPS = {each.__name__: each for each in (exact, packets, hour, tenants, trace_length, start_up)}

if __name__ == "__main__":
    runner = Runner(
        processes=1,
        values=3,
        warmups=0,
        loops=1,
        add_cmdline_args=lambda command, given: command.extend(["--only", *given.only]),
    )
    runner.argparser.add_argument("--only", nargs="+", choices=GROUPS, default=list(GROUPS))
    # pyperf runs this script again for each benchmark. The others' results are None there.
    for group in runner.parse_args().only:
        with TemporaryDirectory() as folder:
            for finding in GROUPS[group](runner, Path(folder)):
                print(f"==> {finding}", flush=True)
