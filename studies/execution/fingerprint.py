"""Recognising a run by all that decides its result, so that a study can resume."""

import dis
import hashlib
import inspect
import json
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.metadata import version
from types import CodeType, FunctionType

from ...scenarios import Scenario
from ...scenarios.inputs import sha256_of

VERSION = version("waylab")


def fingerprint(scenario: Scenario, *method: object) -> str:
    """It leaves out the seed."""
    choice, timeline = scenario.policy, scenario.timeline
    policy_class: type = choice.policy_class
    is_bundled = policy_class.__module__.partition(".")[0] == "waylab"
    code = choice.source or (_own_code(policy_class) if is_bundled else [*_all_code(policy_class)])
    parts = [
        VERSION,
        scenario.settings.model_dump_json(
            exclude={"policy", "seed", "platform", "description", "alternatives"}
        ),
        timeline.platform.model_dump_json(),
        [choice.name, sorted(choice.parameters.items()), code],
        list(map(sha256_of, timeline.files)),
        method,
        *timeline.periods,
    ]
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:24]


@lru_cache(maxsize=64)
def _own_code(policy_class: type) -> list[object]:
    """Its defaults and methods. The version stands for the rest."""
    code: list[object] = [
        getattr(policy_class, name, None) for name in policy_class.__annotations__
    ]
    for member in vars(policy_class).values():
        with suppress(OSError, TypeError):
            code.append(inspect.getsource(member))
    return code


def _all_code(policy_class: type) -> Iterator[object]:
    """Of a class from a notebook or a script, with the constants, functions and classes that it
    uses. It has no file, but its functions have source."""
    waiting: list[tuple[str, object]] = [("", policy_class)]
    seen: set[object] = set()
    while waiting:
        name, used = waiting.pop()
        if not isinstance(used, type | FunctionType):
            if callable(used) and hasattr(used, "__wrapped__"):  # as by `functools.cache`
                waiting.append((name, used.__wrapped__))
            text = repr(sorted(map(repr, used)) if isinstance(used, set | frozenset) else used)
            if " at 0x" not in text:  # an address would differ in another process
                yield name, text
        elif used.__module__ == policy_class.__module__ and used not in seen:
            seen.add(used)
            waiting += _used_by(used)
            if isinstance(used, FunctionType):
                with suppress(OSError):
                    yield inspect.getsource(used)


def _used_by(user: type | FunctionType) -> Iterator[tuple[str, object]]:
    if isinstance(user, type):
        yield from (("", base) for base in user.__bases__)
        for name, member in vars(user).items():
            function = getattr(member, "fget", getattr(member, "__func__", member))
            if callable(function) or not name.startswith("__"):
                yield name, function
        return
    yield "", (user.__defaults__, user.__kwdefaults__)
    for cell in user.__closure__ or ():
        with suppress(ValueError):  # it has no value yet
            yield "", cell.cell_contents
    yield from ((n, user.__globals__[n]) for n in _globals(user.__code__) if n in user.__globals__)


def _globals(code: CodeType) -> Iterator[str]:
    yield from (each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL")
    for inner in code.co_consts:
        yield from _globals(inner) if isinstance(inner, CodeType) else ()
