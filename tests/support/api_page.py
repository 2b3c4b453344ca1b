"""Makes the manual's API page from the docstrings: python tests/support/api_page.py"""

import inspect
from importlib import import_module
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "api.md"
MODULES = "scenarios", "studies", "policies", "policies.testing", "models"
INTRODUCTION = """# Python API

These are the names that [stay stable](architecture.md#what-stays-stable).
The page is made from their docstrings by `python tests/support/api_page.py`.
[Policies](policies.md) and [studies](studies.md) show them in use."""


def summary_of(thing):
    """Its own first paragraph, and not one that it inherits or that a dataclass makes up."""
    text = inspect.cleandoc(vars(thing).get("__doc__") or getattr(thing, "__doc__", "") or "")
    made_up = text.startswith(f"{thing.__name__}(")
    return "" if made_up else " ".join(text.partition("\n\n")[0].split())


def call_of(function):
    bare = [
        each.replace(annotation=each.empty, default=Shown(each.default))
        if each.default is not each.empty
        else each.replace(annotation=each.empty)
        for each in inspect.signature(function).parameters.values()
        if each.name not in ("self", "cls")
    ]
    return f"{function.__name__}{inspect.Signature(bare)}"


class Shown:
    def __init__(self, default):
        is_plain = isinstance(default, int | float | str | tuple | None)
        self.text = repr(default) if is_plain else "..."

    def __repr__(self):
        return self.text


def is_public(kind, key):
    return not key.startswith("_") and kind.__name__ != "Scenario"  # as its docstring says


def entry(name, thing):
    if inspect.isfunction(thing):
        yield f"- `{call_of(thing)}`. {summary_of(thing)}".rstrip()
    elif inspect.isclass(thing) and thing.__module__.startswith("waylab"):
        yield f"- `{name}`. {summary_of(thing)}".rstrip()
        for key, member in vars(thing).items():
            function = getattr(member, "fget", None) or getattr(member, "__func__", member)
            if is_public(thing, key) and inspect.isfunction(function) and function.__doc__:
                shown = key if isinstance(member, property) else call_of(function)
                yield f"  - `{shown}`. {summary_of(function)}"
    else:
        yield f"- `{name}`"


def text():
    lines, seen = [INTRODUCTION], set()
    for module in (import_module(f"waylab.{each}") for each in MODULES):
        lines.append(f"\n## `{module.__name__}`\n\n{summary_of(module)}\n")
        again = [name for name in module.__all__ if name in seen]
        for name in module.__all__:
            if name not in seen:
                lines += entry(name, getattr(module, name))
        if again:
            lines.append(f"\nIt also has {', '.join(f'`{name}`' for name in again)}, as above.")
        seen |= set(module.__all__)
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(text())
