"""What is bundled, for `waylab list`."""

from typing import Any

from rich.table import Table

from ..models.units import format_size
from ..policies.catalog import bundled_policies
from ..policies.policy import parameters_of
from ..scenarios.document import read_document
from ..scenarios.presets import preset, preset_names
from ..scenarios.scenario import bundled_scenarios
from ..traces.catalog import workload_kinds
from .terminal import console

Catalog = dict[str, dict[str, dict[str, Any]]]


def catalog() -> Catalog:
    return {
        "scenarios": {
            name: {"description": read_document(file, name).tree["description"], "file": str(file)}
            for name, file in bundled_scenarios().items()
        },
        "policies": {
            name: {"description": _first_line(found), "parameters": parameters_of(found())}
            for name, found in bundled_policies().items()
        },
        "platforms": {name: {"description": _describe_platform(name)} for name in preset_names()},
        "workloads": {
            kind: {"description": _first_line(found)} for kind, found in workload_kinds().items()
        },
    }


def show_catalog(sections: Catalog) -> None:
    table = Table.grid(padding=(0, 2))
    for section, entries in sections.items():
        table.add_row(section.capitalize(), style="bold")
        for name, entry in entries.items():
            defaults = [f"{key}={value}" for key, value in entry.get("parameters", {}).items()]
            suffix = f" ({', '.join(defaults)})" if defaults else ""
            table.add_row(f"  {name}", entry["description"] + suffix)
    console().print(table)


def _first_line(documented: type) -> str:
    return (documented.__doc__ or "").strip().splitlines()[0]


def _describe_platform(name: str) -> str:
    platform = preset(name)
    llc, way_bytes = platform.llc, platform.limits().way_bytes
    return (
        f"{platform.cores} cores at {platform.clock_hz / 1e9:g} GHz; {llc.ways} ways of "
        f"{format_size(way_bytes)}, {'inclusive' if llc.inclusive else 'victim'}"
    )
