import errno
from math import isnan
from pathlib import Path

import pytest
from fake_kernel import FakeKernel

from waylab.backends.host.linux.kernel import Kernel
from waylab.backends.host.linux.resctrl import Resctrl, format_schemata, parse_schemata
from waylab.models import WayMask


class Mounted(Kernel):
    def __init__(self, folder, options):
        self.mounts = f"resctrl {folder} resctrl {options} 0 0\n"

    def read(self, path):
        return self.mounts if path == "/proc/mounts" else super().read(path)


@pytest.mark.parametrize(
    ("tree", "resources", "ways", "classes", "unit", "monitors"),
    [
        ("full", ("L3",), 0xFFFFF, 8, "%", 192),
        ("l2", (), None, 4, None, 0),
        ("l2cdp", ("L3",), 0xFFF, 4, None, 0),
        ("l2l3mb", ("L3",), 0xFFFFF, 8, "%", 512),
        ("nol3.mbps", (), None, 8, "MiB/s", 160),
        ("nomb.cdp", ("L3CODE", "L3DATA"), 0xFFFFF, 8, None, 176),
    ],
)
def test_other_machines_trees(shared_data, tree, resources, ways, classes, unit, monitors):
    folder = shared_data / "resctrl" / "goresctrl" / f"resctrl.{tree}"
    resctrl = Resctrl(Mounted(folder, "rw,mba_MBps" if "mbps" in tree else "rw"))
    found = resctrl.features("intel")
    assert (found.mask_resources, found.all_ways) == (resources, ways and WayMask(ways))
    assert (found.classes, found.bandwidth_unit, found.monitors) == (classes, unit, monitors)
    schemata = resctrl.schemata("")
    assert len(schemata) == len(Path(folder, "schemata").read_text().strip().splitlines())
    assert parse_schemata(format_schemata(schemata)) == schemata
    if tree == "full":
        assert resctrl.control_groups() == ["Guaranteed", "non_goresctrl.Group"]
        file = folder / "mon_data/mon_L3_02/llc_occupancy"
        assert resctrl.count("", 2, "llc_occupancy") == int(file.read_text())


def test_schemata_are_numbers_by_cache_id():
    assert parse_schemata("  MB:0=  100;16= 20\n  L3:0=00f;16=7ff;\n") == {
        "MB": {0: 100, 16: 20},
        "L3": {0: 0xF, 16: 0x7FF},
    }
    assert format_schemata({"L3": {16: 0x30}, "MB": {}}) == "L3:16=30\n"


def test_amds_bandwidth_is_no_percentage():
    assert not Resctrl(FakeKernel()).features("amd").takes_percent


@pytest.mark.parametrize("word", ["Unavailable", "Error", "Unassigned"])
def test_a_word_is_a_missing_count(word):
    kernel = FakeKernel()
    kernel.resctrl.groups.counts["", 0, "llc_occupancy"] = word
    assert isnan(Resctrl(kernel).count("", 0, "llc_occupancy"))


def test_a_failure_carries_the_kernels_words(rig):
    rig.foreign_group("theirs")
    with rig.resctrl.locked(), pytest.raises(OSError, match="non-consecutive") as failure:
        resource = rig.survey.features.mask_resources[0]
        rig.resctrl.set_schemata("theirs", {resource: {rig.domains[0].cache_id: 5}})
    assert failure.value.errno == errno.EINVAL


def test_a_monitoring_id_in_limbo_is_waited_for(monkeypatch):
    kernel, busy = FakeKernel(real_time=False), [OSError(errno.EBUSY, "busy")] * 3
    make = kernel.make_folder

    def make_once_drained(path):
        if busy:
            raise busy.pop()
        make(path)

    monkeypatch.setattr(kernel, "make_folder", make_once_drained)
    resctrl = Resctrl(kernel)
    with resctrl.locked():
        resctrl.make("late")
    assert resctrl.control_groups() == ["late"]


def test_the_lock_is_waited_for_but_not_for_ever(tmp_path):
    waiter = FakeKernel(real_time=False)
    with Kernel().locked(str(tmp_path), exclusive=False):
        with Kernel.locked(waiter, str(tmp_path), exclusive=False):
            assert waiter.now_ns() == 0
        with pytest.raises(OSError, match="10 s"), Kernel.locked(waiter, str(tmp_path), True):
            pass
