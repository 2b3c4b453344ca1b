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
from ...models.known import Known
from ...models.parsing.settings import BadKey, Settings, added_key, any_case, within
from ...models.parsing.units import Bandwidth, Count, PerSecond, Share
from ...models.sanitizing import SanitizerOptions
from ...models.tenant import Priority
from ...traces.catalog import AnyWorkload
from ...traces.workloads.device import DdioChoice
from .fields import Format, Pages, check_names
from .jobs import JobsSettings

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
    cpus: Annotated[tuple[int, ...], BeforeValidator(partial(_parse_numbers, "CPU"))] | None = None
    socket: Count | None = None
    priority: Annotated[Priority, any_case(*get_args(Priority))] | None = None
    does_io: bool | None = Field(None, alias="io")  # None: as its workload does
    group: str | None = None
    ways: Count | None = None
    mask: WayMask | None = None
    bandwidth: Bandwidth | None = None
    pages: Pages = "4K"
    slices: Annotated[Count, within(1, 256)] | None = added_key(None)  # the nearest so many
    colours: Annotated[tuple[int, ...], BeforeValidator(partial(_parse_numbers, "colour"))] = (
        added_key(())
    )
    secure: bool = False
    target_ipce: Share | None = None
    target_latency: Annotated[Duration, within(1, 10**13, "1ns to 10000s")] | None = None
    target_percentile: Annotated[float, BeforeValidator(_parse_percentile)] = 99
    peak_per_second: Annotated[PerSecond, within(1e-6, 1e15, "above 0")] | None = Field(
        None, alias="peak_rate"
    )
    start: Duration = Duration("0s")
    stop: Duration | None = None
    workload: AnyWorkload | None = None
    known: Known | None = added_key(None)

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

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        _one_of(self, "ways", "mask")
        return self


class EventSettings(Settings):
    at: Duration
    set: dict[str, Any]


class ScenarioSettings(Settings):
    format: Format = 1
    description: str = ""
    platform: Any
    seed: Annotated[Count, within(0, 2**63 - 1)] = 1
    duration: Annotated[Duration, within(1000, 10**16, "1us or more")] | None = None
    warmup: Duration = Duration("0s")
    sample: Annotated[Duration, within(10_000, 10**16, "10us or more")] | None = None
    skip: bool = True
    one_set_in: Annotated[Count, within(1, 16)] = 16  # at the coarsest
    counters: CounterFaults = Field(default_factory=CounterFaults)
    host: HostOptions = Field(default_factory=HostOptions)
    sanitizer: SanitizerOptions = Field(default_factory=SanitizerOptions)
    policy: Any = "static"
    what_if: tuple[Annotated[WhatIf, any_case(*get_args(WhatIf))], ...] = ()
    ddio: DdioSettings = Field(default_factory=DdioSettings)
    tenants: dict[str, TenantSettings] = Field(default_factory=dict)
    jobs: JobsSettings | None = None
    events: tuple[EventSettings, ...] = ()
    alternatives: tuple[dict[str, Any], ...] = ()  # sets of dotted keys that may be as true
    misfit: str = added_key("")  # where a fitted scenario disagrees with its counters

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
