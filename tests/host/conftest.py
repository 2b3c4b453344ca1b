import sys

import pytest

collect_ignore_glob = [] if sys.platform == "linux" else ["test_*.py"]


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


@pytest.fixture(params=["fake", "real"])
def rig(request):
    return request.getfixturevalue(request.param)
