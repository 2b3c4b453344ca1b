"""A run's machine and tenants as a scenario, with stand-ins for their workloads."""

from collections.abc import Mapping
from math import inf

from ...backends.plan.launch import ADOPTING_KEYS, Launch
from ...scenarios import Scenario
from ...scenarios.scenario import from_document
from ...scenarios.schema.document import Document, Tree
from .bursts import counting_seconds
from .run_input import Source
from .warmup import MOST_MS

Workloads = Mapping[str, Tree]

_CARRIED_KEYS = "priority", "socket", "io", "pages", "target_ipce", *Launch.model_fields
_QUEUES_KEYS = "target_latency", "target_percentile"
_TAIL_REQUESTS = 3000


def scenario_of(source: Source, workloads: Workloads) -> Scenario:
    document = Document(source.name, source.document.folder, tree_of(source, workloads))
    return from_document(document, source.name)


def tree_of(source: Source, workloads: Workloads) -> Tree:
    """A scenario with the usual allocation."""
    written, warmup_ms = source.document.tree, source.warmup_ms
    measured_ms = max(warmup_ms // 2, _tail_ms(source))
    host = {k: v for k, v in written.get("host", {}).items() if (k, v) != ("untried_ddio", "false")}
    is_secure = any(source.declared.resources(name).secure for name in source.main.tenants)
    ddio = {key: value for key, value in written.get("ddio", {}).items() if key != "ways"}
    ddio_mask = source.main.ddio_mask
    tree = {
        "format": 1,
        "description": f"Fitted to the counters of {source.name}.",
        "platform": source.platform.model_dump(mode="json", exclude_none=True),
        "duration": f"{warmup_ms + measured_ms}ms",
        "warmup": f"{warmup_ms}ms",
        "what_if": written.get("what_if"),
        "host": host,
        "sanitizer": is_secure and written.get("sanitizer"),
        "ddio": ddio | ({"mask": str(ddio_mask)} if ddio_mask else {}),
        "tenants": {name: _tenant(source, name, workloads) for name in source.main.tenants},
    }
    return {key: value for key, value in tree.items() if value}


def _tail_ms(source: Source) -> int:
    """In which each service gets enough requests to show its p99, and each forwarder enough bursts
    to show its drops."""
    seconds = [
        _TAIL_REQUESTS / (source.known[n].requests_per_second or inf) for n in source.services
    ]
    seconds += (counting_seconds(source.main.tenants[n], source.known[n]) for n in source.devices)
    return round(min(1000 * max(seconds, default=0), MOST_MS))


def _tenant(source: Source, name: str, workloads: Workloads) -> Tree:
    declared, own = source.declared[name], source.main.tenants[name]
    keys = _cpu_keys(source, name)
    keys |= {key: declared[key] for key in _CARRIED_KEYS if key in declared}
    if own.mask != source.platform.limits().all_ways:
        keys["mask"] = str(own.mask)
    if own.bandwidth_percent < 100:
        keys["bandwidth"] = f"{own.bandwidth_percent}%"
    elif source.declared.resources(name).most_bytes_per_second:
        keys["bandwidth"] = declared["bandwidth"]
    if _shares_its_groups_class(source, name):
        keys["group"] = declared["group"]
    if source.declared.resources(name).secure:
        keys["secure"] = True
    # A stand-in of another kind has another default, and the fit keeps no events.
    if source.is_critical(name):
        keys["priority"] = "switch" if source.declared.is_switch(name) else "critical"
    if name in source.kept:
        placing = "cores", "cpus", "threads", "ways", "mask", "bandwidth", "group", "start", "stop"
        return keys | {k: value for k, value in declared.items() if k not in (*placing, *keys)}
    if name in source.services or name in source.devices:
        keys |= {key: declared[key] for key in _QUEUES_KEYS if key in declared}
        keys["guessed_latencies"] = source.known[name].guessed_latencies
    if name not in source.programs and not source.is_critical(name):
        keys["priority"] = "best-effort"
    if name in source.devices and own.packets >= 1 and own.drops < own.packets:
        keys["known"] = {"packets": round(own.packets), "drops": round(own.drops, 3)}
    return keys | {"workload": workloads[name]}


def _cpu_keys(source: Source, name: str) -> Tree:
    """Giving a running tenant `cores` would also pin it, to CPUs that nobody named."""
    declared, count, cpus = source.declared[name], source.cpu_counts[name], source.listed_cpus(name)
    keys: Tree = {"cpus": cpus} if cpus else {"cores": count}
    if (threads := source.main.tenants[name].cores) < count:
        keys["threads"] = threads
    if not (cpus or declared.get("cores")) and any(map(declared.get, ADOPTING_KEYS)):
        keys["pin"] = False
    return keys


def _shares_its_groups_class(source: Source, name: str) -> bool:
    group = source.declared[name].get("group")
    fellows = [
        c for n, c in source.main.tenants.items() if source.declared[n].get("group") == group
    ]
    return bool(group) and len({(c.mask, c.bandwidth_percent) for c in fellows}) == 1
