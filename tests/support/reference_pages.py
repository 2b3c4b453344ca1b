"""Makes the manual's reference pages from the code. `make docs` runs it."""

import inspect
import json
from importlib import import_module
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer

from waylab.backends.plan.launch import Launch
from waylab.cli import app, load_commands
from waylab.cli.views.listing import catalog
from waylab.models.parsing.key_docs import defaults_of, meanings_of
from waylab.models.parsing.settings import Settings
from waylab.models.platform import Platform
from waylab.policies.iat import Iat
from waylab.runs.summary_types import DdioSummary, Summary, TenantSummary, glossary
from waylab.scenarios.schema.keys import ScenarioSettings
from waylab.traces.catalog import workload_kinds
from waylab.traces.workload import StreamWorkload, Workload

FOLDER = Path(__file__).parents[2] / "docs" / "reference"
MODULES = "scenarios", "studies", "policies", "policies.testing", "models"


def cell(text):
    return str(text).replace("|", "\\|")


def shown(default):
    if default == "(required)":
        return "required"
    if default in (None, "", []) or isinstance(default, dict):
        return ""
    if isinstance(default, float):
        return f"`{default:g}`"
    return f"`{default if isinstance(default, str) else json.dumps(default)}`"


def key_table(defaults, meanings, heading="key"):
    yield f"| {heading} | default | meaning |\n|---|---|---|"
    for key, default in defaults.items():
        yield f"| `{key}` | {shown(default)} | {cell(meanings[key])} |"


def parts_of(hint):
    yield hint
    for argument in get_args(hint) if get_origin(hint) is not Literal else ():
        yield from parts_of(argument)


def keys_of(model, path="", without=None):
    """A table of its keys, and then one for each block of keys inside it."""
    left_out = defaults_of(without) if without and issubclass(model, without) else {}
    defaults = {k: v for k, v in defaults_of(model).items() if (k, v) not in left_out.items()}
    meanings, blocks = meanings_of(model), {}
    for name, field in model.model_fields.items():
        if (key := field.alias or name) not in defaults:
            continue
        parts = list(parts_of(field.annotation))
        if words := [w for each in parts if get_origin(each) is Literal for w in get_args(each)]:
            meanings[key] += f" Values: {', '.join(f'`{word}`' for word in words)}."
        for part in filter(inspect.isclass, parts):
            if issubclass(part, Settings) and not issubclass(part, Workload):
                blocks[f"{path}{key}"] = part
    yield from key_table(defaults, meanings) if defaults else ()
    for title, block in blocks.items():
        yield f"\n### `{title}`\n"
        yield from [f"{summary_of(block)}\n"] if summary_of(block) else ()
        yield from keys_of(block, f"{title}.", without)


def commands():
    yield "# Commands\n\nEach of these also prints its own help with `--help`."
    load_commands()
    yield from _commands(typer.main.get_command(app), "waylab")


def _commands(group, prefix):
    for name, command in sorted(group.commands.items()):
        if hasattr(command, "commands"):
            yield from _commands(command, f"{prefix} {name}")
            continue
        yield f"\n## `{prefix} {name}`\n\n{inspect.cleandoc(command.help)}\n"
        yield from ["| argument | default | meaning |\n|---|---|---|"] if command.params else ()
        for each in command.params:
            is_option = each.opts[0].startswith("-")
            written = (
                f"{each.opts[0]} {each.metavar or ''}" if is_option else each.metavar or each.name
            )
            default = "(required)" if each.required else each.default or None
            plain = default if isinstance(default, int | float | None) else str(default)
            yield f"| `{cell(written.strip())}` | {shown(plain)} | {cell(each.help or '')} |"


def scenario_keys():
    yield "# Scenario keys\n\n[Scenarios](../scenarios.md) shows how a file is written.\n"
    yield "## Top level\n"
    yield from keys_of(ScenarioSettings, without=Launch)
    yield "\n## Programs on a real machine\n\nA tenant or a job also takes these keys.\n"
    yield from keys_of(Launch)


def platform_keys():
    yield "# Platform keys\n\nA file may also start from a [`preset`](../platforms.md)."
    yield "[The model](../model.md) says what each value does.\n\n## Top level\n"
    yield from keys_of(Platform)


def workloads():
    yield "# Workload kinds\n\nA tenant's `workload` has a `kind`, and the keys of that kind.\n"
    yield "## Common keys\n\nEvery kind that has no queue of requests or packets takes these.\n"
    yield from keys_of(StreamWorkload)
    for kind, model in sorted((kinds := workload_kinds()).items()):
        yield f"\n## `{kind}`\n\n{summary_of(model)}\n"
        if kind == "program":
            yield "It also takes the keys of [`trace`](#trace), except for `file`.\n"
        yield from keys_of(
            model, f"{kind}.", kinds["trace"] if kind == "program" else StreamWorkload
        )


def policies():
    yield "# Bundled policies\n\nParameters follow the name, as in `--policy iat,interval=100ms`."
    for name, each in catalog()["policies"].items():
        yield f"\n## `{name}`\n\n{each['description']}\n"
        yield from [f"{each['details']}\n"] if each["details"] else ()
        yield from key_table(each["parameters"], each["meanings"], "parameter")


def bundled():
    yield "# Bundled scenarios and programs\n\n`waylab init NAME` copies a scenario to edit."
    for section in "scenarios", "programs":
        yield f"\n## {section.capitalize()}\n\n| name | description |\n|---|---|"
        for name, each in catalog()[section].items():
            yield f"| `{name}` | {cell(each['description'])} |"


def counters():
    yield "# Counters\n\nThese are the keys of a run's [summary](../results.md#the-summary)."
    for title, part in ("The run", Summary), ("Each tenant", TenantSummary), ("DDIO", DdioSummary):
        yield f"\n## {title}\n"
        yield from (line.replace("](", "](../") for line in glossary(part))


def iat_states():
    yield "# IAT's transitions\n\nNumbers are the paper's edges, and letters are"
    yield "[additions](../iat.md#departures-from-the-paper). The first row that applies is taken."
    yield f"\n```mermaid\n{Iat.machine.diagram()}\n```\n\n{Iat.machine.table()}"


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


def api():
    yield "# Python API\n\nThese names [keep working](../architecture.md#what-stays-stable)."
    seen = set()
    for module in (import_module(f"waylab.{each}") for each in MODULES):
        yield f"\n## `{module.__name__}`\n\n{summary_of(module)}\n"
        again = [name for name in module.__all__ if name in seen]
        for name in module.__all__:
            if name not in seen:
                yield from entry(name, getattr(module, name))
        if again:
            yield f"\nIt also has {', '.join(f'`{name}`' for name in again)}, as above."
        seen |= set(module.__all__)


def pages():
    makers = commands, scenario_keys, platform_keys, workloads, policies, bundled
    for make in *makers, counters, iat_states, api:
        text = "\n".join(["<!-- Made from the code by `make docs`. -->", *make(), ""])
        yield FOLDER / f"{make.__name__.replace('_', '-')}.md", text


if __name__ == "__main__":
    for page, text in pages():
        page.write_text(text)
