"""The scenarios and traces that the speed benchmarks run."""

from pathlib import Path
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray

Tree = dict[str, Any]

PATTERNS = "random-8MiB", "random-256MiB", "sequential-256MiB"
_PACKETS = "64B", "128B", "256B", "512B", "1024B", "1500B"
_KINDS = "random", "zipf", "sequential", "chase"


def pattern(name: str, loads: int) -> NDArray[np.uint64]:
    """Byte addresses. The random ones come from Knuth's MMIX generator, started at 1."""
    lines = np.arange(loads, dtype=np.uint64)
    if name.startswith("random"):
        powers = np.full(loads, 6364136223846793005, dtype=np.uint64).cumprod()
        sums = (powers.cumsum() - powers + np.uint64(1)) * np.uint64(1442695040888963407)
        lines = (powers + sums) >> np.uint64(33)
    return 0x10000000 + 64 * (lines % np.uint64(2**17 if name.endswith("-8MiB") else 2**22))


def write(folder: Path, name: str, scenario: Tree) -> Path:
    file = folder / f"{name}.yaml"
    file.write_text(yaml.safe_dump({"platform": "xeon-gold-6140"} | scenario, sort_keys=False))
    return file


def trace(
    folder: Path, name: str, loads: int, repeats: int = 1, platform: Tree | None = None
) -> Path:
    stem = f"{name}-x{repeats}"
    file = np.lib.format.open_memmap(folder / f"{stem}.npy", "w+", np.uint64, (repeats * loads,))
    file.reshape(repeats, loads)[:] = pattern(name, loads)
    file.flush()
    workload = {"kind": "trace", "file": f"{stem}.npy"}
    chosen = {"platform": platform} if platform else {}
    return write(folder, stem, chosen | {"tenants": {"trace": {"workload": workload}}})


def kinds_of_access() -> dict[str, Tree]:
    """Each makes some 20 million accesses past L1. The first is the baseline."""

    def scenario(duration: str, count: int = 1, cores: int = 1, **keys: object) -> Tree:
        tenant = {"cores": cores, "pages": "1G", "workload": keys}
        return {"duration": duration, "tenants": {f"t{n}": tenant for n in range(count)}}

    random: Tree = {"kind": "random", "size": "64MiB", "parallel": 8}
    return {
        "loads": scenario("200ms", **random),
        "stores": scenario("200ms", **random, writes="50%"),
        "eight tenants": scenario("40ms", count=8, **random),
        "a shared buffer": scenario("50ms", cores=4, **random, writes="10%"),
        "a forwarder and its NIC": scenario("120ms", cores=2, kind="forwarder", rate="40Gbps"),
    }


def node(batch: Tree, duration: str) -> Tree:
    """A service, a forwarder, a stream and one more batch tenant."""
    service = {"kind": "service", "rate": "200k", "load": "40%", "lookups": 32, "size": "16MiB"}
    tenants = {
        "service": {"cores": 2, "ways": 4, "target_latency": "60us", "workload": service},
        "router": {"ways": 1, "pages": "1G", "workload": {"kind": "forwarder", "rate": "20Gbps"}},
        "stream": {"ways": 2, "workload": {"kind": "sequential", "size": "1GiB"}},
        "batch": {"ways": 2, "workload": batch},
    }
    return {"duration": duration, "tenants": tenants}


def packets(phase_ms: int) -> Tree:
    """Two 40 Gb/s ports whose packet size changes in each of ten phases, and four readers."""
    ports = {
        f"port-{index}": {
            "cores": 2,
            "ways": 1,
            "pages": "1G",
            "workload": {"kind": "forwarder", "rate": "40Gbps", "packet": _PACKETS[0]},
        }
        for index in range(2)
    }
    readers = {
        f"reader-{size}": {"ways": 2, "workload": {"kind": "random", "size": size}}
        for size in ("2MiB", "4MiB", "8MiB", "16MiB")
    }
    events = [
        {
            "at": f"{phase * phase_ms}ms",
            "set": {f"tenants.{name}.workload.packet": _PACKETS[phase % 6] for name in ports},
        }
        for phase in range(1, 10)
    ]
    return {"duration": f"{10 * phase_ms}ms", "tenants": ports | readers, "events": events}


def server(seconds: int, tenants: int = 32, sockets: int = 2, cores: int = 18) -> Tree:
    """One-core tenants of four kinds, of which another changes its size each second."""

    def size(index: int) -> str:
        return f"{2 + index * 7 % 23}MiB"

    everyone = {
        f"t{index}": {
            "socket": index % sockets,
            "workload": {"kind": _KINDS[index // sockets % 4], "size": size(index)},
        }
        for index in range(tenants)
    }
    events = [
        {"at": f"{at}s", "set": {f"tenants.t{at % tenants}.workload.size": size(at + tenants)}}
        for at in range(1, seconds)
    ]
    return {
        "platform": {"preset": "xeon-gold-6140", "sockets": sockets, "cores": cores},
        "duration": f"{seconds}s",
        "policy": "shared,interval=1s",
        "tenants": everyone,
        "events": events,
    }
