import re
import sys
from pathlib import Path

import pytest

_RDT = "/sys/fs/resctrl/info", "/dev/cpu/0/msr"
collect_ignore_glob = [] if sys.platform == "linux" else ["test_*.py"]


def pytest_configure(config):
    config.addinivalue_line("markers", "resctrl: runs on the real resctrl, on request")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "real" in item.fixturenames or re.search(r"\[real\b", item.name):
            item.add_marker("resctrl")


@pytest.fixture(autouse=True)
def own_journal(tmp_path, monkeypatch):
    monkeypatch.setenv("WAYLAB_STATE", str(tmp_path / "state"))


@pytest.fixture
def rig_on(tmp_path):
    """Makes a rig on a kernel, or on a fake one with these options."""
    from fake_kernel import FakeKernel
    from host_rig import Rig

    rigs = []

    def make(kernel=None, **options):
        rigs.append(Rig(kernel or FakeKernel(**options), tmp_path))
        return rigs[-1]

    yield make
    for rig in rigs:
        rig.close()


@pytest.fixture
def fake(rig_on):
    return rig_on()


@pytest.fixture
def real(rig_on, tmp_path):
    from host_rig import ON_REQUEST, RealKernel

    if not ON_REQUEST:
        pytest.skip("set WAYLAB_TEST_HOST=1, as root on a machine with resctrl")
    return rig_on(RealKernel(tmp_path))


@pytest.fixture
def bare(rig_on):
    """This machine as it is, provided that it has no RDT to disturb."""
    from host_rig import ON_REQUEST

    from waylab.backends.host.linux.kernel import Kernel

    if not ON_REQUEST and any(map(Path.exists, map(Path, _RDT))):
        pytest.skip("it would change this machine's RDT; set WAYLAB_TEST_HOST=1 to let it")
    return rig_on(Kernel())


@pytest.fixture(params=["fake", "real"])
def rig(request):
    return request.getfixturevalue(request.param)
