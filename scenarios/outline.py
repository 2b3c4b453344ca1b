"""Scenarios that say who the tenants are, but need not say what they run."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from .scenario import Scenario, from_document
from .schema.document import Document

_PROGRAM_KEYS = "workload", "command", "image", "pids", "cgroup", "container"
_PLACEHOLDER = {"kind": "random", "size": "64B"}


def load_outline(
    document: Document, name: str, overrides: Mapping[str, Any]
) -> tuple[Scenario, Collection[str]]:
    """Gives the tenants that got a placeholder too. The scenario is for reading, not running."""
    tenants: Any = document.tree.get("tenants")
    bare = {
        tenant: {**(keys or {}), "workload": _PLACEHOLDER}
        for tenant, keys in (tenants.items() if isinstance(tenants, dict) else ())
        if isinstance(keys, dict | None) and not any(map((keys or {}).get, _PROGRAM_KEYS))
    }
    tree = {"duration": "100000s", **document.tree} | ({"tenants": tenants | bare} if bare else {})
    return from_document(replace(document, tree=tree), name, overrides), bare.keys()
