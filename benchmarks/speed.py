"""The simulator's speed and memory, each beside its baseline in the same run.

python benchmarks/speed.py [--only GROUP ...] [--store] [pyperf's options]
"""

import ctypes
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, process_time

import speed_cases as cases
from manual import DOCS, machine, store
from pyperf import Benchmark, Runner

from waylab.models._native import REPLACEMENT_RULES, CoreView, Tlb
from waylab.models.parsing.units import SMALL_PAGE_BYTES
from waylab.scenarios import run
from waylab.scenarios.schema.presets import preset, preset_names
from waylab.traces.files.reading import Hints, open_trace

Clock = Callable[[], float]

LOADS = 20_000_000
EXACT_SHORTENING = 40  # --exact takes the same time for every second, so a shorter run will do
_DMA_OUTCOMES = [(way, end) for way in ("write", "read") for end in ("hits", "misses")]
_WAYLAB = [sys.executable, "-m", "waylab.cli"]


def time_exact(loops: int, scenario: Path, clock: Clock = perf_counter) -> float:
    start = clock()
    for _ in range(loops):
        run(scenario, exact=True)
    return clock() - start


def time_trace(loops: int, name: str, platform: cases.Tree, clock: Clock) -> float:
    """Reading the file, L1, translation, the slice hash and timing are all inside."""
    with TemporaryDirectory() as folder:
        return time_exact(loops, cases.trace(Path(folder), name, LOADS, platform=platform), clock)


def time_reading(loops: int, name: str) -> float:
    """What a trace's own thread does: the file, L1 and the TLBs, but no L2, LLC or timing."""
    entries = preset("xeon-gold-6140").tlb.small
    with TemporaryDirectory() as folder:
        file, start = cases.trace(Path(folder), name, LOADS).with_suffix(".npy"), perf_counter()
        for _ in range(loops):
            view = CoreView(0, 1, 0, None, Tlb(SMALL_PAGE_BYTES, *entries), None)
            with open_trace([file], Hints()) as reading:
                for chunk in reading.chunks:
                    view.adapt(chunk)
        return perf_counter() - start


def time_floor(loops: int, name: str, platform_name: str) -> float:
    platform, addresses = preset(platform_name), cases.pattern(name, LOADS)
    llc = platform.llc
    sizes = LOADS, platform.l2.sets, llc.node_slices * llc.sets, 8 if llc.ways <= 12 else 16
    with TemporaryDirectory() as folder:
        library, source = Path(folder, "floor.so"), Path(__file__).with_name("floor.c")
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-o", library, source], check=True)
        touch_sets, start = ctypes.CDLL(str(library)).touch_sets, perf_counter()
        for _ in range(loops):
            touch_sets(ctypes.c_void_p(addresses.ctypes.data), *map(ctypes.c_size_t, sizes))
        return perf_counter() - start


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


@contextmanager
def once(runner: Runner) -> Iterator[None]:
    """For what takes minutes."""
    runner.args.values, usual = 1, runner.args.values
    yield
    runner.args.values = usual


def exact(runner: Runner, folder: Path) -> Iterator[str]:
    for name in cases.PATTERNS:
        peer = runner.bench_time_func(f"peer-{name}", time_pycachesim, name, inner_loops=LOADS)
        read = runner.bench_time_func(f"reading {name}", time_reading, name, inner_loops=LOADS)
        if peer and read:
            ratio = peer.median() / read.median()
            yield f"{name} through L1 and the TLBs alone: {ratio:.1f} times pycachesim's speed"
        for platform in "xeon-gold-6140", "xeon-e5-4660-v4":
            tree, label = {"preset": platform}, f"CPU time of {name} on {platform}"
            cpu = runner.bench_time_func(
                label, time_trace, name, tree, process_time, inner_loops=LOADS
            )
            for _, said in _against(runner, peer, name, platform, tree):
                yield f"`--exact`, {said}; {cpu.median() * 1e9:.0f} ns of CPU time a load"


