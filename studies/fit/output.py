"""A fitted scenario as a file, and a fit in words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from shlex import join, quote
from typing import Any

import yaml

from ...models.counters import PERCENTILES
from ...models.parsing.units import MIB
from ...runs.summary_types import Record
from ..reports.findings import Findings, Table
from .agreement import MOST_ERROR, TOLERANCE, percentile_of
from .next_measurement import undetermined

_MOST_STRAY_SHARE = 0.1  # a fit would put what they evict down to the tenants
_COLUMNS = {
    "ipc": ("IPC", 1),
    "references": ("M references/s", 1e6),
    "misses": ("M misses/s", 1e6),
    "occupancy_bytes": ("MiB held", MIB),
    "memory_bytes": ("GB/s", 1e9),
    **{f"{name}_seconds": (f"{name}, us", 1e-6) for name in PERCENTILES},
    "drops": ("M drops/s", 1e6),
}
_COUNTERS = {
    "references": "LLC references",
    "occupancy_bytes": "LLC occupancy",
    "miss_stall_cycles": "stalls on LLC misses",
    "memory_bytes": "memory traffic",
}


class _Dumper(yaml.SafeDumper):
    """Writes lists of lists on one line, and no aliases."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_list(self, data: Any) -> yaml.SequenceNode:
        flow = not any(isinstance(each, dict) for each in data)
        return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=flow)


_Dumper.add_representer(list, _Dumper.represent_list)


def scenario_text(fit: Record) -> str:
    """Its description says how good the fit is, which `optimize` repeats."""
    tree = fit["scenario"]
    tree = tree | {"description": f"{tree['description']} {next(_conclusion(fit))}"}
    if is_refused(fit):
        tree["misfit"] = f"{next(_conclusion(fit))} {_remedy(fit)}"
    return yaml.dump(tree, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)


def fit_findings(fit: Record, options: Sequence[str] = ()) -> Findings:
    """`options` are those of the command that a fit of the next measurement needs too."""
    figures = [each for each in _COLUMNS if any(r["figure"] == each for r in fit["agreement"])]
    seconds = sum(each["seconds"] for each in fit["allocations"])
    count = max(Counter(each["period"] for each in fit["allocations"]).values())
    held = "one allocation" if count == 1 else f"{count} allocations"
    speedups = [
        [name, f"{each['fitted']:.2f}", f"{each['least']:.2f} to {each['most']:.2f}"]
        for name, each in fit["speedups"].items()
    ]
    tables = [
        Table(
            "Agreement",
            ["tenant", "mask", *(_COLUMNS[each][0] for each in figures)],
            list(_agreement_rows(fit, figures)),
            "Each cell is measured / simulated. DDIO's references and misses are devices' writes.",
            text_columns=2,
        ),
        Table(
            "At stake",
            ["tenant", "speedup alone", "over the alternatives"],
            speedups,
            "How much faster than measured each would run with the machine to itself.",
        ),
    ]
    return Findings(
        f"{fit['run']} on {fit['platform']}, {seconds:.3g} s under {held}",
        list(_conclusion(fit, options)),
        tables if speedups else tables[:1],
        fit["cautions"],
        [f"Not measured for {', '.join(v)}: {_COUNTERS[k]}." for k, v in fit["unmeasured"].items()],
    )


def is_refused(fit: Record) -> bool:
    is_partial = fit["unseen"] or fit["unplaced"] or fit["stray_share"] > _MOST_STRAY_SHARE
    return bool(fit["worst_error"] > MOST_ERROR or is_partial or fit["undercounted"])


def _worst(fit: Record) -> Record:
    return dict(max(fit["agreement"], key=lambda row: abs(row["error"])))


