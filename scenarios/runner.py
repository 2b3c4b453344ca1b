"""Running one scenario."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from ..backends.backend import Backend
from ..backends.consult import check_needs
from ..backends.loop import ControlLoop
from ..backends.simulated import Simulated
from ..backends.timeline import Timeline
from ..models import InputError
from ..models.units import NS_PER_SECOND
from ..runs.folder import RunFolder
from ..runs.recorder import Recorder
from ..runs.summary import Summarizer, Summary
from .inputs import inputs_of
from .policy_choice import PolicyLike
from .scenario import Scenario, Source, load

_BACKENDS: dict[str, Callable[[Timeline, bool], Backend]] = {"sim": Simulated}


def run(
    scenario: Scenario | Source,
    policy: PolicyLike | None = None,
    *,
    seed: int | None = None,
    exact: bool = False,
    backend: str = "sim",
    out: Source | None = None,
    progress: Callable[[float], None] | None = None,
) -> Summary:
    """Runs a scenario and returns its summary.

    `policy` and `seed` replace the scenario's. `out` is a new or empty folder for the results,
    which keeps what was finished if the run fails. `progress` is given the run's time in seconds
    several times a second, and may raise to stop it.
    """
    chosen = scenario if isinstance(scenario, Scenario) else load(scenario)
    chosen = chosen if policy is None else chosen.with_policy(policy)
    chosen = chosen if seed is None else chosen.with_seed(seed)
    timeline, fresh_policy = chosen.timeline, chosen.policy.build()
    check_backend(backend)
    with closing(_BACKENDS[backend](timeline, exact)) as machine:
        check_needs(fresh_policy, machine.offers)
        folder = (
            None if out is None else RunFolder(Path(out), inputs_of(chosen, fresh_policy, exact))
        )
        header = {"scenario": chosen.name, "policy": chosen.policy.name, "seed": timeline.seed}
        totals = Summarizer(timeline.tenants, machine.limits.sockets)
        recorder = Recorder(header | machine.describe(), totals, folder)
        try:
            ControlLoop(timeline, machine, fresh_policy, recorder).run(
                lambda time_ns: progress(time_ns / NS_PER_SECOND) if progress else None
            )
        except BaseException:
            recorder.close(complete=False)
            raise
        return recorder.close(complete=True)


def check_backend(name: str) -> None:
    if name not in _BACKENDS:
        raise InputError(f"this version has no backend {name}; allowed: {', '.join(_BACKENDS)}")
