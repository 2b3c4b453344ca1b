"""Images and running containers, on a podman service of the test's own."""

import io
import os
import shutil
import subprocess
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest
from host_rig import until, wait_for

from waylab.models import InputError, RunError

docker = pytest.importorskip("docker")
IMAGE = "localhost/waylab-test:latest"

pytestmark = pytest.mark.skipif(
    not os.environ.get("WAYLAB_TEST_CONTAINERS"),
    reason="set WAYLAB_TEST_CONTAINERS=1, as root with podman, runc and a static busybox",
)


@pytest.fixture(scope="module")
def service():
    with TemporaryDirectory() as folder:  # a socket's path must be short
        address, settings = f"unix://{folder}/socket", Path(folder, "containers.conf")
        settings.write_text("[containers]\ndefault_ulimits = []\n")
        places = (f"--{name}={folder}/{name}" for name in ("root", "runroot", "tmpdir"))
        plain = "--storage-driver=vfs", "--cgroup-manager=cgroupfs", "--events-backend=file"
        plain += ("--runtime=runc",)  # crun refuses a mix of cgroup versions
        command = "podman", *places, *plain, "system", "service", "--time=0", address
        with subprocess.Popen(
            command, env=os.environ | {"CONTAINERS_CONF": str(settings)}
        ) as podman:
            try:
                wait_for(Path(folder, "socket").exists)
                client = docker.DockerClient(address)
                client.api.import_image_from_data(busybox_archive(), *IMAGE.split(":"))
                yield address, client
                for container in client.containers.list(all=True):
                    container.remove(force=True)
            finally:
                podman.terminate()
        # Each container's monitor cleans up after it, and would write into the folder as it goes.
        wait_for(lambda: not any(folder in each for each in command_lines()))


def command_lines():
    return (" ".join(each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"]))


def busybox_archive():
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w", dereference=True) as archive:
        archive.add(shutil.which("busybox"), "busybox")
    return data.getvalue()


@pytest.fixture
def client(service, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", service[0])
    return service[1]


def sleeper(text="true"):
    return ["/busybox", "sh", "-c", f"trap exit TERM; {text}; /busybox sleep 999 & wait"]


def test_an_image_is_run_moved_heard_and_removed(bare, client):
    first, second = (core[0] for core in bare.domains[0].cores[:2])
    text = "echo on {cpus}; echo hi >/data/hello; echo completed=5 >>$WAYLAB_REPORT"
    tenant = {"image": IMAGE, "command": sleeper(text), "network": "none", "volumes": [".:/data"]}

    def cpus():
        (container,) = client.containers.list()
        return bare.kernel.affinity(container.attrs["State"]["Pid"])

    def move(seen):
        found.append(cpus())
        return seen.allocation.with_cpus("a", [second])

    found, out = [], bare.folder / "out"
    reported = until(lambda seen: seen.tenants["a"].completed == 5)
    bare.play(bare.scenario({"a": tenant}), reported, move, lambda _: found.append(cpus()), out=out)
    assert found == [{first}, {second}] and not client.containers.list(all=True)
    assert (out / "logs/tenant-1.log").read_text() == f"on {first}\n"
    assert (bare.folder / "hello").read_text() == "hi\n"


def test_an_image_that_fails_says_why(bare, client):
    tenant = {"image": IMAGE, "command": sleeper("echo oops; exit 4"), "network": "none"}
    with pytest.raises(RunError, match="tenant a ended with status 4; it printed:\n  oops"):
        bare.run(bare.scenario({"a": tenant}))
    assert not client.containers.list(all=True)


def test_a_running_container_is_adopted_and_left_as_it_was(bare, client):
    with pytest.raises(InputError, match="no container web is running"):
        bare.run(bare.scenario({"a": {"container": "web"}}))
    container = client.containers.run(
        IMAGE, sleeper(), name="web", network_mode="none", detach=True
    )
    container.reload()
    process, found = container.attrs["State"]["Pid"], []
    before = bare.kernel.affinity(process)
    scenario = bare.scenario({"a": {"container": "web"}})
    bare.play(scenario, lambda _: found.append(bare.kernel.affinity(process)))
    assert found == [{bare.domains[0].cpus[0]}] and bare.kernel.affinity(process) == before
    container.stop()
    container.remove()
