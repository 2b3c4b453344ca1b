"""What a policy answers stays in force, reaches the log whole, or is refused with its cause."""

import numpy as np
import pytest
from pytest import approx

from waylab.models import RunError, Sanitize
from waylab.policies import Decision, Policy, WayMask
from waylab.scenarios import run

TABLE = {"kind": "random", "size": "1MiB"}
NODE = {"platform": "xeon-gold-6140", "duration": "50ms"}
PAIR = NODE | {"tenants": {"a": {"ways": 4, "workload": TABLE}, "b": {"workload": TABLE}}}
ROUTER = {"kind": "forwarder", "rate": "10Gbps", "ring": 1024}


def once(answer):
    """It answers at 10 ms."""

    class Once(Policy):
        def step(self, seen):
            return answer(seen) if seen.time_ns == self.interval else None

    return Once(interval="10ms")


def squeezed_and_swapped(seen):
    cpus, squeezed = seen.allocation.cpus, seen.allocation.with_mask("a", WayMask.span(0, 1))
    return squeezed.with_bandwidth("a", 20).with_cpus("a", cpus["b"]).with_cpus("b", cpus["a"])


@pytest.mark.parametrize(
    ("key", "value", "held"),
    [
        ("priority", "critical", (1, 20)),
        ("workload", ROUTER, (1, 20)),
        ("bandwidth", "50%", (1, 50)),
        ("ways", 3, (3, 20)),
    ],
)
def test_an_event_replaces_only_what_it_declares(key, value, held):
    source = PAIR | {"events": [{"at": "25ms", "set": {f"tenants.a.{key}": value}}]}
    tenant = run(source, once(squeezed_and_swapped))["tenants"]["a"]
    assert (tenant["ways"], tenant["bandwidth_percent"]) == held


def test_a_tenant_that_joins_a_group_gets_what_it_holds():
    member = {"group": "both", "ways": 4, "workload": TABLE}
    source = NODE | {"tenants": {"a": member, "b": member | {"start": "25ms"}}}
    summary = run(source, once(lambda seen: seen.allocation.with_ways("a", 2)))
    assert [each["ways"] for each in summary["tenants"].values()] == [2, 2]


@pytest.mark.parametrize("cores", [1, 2])
def test_a_paused_forwarder_drops_what_its_rings_cannot_hold(cores):
    source = NODE | {"tenants": {"a": {"cores": cores, "workload": ROUTER}}}
    tenant = run(source, once(lambda seen: seen.allocation.with_paused("a")))["tenants"]["a"]
    per_ms = 10e6 / (8 * 1520)
    assert tenant["offered"] == approx(50 * per_ms, rel=0.001)
    assert tenant["drops"] == approx(40 * per_ms - cores * 1024, rel=0.001)


def test_a_device_is_seen_by_its_tenants_name():
    offered = []
    source = NODE | {"tenants": {"a": {"workload": ROUTER}}}
    run(source, once(lambda seen: offered.append(seen.devices["a"].offered)))
    assert offered == [approx(10 * 10e6 / (8 * 1520), rel=0.01)]


def test_numbers_may_come_from_numpy_or_from_arithmetic(tmp_path):
    def answer(seen):
        changed = seen.allocation.with_ways("a", np.int64(2)).with_ddio(np.int64(3))
        changed = changed.with_bandwidth("a", 100 / 2).with_cpus("a", np.arange(4, 5))
        return Decision(changed, wake_after=seen.elapsed_ns * 2)

    summary = run(PAIR, once(answer), out=tmp_path / "run")
    tenant = summary["tenants"]["a"]
    assert (tenant["ways"], tenant["bandwidth_percent"], summary["ddio"]["ways"]) == (2, 50, 3)
    assert '"20ms"' in (tmp_path / "run" / "decisions.jsonl").read_text()


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda seen: Decision(state=3), "not text"),
        (lambda seen: seen.allocation.with_bandwidth("a", 100 / 3), "no MBA setting"),
        (lambda seen: seen.allocation.with_ddio(3, socket=1), "no socket 1"),
        (lambda seen: Decision(sanitize=(Sanitize(socket=1),)), "lacks"),
        (lambda seen: Decision(sanitize=(Sanitize(ways=WayMask(1 << 11)),)), "lacks"),
        (lambda seen: Decision(sanitize=(Sanitize(cpus=(999,)),)), "lacks"),
    ],
)
def test_what_cannot_be_done_is_refused(answer, cause):
    with pytest.raises(RunError, match=cause):
        run(PAIR, once(answer))
