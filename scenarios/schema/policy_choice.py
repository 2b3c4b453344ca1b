"""From `name,key=value` or `file.py:Class` to fresh policy objects."""

import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from ...backends.control.policy_call import users_traceback
from ...models import InputError
from ...models.errors import suggest
from ...models.keys import key_for
from ...policies import Policy
from ...policies.catalog import bundled_policies
from ...policies.policy import parameters_of

PolicyLike = str | type[Policy] | Policy


@dataclass(frozen=True)
class PolicyChoice:
    name: str
    policy_class: type[Policy]
    parameters: Mapping[str, Any] = field(default_factory=dict)
    source: bytes | None = None  # of a user's file, as it was when loaded

    def build(self) -> Policy:
        try:
            return self.policy_class(**self.parameters)
        except InputError as error:
            raise InputError(f"policy {self.name}: {error}") from None
        except Exception as error:
            raise InputError(
                f"policy {self.name} cannot start:\n{users_traceback(error)}"
            ) from None

    def over(self, declared: Self) -> Self:
        """The scenario's own policy keeps the parameters that are not given anew."""
        if declared.policy_class is not self.policy_class:
            return self
        return replace(self, parameters={**declared.parameters, **self.parameters})


def choose_policy(written: PolicyLike | Mapping[str, Any], folder: Path) -> PolicyChoice:
    if isinstance(written, Policy):
        return replace(choose_policy(type(written), folder), parameters=parameters_of(written))
    if isinstance(written, type):
        names = {found: name for name, found in bundled_policies().items()}
        if written in names:
            return PolicyChoice(names[written], written)
        file = getattr(sys.modules.get(written.__module__), "__file__", None)
        return PolicyChoice(written.__name__, written, source=file and Path(file).read_bytes())
    if isinstance(written, Mapping):
        if not isinstance(written.get("name"), str):
            raise InputError("needs a name, such as {name: static}")
        choice = choose_policy(written["name"], folder)
        given = {key: value for key, value in written.items() if key != "name"}
        return replace(choice, parameters={**choice.parameters, **given})
    name, *pairs = re.split(r",\s*(?=\w+\s*=)", str(written).strip())
    parameters = {key.strip(): value.strip() for key, _, value in (p.partition("=") for p in pairs)}
    if ".py" in name:
        return replace(_from_file(name, folder), parameters=parameters)
    bundled = bundled_policies()
    if name.lower() not in bundled:
        raise InputError(f"there is no policy {name}; {suggest(name, bundled)}, or file.py:Class")
    return PolicyChoice(name.lower(), bundled[name.lower()], parameters)


def _from_file(name: str, folder: Path) -> PolicyChoice:
    path, _, class_name = name.rpartition(".py")
    file = (folder / Path(f"{path}.py").expanduser()).resolve()
    try:
        source = file.read_bytes()
    except OSError as error:
        raise InputError(f"policy {name}: cannot read {file}: {error.strerror}") from None
    found = {
        key: value
        for key, value in vars(_module_from(file, source)).items()
        if isinstance(value, type) and issubclass(value, Policy) and value is not Policy
    }
    class_name = class_name.removeprefix(":")
    if class_name not in found:
        hint = suggest(class_name, found) if found else "it has no subclass of Policy"
        raise InputError(f"policy {name}: expected {path}.py:Class; {hint}")
    return PolicyChoice(name, found[class_name], source=source)


def _module_from(file: Path, source: bytes) -> ModuleType:
    name = f"waylab_user_policy_{key_for(str(file), source):x}"
    if name not in sys.modules:
        # Listed while it runs, since annotations and dataclasses look their module up.
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(file)
        try:
            exec(compile(source, file, "exec"), vars(module))
        except Exception as error:
            del sys.modules[name]
            raise InputError(f"{file} cannot be loaded:\n{users_traceback(error)}") from None
    return sys.modules[name]
