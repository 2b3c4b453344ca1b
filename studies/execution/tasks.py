"""One run, in a form that can be recognised later and sent to another process."""

import pickle
import sys
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

from ...backends.control.policy_call import users_traceback
from ...models import InputError, RunError
from ...runs.summary_types import Summary
from ...scenarios import Scenario, run
from ...scenarios.runner import check_backend
from ...scenarios.schema.policy_choice import _module_from
from .fingerprint import VERSION, fingerprint

_LOADING = threading.Lock()  # a Dask worker has several threads

Outcome = Summary | InputError | RunError
Progress = Callable[[float], None] | None


@dataclass(frozen=True)
class Task:
    key: str  # the same for two tasks only if their results would be
    label: str
    scenario: Scenario
    perform: Callable[..., Summary]  # as `run`, given the scenario and `progress`

    def with_seed(self, seed: int) -> Self:
        key, label = f"{self.key}-{seed}", f"{self.label}, seed {seed}"
        return replace(self, key=key, label=label, scenario=self.scenario.with_seed(seed))

    def kept_in(self, folder: Path, place: str) -> Self:
        """With a run folder at this place in the study's, which the summary names as `run`."""
        perform = partial(_in_folder, self.perform, folder, place)
        return replace(self, key=f"{self.key} in {place}", perform=perform)

    def outcome(self, progress: Progress = None) -> Outcome:
        try:
            return self.perform(self.scenario, progress=progress)
        except InputError as error:
            return InputError(str(error))
        except (RunError, OSError) as error:
            return RunError(str(error))
        except (Exception, SystemExit) as error:
            return RunError(users_traceback(error))

    def packed(self) -> "PackedTask":
        from .pickling import pickled

        choice = self.scenario.policy
        module = sys.modules.get(choice.policy_class.__module__)
        from_file = choice.source and module and module.__name__.startswith("waylab_user_policy")
        file = Path(module.__file__ or "") if module and from_file else None
        payload = pickled(self, choice.policy_class.__module__)
        return PackedTask(VERSION, file, choice.source or b"", payload)


@dataclass(frozen=True)
class Method:
    """How a study's runs are made."""

    exact: bool = False
    backend: str = "sim"
    judges_targets: bool = True  # a search ends near the targets, where that would cost most

    def __post_init__(self) -> None:
        check_backend(self.backend)

    def task(self, label: str, scenario: Scenario, prefix: str = "") -> Task:
        """It still needs `with_seed`."""
        if scenario.timeline.is_endless:
            raise InputError(f"{scenario.name}: a study needs a `duration`")
        key = prefix + fingerprint(scenario, self.exact, self.backend)
        if not self.judges_targets:
            scenario = replace(scenario, timeline=replace(scenario.timeline, judges_targets=False))
        return Task(key, label, scenario, partial(run, exact=self.exact, backend=self.backend))


@dataclass(frozen=True)
class PackedTask:
    """A policy's file travels with its task, so an edit meanwhile changes nothing."""

    waylab_version: str
    policy_file: Path | None
    policy_source: bytes
    task: bytes


def perform_packed(parcel: PackedTask) -> Outcome:
    if parcel.waylab_version != VERSION:
        return RunError(f"a worker has waylab {VERSION}, not {parcel.waylab_version}")
    with _LOADING:
        if parcel.policy_file:
            _module_from(parcel.policy_file, parcel.policy_source)
    task: Task = pickle.loads(parcel.task)
    return task.outcome()


def _in_folder(
    perform: Callable[..., Summary],
    folder: Path,
    place: str,
    scenario: Scenario,
    progress: Progress,
) -> Summary:
    """A run folder that an earlier attempt left is set aside, not lost."""
    if (out := folder / place).exists():
        out.rename(Path(tempfile.mkdtemp(prefix="earlier-", dir=out.parent), out.name))
    return perform(scenario, progress=progress, out=out) | {"run": place}
