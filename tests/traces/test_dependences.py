"""Which of a recording's misses overlap, and what that does to its time."""

import json
import shutil
import struct
import subprocess
from pathlib import Path
from random import Random

import numpy as np
import pytest
from pytest import approx

from waylab.scenarios import run
from waylab.traces.workloads.library import DESCRIPTIONS

KERNELS = Path(__file__).parents[2] / "validation" / "programs" / "kernels.c"
MEMORY_NS = 90
RAX, RBX, RCX, FLAGS = 10, 7, 9, 25


def replayed(file, exact=True, pages="1G", **keys):
    tenant = {"pages": pages, "workload": {"kind": "trace", "file": str(file), **keys}}
    return run({"platform": "xeon-gold-6140", "tenants": {"t": tenant}}, exact=exact)


def load_ns(summary):
    return summary["tenants"]["t"]["mean_latency_seconds"] * 1e9


def champsim_loads(file, registers, loads=40_000):
    """Random loads from 1 GiB. `registers` gives each its written and its read registers."""
    chance = Random(1)
    with file.open("wb") as stream:
        for index in range(loads):
            written, used = map(bytes, registers(index))
            address = 2**32 + 64 * chance.randrange(2**24)
            stream.write(struct.pack("<Q2x2s4s16xQ24x", 0x400000, written, used, address))
    return file


@pytest.mark.parametrize(
    ("registers", "in_flight"),
    [
        (lambda index: ([RAX], [RAX]), 1),  # mov rax, [rax]
        (lambda index: ([RAX], [RBX, RAX]), 1),  # mov rax, [rbx + rax]
        (lambda index: ([3 + index % 3], [3 + index % 3]), 3),  # three chases in turn
        (lambda index: ([RAX, FLAGS], [RAX, RBX, RCX]), 12),  # add rax, [rbx + rcx]
    ],
)
def test_champsims_registers_say_how_many_misses_overlap(tmp_path, registers, in_flight):
    summary = replayed(champsim_loads(tmp_path / "a.champsim", registers))
    assert summary["overlap"] == {"t": "recorded"}
    assert load_ns(summary) == approx(MEMORY_NS / in_flight, rel=0.1)


def test_overlap_survives_conversion_and_gives_way_to_parallel(tmp_path, command):
    file = champsim_loads(tmp_path / "a.champsim", lambda index: ([3 + index % 2], [3 + index % 2]))
    assert command("trace", "convert", file, "--out", "a.wlt").exit_code == 0
    assert load_ns(replayed(tmp_path / "a.wlt")) == approx(load_ns(replayed(file)), rel=0.01)
    assert load_ns(replayed(file, exact=False)) == approx(load_ns(replayed(file)), rel=0.03)
    given = replayed(file, parallel=8)
    assert given["overlap"] == {"t": "assumed"} and load_ns(given) < MEMORY_NS / 7


def test_a_format_without_dependences_says_so_and_still_misses_the_tlb(tmp_path):
    pages = np.random.default_rng(1).integers(6144, size=200_000, dtype=np.uint64)
    np.save(tmp_path / "a.npy", pages * 4096 + pages % 64 * 64)
    summary = replayed(tmp_path / "a.npy", pages="4K", filtered=True)
    assert summary["overlap"] == {"t": "assumed"}
    assert summary["tenants"]["t"]["tlb_misses"] == approx(200_000 * (1 - 1536 / 6144), rel=0.02)


def test_a_repeated_step_is_prefetched(tmp_path):
    for name, step in ("short", 320), ("long", 4160):
        np.save(tmp_path / f"{name}.npy", np.arange(50_000, dtype=np.uint64) * step)
    short, long = (load_ns(replayed(tmp_path / f"{name}.npy")) for name in ("short", "long"))
    assert short < long / 5


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    if not (shutil.which("valgrind") and shutil.which("cc")):
        pytest.skip("recording needs Valgrind and a C compiler")
    folder = tmp_path_factory.mktemp("kernels")
    subprocess.run(["cc", "-O2", KERNELS, "-o", folder / "kernels"], check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder))
        yield folder / "kernels"


def test_a_recorded_chase_waits_for_memory_and_a_gather_does_not(kernels, command, tmp_path):
    for name in "chase", "gather":
        done = command(
            "trace",
            "record",
            "--skip",
            "mark",
            "--out",
            f"{name}.wlt",
            kernels,
            name,
            2**26,
            50_000,
        )
        assert done.exit_code == 0, done.stderr
    chase, gather = (load_ns(replayed(tmp_path / f"{name}.wlt")) for name in ("chase", "gather"))
    assert chase == approx(MEMORY_NS, rel=0.15) and gather < chase / 5


def test_a_program_that_sets_no_mark_is_named(kernels, command):
    done = command("trace", "record", "--skip", "mark", "true")
    assert done.exit_code == 2 and "never called getpgid" in done.stderr


@pytest.mark.parametrize("name", DESCRIPTIONS)
def test_each_bundled_program_runs_again_from_its_run_folder(name, tmp_path):
    source = {"platform": "xeon-gold-6140", "duration": "1ms", "one_set_in": 1}
    source["tenants"] = {"t": {"workload": {"kind": "program", "name": name}}}
    first = run(source, out=tmp_path / "run")
    assert first["overlap"] == {"t": "recorded"} and first["tenants"]["t"]["llc_references"] > 0
    assert json.dumps(run(tmp_path / "run" / "scenario.yaml")["tenants"]) == json.dumps(
        first["tenants"]
    )
