"""What the trace commands print."""

from typing import Any

from rich.table import Table

from ..models.units import MIB
from .terminal import console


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
