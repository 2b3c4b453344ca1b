"""The contract between a policy and whatever runs it."""

from collections.abc import Collection, Iterable, MutableMapping, MutableSequence, MutableSet
from copy import deepcopy
from dataclasses import replace
from numbers import Integral
from random import Random
from typing import Annotated, Any, ClassVar, get_origin, get_type_hints

from pydantic import Field, ValidationError, create_model

from ..models import Allocation, Decision, Duration, InputError, Need, Observation, Tenant
from ..models.parsing.settings import Settings, first_problem, within
from ..models.validator import IllegalAllocation, validate

Answer = Decision | Allocation | None
Interval = Annotated[Duration, within(10_000, 10**16, "10us or more")]


class Policy:
    """Observation in, allocation out, with no I/O and no clock.

    Annotated class attributes are its parameters, unless their names start with an underscore.
    Each run builds a fresh object, so state can live in attributes.
    """

    needs: ClassVar[Iterable[Need]] = ()
    """A backend that lacks one of these refuses the run before it starts."""

    holds_every_core: ClassVar[bool] = False
    """Whether it deals out all of a socket's cores, so that a job would never find a free one."""

    interval: Duration = Duration("1s")
    """The time between steps."""

    def __init__(self, **parameters: Any) -> None:
        try:
            checked = _parameter_model(type(self))(**parameters)
        except ValidationError as error:
            path, value, problem = first_problem(error)
            shown = "" if value is None else f" = {value}"
            raise InputError(f"{path[0]}{shown}: {problem}") from None
        vars(self).update(checked)
        for name in dir(type(self)):  # or else a study's runs would share one list
            if _is_state(name, value := getattr(type(self), name, None)):
                vars(self).setdefault(name, deepcopy(value))

    def check(self, tenants: Collection[Tenant]) -> None:
        """Called before a run, for each set of tenants that will be running together.

        Raises InputError if the policy cannot manage them.
        """

    def ring_share(self, buffer_bytes: int, ddio_bytes: int) -> float:
        """What to keep of each NIC ring on a socket, given the size of all their buffers.

        Called before a run, if `needs` has `Need.RING_SIZES`.
        """
        return 1

    def arrange(self, seen: Observation) -> Answer:
        """Called at the start, and whenever a tenant has come, gone or been declared anew.

        Every counter is missing here, and no time passes before the answer is applied.
        """
        return None

    def step(self, seen: Observation) -> Answer:
        """Called after each interval. Returns the allocation to apply, or None to keep it."""
        return None

    def probing_time(self, seen: Observation) -> Duration:
        """How long it experiments after `arrange` before it acts on what it found.

        A run whose warm-up is shorter says that it measured the experiments.
        """
        return Duration.from_ns(0)

    def results(self) -> dict[str, Any]:
        """What it has found out, in JSON's types. The summary holds it as `policy_results`."""
        return {}


def _is_state(name: str, value: object) -> bool:
    is_container = isinstance(value, MutableSequence | MutableMapping | MutableSet | Random)
    is_private = name.startswith("_") and not name.startswith("__")
    return is_private and (is_container or type(value).__module__.startswith("numpy"))


def parameters_of(policy: Policy) -> dict[str, Any]:
    """As a scenario file would write them."""
    model = _parameter_model(type(policy))
    values = {name: getattr(policy, name) for name in model.model_fields}
    return model.model_construct(**values).model_dump(mode="json")


def parameter_names(policy_class: type[Policy]) -> list[str]:
    return list(_parameter_model(policy_class).model_fields)


class BrokenContract(Exception):
    """A policy's answer cannot be carried out. The message follows the name of the call."""


def checked(answer: Answer, seen: Observation) -> Decision:
    """The long form of an answer. Raises BrokenContract if no machine would accept it."""
    decision = Decision(answer) if answer is None or isinstance(answer, Allocation) else answer
    if not isinstance(decision, Decision):
        kind = type(answer).__name__
        raise BrokenContract(f"returned a {kind}; expected an Allocation, a Decision or None")
    wake_after = decision.wake_after
    if wake_after is not None and not (isinstance(wake_after, Integral) and wake_after > 0):
        raise BrokenContract(f"returned {wake_after=}; wake_after must be a Duration above 0")
    if not isinstance(decision.state, str | None) or not isinstance(decision.reason, str):
        raise BrokenContract("returned a `state` or a `why` that is not text")
    if outside := [each for each in decision.sanitize if not each.is_within(seen.limits)]:
        raise BrokenContract(f"returned {outside[0]}, whose socket lacks those ways or CPUs")
    if decision.allocation is not None:
        try:
            queued = [job.name for job in seen.queue]
            validate(decision.allocation, seen.limits, seen.tenants, queued)
        except IllegalAllocation as error:
            raise BrokenContract(f"returned an illegal allocation: {error}") from None
    # Arithmetic on a Duration gives a plain number, which would be logged without its unit.
    return (
        replace(decision, wake_after=Duration.from_ns(int(wake_after))) if wake_after else decision
    )


def _parameter_model(policy_class: type[Policy]) -> type[Settings]:
    fields: dict[str, Any] = {
        name: (hint, Field(getattr(policy_class, name, ...), validate_default=True))
        for name, hint in get_type_hints(policy_class, include_extras=True).items()
        if not name.startswith("_") and name != "needs" and get_origin(hint) is not ClassVar
    }
    fields["interval"] = (Interval, fields["interval"][1])
    return create_model(policy_class.__name__, __base__=Settings, **fields)
