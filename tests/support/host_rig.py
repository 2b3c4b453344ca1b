"""Running scenarios on a kernel, fake or real, and looking at what they did to it."""

import json
import os
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import mkdtemp

import pytest

from waylab import scenarios
from waylab.backends.host.backend import Host
from waylab.backends.host.calibrate.platform_file import describe_machine
from waylab.backends.host.capabilities import Survey
from waylab.backends.host.linux.kernel import Kernel
from waylab.backends.host.linux.processes import ProcessTable, status_of, threads_of
from waylab.backends.host.linux.resctrl import Resctrl
from waylab.models import WayMask
from waylab.policies import Policy
from waylab.runs.folder import RunFolder
from waylab.scenarios.runner import run_on

ON_REQUEST = bool(os.environ.get("WAYLAB_TEST_HOST"))
CHANGES = "write", "make_folder", "remove_folder", "rename", "write_msr", "set_affinity", "signal"
_SOURCES = {"command", "image", "pids", "cgroup", "container", "everything_else", "workload"}
_NOT_YET = object()
_PATIENCE_SECONDS = 120
_THREADS = (
    "import sys, _thread, time\n"
    "for line in sys.stdin: _thread.start_new_thread(time.sleep, (999,)); print(flush=True)"
)


class RealKernel(Kernel):
    """Real in all but DDIO's register, which is a file, since a guest's does nothing."""

    def __init__(self, folder):
        self._folder = folder
        self._default = Resctrl(self).features("intel").io_ways.bits

    def read_msr(self, cpu, register):
        return int(self.read_if_there(f"{self._folder}/msr{cpu}") or self._default)

    def write_msr(self, cpu, register, value):
        (self._folder / f"msr{cpu}").write_text(str(value))

    def may_write(self, path):
        return path.endswith("/msr") or super().may_write(path)


class Script(Policy):
    """Calls each function in turn with what it sees, and answers what that returns."""

    def __init__(self, *steps):
        super().__init__(interval="20ms")
        self.steps, self.seen = list(steps), []

    def step(self, seen):
        self.seen.append(seen)
        if not self.steps:
            raise KeyboardInterrupt("the script is over")
        if (answer := self.steps[0](seen)) is _NOT_YET:
            return None
        del self.steps[0]
        return answer


def until(condition):
    """A step that is repeated until `condition(seen)` holds."""

    def step(seen):
        assert seen.time_ns < _PATIENCE_SECONDS * 1e9, "it never came true"
        return None if condition(seen) else _NOT_YET

    return step


def wait_for(condition):
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def before_each_change(kernel, call):
    """Calls `call(name, *arguments)` ahead of whatever changes the machine. Returns the undoing."""
    for name in CHANGES:

        def watched(*arguments, name=name, act=getattr(kernel, name)):  # noqa: B008
            call(name, *arguments)
            return act(*arguments)

        setattr(kernel, name, watched)
    return lambda: [delattr(kernel, name) for name in CHANGES]


