"""Checks of a workload that take the rest of the scenario, or its files."""

from collections.abc import Mapping

from ...models import InputError, Limits
from ...models.errors import suggest
from ...models.validator import mask_problem
from ...traces.workload import Device, Workload
from ..schema.document import Document, KeyPath
from ..schema.keys import ScenarioSettings, WhatIf
from .placement import Placement, Tenants

_WHAT_IF_BY_MODE: dict[str | None, WhatIf] = {"off": "ddio-off", "headers": "header-ddio"}


class WorkloadChecker:
    def __init__(
        self,
        document: Document,
        settings: ScenarioSettings,
        placements: Mapping[str, Placement],
        limits: Limits,
    ) -> None:
        self._document = document
        self._what_ifs = settings.what_if
        self._placements = placements
        self._limits = limits
        self._switches = [n for n, t in settings.tenants.items() if t.is_switch]
        self._read: set[Workload] = set()

    def check(self, name: str, tenants: Tenants) -> None:
        workload, path = tenants[name].workload, ("tenants", name, "workload")
        if tenants[name].is_switch != (name in self._switches):
            raise self._document.error((*path, "kind"), "a switch must be one for the whole run")
        if workload and workload not in self._read:
            self._read.add(workload)
            try:
                workload.check_files()
            except InputError as error:
                raise self._document.error((*path, "file"), str(error)) from None
        if workload:
            try:
                workload.check_size(len(self._placements[name].cpus))
            except InputError as error:
                raise self._document.error(path, str(error)) from None
        if workload and tenants[name].colours and any(m.physical for m in workload.mappings(1)):
            reason = "a trace of physical addresses already has its colours"
            raise self._document.error(("tenants", name, "colours"), reason)
        if workload and workload.device:
            self._check_device(workload.device, path)
        via = workload.switch if workload else None
        if via is not None and (problem := self._switch_problem(name, via, tenants)):
            raise self._document.error((*path, "via"), problem, via)

    def check_ddio(self, mode: str | None, path: KeyPath) -> None:
        if mode in _WHAT_IF_BY_MODE:
            self._require(_WHAT_IF_BY_MODE[mode], (*path, "mode"), mode)

    def _check_device(self, device: Device, path: KeyPath) -> None:
        if device.socket not in (None, *range(self._limits.sockets)):
            allowed = f"allowed: 0 to {self._limits.sockets - 1}"
            raise self._document.error((*path, "device_socket"), allowed, device.socket)
        self.check_ddio(device.ddio_mode, (*path, "ddio"))
        if (mask := device.ddio_mask) is not None:
            self._require("device-ddio-mask", (*path, "ddio", "mask"), mask)
            if problem := mask_problem(mask, self._limits, least_ways=1):
                raise self._document.error((*path, "ddio", "mask"), problem, mask)

    def _require(self, what_if: WhatIf, path: KeyPath, value: object) -> None:
        if what_if not in self._what_ifs:
            problem = f"only the simulator offers this; add `what_if: [{what_if}]`"
            raise self._document.error(path, problem, value)

    def _switch_problem(self, name: str, via: str, tenants: Tenants) -> str | None:
        if not self._switches:
            return "no tenant has a workload of kind switch"
        if via not in self._switches:
            return f"is not a switch; {suggest(via, self._switches)}"
        if (socket := self._placements[via].socket) != self._placements[name].socket:
            return f"is on socket {socket}; a tenant must be on its switch's socket"
        client, switch = tenants[name], tenants[via]
        if switch.start > client.start or (switch.stop and switch.stop < (client.stop or 10**18)):
            return "must start no later than this tenant, and stop no earlier"
        return None
