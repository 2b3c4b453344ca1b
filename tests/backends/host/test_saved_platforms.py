"""What `doctor --save` writes of machines that are not the usual one."""

import pytest
from fake_epyc import FakeEpyc
from fake_kernel import MOUNT, FakeKernel

from waylab.backends.host.calibrate.platform_file import describe_machine
from waylab.backends.host.capabilities import Survey
from waylab.models import InputError, Need, WayMask
from waylab.models.parsing.cpu_list import parse_cpus
from waylab.scenarios import load, run


def saved(kernel):
    return describe_machine(Survey(kernel))


@pytest.mark.parametrize("nodes", [("0-3", "4-7"), ("0-1,4-5", "2-3,6-7"), ("0,3", "1-2,4-7")])
def test_each_cpu_is_on_its_own_node(nodes):
    kernel = FakeKernel(cache_ids=(0,), cores=8, threads=1)
    for number, cpus in enumerate(nodes):
        kernel.add(f"/sys/devices/system/node/node{number}", {"cpulist": cpus})
    for cpu in range(8):
        kernel.add(f"/sys/devices/system/cpu/cpu{cpu}/cache/index2", {"size": "11264K"})
    limits = saved(kernel).limits()
    found = [[cpu for cpu in range(8) if limits.node_of([cpu]) == node] for node in range(2)]
    assert found == list(map(parse_cpus, nodes))


def test_an_io_mask_is_saved_though_it_cannot_be_written():
    kernel = FakeKernel()
    kernel.msrs = [0x7F0, 0x7F0]
    kernel.files["/sys/kernel/security/lockdown"] = "none [integrity] confidentiality\n"
    assert saved(kernel).limits().default_ddio == WayMask(0x7F0)
    assert saved(FakeEpyc(io_masks={0: 0xFF00, 1: 0xFF00})).limits().default_ddio.ways == 8
    assert not saved(FakeEpyc(io_masks={0: 0, 1: 0xFF})).limits().default_ddio


def test_the_simulator_shares_a_cache_by_the_saved_nodes():
    llc = {"slices": 2, "nodes": 2, "node_starts": [0, 3]}
    platform = {"preset": "xeon-gold-6140", "cores": 8, "llc": llc, "l2": {"size": "64KiB"}}
    table = {"kind": "random", "size": "1280KiB"}

    def miss_ratio(*cpus):
        tenants = {f"t{cpu}": {"cpus": cpu, "workload": table} for cpu in cpus}
        tree = {"platform": platform, "warmup": "10ms", "duration": "20ms", "tenants": tenants}
        return run(tree)["tenants"]["t3"]["llc_miss_ratio"]

    assert miss_ratio(0, 3) < 0.15 < 0.35 < miss_ratio(3, 4)
    llc["node_starts"] = [5]
    with pytest.raises(InputError, match="node_starts needs each L3's first CPU"):
        miss_ratio(0, 3)


def test_what_resctrl_says_of_masks_and_throttles_is_saved(monkeypatch):
    kernel, read = FakeKernel(), FakeKernel.read
    info = {"L3/min_cbm_bits": "2", "L3/sparse_masks": "1", "MB/thread_throttle_mode": "per-thread"}
    monkeypatch.setattr(
        kernel,
        "read",
        lambda path: info.get(path.removeprefix(f"{MOUNT}/info/")) or read(kernel, path),
    )
    platform = saved(kernel)
    assert platform.llc.sparse_masks and platform.memory.mba_per_thread
    tree = {"platform": platform.model_dump(mode="json", exclude_none=True), "duration": "1s"}
    with pytest.raises(InputError, match="allowed: 2 to"):
        load(tree | {"tenants": {"a": {"ways": 1, "command": "true"}}})


def test_a_user_saves_what_the_machine_lacks_as_root_does():
    kernel = FakeKernel(caches=())
    as_root = saved(kernel).lacks[Need.MASKS]
    kernel.is_root = False
    assert saved(kernel).lacks[Need.MASKS] == as_root
