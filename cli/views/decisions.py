"""Recorded decisions on a terminal, and as JSON."""

from collections.abc import Sequence
from typing import Any

from ...backends.control.replay import Difference
from ...models import Duration, Observation
from ...models.changes import changes
from ...models.decision import Sanitize
from ...runs.decisions import DecisionRecord, as_json
from ...runs.summary import measured
from ..terminal import console
from . import figures
from .figures import Format, count, percent, two_places

_NO_EVIDENCE = (
    "Later observations followed from the recorded decision, so they are no evidence for this "
    "policy. Run it to see what it does next."
)


def decision_json(record: DecisionRecord) -> dict[str, Any]:
    return as_json(record) | {"changes": changes(record.inputs.allocation, record.allocation)}


def replay_json(policy: str, matched: int, difference: Difference | None) -> dict[str, Any]:
    result = {"format": 1, "policy": policy, "identical": not difference, "matched": matched}
    if not difference:
        return result | {"difference": None}
    recorded, replayed = decision_json(difference.recorded), decision_json(difference.replayed)
    del replayed["inputs"]
    found = {
        "time_seconds": recorded["time_seconds"],
        "details": difference.details,
        "inputs": recorded.pop("inputs"),
        "recorded": recorded,
        "replayed": replayed,
    }
    return result | {"difference": found, "note": _NO_EVIDENCE}


def show_replay(policy: str, matched: int, difference: Difference | None) -> None:
    out = console()
    if not difference:
        out.print(f"{policy} takes the same decisions as the run: {matched} of {matched}.")
        return
    out.print(
        f"{policy} first differs at {_time(difference.recorded)}, in decision {matched + 1} "
        f"({difference.recorded.call})\n",
        style="bold",
    )
    _show_inputs(difference.recorded.inputs)
    for title, record in ("Recorded", difference.recorded), ("Replayed", difference.replayed):
        out.print(f"\n{title}", style="bold")
        _show_answer(record)
    out.print("\nRecorded -> replayed", style="bold")
    out.print("\n".join(f"  {detail}" for detail in difference.details))
    out.print(f"\n{_NO_EVIDENCE}")


def show_decisions(records: Sequence[DecisionRecord], asked: Duration) -> None:
    out = console()
    for index, record in enumerate(records):
        latest = "" if record.inputs.time_ns == asked else f", the last decision before {asked}"
        gap = "\n" if index else ""
        out.print(f"{gap}{record.call} at {_time(record)}{latest}\n", style="bold")
        _show_inputs(record.inputs)
        out.print()
        _show_answer(record)


def show_turning_points(records: Sequence[DecisionRecord]) -> None:
    table = figures.table("time")
    for heading in "state", "decision", "reason":
        table.add_column(heading, overflow="fold")
    for record in records:
        table.add_row(_time(record), record.state, "\n".join(_changes(record)), record.reason)
    console().print(table)


def _time(record: DecisionRecord) -> str:
    """In full, since `--at` is given it back."""
    return figures.seconds(record.time_seconds, digits=15) if record.time_seconds else "0 s"


def _changes(record: DecisionRecord) -> list[str]:
    found = changes(record.inputs.allocation, record.allocation)
    return [*found, *map(_sanitized, record.decision.sanitize)] or ["no change"]


def _sanitized(order: Sanitize) -> str:
    parts = [f"ways {order.ways}"] * bool(order.ways)
    parts += [f"CPUs {','.join(map(str, order.cpus))}"] * bool(order.cpus)
    return f"sanitizes {' and '.join(parts)} of socket {order.socket}"


def _show_answer(record: DecisionRecord) -> None:
    decision = record.decision
    lines = {
        "state": record.state or "-",
        "transition": ", ".join(decision.transitions),
        "decision": "; ".join(_changes(record)),
        "wakes after": str(decision.wake_after or ""),
        "reason": record.reason or "-",
    }
    for label, text in lines.items():
        if text:
            console().print(f"  {label:<12}{text}")


def _shown(value: float, form: Format) -> str:
    return figures.shown(measured(value), form)


def _show_inputs(seen: Observation) -> None:
    reported = any(tenant.latencies.buckets for tenant in seen.tenants.values())
    headings = "priority", "mask", "IPC", "LLC refs/s", "LLC misses/s", "LLC miss"
    percentiles = sorted({99, *(tenant.target_percentile for tenant in seen.tenants.values())})
    of_queues = *(f"p{each:g}" for each in percentiles), "drops/s"
    table = figures.table("tenant", *headings, *(of_queues if reported else ()))
    for name, tenant in seen.tenants.items():
        reports = (
            *(_shown(tenant.latencies.percentile(each), figures.seconds) for each in percentiles),
            _shown(tenant.per_second(tenant.drops), count),
        )
        table.add_row(
            name,
            tenant.priority,
            str(seen.allocation.mask(name)),
            _shown(tenant.ipc, two_places),
            _shown(tenant.per_second(tenant.llc_references), count),
            _shown(tenant.per_second(tenant.llc_misses), count),
            _shown(tenant.miss_ratio, percent),
            *(reports if reported else ()),
        )
    out = console()
    out.print(table)
    out.print()
    for index, socket in enumerate(seen.sockets):
        ddio = socket.ddio
        out.print(
            f"Socket {index}: DDIO mask {seen.allocation.sockets[index].ddio}, "
            f"write hits/s {_shown(ddio.per_second(ddio.write_hits), count)}, "
            f"write misses/s {_shown(ddio.per_second(ddio.write_misses), count)}; "
            f"memory GB/s {_shown(socket.memory_bytes_per_second, figures.gigabytes)}"
        )
