"""The keys of a scenario file. Platforms, workloads and policies declare their own."""

import re
from functools import partial
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BeforeValidator,
    Field,
    model_validator,
)

from ...backends.plan.faults import CounterFaults
from ...backends.plan.launch import HostOptions, Launch
from ...models import Duration, WayMask
from ...models.counters import PercentileName
from ...models.known import Known
from ...models.parsing.settings import BadKey, Settings, added_key, any_case, within
from ...models.parsing.units import Bandwidth, Count, PerSecond, Share
from ...models.sanitizing import SanitizerOptions
from ...models.tenant import Priority
from ...traces.catalog import AnyWorkload
from ...traces.workloads.device import DdioChoice
from .fields import Format, Pages, check_names
from .jobs import JobsSettings

_Scale = Annotated[float, within(1e-12, 1e12)]

MOST_TENANTS = 4096
WhatIf = Literal["one-way-ddio", "ddio-off", "header-ddio", "device-ddio-mask"]


def _parse_numbers(what: str, written: object) -> tuple[int, ...]:
    """`4-7`, `0,2,8-9`, or a list of such."""
    text = ",".join(map(str, written)) if isinstance(written, list | tuple) else str(written)
    numbers: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,4})\s*(?:-\s*(\d{1,4})\s*)?", part)
        if not match or int(match[1]) > int(match[2] or match[1]):
            raise ValueError(f"expected {what} numbers such as 4-7 or 0,2,8-9")
        numbers += range(int(match[1]), int(match[2] or match[1]) + 1)
        if len(set(numbers)) < len(numbers):
            raise ValueError(f"names a {what} twice")
    return tuple(numbers)


CpuNumbers = Annotated[tuple[int, ...], BeforeValidator(partial(_parse_numbers, "CPU"))]


def _parse_percentile(written: object) -> float:
    match = re.fullmatch(r"p?(\d\d?(?:\.\d+)?)\s*(?:%|th)?", str(written).strip().lower())
    if not match or float(match[1]) < 1:
        raise ValueError("expected a percentile from 1 to below 100, such as 95 or 99.9")
    return float(match[1])


def _one_of(settings: Settings, first: str, second: str) -> None:
    if getattr(settings, first) is not None and getattr(settings, second) is not None:
        raise BadKey(second, f"give {first} or {second}, not both")


class TenantSettings(Launch):
    cores: Annotated[Count, within(1, 4096, "1 or more")] | None = None
    """Physical cores, whose other hyperthreads stay idle. It is 1 unless `cpus` is given."""
    cpus: CpuNumbers | None = None
    """In place of `cores`: CPUs as Linux numbers them, such as `4-7`."""
    threads: Annotated[Count, within(1, 4096, "1 or more")] | None = added_key(None)
    """How many of its CPUs the workload runs on, from the first. By default, all."""
    socket: Count | None = None
    """Its socket, or on an EPYC its L3. By default, the first package's first with room."""
    priority: Annotated[Priority, any_case(*get_args(Priority))] | None = None
    """A hint for policies. A service, or one with a `target_latency`, is `critical` by default."""
    does_io: bool | None = Field(None, alias="io")
    """Tells policies whether it does I/O. By default that follows from its workload."""
    group: str | None = None
    """Tenants that name the same group share one class of service."""
    ways: Count | None = None
    """How many ways it starts with, laid out from way 0 in file order. By default, all."""
    mask: WayMask | None = None
    """In place of `ways`: the exact ways, such as `0x0f0`."""
    bandwidth: Bandwidth | None = None
    """Its MBA setting, such as `50%`, or on an EPYC a rate such as `8GB/s`."""
    pages: Pages = "4K"
    """The size of its pages. `thp` stands for transparent huge pages."""
    slices: Annotated[Count, within(1, 256)] | None = added_key(None)
    """Keeps its memory in this many LLC slices, the nearest ones. Simulator only."""
    colours: Annotated[tuple[int, ...], BeforeValidator(partial(_parse_numbers, "colour"))] = (
        added_key(())
    )
    """The page colours that its memory may use, such as `0-15`. Simulator only."""
    secure: bool = False
    """Whether the lines that it leaves in a way or a core must be kept from others."""
    target_ipce: Share | None = None
    """The share of its cycles that should not be stalled, which probes aim for."""
    target_latency: Annotated[Duration, within(1, 10**13, "1ns to 10000s")] | None = None
    """The latency that its requests or packets should stay under."""
    target_percentile: Annotated[float, BeforeValidator(_parse_percentile)] = 99
    """The percentile that `target_latency` applies to."""
    peak_per_second: Annotated[PerSecond, within(1e-6, 1e15, "above 0")] | None = Field(
        None, alias="peak_rate"
    )
    """The most operations a second that it can do alone. By default, a service's `rate`."""
    start: Duration = Duration("0s")
    """When it arrives."""
    stop: Duration | None = None
    """When it leaves. Its lines stay in the cache until they are evicted."""
    workload: AnyWorkload | None = None
    """What its cores do."""
    known: Known | None = added_key(None)
    """Rates, latencies and drops that you know, for `waylab fit`. Searches use the drops."""
    latency_scales: dict[PercentileName, _Scale] | None = added_key(None)
    """Its measured latencies over the simulated ones, such as `{p99: 1.1}`, as `fit` found them. A
    search corrects by those."""
    guessed_latencies: tuple[PercentileName, ...] = added_key(())
    """Those that `fit` could only guess. A search keeps them instead of judging a target."""
    least_occupancy_share: Share | None = added_key(None, alias="least_occupancy")
    """The share of its present LLC occupancy that `fit` saw it do with. Advice gives it no less."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        _one_of(self, "cores", "cpus")
        _one_of(self, "ways", "mask")
        if self.stop is not None and self.stop <= self.start:
            raise BadKey("stop", f"must be after its start, {self.start}")
        if self.group is not None and (not self.group or "." in self.group):
            raise BadKey("group", "a name is any text without a dot")
        if not self.workload and not self.names_a_program:
            raise BadKey("workload", "is required")
        if self.colours and self.pages != "4K":
            raise BadKey("colours", "needs `pages: 4K`, since a larger page has every colour")
        return self

    @property
    def is_switch(self) -> bool:
        return bool(self.workload and self.workload.is_switch)

    def launch_only(self) -> Launch:
        """A running service keeps its CPUs, unless the scenario gives it others."""
        launch = super().launch_only()
        keeps_cpus = self.is_adopted and self.pin is None and not (self.cores or self.cpus)
        return launch.model_copy(update={"pin": False}) if keeps_cpus else launch


class DdioSettings(DdioChoice):
    ways: Count | None = None
    """How many ways devices may fill, counted from the top way. By default, the platform's."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        _one_of(self, "ways", "mask")
        return self