def _remedy(fit: Record) -> str:
    if fit["unseen"]:
        return (
            "Advice could take its ways or end its limits. Count again while it runs, or remove "
            "it from the scenario if it is gone for good."
        )
    if fit["unplaced"]:
        return (
            "Give each its `cpus`. Where a socket has one L3 and one node, the `socket` that it "
            "stays on will do. Declare one that runs on several, as `everything_else` does, as a "
            "tenant for each, and count it by CPU."
        )
    if fit["stray_share"] > _MOST_STRAY_SHARE:
        return "Give them to tenants, or add one with `everything_else: true`, and import again."
    if fit["undercounted"]:
        return (
            "A program that streams through the cache would go unseen. Count again with "
            "longest_lat_cache.reference and longest_lat_cache.miss, or add a log of pqos."
        )
    name = (worst := _worst(fit))["subject"]
    if percentile := percentile_of(worst):
        return (
            f"Check the unit of {name}'s known {percentile} and its request rate. Leave the "
            f"{percentile} out if it includes the network or pauses, and count again at a lower "
            "load if the service was over 90% busy."
        )
    if worst["figure"] == "memory_bytes":
        return (
            f"{name}'s misses do not explain its memory traffic. Count them with an event that "
            "includes prefetches, or declare its workload and fit again with `--keep`."
        )
    workload = fit["scenario"]["tenants"].get(name, {}).get("workload", {})
    # DDIO's counters are its devices'.
    if workload.get("kind") == "switch" or "via" in workload:
        return (
            "Every forwarder on a switch's socket is taken to go through it. Give each its `known` "
            "packets, size and ring, or declare their workloads and fit again with `--keep`."
        )
    if workload.get("kind", "forwarder") in ("forwarder", "storage"):
        return (
            "Give the packet rate and size, the drops and the ring size in the tenant's `known`, "
            "or declare a `forwarder` or `storage` workload and fit again with `--keep`."
        )
    for other, each in fit["scenario"]["tenants"].items():
        does_io = str(each.get("io")).lower() == "true" and each.get("priority") != "switch"
        if does_io and each["workload"]["kind"] == "profile":
            return f"{other}'s I/O is left out. Give its `known` packets and size, or count DDIO."
    return (
        f"Check that the platform file is this machine's and that the log has all of {name}'s "
        f"CPUs, or count again with {name} in other ways."
    )


def _conclusion(fit: Record, options: Sequence[str] = ()) -> Iterator[str]:
    worst = _worst(fit)
    if fit["unseen"]:
        yield f"The log has no counts of {' or '.join(fit['unseen'])} under the usual allocation."
    elif fit["unplaced"]:
        yield f"Nothing ties {' or '.join(fit['unplaced'])} to one L3, or to one node of it."
    elif fit["stray_share"] > _MOST_STRAY_SHARE:
        yield f"{fit['stray_share']:.0%} of the log's LLC references or misses are no tenant's."
    elif fit["undercounted"]:
        yield f"The LLC misses of {', '.join(fit['undercounted'])} leave out prefetches."
    elif fit["worst_error"] <= TOLERANCE:
        yield f"The fitted scenario reproduces every counter within {fit['worst_error']:.1%}."
    elif percentile := percentile_of(worst):  # its `error` counts only half
        error = worst["simulated"] / worst["measured"] - 1
        yield f"The fit is off by {error:+.0%} in {worst['subject']}'s {percentile}."
    else:
        figure = worst["figure"].removesuffix("_bytes")
        yield f"The fit is off by {worst['error']:+.0%} in {worst['subject']}'s {figure}."
    if is_refused(fit):
        yield f"`optimize` gives no advice from it. {_remedy(fit)}"
        yield from _trial(fit, options)
        return
    if not fit["alternatives"]:
        yield "It has no alternatives, so `optimize` will not know what is undetermined."
        return
    yield (
        f"{fit['alternatives']} of {fit['alternatives_tried']} different alternatives fit about as "
        "well, and `optimize` tries its advice on them."
    )
    if names := undetermined(fit["speedups"]):
        yield f"Undetermined: what more cache would do for {', '.join(names)}."
    yield from _trial(fit, options)
    if names and not fit["measure_next"]:
        yield (
            "No safe change of masks would settle that. Count again at another load, or with "
            "cycles and stalls in the log."
        )


def _trial(fit: Record, options: Sequence[str]) -> Iterator[str]:
    if trial := fit["measure_next"]:
        keys = ["duration=60s", *(f"tenants.{n}.priority=critical" for n in trial["critical"])]
        if not any(each.get("secure") for each in fit["scenario"]["tenants"].values()):
            keys.append("host.confine_system=false")  # as a recipe leaves it
        settings = " ".join(f"--set {quote(each)}" for each in keys)
        yield (
            "To learn more, try other masks for a minute. They are taken back as soon as a "
            "critical tenant suffers. With your scenario as NODE.yaml: sudo waylab run NODE.yaml "
            f"--backend host {settings} --policy {quote(trial['policy'])} "
            f"--out trial && {join(['waylab', 'fit', 'trial', *options])}"
        )


def _agreement_rows(fit: Record, figures: Sequence[str]) -> Iterator[list[str]]:
    places: dict[tuple[int, str], dict[str, str]] = {}
    for row in fit["agreement"]:
        cells = places.setdefault((row["allocation"], row["subject"]), dict.fromkeys(figures, "-"))
        unit = _COLUMNS[row["figure"]][1]
        cells[row["figure"]] = f"{row['measured'] / unit:.2f} / {row['simulated'] / unit:.2f}"
    for (index, subject), cells in places.items():
        masks, period = (fit["allocations"][index][key] for key in ("masks", "period"))
        yield [
            f"{subject}, {period}" if period else subject,
            masks.get(subject, ""),
            *cells.values(),
        ]
