"""Random scenarios over the whole schema, each fixed by a seed and a number."""

from random import Random
from typing import Any

from nodes import Node

from waylab.models import InputError
from waylab.models.parsing.units import parse_size
from waylab.scenarios import load
from waylab.scenarios.schema.presets import preset, preset_names
from waylab.traces.workloads.library import DESCRIPTIONS

Tree = dict[str, Any]

_BUFFER_KINDS = "random", "zipf", "sequential", "strided", "chase", "non-temporal"
_PLAIN_KINDS = *_BUFFER_KINDS, "tree", "matrices", "profile"
_POLICIES = ("static",) * 4 + ("shared",) * 2 + ("equal", "iat", "core-only", "ucp", "lfoc", "a4")
_SERVICE_POLICIES = "tail-cat", "parties"
_STEPPING = {"iat", "core-only", "ucp", "lfoc", "a4", *_SERVICE_POLICIES}
_CHANGES, _STRETCH_MS = 1200, 100


def scenario(seed: int, number: int) -> tuple[Tree, str]:
    """A scenario that loads, and its reference: `exact`, or `unskipped` if that would take long."""
    chance = Random(f"{seed}/{number}")
    while True:
        drawn = _Draw(chance)
        try:
            load(drawn.tree)
        except InputError:
            continue
        return drawn.tree, drawn.reference


def restless_scenario(seed: int, number: int) -> tuple[Tree, str]:
    """A small node with so many changes of mask and size that the run skips early after them."""
    chance, tree = Random(f"restless {seed}/{number}"), Node(seed, number).tree
    for name in "forwarder", "disk":  # whose reference would take ten minutes
        tree["tenants"].pop(name, None)
    ways, events = preset(tree["platform"]["preset"]).llc.ways, []
    for index in range(1, _CHANGES):
        name, tenant = chance.choice(list(tree["tenants"].items()))
        changes = {"mask": hex(2 ** chance.randint(2, ways) - 1)}
        if size := tenant["workload"].get("size"):
            changes["workload.size"] = f"{round(int(size[:-3]) * chance.uniform(0.5, 1.5))}KiB"
        key, value = chance.choice(list(changes.items()))
        events.append({"at": f"{index * _STRETCH_MS}ms", "set": {f"tenants.{name}.{key}": value}})
    return tree | {"duration": f"{_CHANGES * _STRETCH_MS}ms", "events": events}, "unskipped"


