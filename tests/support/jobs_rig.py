"""The real control loop on a machine whose counters are made up, so that hours take no time."""

import json
from dataclasses import replace

import simpy

from waylab.backends.backend import Backend
from waylab.models import Allocation, Need, SocketCounters, TenantCounters
from waylab.models.sample import Sample
from waylab.scenarios import load
from waylab.scenarios.runner import run_on

IDLE = {"kind": "random", "size": "4KiB", "instructions": 100_000}
CRITICAL = {"priority": "critical", "target_ipce": "90%"}


def scenario_of(folder, jobs, cores=4, sockets=2, **keys):
    """`jobs` are listed ones by name, unless they have `pools`."""
    if "pools" not in jobs:
        jobs = {"list": {name: {"workload": IDLE} | job for name, job in jobs.items()}}
    platform = {"preset": "xeon-silver-4314", "cores": cores, "sockets": sockets}
    tree = {"platform": platform, "duration": "60s", "jobs": jobs} | keys
    (folder / "jobs.yaml").write_text(json.dumps(tree))
    return load(folder / "jobs.yaml")


def rows_of(summary):
    return {row["name"]: row for row in summary["jobs"]["rows"]}


def knee_at(ways):
    """The IPCE of a job that runs well only in so many ways of its own."""

    def ipce(name, allocation, seconds):
        return (
            0.95
            if allocation.group_of(name).name == name and allocation.ways(name) >= ways
            else 0.2
        )

    return ipce


class Pretend(Backend):
    """`ipce(name, allocation, seconds)` gives the counters. `history` has what was applied."""

    offers = frozenset(Need)

    def __init__(self, scenario, ipce):
        self.limits, self._ipce = scenario.timeline.limits, ipce
        self._allocation = Allocation.declared(self.limits)
        self._now_ns = self._elapsed_ns = 0
        self.history = {}

    def at(self, seconds):
        return self.history[max(each for each in self.history if each <= seconds)]

    def describe(self):
        return {"backend": "pretend"}

    def environment(self):
        return simpy.Environment()

    def advance(self, until_ns, progress, until_traces_end):
        self._elapsed_ns, self._now_ns = until_ns - self._now_ns, until_ns
        return until_ns

    awaits_traces = False

    def sample(self):
        def counters(name, cycles):
            stalls = cycles * (1 - self._ipce(name, self._allocation, self._now_ns / 1e9))
            return TenantCounters(
                elapsed_ns=elapsed_ns, cycles=cycles, stall_cycles=stalls, miss_stall_cycles=stalls
            )

        elapsed_ns, cpus = self._elapsed_ns, self._allocation.cpus
        return Sample(
            elapsed_ns=elapsed_ns,
            tenants={name: counters(name, len(cpus[name]) * elapsed_ns) for name in cpus},
            sockets=(SocketCounters(elapsed_ns=elapsed_ns),) * self.limits.sockets,
        )

    def allocation(self):
        return self._allocation

    def apply(self, allocation, sanitize):
        self._allocation = self.history[self._now_ns / 1e9] = replace(allocation, why="")

    def arrive(self, plan): ...
    def change(self, plan): ...
    def leave(self, plan): ...
    def close(self): ...


def pretend(scenario, policy, ipce=knee_at(3)):  # noqa: B008
    """The summary and the machine."""
    scenario = scenario.with_policy(policy)
    machine = Pretend(scenario, ipce)
    return run_on(machine, scenario, scenario.policy.build()), machine
