"""Jobs and probes on the host backend."""

import shutil

import pytest

from waylab.backends.host.linux.processes import status_of
from waylab.models import InputError
from waylab.policies.probes.probe_sensitivity import ProbeSensitivity
from waylab.policies.scheduling.dynamic_priority import DynamicPriority


def run_watching(rig, scenario, policy, watch):
    """Until `watch(seen)` is true, however slow the machine is."""

    def step(seen, own_step=policy.step):
        assert seen.time_ns < 120e9, "it never came true"
        if watch(seen):
            raise KeyboardInterrupt
        return own_step(seen)

    policy.step = step
    with pytest.raises(KeyboardInterrupt):
        rig.run(scenario, policy)


def noting_its_process(name, **job):
    return {"command": ["sh", "-c", f"echo $$ >{name}; exec sleep 999"], **job}


def process_of(rig, name):
    return int(rig.kernel.read_if_there(f"{rig.folder}/{name}") or 0)


def test_a_job_is_started_probed_and_confined_and_all_is_put_back(fake):
    jobs = {
        "p": noting_its_process("p", priority="critical", target_ipce="90%"),
        "b": noting_its_process("b", cores=4),
        "c": noting_its_process("c", cores=2),
    }
    policy = DynamicPriority(interval="20ms", warmup="20ms", time="120ms", cooldown="0s")
    before, widths = fake.state(), []

    def watch(seen):
        p, b, c = (process_of(fake, name) for name in jobs)
        if not (p and b and c and policy.results()["probes"]) or policy._queues[0].probes:
            return False
        for name, process in zip(jobs, (p, b, c), strict=True):
            assert fake.kernel.affinity(process) == {*seen.allocation.cpus[name]}
        widths.extend((fake.mask_of(p).ways, fake.mask_of(c).ways, fake.mask_of(b, 1).ways))
        assert fake.bandwidth_of(p) == 20
        return True

    run_watching(fake, fake.scenario({}, jobs={"list": jobs}), policy, watch)
    assert widths == [4, 7, 11]  # the fake counts nothing, so no trial passes
    assert not any(status_of(fake.kernel, process_of(fake, name)) for name in jobs)
    assert fake.state() == before


def test_a_job_ends_when_its_time_is_up_or_its_command_exits(fake):
    jobs = {
        "timed": {"command": ["sleep", "998"], "cores": 4, "length": "60ms"},
        "brief": {"command": ["true"], "cores": 4},
        "third": noting_its_process("third", cores=4),
        "fourth": noting_its_process("fourth", cores=4),
    }
    before = fake.state()

    def both_run(seen):
        return all(process_of(fake, name) for name in ("third", "fourth"))

    summary = fake.run_until(fake.scenario({}, jobs={"list": jobs}), both_run)
    timed, brief, third, fourth = summary["jobs"]["rows"]
    ends = sorted((timed["end_seconds"], brief["end_seconds"]))
    assert (
        timed["end_seconds"] == 0.06 and [third["queue_seconds"], fourth["queue_seconds"]] == ends
    )
    assert not summary["warnings"] and not fake.children_running("998") and fake.state() == before


def test_a_job_follows_its_move_to_the_other_socket(fake):
    jobs = {"a": noting_its_process("a"), "b": noting_its_process("b"), "wide": {"cores": 4}}
    jobs["wide"]["command"] = ["sleep", "999"]

    def watch(seen):
        if done := "wide" in seen.tenants and process_of(fake, "a") and process_of(fake, "b"):
            cpus = {cpu for name in "ab" for cpu in fake.kernel.affinity(process_of(fake, name))}
            assert cpus <= {*fake.domains[1].cpus} and len(cpus) == 2
        for name in seen.tenants:  # only a job that has been measured is moved
            object.__setattr__(seen.tenants[name], "miss_stall_cycles", 1)
        return done

    policy = DynamicPriority(interval="20ms", rebalance_every="100ms")
    run_watching(fake, fake.scenario({}, jobs={"list": jobs}), policy, watch)
    assert policy.results()["moves"] == 1


def test_a_job_whose_program_is_missing_is_refused_before_the_run(fake):
    jobs = {"list": {"late": {"command": "./absent", "start": "50min"}}}
    with pytest.raises(InputError, match="late: there is no program"):
        fake.run(fake.scenario({}, jobs=jobs))


@pytest.mark.skipif(not shutil.which("stress-ng"), reason="stress-ng is not installed")
def test_the_sensitivity_probe_runs_every_stressor_and_restores(fake):
    scenario = fake.scenario({"a": {}, "b": {"ways": 3}})
    before, policy = (
        fake.state(),
        ProbeSensitivity(ways=4, warmup="0s", time="240ms", cooldown="1ms"),
    )
    policy.interval = policy.cooldown
    run_watching(fake, scenario, policy, lambda _: policy.results().get("finished"))
    assert all(policy.results()["sensitivities"].values())
    assert not fake.children_running("stress-ng") and fake.state() == before
