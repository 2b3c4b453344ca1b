"""The keys of `summary.json`, each with its meaning. The manual's glossary is made from these.

A name ends in its unit. What was not measured is None.
"""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, NotRequired, TypedDict, get_args, get_type_hints

Record = dict[str, Any]
"""Any other JSON object."""
# Or None. As with typeshed's MaybeNone, a reader who knows that it was measured need not check.
Count = int | Any
Number = float | Any


class DdioSummary(TypedDict):
    ways: Annotated[Count, "its last number of ways; null if the sockets differ"]
    mask: Annotated[str | None, "its last mask, likewise"]
    write_hits: Annotated[Count, "lines that devices wrote which were cached already"]
    write_misses: Annotated[Count, "those that took a new line"]
    write_miss_ratio: Annotated[Number, "their share"]
    read_hits: Annotated[Count, "lines that devices read from a cache"]
    read_misses: Annotated[Count, "those that they read from memory"]


class SocketSummary(TypedDict):
    memory_bytes_per_second: Annotated[Number, "reads plus writes, devices' included"]
    ddio: Annotated[DdioSummary, "what devices did in the LLC; see below"]


class TenantSummary(TypedDict, total=False):
    socket: Annotated[Count, "where it last ran"]
    mask: Annotated[str | None, "its last mask"]
    ways: Annotated[Count, "the ways in that mask"]
    bandwidth_percent: Annotated[Count, "its last MBA setting"]
    accesses: Annotated[Count, "loads and stores, before L1"]
    instructions: Annotated[Count, "summed over its cores"]
    cycles: Annotated[Count, "summed likewise. A core that polls for packets counts all the while"]
    ipc: Annotated[Number, "instructions for each cycle"]
    ipce: Annotated[Number, "IPC efficiency: the share of cycles that were not stalled"]
    tlb_misses: Annotated[
        Count, "page walks. The host counts those of loads, and none on Skylake or EPYC"
    ]
    llc_references: Annotated[
        Count, "L2 misses, with prefetches. The simulator leaves out page walks"
    ]
    llc_misses: Annotated[Count, "those that no cache of the socket served"]
    llc_miss_ratio: Annotated[Number, "their share"]
    llc_occupancy_bytes: Annotated[
        Count, "its lines in the LLC. Those that a device wrote last are the device's"
    ]
    llc_lines_evicted_by: Annotated[
        dict[str, int], "its lines that left the LLC, by whose fill pushed them out"
    ]
    memory_bytes_per_second: Annotated[
        Number, "its reads, and the write-backs that its fills caused"
    ]
    active_seconds: Annotated[Number, "the time in which it ran"]
    busy_seconds: Annotated[
        Number, "its cores' time on operations, without idle polling or waiting"
    ]
    operations_per_second: Annotated[Number, "accesses, packets or requests, over `active_seconds`"]
    mean_latency_seconds: Annotated[Number, "for one operation, queueing included"]
    p50_latency_seconds: Annotated[Number, "of served packets and requests, to 1/32 of an octave"]
    p95_latency_seconds: Annotated[Number, "likewise"]
    p99_latency_seconds: Annotated[Number, "likewise"]
    p999_latency_seconds: Annotated[Number, "likewise, the 99.9th percentile"]
    offered: Annotated[Count, "packets or requests that arrived"]
    offered_per_second: Annotated[Number, "their rate"]
    drops: Annotated[Count, "those that found the queue full"]
    declared_cores: Annotated[Number, "the cores that it asked for"]
    declared_cpus: Annotated[Count, "the hardware threads that it runs on them"]
    mean_cores: Annotated[Number, "the cores that it held, on average"]
    busy_cores: Annotated[Number, "those that it used"]
    peak_per_second: Annotated[Number, "the most that it can do with a socket to itself"]
    load: Annotated[Number, "what it was offered, as a share of that"]
    target_latency_seconds: Annotated[Number, "its latency target"]
    target_percentile: Annotated[Number, "the percentile that the target is for"]
    tail_latency_seconds: Annotated[Number, "its latency at that percentile"]
    time_on_target: Annotated[Number, "the share of the time in which it met the target"]
    slowdown: Annotated[
        Number, "in a study, its time for an operation over that when it runs alone"
    ]


