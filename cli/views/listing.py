"""What is bundled, for `waylab list`."""

import json
from inspect import cleandoc
from typing import Any

from rich.table import Table

from ...models import InputError
from ...models.errors import suggest
from ...models.parsing.key_docs import defaults_of, meanings, meanings_of
from ...models.parsing.units import MIB
from ...policies.catalog import bundled_policies
from ...policies.policy import parameter_names, parameters_of
from ...scenarios.scenario import bundled_scenarios
from ...scenarios.schema.document import read_document
from ...scenarios.schema.presets import preset, preset_names
from ...studies.execution import best_static
from ...traces.catalog import workload_kinds
from ...traces.workloads.library import DESCRIPTIONS
from ..terminal import console

Catalog = dict[str, dict[str, dict[str, Any]]]


def catalog() -> Catalog:
    policies = bundled_policies() | {best_static.NAME: best_static.BestStatic}
    return {
        "scenarios": {
            name: {"description": read_document(file, name).tree["description"], "file": str(file)}
            for name, file in bundled_scenarios().items()
        },
        "policies": {
            name: _documented(found)
            | {"parameters": parameters_of(found()), "meanings": _meanings(found)}
            for name, found in sorted(policies.items())
        },
        "platforms": {
            name: {
                "description": _describe_platform(name),
                "parameters": preset(name).model_dump(mode="json", exclude_none=True),
            }
            for name in preset_names()
        },
        "programs": {name: {"description": f"{text}."} for name, text in DESCRIPTIONS.items()},
        "workloads": {
            kind: _documented(found)
            | {"parameters": defaults_of(found), "meanings": meanings_of(found)}
            for kind, found in sorted(workload_kinds().items())
        },
    }


def narrowed(sections: Catalog, name: str) -> Catalog:
    """To one section, or to whatever has this name."""
    if name in sections:
        return {name: sections[name]}
    if found := {title: {name: each[name]} for title, each in sections.items() if name in each}:
        return found
    names = [*sections, *(each for entries in sections.values() for each in entries)]
    raise InputError(f"nothing bundled is called {name}; {suggest(name, names)}")


def show_catalog(sections: Catalog) -> None:
    table = Table.grid(padding=(0, 2))
    for section, entries in sections.items():
        table.add_row(section.capitalize(), style="bold")
        for name, entry in entries.items():
            table.add_row(f"  {name}", entry["description"])
    console().print(table)
    console().print("\n`waylab list NAME` shows parameters and their defaults.", style="dim")


def show_entries(sections: Catalog) -> None:
    for name, entry in (item for entries in sections.values() for item in entries.items()):
        console().print(f"{name}: {entry['description']}", style="bold")
        if details := entry.get("details") or entry.get("file"):
            print(f"\n{details}")
        print()
        for key, value in entry.get("parameters", {}).items():
            line = f"  {key}: {value if isinstance(value, str) else json.dumps(value)}"
            meaning = entry.get("meanings", {}).get(key)
            print(f"{line:28}  # {meaning}" if meaning else line)


def _documented(kind: type) -> dict[str, Any]:
    first, _, rest = cleandoc(kind.__doc__ or "").partition("\n")
    return {"description": first, "details": rest.strip()}


def _meanings(policy: type) -> dict[str, str]:
    return {name: meanings(policy).get(name, "") for name in parameter_names(policy)}


def _describe_platform(name: str) -> str:
    platform = preset(name)
    llc, way_bytes = platform.llc, platform.limits().way_bytes
    return (
        f"{platform.cores} cores at {platform.clock_hz / 1e9:g} GHz; {llc.ways} ways of "
        f"{way_bytes / MIB:g} MiB, {'inclusive' if llc.inclusive else 'victim'}"
        + f", in each of {platform.l3_domains} L3s" * (platform.l3_domains > 1)
        + f", for each of {llc.nodes} nodes" * (llc.nodes > 1)
    )
