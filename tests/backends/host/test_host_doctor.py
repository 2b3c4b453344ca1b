"""`doctor`, and the host backend from the command line."""

import subprocess
import sys

import pytest
from fake_kernel import FakeKernel
from host_rig import before_each_change

from waylab.backends.host.calibrate.platform_file import describe_machine
from waylab.backends.host.capabilities import Survey
from waylab.backends.host.doctor import examine
from waylab.models import Need

UNMOUNTED = {"/proc/mounts": ""}


def problems(kernel):
    before_each_change(kernel, lambda *change: pytest.fail(f"it only reads, but did {change}"))
    findings = examine(Survey(kernel))
    return {each.layer: each.detail for each in findings if each.status != "ok"}


def test_a_ready_machine_lacks_nothing():
    kernel = FakeKernel()
    # Another test may be running pqos.
    kernel.files |= {f"/proc/{name}/comm": "sh" for name in kernel.names("/proc")}
    assert problems(kernel).keys() <= {"stressors", "containers", "huge pages"}


@pytest.mark.parametrize(
    ("options", "files", "layer", "remedy"),
    [
        ({}, UNMOUNTED, "resctrl", "mount -t resctrl"),
        ({}, UNMOUNTED | {"/proc/filesystems": ""}, "resctrl", "CONFIG_X86_CPU_RESCTRL"),
        ({"caches": ()}, {}, "way masks", "boot with `rdt=cmt,mbmtotal,mbmlocal,l3cat`"),
        ({"mba": "MiB/s"}, {}, "bandwidth limits", "without mba_MBps"),
        ({}, {"/sys/kernel/security/lockdown": "none [integrity]"}, "a DDIO mask", "Secure Boot"),
        ({}, {"/sys/module/msr/parameters/allow_writes": "off"}, "a DDIO mask", "allow_writes=on"),
        ({"model": 0x8F}, {}, "a DDIO mask", "untried_ddio"),
        ({"model": 0x01}, {}, "DDIO counters", "knows no such events"),
        ({}, {"/proc/1/comm": "pcm-pcie"}, "other tools", "reprograms the counters"),
    ],
)
def test_each_missing_layer_has_its_remedy(options, files, layer, remedy):
    kernel = FakeKernel(**options)
    kernel.files |= files
    assert remedy in problems(kernel)[layer]


@pytest.mark.parametrize(
    ("call", "error", "layer", "remedy"),
    [
        ("read_msr", FileNotFoundError, "a DDIO mask", "modprobe msr"),
        ("open_counter", PermissionError, "core counters", "perf_event_paranoid"),
    ],
)
def test_a_refusal_has_its_remedy(call, error, layer, remedy):
    def refuse(*_):
        raise error

    setattr(kernel := FakeKernel(), call, refuse)
    assert remedy in problems(kernel)[layer]


def test_permission_and_other_owners_are_named_and_only_the_machines_faults_are_saved():
    kernel = FakeKernel(mba="MiB/s", model=0x8F)
    kernel.resctrl.make("COS1")
    assert Need.BANDWIDTH in describe_machine(Survey(kernel)).lacks
    kernel.is_root = False
    lacks = describe_machine(Survey(kernel)).lacks
    assert Need.DDIO_MASK in lacks and Need.MASKS not in lacks
    found = problems(kernel)
    assert "sudo" in found["way masks"] and "others hold COS1" in found["classes"]


def test_the_host_loop_needs_no_heavy_library_and_no_simulator():
    heavy = "{'polars', 'altair', 'scipy', 'docker', 'waylab.sim'} & sys.modules.keys()"
    code = f"import sys, waylab.backends.host.backend, waylab.scenarios; print({heavy})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_machine_is_saved_and_then_run_on_from_the_command_line(bare, waylab, write):
    saved = waylab("doctor", "--save", "lab.yaml", "--json")
    masks = next(each for each in saved.json if each["layer"] == "way masks")
    assert saved.returncode == (masks["status"] != "ok")
    write("s.yaml", "{platform: lab.yaml, duration: 50ms, tenants: {a: {command: touch ran}}}")
    dry = waylab("run", "s.yaml", "--backend", "host", "--dry-run")
    assert "would run touch ran for a" in dry.stderr and "Observed in a dry run" in dry.stdout
    assert dry.returncode == 0 and not (bare.folder / "ran").exists()
