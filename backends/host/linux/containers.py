"""Containers, through the Docker SDK. podman serves the same API."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ....models import InputError, RunError
from ....models.output import open_log
from .cgroups import cgroup_of
from .kernel import Kernel

if TYPE_CHECKING:
    from docker import DockerClient
    from docker.models.containers import Container

_GRACE_SECONDS = 5


def service_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.startswith("DOCKER_")}


@contextmanager
def docker_client(service: dict[str, str]) -> Iterator["DockerClient"]:
    try:
        import docker
    except ImportError:
        raise InputError("containers need the Docker SDK: pip install docker") from None
    try:
        # An empty environment would stand for this process's.
        with closing(docker.from_env(environment={"DOCKER_HOST": ""} | service)) as client:
            yield client
    except docker.errors.DockerException as error:
        raise RunError(f"the container service failed: {error}") from None


def cgroups_of(
    kernel: Kernel, process: int, container_id: str, controller: str | None = None
) -> tuple[str, ...]:
    """Only the container's own: without cgroups, it is in the whole service's."""
    return tuple(each for each in cgroup_of(kernel, process, controller) if container_id in each)


def save_output(name: str, service: dict[str, str], log: Path) -> None:
    """Stops it first, to hear its last words."""
    with open_log(log) as file, _stopped(name, service) as container:
        if container:
            file.write(container.logs())


def remove_container(name: str, service: dict[str, str]) -> None:
    with _stopped(name, service) as container:
        if container:
            container.remove(force=True, v=True)


@contextmanager
def _stopped(name: str, service: dict[str, str]) -> Iterator["Container | None"]:
    with docker_client(service) as client:
        from docker.errors import NotFound

        try:
            container = client.containers.get(name)
        except NotFound:
            container = None
        if container and container.status == "running":
            container.stop(timeout=_GRACE_SECONDS)
        yield container
