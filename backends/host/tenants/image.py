"""A tenant that is a container image."""

import secrets
from contextlib import suppress

from ....models import InputError
from ....models.parsing.cpu_list import format_cpus
from ..linux.cgroups import cgroup_processes
from ..linux.containers import cgroups_of, docker_client, save_output, service_variables
from ..linux.dry_run import announce
from ..linux.processes import KernelTask, is_alive, status_of
from ..linux.resctrl import PREFIX
from ..restore.undo import Container
from .lifecycle import HostProgram

_REPORT_FILE = "/run/waylab-report"


class Image(HostProgram):
    _container: Container | None = None
    _first: KernelTask | None = None  # the container's first process
    _cpusets: tuple[str, ...] = ()

    def prepare(self) -> None:
        """Pulling takes minutes, so it is done before the run."""
        with docker_client(service_variables()) as client:
            from docker.errors import APIError, ImageNotFound

            try:
                client.images.get(self.launch.image or "")
            except ImageNotFound:
                if self.context.kernel.dry:
                    announce(f"pull {self.launch.image}")
                    return
                try:
                    client.images.pull(self.launch.image or "")
                except APIError as error:
                    problem = f"image {self.launch.image} cannot be pulled: {error.explanation}"
                    raise InputError(f"tenant {self.tenant}: {problem}") from None

    def processes(self) -> set[int]:
        if self.cgroups:
            return set(cgroup_processes(self.context.kernel, self.cgroups))
        return self.context.table.family([self._first.id]) if self._first else set()

    def pin(self, cpus: tuple[int, ...]) -> None:
        """Its cpuset overrules affinity. It goes with the container, so it needs no undoing."""
        for folder in self._cpusets if cpus and cpus != self.cpus else ():
            with suppress(FileNotFoundError):
                self.context.kernel.write(f"{folder}/cpuset.cpus", f"{format_cpus(cpus)}\n")
        super().pin(cpus)

    def _start(self) -> None:
        launch, kernel = self.launch, self.context.kernel
        self._container = Container(PREFIX + secrets.token_hex(6), service_variables())
        self._record(self._container)
        with docker_client(self._container.service) as client:
            container = client.containers.create(
                launch.image or "",
                list(self._filled(launch.command)) if launch.command else None,
                name=self._container.name,
                cpuset_cpus=format_cpus(self.cpus),
                environment=self._variables() | {"WAYLAB_REPORT": _REPORT_FILE},
                volumes=[
                    *(self._volume(each) for each in launch.volumes or ()),
                    f"{self._report_file}:{_REPORT_FILE}",
                ],
                ports=dict(launch.ports or {}),
                network_mode=launch.network,
            )
            container.start()
            container.reload()
            process = container.attrs["State"]["Pid"]
        status = status_of(kernel, process) if process else None
        self._first = status.task if status else None
        self.cgroups = cgroups_of(kernel, process, container.id or "")
        self._cpusets = cgroups_of(kernel, process, container.id or "", "cpuset")
        self.context.table.refresh()
        self.follow()

    def _volume(self, written: str) -> str:
        """One that starts with a dot is a path, as with docker, and here from the scenario."""
        return f"{self.launch.directory}/{written}" if written.startswith(".") else written

    def _exit_status(self) -> int | None:
        if self._container is None:
            return 0
        if self._first and is_alive(self.context.kernel, self._first):
            return None
        with docker_client(self._container.service) as client:
            return int(client.containers.get(self._container.name).wait()["StatusCode"])

    def _stop(self) -> None:
        if container := self._container:
            self._container, self._first, self.cgroups = None, None, ()
            save_output(container.name, container.service, self.log)
            self.context.journal.undo([container])
