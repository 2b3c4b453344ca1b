"""Seeded scenarios on which the default mode is held against --exact."""

from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import yaml

Tree = dict[str, Any]

_SEEDS = 1, 2, 3
_PAGES = "4K", "thp", "2M", "1G"
_PLATFORMS = "xeon-gold-6140", "xeon-silver-4314", "xeon-e5-4660-v4"


def _tenant(chance: Random, kind: str, size_kib: int, place: Tree, **more: Any) -> Tree:
    workload = {"kind": kind, "size": f"{size_kib}KiB", "writes": chance.choice([0, 0.3, 1])}
    return {"pages": chance.choice(_PAGES), **place, "workload": workload | more}


def _reader(chance: Random, **place: Any) -> Tree:
    return _tenant(chance, "random", chance.randint(3_000, 16_000), place)


def _forwarder(chance: Random, **workload: Any) -> Tree:
    ring = chance.choice([512, 1024, 2048, 4096])
    keys = {"kind": "forwarder", "ring": ring} | workload
    return {"ways": 2, "pages": chance.choice(["2M", "1G"]), "workload": keys}


def page_sizes(chance: Random) -> Tree:
    size_kib = chance.randint(3_000, 6_000)
    places = ({"ways": 2, "pages": pages} for pages in _PAGES)
    return {"tenants": {at["pages"]: _tenant(chance, "random", size_kib, at) for at in places}}


def strides(chance: Random) -> Tree:
    strides_bytes = chance.choice([128, 192, 320]), 2048, 4096
    return {
        "tenants": {
            f"{stride}B": _tenant(
                chance,
                "strided",
                chance.randint(4_000, 24_000),
                {"ways": 3},
                stride=stride,
                instructions=60,
            )
            for stride in strides_bytes
        }
    }


def small_sets(chance: Random) -> Tree:
    sizes_kib = chance.randint(40, 200), chance.randint(300, 1_200), chance.randint(1_300, 2_500)
    tenants = {f"{size}KiB": _tenant(chance, "random", size, {}) for size in sizes_kib}
    return {"tenants": tenants | {"scan": _tenant(chance, "random", 60_000, {})}}


def patterns(chance: Random) -> Tree:
    return {
        "tenants": {
            "zipf": _tenant(chance, "zipf", chance.randint(8_000, 200_000), {}),
            "chase": _tenant(chance, "chase", chance.randint(3_000, 12_000), {}),
            "stream": _tenant(chance, "sequential", 100_000, {}, instructions=40),
        }
    }


def overlapping_masks(chance: Random) -> Tree:
    masks = chance.choice([("0x03f", "0x3f0"), ("0x00f", "0x03c"), ("0x0ff", "0x00c")])
    return {"tenants": {mask: _reader(chance, mask=mask) for mask in masks}}


def shared_buffer(chance: Random) -> Tree:
    return {"tenants": {"threads": _reader(chance, ways=3, cores=3), "other": _reader(chance)}}


def crowd(chance: Random) -> Tree:
    """Ten tenants of very different speeds, one of which changes."""
    kinds = "random", "zipf", "chase", "sequential", "random"
    tenants = {
        f"{kind}-{index}": _tenant(
            chance,
            kind,
            chance.randint(2_000, 24_000),
            {},
            instructions=chance.choice([30, 80, 300, 1000]),
        )
        for index, kind in enumerate(kinds * 2)
    }
    grown = {"tenants.random-0.workload.size": "40MiB"}
    return {"tenants": tenants, "events": [{"at": "350ms", "set": grown}]}


def phase_changes(chance: Random) -> Tree:
    sizes = ({"tenants.phased.workload.size": f"{chance.randint(1, 30)}MiB"} for _ in range(2))
    return {
        "tenants": {
            "phased": _reader(chance, mask="0x0ff"),
            "other": _reader(chance, mask="0x0fc"),
        },
        "events": [
            {"at": at, "set": size} for at, size in zip(("200ms", "450ms"), sizes, strict=True)
        ],
    }


def mask_changes(chance: Random) -> Tree:
    narrow = {"tenants.giver.mask": "0x003", "tenants.taker.mask": "0x0fc"}
    return {
        "tenants": {"giver": _reader(chance, mask="0x03f"), "taker": _reader(chance, mask="0x0c0")},
        "events": [{"at": f"{chance.randint(200, 400)}ms", "set": narrow}],
    }


def small_packets(chance: Random) -> Tree:
    router = _forwarder(
        chance, rate=f"{chance.randint(3, 10)}Gbps", packet="64B", flows=chance.choice([1, 10**5])
    )
    return {"tenants": {"router": router, "scan": _reader(chance)}}


def aligned_buffers(chance: Random) -> Tree:
    packet = chance.choice(["64B", "512B", "1024B"])
    router = _forwarder(chance, rate="10Gbps", packet=packet, buffer="2KiB", arrivals="poisson")
    return {"tenants": {"router": router, "scan": _reader(chance)}}


def leaky_dma(chance: Random) -> Tree:
    touch = chance.choice(["header", "all"])
    router = _forwarder(chance, rate="30Gbps", packet="1500B", ring=4096, touch=touch)
    return {"tenants": {"router": router, "scan": _reader(chance)}}


def switched(chance: Random) -> Tree:
    packet = chance.choice(["imix", "1500B"])
    echo = _forwarder(chance, via="switch", rate="8Gbps", packet=packet, flows=10**4)
    return {"tenants": {"switch": {"ways": 2, "workload": {"kind": "switch"}}, "echo": echo}}


def looping_trace(chance: Random) -> Tree:
    trace = {"ways": 2, "workload": {"kind": "trace", "file": "loop.npy", "extra_instructions": 40}}
    return {"tenants": {"trace": trace, "scan": _reader(chance, mask="0x00e")}}


_FAMILIES: tuple[Callable[[Random], Tree], ...] = (
    page_sizes,
    strides,
    small_sets,
    patterns,
    overlapping_masks,
    shared_buffer,
    crowd,
    phase_changes,
    mask_changes,
    small_packets,
    aligned_buffers,
    leaky_dma,
    switched,
    looping_trace,
)
CASES = {f"{family.__name__}-{seed}": (family, seed) for family in _FAMILIES for seed in _SEEDS}


def write_case(name: str, folder: Path) -> Path:
    family, seed = CASES[name]
    frame = {"platform": _PLATFORMS[seed - 1], "seed": seed, "duration": "700ms", "warmup": "100ms"}
    if family is looping_trace:
        np.save(folder / "loop.npy", _phased_trace(seed))
    file = folder / f"{name}.yaml"
    file.write_text(yaml.safe_dump(frame | family(Random(name)), sort_keys=False))
    return file


def _phased_trace(seed: int) -> Any:
    """A sweep, then random reads, then skewed ones."""
    chance, lines = np.random.default_rng(seed), 50_000 * (seed + 1)
    phases = np.arange(lines), chance.integers(lines, size=150_000), chance.zipf(1.2, 100_000)
    return (np.concatenate(phases) % lines * 64).astype(np.uint64)
