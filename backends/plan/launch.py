"""What a real machine runs, or adopts, in place of a tenant's workload, and a scenario's options
for that machine. The simulator ignores both."""

import shlex
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, ValidationInfo, model_validator

from ...models.parsing.settings import BadKey, Settings, added_key, within
from ...models.parsing.units import Count, Duration

ADOPTING_KEYS = "pids", "cgroup", "container"
_SOURCES = "image", *ADOPTING_KEYS, "everything_else"
_HOOKS = "before", "ready", "on_ready", "after"
_NEEDS_ONE_OF = {
    "restart": ("command", "image"),
    "volumes": ("image",),
    "ports": ("image",),
    "network": ("image",),
    "report": ADOPTING_KEYS,
    "pin": ADOPTING_KEYS,
    **dict.fromkeys((*_HOOKS, "environment"), ("command", *_SOURCES)),
}


def _split_command(written: object) -> object:
    return shlex.split(written) if isinstance(written, str) else written


def _is_runnable(words: tuple[str, ...]) -> tuple[str, ...]:
    if not words or not words[0] or any("\0" in word for word in words):
        raise ValueError("expected a program and its arguments, such as [./app, --serve]")
    return words


def _split_pids(written: object) -> object:
    return str(written).replace(",", " ").split() if isinstance(written, str | int) else written


def _as_list(written: object) -> object:
    return [written] if isinstance(written, str) else written


def _is_cgroup(written: str) -> str:
    if not written.strip("/") or ".." in written.split("/") or "\0" in written:
        raise ValueError("expected a path below the root cgroup, such as system.slice/app.service")
    return written


def is_pattern(cgroup: str) -> bool:
    return any(mark in cgroup for mark in "*?[")


def _from_scenario(path: Path, info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", ""), path.expanduser()).resolve()


def _parse_address(written: object) -> str:
    """Only this machine can reach a port that is given alone."""
    host, _, port = str(written).strip().rpartition(":")
    if not port.isdecimal() or not 0 < int(port) < 2**16:
        raise ValueError(
            "expected a port such as 9464, or an address and port such as 0.0.0.0:9464"
        )
    return f"{host or '127.0.0.1'}:{port}"


Command = Annotated[tuple[str, ...], BeforeValidator(_split_command), AfterValidator(_is_runnable)]
_Pid = Annotated[Count, within(2, 2**22)]
_Cgroup = Annotated[str, AfterValidator(_is_cgroup)]
_ScenarioPath = Annotated[Path, AfterValidator(_from_scenario)]


class Launch(Settings):
    """These keys are written among a tenant's own."""

    command: Command | None = None
    """A program that waylab starts. With `image`, it runs in the container."""
    image: str | None = None
    """A container image that waylab starts."""
    pids: Annotated[tuple[_Pid, ...], BeforeValidator(_split_pids)] | None = None
    """Running processes to adopt, with their descendants."""
    cgroup: Annotated[tuple[_Cgroup, ...], BeforeValidator(_as_list)] | None = None
    """Running cgroups to adopt, or patterns of them."""
    container: str | None = None
    """A running container to adopt, by name or id."""
    everything_else: bool | None = None
    """Adopts everything that no other tenant holds."""
    pin: bool | None = None
    """`false` leaves a running tenant's CPUs to whoever started it."""

    directory: _ScenarioPath | None = None
    """Where the command and its hooks run. By default, the scenario's folder."""
    environment: dict[str, str] | None = None
    """Variables for the command and its hooks."""
    volumes: tuple[str, ...] | None = None
    """An image's mounts, such as `[./data:/data]`."""
    ports: dict[str, Count] | None = None
    """An image's ports and the machine's, such as `{80/tcp: 8080}`."""
    network: str | None = None
    """An image's network, such as `host` or `none`."""
    restart: bool | None = None
    """Starts the program again when it exits. Otherwise a failure ends the run."""
    report: _ScenarioPath | None = None
    """The file to which a program that was already running reports its latency."""

    before: Command | None = None
    """A hook that runs to its end before the tenant starts."""
    ready: Command | None = None
    """A hook that is tried every 100 ms until it succeeds."""
    ready_timeout: Duration | None = None
    """How long `ready` is tried. By default, 60 s."""
    on_ready: Command | None = None
    """A hook that runs for as long as the tenant does, such as a traffic generator."""
    after: Command | None = None
    """A hook that runs once the tenant has stopped, however the run ends."""

    @model_validator(mode="before")
    @classmethod
    def _start_beside_the_scenario(cls, given: Any) -> Any:
        runs = isinstance(given, dict) and any(map(given.get, ("command", "image", *_HOOKS)))
        return {**given, "directory": given.get("directory") or "."} if runs else given

    @model_validator(mode="after")
    def _names_one_program(self) -> Self:
        named = [key for key in ("command", *_SOURCES) if getattr(self, key)]
        if len(named) > 1 and named != ["command", "image"]:
            raise BadKey(named[-1], f"give {named[0]} or {named[-1]}, not both")
        for key, sources in _NEEDS_ONE_OF.items():
            if getattr(self, key) is not None and not {*sources} & {*named}:
                raise BadKey(key, f"goes with {' or '.join(sources)}")
        return self

    @property
    def names_a_program(self) -> bool:
        return any(getattr(self, key) for key in ("command", *_SOURCES))

    @property
    def is_adopted(self) -> bool:
        """It runs whether or not waylab does."""
        return self.names_a_program and not (self.command or self.image)

    @property
    def is_pinned(self) -> bool:
        """Cgroups that come and go are an orchestrator's, which also chooses their CPUs."""
        orchestrated = self.everything_else or any(map(is_pattern, self.cgroup or ()))
        return not orchestrated if self.pin is None else self.pin

    def launch_only(self) -> "Launch":
        """Without the keys that a subclass adds."""
        return Launch.model_construct(**{name: getattr(self, name) for name in Launch.model_fields})


class HostOptions(Settings):
    """A scenario's `host` block."""

    confine_system: bool | None = None
    """By default the rest of the system is kept off the ways of critical and secure tenants. `true`
    keeps it off every partition, and `false` leaves it alone."""
    untried_ddio: bool = False
    """Allows DDIO's mask to be written on any Intel CPU, with any contiguous value."""
    policy_timeout: Annotated[Duration, within(10**6, 10**15, "1ms or more")] = added_key(
        Duration("30s")
    )
    """How long a policy may take to answer."""
    metrics: Annotated[str, BeforeValidator(_parse_address)] | None = added_key(None)
    """The port, or the address and port, at which Prometheus metrics are served."""