def presets(runner: Runner, folder: Path) -> Iterator[str]:
    """On the trace that is slowest to simulate."""
    name, gold = "random-256MiB", "xeon-gold-6140"
    peer = runner.bench_time_func("peer", time_pycachesim, name, inner_loops=LOADS)
    platforms: dict[str, cases.Tree] = {
        f"preset {each}": {"preset": each} for each in preset_names()
    }
    for rule in REPLACEMENT_RULES:
        platforms[f"{gold} with {rule}"] = {"preset": gold, "llc": {"replacement": rule}}
    timed = sorted(t for each in platforms.items() for t in _against(runner, peer, name, *each))
    if timed:
        yield f"the fastest of all presets and rules, {timed[0][1]}"
        yield f"the slowest, {timed[-1][1]}"


def _against(
    runner: Runner, peer: Benchmark | None, name: str, platform_name: str, platform: cases.Tree
) -> Iterator[tuple[float, str]]:
    """The seconds for each load, and a sentence. Nothing in pyperf's workers."""
    label = f"{name} on {platform_name}"
    ours = runner.bench_time_func(
        label, time_trace, name, platform, perf_counter, inner_loops=LOADS
    )
    floor = runner.bench_time_func(
        f"floor of {label}", time_floor, name, platform["preset"], inner_loops=LOADS
    )
    if ours and peer and floor:
        seconds = ours.median()
        said = f"{label}: {1e-6 / seconds:.0f} million loads a second, "
        said += f"{peer.median() / seconds:.1f} times pycachesim's speed "
        yield seconds, f"{said}and 1/{seconds / floor.median():.0f} of the floor's"


def accesses(runner: Runner, folder: Path) -> Iterator[str]:
    each_ns = {}
    for name, scenario in cases.kinds_of_access().items():
        file = cases.write(folder, name, scenario)
        if timed := runner.bench_time_func(f"access by {name}", time_exact, file):
            summary = run(file, exact=True)
            count = sum(each["accesses"] for each in summary["tenants"].values())
            count += sum(summary["ddio"][f"{way}_{end}"] for way, end in _DMA_OUTCOMES)
            each_ns[name] = timed.median() * 1e9 / count
    if (loads_ns := each_ns.pop("loads", None)) and each_ns:
        ratios = ", ".join(f"{ns / loads_ns:.1f} with {name}" for name, ns in each_ns.items())
        yield f"`--exact`, an access against a generated load's {loads_ns:.0f} ns: {ratios}"


def compare_command(runner: Runner, name: str, scenario: Path, *policies: str) -> Benchmark | None:
    flags = [word for each in policies for word in ("--policy", each)]
    return runner.bench_command(name, [*_WAYLAB, "compare", str(scenario), "--seeds", "1", *flags])


def policies(runner: Runner, folder: Path) -> Iterator[str]:
    file = cases.trace(folder, "random-256MiB", LOADS)
    one = run_command(runner, "one-policy", file)
    masks = (f"fixed,masks=trace:{2**ways - 1:#x}" for ways in range(1, 9))
    eight = compare_command(runner, "eight-policies", file, *masks)
    if one and eight:
        ratio = eight.median() / one.median()
        yield f"eight policies and a solo run on a trace: {cost(eight)}, {ratio:.1f} times one run"


def best_static(runner: Runner, folder: Path) -> Iterator[str]:
    file = cases.write(folder, "node", cases.node({"kind": "random", "size": "4MiB"}, "30s"))
    one = run_command(runner, "one-allocation", file)
    with once(runner):
        search = compare_command(runner, "best-static", file, "best-static")
    if one and search:
        what = "`best-static` on 30 s of a service, a forwarder and two batch tenants"
        yield f"{what}: {cost(search)}, {search.median() / one.median():.0f} times one run"


