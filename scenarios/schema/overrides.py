"""Setting a dotted key, for `--set` and for events alike."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...models.errors import suggest
from .document import Document, KeyPath, Tree, read_value

# Setting one of these clears its counterpart.
_ALTERNATIVES = {"ways": "mask", "mask": "ways", "cores": "cpus", "cpus": "cores"}
# What `platform: x` and `policy: x` are short for.
_SHORTHAND_KEYS: dict[KeyPath, str] = {
    ("platform",): "preset",
    ("policy",): "name",
    ("ddio",): "mode",
}
_FILE_KEYS = "platform", "file", "hash"


def set_key(document: Document, key: str, value: Any, place: str) -> None:
    """Replaces the document's tree; the old tree is left as it was."""
    path = tuple(key.split("."))
    for known in [each for each in document.places if each[: len(path)] == path]:
        del document.places[known]
    document.places[path] = place
    if path[0] == "tenants" and len(path) > 2:
        names = document.tree.get("tenants")
        if isinstance(names, dict) and path[1] not in names:
            raise document.error(path, f"there is no tenant {path[1]}; {suggest(path[1], names)}")
    document.tree = _with(document, document.tree, path, 0, value)


def set_from_outside(document: Document, key: str, value: Any, origin: str = "--set") -> None:
    """As `--set` does: text is read as it would be after the key in a file."""
    parsed = read_value(value, f"{origin} {key}") if isinstance(value, str) else value
    set_key(document, key, _from_working_directory(key, parsed), f"{document.name} ({origin})")


def parents_first(changes: Mapping[str, Any]) -> dict[str, Any]:
    """`platform` would otherwise undo a `platform.clock` that was given before it."""
    return dict(sorted(changes.items(), key=lambda change: change[0].count(".")))


def set_the_same(one: str, other: str) -> bool:
    """Whether the later of the two would undo all of the earlier."""

    def spelt_out(key: str) -> tuple[str, ...]:
        path = tuple(key.split("."))
        return (*path, _SHORTHAND_KEYS[path]) if path in _SHORTHAND_KEYS else path

    (*parents, last), (*others_parents, others_last) = spelt_out(one), spelt_out(other)
    is_same_key = last == others_last or _counterpart(parents, last) == others_last
    return parents == others_parents and is_same_key


def _counterpart(parents: Sequence[str], key: str) -> str | None:
    has_one = parents and (parents[0] == "ddio" or (parents[0] == "tenants" and len(parents) == 2))
    return _ALTERNATIVES.get(key) if has_one else None


def _from_working_directory(key: str, value: Any) -> Any:
    """A file named on the command line is looked for where the user is, first."""
    if key.rpartition(".")[2] in _FILE_KEYS and isinstance(value, str) and Path(value).is_file():
        return str(Path(value).resolve())
    return value


def _with(document: Document, tree: Any, path: tuple[str, ...], depth: int, value: Any) -> Any:
    if depth == len(path):
        return value
    key = path[depth]
    if isinstance(tree, list) and key.isdecimal() and int(key) < len(tree):
        changed = _with(document, tree[int(key)], path, depth + 1, value)
        return [changed if index == int(key) else item for index, item in enumerate(tree)]
    if isinstance(tree, str) and path[:depth] in _SHORTHAND_KEYS:
        tree = {_SHORTHAND_KEYS[path[:depth]]: tree}
    if not isinstance(tree, dict | None):
        raise document.error(path, f"{'.'.join(path[:depth])} has no key {key}")
    copy: Tree = dict(tree or {})
    copy.pop(_counterpart(path[:depth], key) or "", None)
    copy[key] = _with(document, copy.get(key), path, depth + 1, value)
    return copy
