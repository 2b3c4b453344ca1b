"""The scenarios of each trial, sized to the machine. A function's docstring says what it shows."""

import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...models import InputError, Need, WayMask
from ...models.parsing.units import KIB, LINE_BYTES, MIB, format_size
from ...models.platform import Platform
from ...runs.summary_types import Summary

Tree = dict[str, Any]

BLOCK_BYTES = 128 * KIB
_MOST_BLOCKS = 256
_MOST_NEIGHBOURS = 4
_PACKET_BYTES = 1500
_GENERATOR_INSTRUCTIONS = 48  # the load generator's own for an access, which it cannot go below
_DISK_READER = "waylab.backends.host.load.disk_reader"


@dataclass(frozen=True)
class Testbed:
    platform: Platform
    lacks: Mapping[Need, str | None]
    free_bytes: Mapping[str, int]  # in the pools of 2M and 1G pages
    disk: Path | None = None
    traffic: str | None = None

    @property
    def ways(self) -> int:
        return self.platform.llc.ways

    def size(self, ways: float) -> int:
        return round(ways * self.platform.limits().way_bytes / (4 * KIB)) * 4 * KIB


@dataclass(frozen=True)
class TrialPoint:
    label: str
    tenants: Tree
    keys: Tree = field(default_factory=dict)  # the scenario's others
    obstacle: str | None = None
    as_measured: Callable[[Summary], Tree] | None = None  # settings that only the host can tell


@dataclass(frozen=True)
class HostTrial:
    points: Callable[[Testbed], Iterator[TrialPoint]]
    figures: tuple[str, ...]  # each where both backends measure it; the first is charted
    needs: tuple[Need, ...] = ()
    unjudged: tuple[str, ...] = ()  # tenants that are only there to press on the others


def _tenant(kind: str, size_bytes: int, **keys: Any) -> Tree:
    return {"pages": "thp", "workload": {"kind": kind, "size": format_size(size_bytes)}, **keys}


def _some_of(least: int, most: int) -> list[int]:
    return sorted({least, most, *(n for n in (2, 3, 4, 6, 8, 12, 16) if least < n < most)})


