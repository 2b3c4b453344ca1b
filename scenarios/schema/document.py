"""A YAML file as a tree of text that remembers where each key was written."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import ValidationError

from ...models import InputError
from ...models.parsing.settings import Settings, first_problem

KeyPath = tuple[str | int, ...]
Tree = dict[str, Any]
_Model = TypeVar("_Model", bound=Settings)

MOST_BYTES = 4 * 2**20
MOST_VALUES = 500_000  # with aliases expanded
MOST_DEPTH = 20
_NOTHING = "", "~", "null", "Null", "NULL"


@dataclass
class Document:
    name: str
    folder: Path
    tree: Tree = field(default_factory=dict)
    places: dict[KeyPath, str] = field(default_factory=dict)

    def error(self, path: KeyPath, problem: str, value: object = None) -> InputError:
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)[1:]
        shown = "" if value is None else f"{' = ' if key else ''}{str(value)[:80]}"
        subject = f"{key}{shown}: " if key or shown else ""
        return InputError(f"{self.place(path)}: {subject}{problem}")

    def place(self, path: KeyPath) -> str:
        """Where the key was written, or else the nearest key above it."""
        known = (path[:length] for length in range(len(path), 0, -1))
        return next((self.places[each] for each in known if each in self.places), self.name)

    def parse(self, model: type[_Model], tree: object, under: KeyPath, **context: object) -> _Model:
        try:
            return model.model_validate(tree, context={"folder": self.folder, **context})
        except ValidationError as error:
            path, value, problem = first_problem(error)
            raise self.error((*under, *path), problem, value) from None


def read_document(file: Path, name: str) -> Document:
    try:
        with file.open("rb") as stream:
            content = stream.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None
    if len(content) > MOST_BYTES:
        raise InputError(f"{name}: larger than {MOST_BYTES // 2**20} MiB, which is the limit")
    document = Document(name, file.parent.resolve())
    tree = _Reader(document).read(content)
    if not isinstance(tree, dict):
        raise InputError(f"{name}: expected keys and values, such as `platform: xeon-gold-6140`")
    document.tree = tree
    return document


def read_value(text: str, name: str) -> Any:
    """A value as it would be written after a key."""
    return _Reader(Document(name, Path())).read(text)


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> Tree:
    result = dict(base)
    for key, value in changes.items():
        both_nested = isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = merged(result[key], value) if both_nested else value
    return result


class _Reader:
    """Scalars stay text: YAML's own typing reads 010 as 8 and `off` as false."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._counts: dict[tuple[yaml.Node, int], int] = {}

    def read(self, content: str | bytes) -> Any:
        name = self._document.name
        try:
            node = yaml.compose(content, Loader=yaml.BaseLoader)
        except yaml.MarkedYAMLError as error:
            line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
            cause = ", ".join(part for part in (error.context, error.problem) if part)
            raise InputError(f"{name}{line}: not valid YAML: {cause}") from None
        except yaml.reader.ReaderError as error:
            raise InputError(f"{name}: byte {error.position}: not UTF-8 text") from None
        except RecursionError:
            raise InputError(f"{name}: nested deeper than {MOST_DEPTH}, the limit") from None
        if node:
            self._count_values(node, 0)
        return node and self._convert(node, ())

    def _count_values(self, node: yaml.Node, depth: int) -> int:
        """With aliases expanded, but without expanding them."""
        if (node, depth) not in self._counts and depth <= MOST_DEPTH:
            inside = [] if isinstance(node, yaml.ScalarNode) else node.value
            values = (item[1] if isinstance(item, tuple) else item for item in inside)
            self._counts[node, depth] = 1 + sum(self._count_values(v, depth + 1) for v in values)
        if depth > MOST_DEPTH or self._counts[node, depth] > MOST_VALUES:
            raise InputError(
                f"{self._place(node)}: the limits are {MOST_VALUES} values, aliases expanded, "
                f"nested {MOST_DEPTH} deep"
            )
        return self._counts[node, depth]

    def _convert(self, node: yaml.Node, path: KeyPath) -> Any:
        if isinstance(node, yaml.ScalarNode):
            return None if node.style is None and node.value in _NOTHING else node.value
        if isinstance(node, yaml.SequenceNode):
            for index, item in enumerate(node.value):
                self._document.places[(*path, index)] = self._place(item)
            return [self._convert(item, (*path, i)) for i, item in enumerate(node.value)]
        return self._convert_mapping(node, path)

    def _convert_mapping(self, node: yaml.Node, path: KeyPath) -> Tree:
        inherited: Tree = {}
        own: Tree = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise InputError(f"{self._place(key)}: a key must be plain text")
            if key.value == "<<":
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(shared := self._convert(source, path), dict):
                        raise InputError(f"{self._place(key)}: << takes keys and values")
                    inherited = shared | inherited
                continue
            self._document.places[(*path, key.value)] = self._place(key)
            if key.value in own:
                raise self._document.error((*path, key.value), "is given twice")
            own[key.value] = self._convert(value, (*path, key.value))
        return inherited | own

    def _place(self, node: yaml.Node) -> str:
        return f"{self._document.name}:{node.start_mark.line + 1}"
