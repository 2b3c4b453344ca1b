"""Which cores `calibrate` loads, with instruments that only note where they are asked to run."""

from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import pytest
from fake_epyc import FakeEpyc
from fake_kernel import FakeKernel

from waylab.backends.host.calibrate import calibration
from waylab.backends.host.calibrate.platform_file import describe_machine
from waylab.backends.host.capabilities import Survey


class Noting:
    def __init__(self):
        self.size_bytes, self.loaded = 2**28, set()

    def clock_hz(self):
        return 2e9

    def huge_share(self):
        return 1

    def chase(self, size_bytes):
        return size_bytes

    def latency_ns(self, size_bytes):
        return 2 + 4 * (size_bytes > 2**15) + 20 * (size_bytes > 2**20) + 70 * (size_bytes > 2**24)

    def sweep_bytes_per_second(self, cpu):
        return 1e10

    @contextmanager
    def sweeping(self, cpus, instructions):
        self.loaded |= {*cpus}
        yield SimpleNamespace(bytes_per_second=lambda: len(cpus) * 1e10 / instructions)


@pytest.fixture
def calibrate(monkeypatch):
    def on(kernel, allowed):
        rig = Noting()
        monkeypatch.setattr(calibration, "Instruments", lambda *_: rig)
        monkeypatch.setattr(calibration, "pinned", nullcontext)
        monkeypatch.setattr(calibration, "os", SimpleNamespace(sched_getaffinity=lambda _: allowed))
        found = calibration.calibrate(kernel, 0, lambda share: None)
        return rig, found, calibration.calibrated(describe_machine(Survey(kernel)), found)

    return on


def test_an_epyc_is_loaded_on_every_l3_and_none_of_them_is_another_socket(calibrate):
    kernel = FakeEpyc()
    rig, found, platform = calibrate(kernel, {*kernel.cpus})
    assert all(rig.loaded & {*each.cpus} for each in Survey(kernel).topology.domains)
    assert found.other_socket_ns is None
    assert "memory.loaded_latency" in platform.basis.measured


def test_what_a_few_cores_draw_is_not_saved_as_the_peak(calibrate):
    _, found, platform = calibrate(FakeKernel(cache_ids=(0,), cores=18, threads=1), {0, 1})
    assert "memory.loaded_latency" not in platform.basis.measured
    assert any("only 2 of the socket's 18 cores" in each for each in found.warnings)


def test_what_a_throttle_allows_is_not_saved_as_memorys_timing(calibrate):
    kernel = FakeKernel()
    with (resctrl := Survey(kernel).resctrl).locked():
        resctrl.set_schemata("", {"MB": {0: 10}})
    _, found, platform = calibrate(kernel, {*kernel.cpus})
    assert "llc.latency" in platform.basis.measured
    assert not {"memory.loaded_latency", "core.reads_in_flight"} & {
        *platform.basis.measured,
        *platform.basis.inferred,
    }
    assert any("throttles this process" in each for each in found.warnings)