class _Draw:
    def __init__(self, chance: Random) -> None:
        self._chance, self._pick = chance, chance.choice
        self._platform = preset(self._pick(preset_names()))
        # Many tenants for a short time, or for long enough to skip, or one or two queues for long.
        shape = self._pick(["short", "short", "long", "long", "queues"])
        self.reference = "unskipped" if shape == "long" else "exact"
        low, high = {"short": (25, 150), "long": (500, 2500), "queues": (300, 1000)}[shape]
        self._fewest_instructions = 8 if shape == "short" else 60  # for the reference to end soon
        self._duration_ms = round(self._between(low, high))
        self.tree: Tree = {
            "platform": self._varied(),
            "seed": chance.randrange(1, 10**6),
            "duration": f"{self._duration_ms}ms",
            "warmup": f"{round(self._duration_ms * self._pick([0, 0.1, 0.25, 0.5]))}ms",
            "tenants": {},
        }
        kinds = ["forwarder", "forwarder", "service", "service", "storage"]
        if shape != "queues":
            kinds += [*_PLAIN_KINDS, "random", "mix", "mix", "phases", "trace", "program"]
        for index in range(chance.randint(1, 2 if shape == "queues" else 5)):
            self._add_tenant(f"t{index}", self._pick(kinds))
        if self._sometimes(0.1):
            self._share_a_core()
        self._add_control()
        if shape != "queues" and self._sometimes(0.1):
            self._add_jobs()

    def _between(self, low: float, high: float) -> float:
        return float(low * (high / low) ** self._chance.random())

    def _sometimes(self, share: float) -> bool:
        return self._chance.random() < share

    def _size(self, low_mib: float = 0.25, high_mib: float = 256) -> str:
        return f"{round(self._between(low_mib, high_mib) * 1024)}KiB"

    def _moment(self) -> str:
        return f"{round(self._duration_ms * self._chance.uniform(0.1, 0.8))}ms"

    def _varied(self) -> Tree:
        platform: Tree = {"preset": self._platform.name}
        if self._sometimes(0.15):
            platform["llc"] = {"replacement": self._pick(["lru", "random", "bimodal", "duelling"])}
        if self._sometimes(0.1):
            platform["sockets"] = 2
        return platform

    def _add_tenant(self, name: str, kind: str) -> None:
        workload = self._workload(kind)
        tenant: Tree = {
            "cores": self._pick([1, 1, 1, 1, 2, 2, 4]),
            "pages": self._pick(["4K", "4K", "thp", "2M", "1G"]),
            "workload": workload,
        }
        if self._sometimes(0.6):
            ways = self._chance.randint(1, self._platform.llc.ways // 2)
            first = self._chance.randint(0, self._platform.llc.ways - ways)
            tenant["mask"] = hex(2**ways - 1 << first)
        if self._sometimes(0.1):
            unit = "GB/s" if self._platform.vendor == "amd" else "0%"
            tenant["bandwidth"] = f"{self._chance.randint(1, 9)}{unit}"
        if self._sometimes(0.1):
            tenant[self._pick(["start", "stop"])] = self._moment()
        if "sockets" in self.tree["platform"] and self._sometimes(0.3):
            tenant["socket"] = 1
        if self._platform.l3_domains > 1 and tenant["cores"] > 1 and self._sometimes(0.3):
            first = self._platform.domain_cores * self._chance.randint(1, 3) - 1  # across two L3s
            tenant["cpus"] = f"{first}-{first + tenant.pop('cores') - 1}"
        if self._sometimes(0.05):
            tenant["slices"] = self._pick([1, 2, 4])
        if tenant["pages"] == "4K" and self._sometimes(0.1):
            tenant["colours"] = self._pick(["0-15", "8-31", "0-3"])
        if kind in ("forwarder", "service") and self._sometimes(0.6):
            tenant["priority"] = "critical"
        if kind == "service":
            self._load_service(tenant)
        if kind == "forwarder" and self._sometimes(0.2):
            workload["via"] = "switch"
            self.tree["tenants"]["switch"] = {"workload": {"kind": "switch"}}
        if kind in _PLAIN_KINDS and self._sometimes(0.1):
            workload["demand"] = round(self._between(2e8, 2e9))
        if kind not in ("forwarder", "service", "storage"):
            tenant["peak_rate"] = "1G"  # which spares the solo run that only EMU needs
        self.tree["tenants"][name] = tenant

    def _share_a_core(self) -> None:
        """The first two tenants become hyperthreads of one core."""
        threads = self._platform.limits().cores[0][0]
        for tenant, cpu in zip(self.tree["tenants"].values(), threads, strict=False):
            if "sockets" not in self.tree["platform"] and tenant.get("cores") == 1:
                del tenant["cores"]
                tenant["cpus"] = cpu

    def _workload(self, kind: str) -> Tree:
        builders = {
            "tree": lambda: {
                "nodes": round(self._between(2**12, 2**21)),
                "instructions": self._fewest_instructions * 1.5,
            },
            "matrices": lambda: {
                "side": self._chance.randint(32, 200),
                "instructions": self._fewest_instructions / 8,
            },
            "profile": self._profile,
            "mix": lambda: {
                "parts": [{"workload": self._plain()} for _ in range(self._chance.randint(2, 3))],
                "copies": self._sometimes(0.3),
            },
            "phases": lambda: {
                "phases": [self._phase() for _ in range(self._chance.randint(2, 3))]
            },
            "trace": lambda: {"file": f"bundled:{self._pick(['sqlite', 'xz'])}.wlt"},
            "program": lambda: {"name": self._pick(sorted(DESCRIPTIONS))},
            "forwarder": self._forwarder,
            "service": self._service,
            "storage": lambda: {
                "rate": f"{self._between(0.2, 8):.2f}GB/s",
                "block": self._pick(["4KiB", "32KiB", "128KiB", "1MiB"]),
                "depth": self._pick([4, 32, 64]),
                "touch": self._pick(["all", "all", "none"]),
            },
        }
        return {"kind": kind} | (builders[kind]() if kind in builders else self._buffer(kind))

    def _plain(self) -> Tree:
        return self._workload(self._pick(_PLAIN_KINDS))

    def _buffer(self, kind: str) -> Tree:
        most_instructions = 30_000 if self._sometimes(0.2) else 1000
        instructions = round(self._between(self._fewest_instructions, most_instructions))
        keys: Tree = {"size": self._size(), "instructions": instructions}
        if kind != "non-temporal" and self._sometimes(0.5):
            keys["writes"] = self._pick([0.1, 0.5, 1])
        if kind == "strided":
            keys["stride"] = self._pick(["16B", "128B", "192B", "1KiB", "4KiB", "4160B", "64KiB"])
        if kind == "zipf":
            keys["exponent"] = self._pick([0.6, 0.99, 1.2])
        if kind in ("random", "zipf") and self._sometimes(0.3):
            keys["parallel"] = self._pick([2, 4, 8])
        return keys

    def _profile(self) -> Tree:
        keys: Tree = {"writes": self._pick([0, 0.3])}
        for _ in range(self._chance.randint(1, 4)):
            part = [self._size(0.1, 64), round(self._between(0.2, 20), 2)]
            keys.setdefault(self._pick(["loops", "tables"]), []).append(part)
        return keys

    def _phase(self) -> Tree:
        length = f"{max(round(self._duration_ms * self._between(0.03, 0.5)), 1)}ms"
        return {"length": length} | ({"workload": self._plain()} if self._sometimes(0.85) else {})

    def _forwarder(self) -> Tree:
        packet = self._pick(["64B", "256B", "512B", "1024B", "1500B", "1500B", "imix"])
        keys: Tree = {
            "rate": f"{self._between(0.5, 10 if packet == '64B' else 60):.1f}Gbps",
            "packet": packet,
            "arrivals": self._pick(["constant", "constant", "poisson", "bursty"]),
            "ring": 2 ** self._chance.randint(6, 12),
            "touch": self._pick(["header", "header", "all"]),
        }
        if self._sometimes(0.4):
            keys["flows"] = round(self._between(10, 10**6))
        if self._sometimes(0.2):
            keys["work"] = round(self._between(50, 1000))
        elif packet == "1500B" and self._sometimes(0.3):
            keys |= self._near_saturation()
        if self._sometimes(0.1):
            keys["ddio"] = self._pick(["off", "headers"])
        if self._sometimes(0.1):
            keys["buffer"] = self._pick(["2KiB", "4KiB"])
        return keys

    def _near_saturation(self) -> Tree:
        """For one core, with 1500-byte packets."""
        gbps = round(self._between(0.5, 5), 1)
        packet_cycles = self._platform.clock_hz * 1520 * 8 / (gbps * 1e9)
        work = packet_cycles * self._chance.uniform(0.95, 1.01) - 400
        return {"rate": f"{gbps}Gbps", "work": round(work)}

    def _service(self) -> Tree:
        keys: Tree = {
            "size": self._size(1, 512),
            "work": round(self._between(1000, 200_000)),
            "lookups": round(self._between(1, 500)),
            "value": self._pick(["64B", "64B", "256B", "1KiB"]),
            "exponent": self._pick([0, 0.6, 0.99, 0.99, 1.2]),
            "variation": self._pick([0, 0.3, 1]),
            "writes": self._pick([0, 0, 0, 0.1, 0.5]),
        }
        if self._sometimes(0.2):
            keys["lookups"] = round(self._between(500, 50_000))
        elif self._sometimes(0.15):
            keys |= {"lookups": self._pick([1, 4]), "value": self._pick(["16KiB", "256KiB"])}
        if self._sometimes(0.3):
            keys["packet"] = self._pick(["128B", "1500B"])
        if self._sometimes(0.15):
            keys |= {"load": "diurnal", "day": f"{self._duration_ms}ms"}
        return keys

    def _load_service(self, tenant: Tree) -> None:
        """By a rough cost of a request, so that some are idle and some overloaded."""
        workload = tenant["workload"]
        lookup_seconds = 70e-9 + parse_size(workload["value"]) / 20e9
        seconds = workload["work"] / self._platform.clock_hz + workload["lookups"] * lookup_seconds
        busy_share = (
            self._between(0.01, 0.1) if self._sometimes(0.15) else self._chance.uniform(0.1, 1)
        )
        workload["rate"] = max(round(busy_share * tenant.get("cores", 2) / seconds), 1)
        tenant["target_latency"] = f"{round(seconds * self._between(3, 30) * 1e6) + 20}us"

    def _add_control(self) -> None:
        tenants = self.tree["tenants"]
        has_service = any("target_latency" in tenant for tenant in tenants.values())
        policy: Tree = {"name": self._pick(_POLICIES + _SERVICE_POLICIES * has_service)}
        if policy["name"] in _STEPPING:
            policy["interval"] = f"{max(self._duration_ms // self._pick([5, 10, 30]), 5)}ms"
        self.tree["policy"] = policy
        if self._sometimes(0.3):
            self.tree["ddio"] = {"ways": self._chance.randint(1, 6)}
        self.tree["events"] = [self._event() for _ in range(self._pick([0, 0, 1, 3]))]

    def _event(self) -> Tree:
        name, tenant = self._pick(list(self.tree["tenants"].items()))
        changes: Tree = {
            "ddio.ways": self._chance.randint(1, 6),
            f"tenants.{name}.mask": hex(2 ** self._chance.randint(1, 8) - 1),
        }
        if "size" in tenant["workload"]:
            changes[f"tenants.{name}.workload.size"] = self._size(1, 128)
        if tenant["workload"]["kind"] == "forwarder":
            changes[f"tenants.{name}.workload.packet"] = self._pick(["256B", "1500B"])
        if tenant["workload"]["kind"] == "service":
            changes[f"tenants.{name}.workload.load"] = self._pick([0.2, 0.5, 3])
        return {"at": self._moment(), "set": dict([self._pick(list(changes.items()))])}

    def _add_jobs(self) -> None:
        self.tree["policy"] = {"name": "least-loaded"}
        self.tree["jobs"] = {
            "list": {
                f"j{index}": {
                    "start": self._moment(),
                    "length": self._moment(),
                    "cores": self._pick([1, 2]),
                    "workload": self._plain(),
                }
                for index in range(self._chance.randint(1, 3))
            }
        }
