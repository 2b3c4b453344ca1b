"""Generated servers for judging policies and advice, each fixed by a seed and a number.

Their caches are a quarter of the real ones' size, so that they fill in a few milliseconds.
"""

from random import Random
from typing import Any

from waylab.scenarios import run
from waylab.scenarios.schema.presets import preset
from waylab.traces.workloads.library import DESCRIPTIONS

Tree = dict[str, Any]

_SLICES = {"xeon-gold-6140": 4, "xeon-silver-4314": 4, "xeon-d-1540": 2, "epyc-7763": 2}
_L2_SIZES = {"xeon-silver-4314": "320KiB", "xeon-d-1540": "64KiB", "epyc-7763": "128KiB"}
_TARGET_OVER_SOLO = 1.6
STEADY = {"duration": "80ms", "warmup": "40ms"}


def small_platform(name: str, cores: int) -> Tree:
    caches = {"llc": {"slices": _SLICES[name]}, "l2": {"size": _L2_SIZES.get(name, "256KiB")}}
    return {"preset": name, "l3_domains": 1, "cores": cores} | caches


class Node:
    """Two or three batch tenants, and on some a service, a forwarder or a disk."""

    def __init__(self, seed: int, number: int, phase: str | None = None) -> None:
        """With the length of a `phase`, a quarter of the nodes have a tenant that alternates."""
        self._chance = chance = Random(f"{seed}/{number}")
        name = chance.choice(list(_SLICES))
        llc = preset(name).llc
        self._llc_bytes = _SLICES[name] * llc.sets * llc.ways * 64
        tenants = {f"batch{n}": {"workload": self._batch()} for n in range(chance.randint(2, 3))}
        self.has_phases = chance.random() < 0.25 and phase is not None
        kinds = self._noisy(), self._generated()
        if self.has_phases:
            phases = [{"length": phase, "workload": each} for each in kinds]
            tenants["batch0"] = {"workload": {"kind": "phases", "phases": phases}}
        if chance.random() < 0.6:
            tenants["service"] = {"priority": "critical", "workload": self._service()}
        if chance.random() < 0.3:
            keys = {"kind": "forwarder", "rate": "5Gbps", "ring": chance.choice([256, 1024])}
            tenants["forwarder"] = {"priority": "critical", "workload": keys}
        if chance.random() < 0.15:
            tenants["disk"] = {"workload": {"kind": "storage", "rate": "1GB/s", "depth": 16}}
        platform = small_platform(name, len(tenants))
        self.tree: Tree = {"platform": platform, "seed": number + 1, "tenants": tenants}
        if "service" in tenants:
            alone = run(self.tree | STEADY | {"tenants": {"service": tenants["service"]}})
            seconds = _TARGET_OVER_SOLO * alone["tenants"]["service"]["p99_latency_seconds"]
            tenants["service"]["target_latency"] = f"{round(seconds * 1e9)}ns"

    def _size(self, least_share: float, most_share: float) -> str:
        return f"{round(self._llc_bytes * self._chance.uniform(least_share, most_share) / 1024)}KiB"

    def _batch(self) -> Tree:
        program = {"kind": "program", "name": self._chance.choice(sorted(DESCRIPTIONS))}
        return self._chance.choices([self._noisy(), self._generated(), program], [7, 10, 3])[0]

    def _noisy(self) -> Tree:
        keys = self._chance.choice([{"kind": "sequential"}, {"kind": "random", "parallel": 8}])
        return keys | {"size": self._size(4, 8), "instructions": self._chance.choice([30, 80])}

    def _generated(self) -> Tree:
        kind = self._chance.choice(["random", "random", "zipf", "chase"])
        size = self._size(0.5, 3) if kind == "zipf" else self._size(0.15, 0.9)
        return {"kind": kind, "size": size, "instructions": self._chance.choice([30, 80, 200])}

    def _service(self) -> Tree:
        keys = {"kind": "service", "rate": "50k", "load": f"{self._chance.randint(40, 70)}%"}
        return keys | {"work": 8000, "lookups": 64, "size": self._size(0.2, 0.7), "exponent": 0}
