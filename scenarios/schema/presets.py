"""Platforms by name or by file, with a scenario's changes on top."""

from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import Any

from ...models import InputError, WayMask
from ...models.errors import suggest
from ...models.platform import Platform
from ...models.slice_hash import slice_hash_for
from .document import Document, KeyPath, Tree, merged, read_document

_FOLDER = Path(__file__).parents[1] / "platforms"
_MOST_LINKS = 8


def preset_names() -> list[str]:
    return sorted(file.stem for file in _FOLDER.glob("*.yaml"))


@cache
def preset(name: str) -> Platform:
    return parse_platform(Document(name, _FOLDER), name, ())


def parse_platform(document: Document, written: Any, under: KeyPath) -> Platform:
    """`written` is a preset's name, a file, or keys; a `preset` key among them names a base."""
    platform = document.parse(Platform, _expanded(document, written, under, _MOST_LINKS), under)
    try:
        slice_hash_for(platform.llc)
    except InputError as error:
        raise document.error((*under, "llc", "hash"), str(error)) from None
    return platform


def _expanded(document: Document, written: Any, under: KeyPath, links_left: int) -> Tree:
    if isinstance(written, dict):
        changes = {key: value for key, value in written.items() if key != "preset"}
        if written.get("preset") is None:
            return changes
        base = _expanded(document, written["preset"], under, links_left)
        return merged(_with_ddio_on_top(base, changes), changes)
    name = str(written).strip()
    if name.lower() in preset_names():
        return deepcopy(_preset_tree(name.lower()))
    if not (file := document.folder / name).is_file():
        problem = f"is neither a file nor a preset; {suggest(name, preset_names())}"
        raise document.error(under, problem, name)
    if not links_left:
        raise document.error(under, "platform files build on each other in a circle", name)
    return _file_tree(file, name, links_left - 1)


def _with_ddio_on_top(base: Tree, changes: Tree) -> Tree:
    """A mask of the top two ways would be elsewhere among another number of ways."""
    ddio, ways = base.get("ddio", {}), base.get("llc", {}).get("ways")
    new_ways = llc.get("ways", ways) if isinstance(llc := changes.get("llc"), dict) else ways
    if str(new_ways) == str(ways) or ddio.get("kind", "ddio") != "ddio" or not ddio.get("mask"):
        return base
    is_default = WayMask.parse(ddio["mask"]) == WayMask.span(max(ways - 2, 0), 2)
    return merged(base, {"ddio": {"mask": None}}) if is_default else base


@cache
def _preset_tree(name: str) -> Tree:
    """A sweep asks once for each of its settings."""
    return _file_tree(_FOLDER / f"{name}.yaml", name, _MOST_LINKS)


def _file_tree(file: Path, name: str, links_left: int) -> Tree:
    base = read_document(file, name)
    tree = _expanded(base, base.tree, (), links_left)
    # Checked on its own, so that a fault is reported in the file that has it.
    return base.parse(Platform, tree, ()).model_dump(mode="json", exclude_none=True)
