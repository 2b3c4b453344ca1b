"""This machine as a platform file, for scenarios on both backends."""

import re
from collections.abc import Mapping
from math import ceil, gcd
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from ....models import InputError, RunError, WayMask
from ....models.parsing.settings import first_problem
from ....models.parsing.units import LINE_BYTES, MIB
from ....models.platform import Platform
from ..capabilities import Survey
from ..ddio import DdioRegister
from ..linux.topology import Domain

_SLICE_SETS = 2048
_MOST_WAYS_OF_SMALL_SLICES = 15  # since Skylake; slices with more ways have twice the sets
_INCLUSIVE = "Haswell", "Broadwell"
_FALLBACK_HZ = 2e9


def describe_machine(survey: Survey) -> Platform:
    """What the kernel states. Timing keeps its defaults until the machine is calibrated."""
    topology, features = survey.topology, survey.features
    if not all(level in topology.caches and topology.caches[level].ways for level in (2, 3)):
        raise RunError("the kernel does not give the size and ways of both an L2 and an L3")
    l2, l3 = topology.caches[2], topology.caches[3]
    total_sets = l3.size_bytes // (survey.ways * LINE_BYTES)
    is_large = survey.ways > _MOST_WAYS_OF_SMALL_SLICES and l2.size_bytes >= 2 * MIB
    sets = gcd(total_sets, max(_SLICE_SETS << is_large, l2.size_bytes // (l2.ways * LINE_BYTES)))
    cores = tuple(domain.cores for domain in topology.domains)
    l3_domains = topology.l3s_per_package
    measured: dict[str, Any] = {
        "sockets": len(cores) // l3_domains,
        "cores": max(map(len, cores)) * l3_domains,
        "threads": max(len(core) for socket in cores for core in socket),
        "l2.size": l2.size_bytes,
        "l2.ways": l2.ways,
        "llc.ways": survey.ways,
    }
    inferred: dict[str, Any] = {"llc.slices": total_sets // sets, "llc.sets": sets}
    if topology.vendor != "intel":
        measured |= {"vendor": topology.vendor, "l3_domains": l3_domains}
        inferred |= {"ddio.kind": "none", "llc.sparse_masks": True, "classes_with_mba": 0}
    if features.has_io_alloc:
        measured["ddio.kind"] = "io_alloc"
        del inferred["ddio.kind"]
    if topology.nodes > 1 and not inferred["llc.slices"] % topology.nodes:
        measured["llc.nodes"] = topology.nodes
        if not all(map(_has_equal_nodes, topology.domains)):
            measured["llc.node_starts"] = [n for each in topology.domains for n in each.node_starts]
    stated = {
        "llc.least_ways": features.least_ways > 1 and features.least_ways,
        "llc.sparse_masks": features.sparse_masks and topology.vendor == "intel",
        "memory.mba_per_thread": features.mba_per_thread,
    }
    measured |= {key: value for key, value in stated.items() if value}
    if topology.generation:
        inferred["llc.inclusive"] = topology.generation in _INCLUSIVE
    if features.classes:
        # What a run can have: the root is the system's.
        measured["classes"] = max(features.classes - 1, 1)
        inferred.pop("classes_with_mba", None)
        measured["classes_with_mba"] = measured["classes"] if features.takes_percent else 0
    clock = {"clock": f"{(topology.clock_hz or _FALLBACK_HZ) / 1e9}GHz"}
    masks = io_masks(survey)
    # A run sets the platform's mask on every socket, where no io_alloc mask leaves each as it is.
    is_saved = any(masks) and not (features.has_io_alloc and len({*masks}) > 1)
    ddio = {"ddio.mask": masks[0]} if is_saved else {}
    # What only this user may not do says nothing about the machine.
    lacks = {need: why for need, why in survey.obstacles.items() if why and " root" not in why}
    platform = revised(
        {"name": _name(topology.name), "lacks": lacks} | ({} if topology.clock_hz else clock),
        measured | (clock if topology.clock_hz else {}) | ddio,
        inferred,
    )
    return platform if platform.limits().cores == cores else revised(platform, {"cpus": cores}, {})


def revised(
    base: Platform | dict[str, Any],
    measured: Mapping[str, Any],
    inferred: Mapping[str, Any],
    fitted: Mapping[str, Any] | None = None,
) -> Platform:
    """Sets dotted keys, and notes how each was come by."""
    tree = base.model_dump(mode="json", exclude_none=True) if isinstance(base, Platform) else base
    by_kind = {"measured": measured, "inferred": inferred, "fitted": fitted or {}, "assumed": {}}
    changes = {**measured, **inferred, **(fitted or {})}
    for key, value in changes.items():
        parent, _, name = key.rpartition(".")
        (tree.setdefault(parent, {}) if parent else tree)[name] = value
    basis = tree.get("basis", {})
    tree["basis"] = {
        kind: [*(key for key in basis.get(kind, ()) if key not in changes), *keys]
        for kind, keys in by_kind.items()
    }
    try:
        return Platform.model_validate(tree)
    except ValidationError as error:
        path, value, problem = first_problem(error)
        key = ".".join(map(str, path))
        raise RunError(
            f"a platform cannot hold this machine's {key} of {value}: {problem}"
        ) from None


def check_new(file: Path) -> None:
    if file.exists() or not file.parent.is_dir():
        problem = "it exists already" if file.exists() else "its folder does not exist"
        raise InputError(f"cannot save to {file}: {problem}")


def save_platform(platform: Platform, file: Path) -> None:
    tree = platform.model_dump(mode="json", exclude_none=True)
    text = yaml.safe_dump(tree, sort_keys=False, default_flow_style=None, width=100)
    with file.open("x", encoding="utf-8") as stream:
        stream.write(f"# Keys that `basis` does not list are assumed.\n{text}")


def _name(model: str) -> str:
    words = re.sub(r"\((R|TM)\)|\b(Intel|CPU|Processor)\b|@.*", " ", model, flags=re.IGNORECASE)
    return "-".join(words.lower().split()) or "custom"


def _has_equal_nodes(domain: Domain) -> bool:
    starts = [index for index, core in enumerate(domain.cores) if core[0] in domain.node_starts]
    return starts == [ceil(n * len(domain.cores) / len(starts)) for n in range(len(starts))]


def io_masks(survey: Survey) -> list[WayMask]:
    """By socket, if they can be read. That does not need leave to write them."""
    domains = survey.topology.domains
    if survey.features.has_io_alloc:
        masks = survey.resctrl.io_masks() or {}
        return [WayMask(masks.get(each.cache_id, 0)) for each in domains]
    register = DdioRegister(
        survey.kernel, survey.topology, survey.ways, WayMask(0), survey.untried_ddio
    )
    return [register.read(socket) for socket in range(len(domains))] if register.readable else []