def _working_set(machine: Testbed) -> Iterator[TrialPoint]:
    """Latency against working set.

    One core chases through a buffer, with 48 instructions between loads. Calibration has timed
    the plateaus with another program, so the steps between them are the prediction.
    """
    l2_bytes = machine.platform.l2.size_bytes
    beyond = (machine.size(machine.ways * share) for share in (1 / 8, 1 / 4, 1 / 2, 1, 2, 4))
    for size_bytes in sorted({l2_bytes // 2, 2 * l2_bytes, *beyond}):
        chase = _tenant("chase", size_bytes, pages="thp" if size_bytes >= 4 * MIB else "4K")
        chase["workload"]["instructions"] = _GENERATOR_INSTRUCTIONS
        yield TrialPoint(format_size(size_bytes), {"chase": chase})


def _ways(machine: Testbed) -> Iterator[TrialPoint]:
    """A way sweep.

    One core reads at random from a buffer of half the LLC's size.
    """
    for ways in _some_of(2, machine.ways):
        reader = _tenant("random", machine.size(machine.ways / 2), ways=ways)
        yield TrialPoint(f"{ways} ways", {"reader": reader})


def _pages(machine: Testbed) -> Iterator[TrialPoint]:
    """Page sizes.

    A buffer of three ways' size is read at random: in four ways, if the machine has masks.
    """
    size_bytes, mask = machine.size(3), {} if machine.lacks[Need.MASKS] else {"ways": 4}
    for pages in "4K", "thp", "2M", "1G":
        is_short = machine.free_bytes.get(pages, size_bytes) < size_bytes
        yield TrialPoint(
            pages,
            {"reader": _tenant("random", size_bytes, pages=pages, **mask)},
            obstacle=f"too few {pages} pages are free; raise nr_hugepages" if is_short else None,
        )


def _overlap(machine: Testbed) -> Iterator[TrialPoint]:
    """Overlapping masks.

    Two equal tenants have masks of one width, which share none, half or all of their ways.
    """
    width = (machine.ways - 2) // 2  # both stay below DDIO's
    for shared in sorted({0, width // 2, width}):
        tenants = {
            name: _tenant("random", machine.size(0.8 * width), mask=str(WayMask.span(first, width)))
            for name, first in (("lower", 0), ("upper", width - shared))
        }
        yield TrialPoint(f"{shared} shared", tenants)


def _mba(machine: Testbed) -> Iterator[TrialPoint]:
    """Bandwidth limits.

    One core streams through four times the LLC. Calibration has measured 100% and 10%.
    """
    for percent in 100, 70, 50, 30, 20, 10:
        stream = _tenant("sequential", machine.size(4 * machine.ways), bandwidth=f"{percent}%")
        yield TrialPoint(f"{percent}%", {"stream": stream})


def _neighbour(machine: Testbed) -> Iterator[TrialPoint]:
    """A noisy neighbour.

    A victim reads a third of the LLC at random: alone, beside streams, and with them in two ways.
    """
    cores = max(
        min(machine.platform.domain_cores - 2, _MOST_NEIGHBOURS), 1
    )  # one is left to waylab
    victim = _tenant("random", machine.size(machine.ways / 3))
    noise = _tenant("sequential", machine.size(4 * machine.ways), cores=cores)
    yield TrialPoint("alone", {"victim": victim})
    yield TrialPoint("sharing", {"victim": victim, "noise": noise})
    yield TrialPoint(
        "fenced", {"noise": noise | {"ways": 2}, "victim": victim | {"ways": machine.ways - 2}}
    )


def _ddio(machine: Testbed) -> Iterator[TrialPoint]:
    """A DDIO way sweep.

    Direct disk reads cycle through buffers of four ways' size; a traffic command is taken for
    1500-byte packets into a ring of 1,024. The simulator is given the rate that was measured.
    """
    source: Tree
    if machine.disk:
        blocks = min(max(machine.size(4) // BLOCK_BYTES, 1), _MOST_BLOCKS)
        command = [sys.executable, "-P", "-m", _DISK_READER, machine.disk.absolute(), BLOCK_BYTES]
        disk = {"kind": "storage", "rate": "1GB/s", "block": BLOCK_BYTES, "depth": blocks}
        source = {
            "command": [*map(str, command), str(blocks)],
            "workload": disk | {"touch": "none"},
        }
    elif machine.traffic:
        nic = {"kind": "forwarder", "rate": "10Gbps", "packet": _PACKET_BYTES}
        source = {"command": machine.traffic, "workload": nic}
        source |= {"directory": str(Path.cwd()), "restart": True}
    else:
        raise InputError("nothing is there to make DMA; give --disk FILE or --traffic COMMAND")
    for ways in _some_of(2, min(machine.ways, 8)):
        yield TrialPoint(
            f"{ways} ways", {"device": source}, {"ddio": {"ways": ways}}, None, _dma_rate
        )


def dma_bytes_per_second(run: Summary) -> float:
    lines = (run["ddio"]["write_hits"] or 0) + (run["ddio"]["write_misses"] or 0)
    return float(lines * LINE_BYTES / run["measured_seconds"])


def _dma_rate(run: Summary) -> Tree:
    return {"tenants.device.workload.rate": f"{max(dma_bytes_per_second(run), 1e6) * 8e-9:.4g}Gbps"}


_OF_A_READER = "latency", "misses", "occupancy"
TRIALS = {
    "working-set": HostTrial(_working_set, ("latency",)),
    "ways": HostTrial(_ways, _OF_A_READER, (Need.MASKS,)),
    "pages": HostTrial(_pages, _OF_A_READER),
    "overlap": HostTrial(_overlap, _OF_A_READER, (Need.MASKS,)),
    "mba": HostTrial(_mba, ("rate", "own-memory"), (Need.BANDWIDTH,)),
    "neighbour": HostTrial(_neighbour, _OF_A_READER, unjudged=("noise",)),
    "ddio": HostTrial(_ddio, ("ddio-misses",), (Need.DDIO_MASK, Need.DDIO_COUNTERS)),
}