class Summary(SocketSummary):
    """What `run` returns and `summary.json` holds. The manual's glossary has each key."""

    format: Annotated[int, "the version of this layout"]
    scenario: Annotated[str, "its name"]
    policy: Annotated[str, "its name"]
    seed: Annotated[int, "the run's seed"]
    backend: Annotated[str, "`sim`, `host`, or `log` for an import"]
    platform: Annotated[Record, "its `name`, the kind of its `llc`, and its `slice_hash`"]
    exact: Annotated[bool, "whether every set and instant was simulated"]
    complete: Annotated[bool, "false if the run was cut short"]
    what_if: Annotated[list[str], "hardware that only the simulator has, and that the run used"]
    warnings: Annotated[list[str], "what qualifies the result"]
    simulated_seconds: Annotated[float, "the run's length"]
    measured_seconds: Annotated[float, "that less the warm-up"]
    reallocations: Annotated[
        int, "changes that the policy made after warm-up; its first layout is not one"
    ]
    tenants: Annotated[dict[str, TenantSummary], "by name"]
    sockets: Annotated[list[SocketSummary], "the memory traffic and DDIO of each"]
    cpu_utilization: NotRequired[
        Annotated[Number, "the share of all cores' cycles that tenants used"]
    ]
    emu: NotRequired[Annotated[Number, "[effective machine utilization](services.md)"]]
    sampling: NotRequired[
        Annotated[Record, "what [was simulated](speed.md), and the `estimated_error` of that"]
    ]
    slices: NotRequired[
        Annotated[
            list[list[dict[str, int]]],
            "by socket and slice: `occupancy_bytes`, `hits` and `misses`",
        ]
    ]
    overlap: NotRequired[
        Annotated[dict[str, str], "for each trace, whether that was `recorded` or `assumed`"]
    ]
    progress: NotRequired[
        Annotated[
            dict[str, list[list[list[float]]]],
            "for each trace that runs flat out, and each time that it starts playing, pairs of "
            "active seconds and operations so far",
        ]
    ]
    work_spans: NotRequired[
        Annotated[
            dict[str, list[list[float]]],
            "the measured part of that work: a play's number, and its first and last operation",
        ]
    ]
    periods: NotRequired[
        Annotated[dict[str, Any], "in a search's run, the same figures for each of its periods"]
    ]
    rings: NotRequired[Annotated[dict[str, int], "the descriptors in each forwarder's rings"]]
    jobs: NotRequired[Annotated[Record, "how [jobs](jobs.md) fared"]]
    leaked_lines: NotRequired[
        Annotated[int, "secure tenants' lines that [others were handed](sdcp.md)"]
    ]
    leaks: NotRequired[Annotated[Record, "those `in_ways` and `in_cores`"]]
    sanitizing: NotRequired[
        Annotated[Record, "how many ways and cores were sanitized, and how well"]
    ]
    policy_results: NotRequired[Annotated[Record, "what the policy found out"]]
    host: NotRequired[Annotated[Record, "the [real machine](testbed.md), and what it lacks"]]
    logs: NotRequired[Annotated[list[Record], "the [logs](counter-logs.md) that were imported"]]
    emulation: NotRequired[
        Annotated[Record, "the program that ran [under the emulator](emulate.md)"]
    ]
    system_throughput: NotRequired[
        Annotated[Number, "in a study, the sum of one over each slowdown"]
    ]
    mean_slowdown: NotRequired[Annotated[Number, "in a study, their mean"]]
    unfairness: NotRequired[Annotated[Number, "in a study, the largest over the smallest"]]
    runs: NotRequired[
        Annotated[list[Any], "in a comparison, which gives means: each seed's summary"]
    ]
    ci95: NotRequired[Annotated[Record, "in a comparison, each mean's 95 % interval"]]
    critical: NotRequired[Annotated[list[str], "in a comparison, the critical tenants"]]
    found: NotRequired[Annotated[str, "in a comparison, the allocation that `best-static` found"]]
    run: NotRequired[Annotated[str, "in a study, the run's folder"]]
    work_marks: NotRequired[
        Annotated[list[float], "in a study of mixes, operations after warm-up and at the end"]
    ]


def named(part: Mapping[str, object], key: str) -> Any:
    """For a key that is only known when the program runs. None if it is not there."""
    return part.get(key)


def glossary(part: type) -> Iterator[str]:
    """The lines of a Markdown table."""
    yield from ("| name | meaning |", "|---|---|")
    for name, hint in get_type_hints(part, include_extras=True).items():
        annotated = hint if hasattr(hint, "__metadata__") else get_args(hint)[0]
        yield f"| `{name}` | {annotated.__metadata__[0]} |"