def demo(runner: Runner, folder: Path) -> Iterator[str]:
    subprocess.run(["make", "-sC", DOCS.parent, "install"], check=True)  # a build is not timed
    one = runner.bench_command("one-demo", [*_WAYLAB, "run", "demo"])
    with once(runner):
        whole = runner.bench_command("demo", ["make", "-C", str(DOCS.parent), "demo"])
    if one and whole:
        yield f"`make demo`: {cost(whole)}, {whole.median() / one.median():.0f} times one run"


def recording(runner: Runner, folder: Path) -> Iterator[str]:
    kinds = {"kind": "program", "name": "python"}, {"kind": "random", "size": "4MiB"}
    files = (cases.write(folder, each["kind"], cases.node(each, "2s")) for each in kinds)
    recorded, generated = (run_command(runner, each.stem, each) for each in files)
    if recorded and generated:
        ratio = recorded.median() / generated.median()
        what = "2 s of a recording beside a service, a forwarder and a scan"
        yield f"{what}: {cost(recorded)}, {ratio:.1f} times a generated tenant's run"


def curve(runner: Runner, folder: Path) -> Iterator[str]:
    command = [*_WAYLAB, "trace", "curve", "{kind: program, name: xz}", "--ways"]
    one, all_ = (runner.bench_command(f"curve-{n}", [*command, n]) for n in ("11", "1..11"))
    if one and all_:
        yield f"a curve of 11 ways: {cost(all_)}, {all_.median() / one.median():.1f} times one way"


def packets(runner: Runner, folder: Path) -> Iterator[str]:
    whole = cases.write(folder, "whole", cases.packets(phase_ms=2000))
    short = cases.write(folder, "short", cases.packets(phase_ms=2000 // EXACT_SHORTENING))
    default = run_command(runner, "packets", whole)
    reference = runner.bench_time_func("packets-exact-shortened", time_exact, short)
    if default and reference:
        ratio = reference.median() * EXACT_SHORTENING / default.median()
        what = "20 s of two 40 Gb/s ports beside four readers"
        yield f"{what}: {cost(default)}, {ratio:.0f} times as fast as `--exact`"


def tenfold(runner: Runner, what: str, small: Path, large: Path) -> Iterator[str]:
    single, tenfold = (run_command(runner, each.stem, each) for each in (small, large))
    if single and tenfold:
        ratio = tenfold.median() / single.median()
        yield f"ten times the {what}: {cost(tenfold)}, {ratio:.1f} times {cost(single)}"


def hour(runner: Runner, folder: Path) -> Iterator[str]:
    files = (cases.write(folder, f"server-{each}s", cases.server(each)) for each in (360, 3600))
    with once(runner):
        what = "duration, to an hour of 32 cores with a change each second"
        yield from tenfold(runner, what, *files)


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
        yield f"`--help`: {cost(ours)}, {ours.median() / bare.median():.0f} times Python's start"


_TARGETS = exact, presets, accesses, recording, policies, curve, best_static, demo, hour
_GROUPS = *_TARGETS, packets, tenants, trace_length, start_up
GROUPS = {each.__name__: each for each in _GROUPS}

if __name__ == "__main__":
    runner = Runner(
        processes=1,
        values=3,
        warmups=0,
        loops=1,
        add_cmdline_args=lambda command, given: command.extend(["--only", *given.only]),
    )
    runner.argparser.add_argument("--only", nargs="+", choices=GROUPS, default=list(GROUPS))
    runner.argparser.add_argument("--store", action="store_true", help="put it into the manual")
    options, findings = runner.parse_args(), []
    # pyperf runs this script again for each benchmark. The others' results are None there.
    for group in options.only:
        with TemporaryDirectory() as folder:
            for finding in GROUPS[group](runner, Path(folder)):
                print(f"==> {finding}", flush=True)
                findings.append(f"- {finding}")
    if options.store:
        store("speed.md", "speed", "\n".join([f"On {machine()}:\n", *findings]))
