"""Running a command against a scenario's simulated machine."""

import shutil
import signal
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from ..backends.emulator.backend import Emulated, FromFiles
from ..models import InputError
from ..runs.folder import RunFolder
from ..runs.summary_types import Summary
from .inputs import inputs_of
from .runner import run_on
from .scenario import Scenario

_SIGNAL_STATUS_BASE = 128  # as a shell reports a signal


def emulate(
    scenario: Scenario, command: Sequence[str], out: Path, exact: bool, is_shell: bool
) -> tuple[Summary, int]:
    """The summary, and the command's exit status. That is 0 if the scenario's end killed it."""
    if not shutil.which(command[0]):
        raise InputError(f"{command[0]}: there is no such program")
    if (scenario.timeline.duration_ns or FromFiles.interval + 1) <= FromFiles.interval:
        raise InputError(f"{scenario.name}: duration must be over {FromFiles.interval} to emulate")
    # The machine starts with no partitions, as after a boot.
    scenario = scenario.with_policy("shared")
    inputs = inputs_of(scenario, scenario.policy.build(), exact)
    scenario = replace(scenario, policy=replace(scenario.policy, name="emulated"))
    backend = Emulated(scenario.timeline, exact, command)
    with closing(backend.namespace) as namespace:
        try:
            summary = run_on(backend, scenario, FromFiles(backend), RunFolder(out, inputs))
        finally:
            was_running = namespace.status is None
            ending = signal.SIGHUP if is_shell else signal.SIGTERM  # a shell ignores the second
            namespace.end_command(ending)
    status = namespace.status or 0
    if was_running and status in (-ending, _SIGNAL_STATUS_BASE + ending):
        return summary, 0
    return summary, status if status >= 0 else _SIGNAL_STATUS_BASE - status