class EventSettings(Settings):
    at: Duration
    """When it happens."""
    set: dict[str, Any]
    """Dotted keys and their new values."""


class ScenarioSettings(Settings):
    format: Format = 1
    """The version of the file's format."""
    description: str = ""
    """One line for people to read."""
    platform: Any
    """A preset, a platform file, or `{preset: NAME, ...}` with keys to change."""
    seed: Annotated[Count, within(0, 2**63 - 1)] = 1
    """Decides accesses, page frames and arrivals. The same seed gives the same results."""
    duration: Annotated[Duration, within(1000, 10**16, "1us or more")] | None = None
    """Without one, a simulation ends with its traces, and a host run when it is stopped."""
    warmup: Duration = Duration("0s")
    """The first part of the duration, which the summary leaves out."""
    sample: Annotated[Duration, within(10_000, 10**16, "10us or more")] | None = None
    """The longest row of `intervals.parquet`. By default, a twentieth of the duration, from 1 ms to
    1 s."""
    skip: bool = True
    """Whether time in which nothing changes may be skipped."""
    one_set_in: Annotated[Count, within(1, 16)] = 16
    """The coarsest sample of cache sets to use. 1 simulates every set."""
    counters: CounterFaults = Field(default_factory=CounterFaults)
    """Noise and gaps in the counters that the policy sees."""
    host: HostOptions = Field(default_factory=HostOptions)
    """Options for a real machine."""
    sanitizer: SanitizerOptions = Field(default_factory=SanitizerOptions)
    """How the lines of secure tenants are removed."""
    policy: Any = "static"
    """A policy's name, or a name with parameters: `{name: iat, interval: 100ms}`."""
    what_if: tuple[Annotated[WhatIf, any_case(*get_args(WhatIf))], ...] = ()
    """Features that no real machine has, and that the scenario uses."""
    ddio: DdioSettings = Field(default_factory=DdioSettings)
    """The ways that devices may fill."""
    tenants: dict[str, TenantSettings] = Field(default_factory=dict)
    """The tenants by name. A name is any text without a dot."""
    jobs: JobsSettings | None = None
    """Tenants that arrive, wait in a queue and end."""
    events: tuple[EventSettings, ...] = ()
    """Changes at given times."""
    alternatives: tuple[dict[str, Any], ...] = ()
    """Sets of dotted keys that may be as true as the written ones, for `optimize`."""
    guessed: tuple[str, ...] = added_key(())
    """Figures that `fit` could only guess, such as `memory`. `optimize` takes no limit on them."""
    traffic_scale: _Scale = added_key(1)
    """Measured over simulated memory traffic, as `fit` found it. A search corrects by it."""
    left_out: tuple[str, ...] = added_key(())
    """Tenants that `fit` left out as idle. `optimize` then moves nobody, since they have CPUs."""
    misfit: str = added_key("")
    """Why a fitted scenario cannot be trusted. `optimize` then refuses it."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.duration and self.warmup >= self.duration:
            raise BadKey("warmup", f"is part of the duration; allowed: less than {self.duration}")
        if not self.tenants and not self.jobs:
            raise BadKey("tenants", "is required, with at least one, unless there are jobs")
        if len(self.tenants) > MOST_TENANTS:
            raise BadKey("tenants", f"has {len(self.tenants)}; allowed: 1 to {MOST_TENANTS}")
        check_names("tenants", self.tenants)
        return self
