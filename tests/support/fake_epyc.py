"""A Zen 5 server for the host backend, with io_alloc and assignable counters.

Their files behave as Documentation/filesystems/resctrl.rst of Linux 6.19 says.
"""

import errno
import os

from fake_kernel import MOUNT, FakeKernel

_SWITCH, _MASKS = f"{MOUNT}/info/L3/io_alloc", f"{MOUNT}/info/L3/io_alloc_cbm"
_MONITORING = f"{MOUNT}/info/L3_MON"


class FakeEpyc(FakeKernel):
    def __init__(self, io_masks=None, counters=32):
        super().__init__(cache_ids=(0, 1), ways=16, mba="MiB/s", mba_closids=16)
        self.files["/proc/mounts"] = f"resctrl {MOUNT} resctrl rw 0 0\n"
        self.files["/proc/cpuinfo"] = (
            "vendor_id : AuthenticAMD\ncpu family : 26\nmodel : 2\nmodel name : AMD EPYC 9655\n"
            "flags : cqm rdt_a cat_l3\n\n"
        )
        for cpu in self.cpus:
            self.add(f"/sys/devices/system/cpu/cpu{cpu}", {"topology/physical_package_id": 0})
        self.io_masks, self.free_counters, self.assigned = io_masks, counters, set()

    def read(self, path):
        if path == _MASKS:
            self._require_io_alloc()
            return ";".join(f"{l3}={bits:x}" for l3, bits in self.io_masks.items()) + "\n"
        return {
            _SWITCH: "enabled\n" if self.io_masks else "disabled\n",
            f"{_MONITORING}/mbm_assign_mode": "[mbm_event]\ndefault\n",
            f"{_MONITORING}/available_mbm_cntrs": f"0={self.free_counters};1=32\n",
        }.get(path) or super().read(path)

    def write(self, path, text):
        if path == _SWITCH:
            self.io_masks = dict.fromkeys(self.rdt.domains, 0xFFFF) if int(text) else None
        elif path == _MASKS:
            self._require_io_alloc()
            pairs = (each.split("=") for each in text.split(";"))
            self.io_masks = self.io_masks | {int(l3): int(bits, 16) for l3, bits in pairs}
        elif path.endswith("/mbm_L3_assignments"):
            self.assigned.add((path, text.strip()))
        else:
            super().write(path, text)

    def read_msr(self, cpu, register):
        raise AssertionError("an EPYC has no DDIO register")

    def _require_io_alloc(self):
        if not self.io_masks:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
