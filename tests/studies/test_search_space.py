"""The search starts from what the machine holds, and tries only what it can be given."""

import pytest

from waylab.backends.recipes.choice import fixed_allocation
from waylab.models import InputError
from waylab.policies.baselines.fixed import Fixed
from waylab.scenarios import load, run
from waylab.studies.search.goals import Objective
from waylab.studies.search.space import Space, WayRange

WORK = {"workload": {"kind": "random", "size": "1MiB"}}


def node(platform, tenants, **keys):
    tenants = {name: WORK | each for name, each in tenants.items()}
    return load({"platform": platform, "duration": "1ms", "tenants": tenants, **keys})


def test_a_limit_on_everything_else_takes_a_class_on_the_other_socket():
    platform = {"preset": "xeon-gold-6140", "sockets": 2, "classes": 3, "classes_with_mba": 3}
    tenants = {"a": {"cpus": 0, "ways": 1}, "b": {"cpus": 1, "ways": 1}, "free": {"cpus": 2}}
    space = Space.of(node(platform, tenants | {"rest": {"everything_else": True, "cpus": 20}}))
    a, b, free, _ = space.declared.shares
    assert space.allows(space.declared)
    assert not space.allows(space.declared._replace(shares=(a, b, free, WayRange(0, 2))))
    assert space.allows(space.declared._replace(shares=(a, a, free, WayRange(0, 2))))


def test_every_candidate_keeps_the_move_that_the_present_policy_makes():
    scenario = node("epyc-7763", {"web": {"cpus": 0}, "db": {"cpus": 4}}, policy="fixed,cpus=db:8")
    space = Space.of(scenario)
    assert space.declared.sockets == (0, 1)
    policy = Fixed(**space.policy(space.shared).parameters)
    assert fixed_allocation(scenario.timeline, policy).cpus["db"] == (8,)


def test_no_lower_limit_is_taken_on_unfairness():
    with pytest.raises(InputError, match="use --at-most unfairness"):
        Objective.parse(node("epyc-7763", {"web": {}}), "throughput", at_least={"fairness": 0.9})


def test_a_policy_may_lift_a_limit_in_bytes_a_second():
    scan = {"workload": {"kind": "sequential", "size": "256MiB"}, "bandwidth": "1GB/s"}
    held, lifted = (run(node("epyc-7763", {"scan": scan}), each) for each in ("static", "shared"))
    assert lifted["memory_bytes_per_second"] > 3 * held["memory_bytes_per_second"]
