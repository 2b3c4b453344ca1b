"""What each key or parameter means, from the docstring below its declaration."""

import ast
from functools import cache
from inspect import getsource
from itertools import pairwise
from textwrap import dedent
from typing import Any

from pydantic import TypeAdapter

from .settings import Settings


@cache
def meanings(kind: type) -> dict[str, str]:
    """By attribute name, with those of its waylab bases. The source is read only when asked."""
    found = {}
    for base in (each for each in reversed(kind.__mro__) if each.__module__.startswith("waylab")):
        (definition,) = ast.parse(dedent(getsource(base))).body
        assert isinstance(definition, ast.ClassDef)
        for pair in pairwise(definition.body):
            match pair:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = " ".join(text.split())
    return found


def meanings_of(kind: type[Settings]) -> dict[str, str]:
    """By the key that users write."""
    return {key: meanings(kind).get(name, "") for key, name in _names_by_key(kind).items()}


def defaults_of(kind: type[Settings]) -> dict[str, Any]:
    """As a file would write them."""
    defaults = {}
    for key, name in _names_by_key(kind).items():
        field = kind.model_fields[name]
        if field.is_required():
            defaults[key] = "(required)"
        else:
            adapter = TypeAdapter[Any](field.rebuild_annotation())
            default = field.get_default(call_default_factory=True)
            defaults[key] = adapter.dump_python(default, mode="json", warnings=False)
    return defaults


def _names_by_key(kind: type[Settings]) -> dict[str, str]:
    """A workload's `kind` chooses the class, and so is none of its keys."""
    return {
        f.alias or name: name
        for name, f in kind.model_fields.items()
        if name in meanings(kind) or name != "kind"
    }
