"""What the trace commands print."""

import json
from typing import Any

from rich.bar import Bar
from rich.table import Table

from ...models.parsing.units import MIB
from ..terminal import console
from . import figures
from .figures import percent, shown, two_places


def show_trace(facts: dict[str, Any]) -> None:
    instructions = facts["instructions"]
    per_thousand = f"{1000 * facts['l1_misses'] / (instructions or 1):.1f} per 1000 instructions"
    rows = [
        ("instructions", instructions, "" if instructions else "replayed as one for each access"),
        ("loads", facts["loads"], ""),
        ("stores", facts["stores"], ""),
        *((name, count, "") for name, count in facts["other_records"].items()),
        ("threads", facts["threads"], ""),
        ("data lines", facts["lines"], f"{facts['footprint_bytes'] / MIB:,.2f} MiB"),
        ("code lines", facts["code_lines"], "not simulated" if facts["code_lines"] else ""),
        ("L1 misses", facts["l1_misses"], per_thousand if instructions else ""),
        ("L1 write-backs", facts["l1_write_backs"], ""),
    ]
    table = Table.grid(padding=(0, 2))
    table.add_column()
    table.add_column(justify="right")
    for name, count, remark in rows:
        table.add_row(name, "not recorded" if count is None else f"{count:,}", remark)
    out = console()
    out.print("".join(letter if letter.isprintable() else "?" for letter in facts["origin"]))
    out.print(
        f"{'physical' if facts['physical'] else 'virtual'} addresses"
        + (", already filtered by a cache" if facts["filtered"] else "")
    )
    out.print(table)
    if "file" in facts:
        out.print(f"Wrote {facts['file']} ({facts['file_bytes']:,} bytes)")


def show_curve(title: str, points: list[dict[str, Any]]) -> None:
    table = figures.table("ways", "MiB", "MPKI", "", "LLC miss", "IPC", "", "held MiB")
    most = {name: max(point[name] or 0 for point in points) for name in ("mpki", "ipc")}
    for point in points:
        bars = {name: Bar(most[name] or 1, 0, point[name] or 0, width=16) for name in most}
        table.add_row(
            str(point["ways"]),
            two_places(point["ways"] * point["way_bytes"] / MIB),
            shown(point["mpki"], two_places),
            bars["mpki"],
            shown(point["llc_miss_ratio"], percent),
            shown(point["ipc"], two_places),
            bars["ipc"],
            shown(point["llc_occupancy_bytes"], lambda held_bytes: two_places(held_bytes / MIB)),
        )
    out = console()
    out.print(f"{title}\n", style="bold")
    out.print(table)


def show_fit(title: str, result: dict[str, Any]) -> None:
    table = figures.table("ways", "measured MPKI", "simulated", "measured IPC", "simulated")
    for pair in zip(result["measured"], result["simulated"], strict=True):
        values = (shown(point[name], two_places) for name in ("mpki", "ipc") for point in pair)
        table.add_row(str(pair[0]["ways"]), *values)
    out = console()
    out.print(f"{title}\n", style="bold")
    out.print(table)
    out.print(
        f"\nMedian error: {shown(result['mpki_error'], percent)} in MPKI, where that is above 1; "
        f"{shown(result['ipc_error'], percent)} in IPC.\n"
    )
    as_yaml = json.dumps(result["workload"]).replace('"', "")
    out.print(f"workload: {as_yaml}", soft_wrap=True)