class Rig:
    def __init__(self, kernel, folder):
        self.kernel, self.folder = kernel, folder
        self.resctrl, self.survey = Resctrl(kernel), Survey(kernel)
        self.domains = self.survey.topology.domains
        self._processes, self._groups = [], []

    def process(self, threads=1):
        """Somebody else's. With several threads, `more_threads` can add others."""
        command = [sys.executable, "-SIc", _THREADS] if threads > 1 else ["sleep", "999"]
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )
        self._processes.append(process)
        self.more_threads(process, threads - 1)
        for thread in self.threads(process):
            self.kernel.affinity(thread)  # the fake learns of them now
        return process

    def more_threads(self, process, count):
        for _ in range(count):
            process.stdin.write(b"\n")
            process.stdout.readline()

    def threads(self, process):
        return sorted(threads_of(self.kernel, [process.pid]))

    def children_running(self, text):
        """The threads of those that have it in their command line."""
        (table := ProcessTable(self.kernel)).refresh()
        read, family = self.kernel.read_if_there, table.family([os.getpid()]) - {os.getpid()}
        return threads_of(
            self.kernel, (p for p in family if text in (read(f"/proc/{p}/cmdline") or ""))
        )

    def foreign_group(self, name, *threads):
        with self.resctrl.locked():
            self.resctrl.make(name)
            self._groups.append(name)
            for thread in threads:
                self.resctrl.move(thread, name)

    def scenario(self, tenants, **keys):
        """A tenant that names nothing to run adopts a new process. One that is adopted gets a
        core, unless it says `cores: None`."""
        for tenant in tenants.values():
            if not _SOURCES & tenant.keys():
                tenant["pids"] = [self.process().pid]
            if {"pids", "cgroup", "container"} & tenant.keys() and "cpus" not in tenant:
                tenant.setdefault("cores", 1)
        platform = describe_machine(self.survey).model_dump(mode="json", exclude_none=True)
        tree = {"platform": platform, "duration": "1h", "sample": "20ms", "tenants": tenants} | keys
        (self.folder / "scenario.yaml").write_text(json.dumps(tree))
        return scenarios.load(self.folder / "scenario.yaml")

    def run(self, scenario, policy=None, out=None, **options):
        policy = policy or scenario.policy.build()
        with closing(Host(scenario.timeline, out, self.kernel, **options)) as host:
            host.check_policy(policy)
            return run_on(host, scenario, policy, out and RunFolder(out, {}))

    def play(self, scenario, *steps, **options):
        """Runs until the steps are used up, however slow the machine is. Returns the policy."""
        script = Script(*steps)
        with pytest.raises(KeyboardInterrupt, match="script is over"):
            self.run(scenario, script, **options)
        return script

    def run_until(self, scenario, condition, **options):
        """Gives the summary of a run that is cut short once `condition(seen)` holds."""
        out = Path(mkdtemp(dir=self.folder))
        with pytest.raises(KeyboardInterrupt, match="script is over"):
            self.run(scenario, Script(until(condition)), out, **options)
        return json.loads((out / "summary.json").read_text()) | {"folder": out}

    def class_of(self, thread):
        return self.resctrl.groups_by_thread().get(thread, "").partition("mon_groups")[0].strip("/")

    def mask_of(self, thread, socket=0):
        """As the hardware would have it. Under CDP, code and data must agree."""
        schemata, cache_id = self.resctrl.schemata(self.class_of(thread)), self._cache_id(socket)
        (bits,) = {masks[cache_id] for name, masks in schemata.items() if name.startswith("L3")}
        return WayMask(bits)

    def bandwidth_of(self, thread, socket=0):
        return self.resctrl.schemata(self.class_of(thread))["MB"][self._cache_id(socket)]

    def state(self):
        """All that a run may change, and must put back."""
        homes = self.resctrl.groups_by_thread()
        threads = [thread for process in self._processes for thread in self.threads(process)]
        return {
            "groups": self.resctrl.groups(),
            "schemata": [self.resctrl.schemata(g) for g in ("", *self.resctrl.control_groups())],
            "ddio": [self.kernel.read_msr(domain.cpus[0], 0xC8B) for domain in self.domains],
            "threads": {t: (homes.get(t), self.kernel.affinity(t)) for t in threads},
            "stopped": [thread for thread in threads if self.is_stopped(thread)],
            "own CPUs": self.kernel.affinity(0),
            "files": {file.name: file.stat().st_size for file in self._state_files()},
        }

    def is_stopped(self, thread):
        status = status_of(self.kernel, thread)
        return bool(status) and status.state == "T"

    def close(self):
        while self._processes:
            with self._processes.pop() as process:
                process.kill()
        while self._groups:
            with self.resctrl.locked():
                self.resctrl.remove(self._groups.pop())

    def _cache_id(self, socket):
        return self.domains[socket].cache_id

    def _state_files(self):
        files = self.kernel.state_folder().glob("*")
        return [file for file in files if file.is_dir() or file.stat().st_size]
