"""Each branch of SDCP's two controllers, on a bench."""

import pytest
from services_rig import SERVICE, bench_for, held, serving, until

from waylab.models import InputError, Tenant, WayMask
from waylab.policies.latency.sdcp import LONG_TERM, SHORT_TERM, Sdcp
from waylab.policies.testing import Coverage

QUIET = serving(load=0.2, slack=0.8)


def sdcp(batch=None, coverage=None, **parameters):
    tenants = {"service": SERVICE | {"secure": True}, **(batch or {"batch": {}})}
    return bench_for(Sdcp(**parameters), tenants, coverage=coverage)


def grown(coverage=None):
    bench = sdcp(coverage=coverage)
    for _ in range(3):
        until(bench, "lend way", QUIET)
    return bench


def starts_alone_then_enables_and_lends_in_turn(coverage):
    bench = sdcp(coverage=coverage)
    assert (held(bench, "service"), held(bench, "batch")) == ((16, 20), (0, 0))
    until(bench, "enable", QUIET)
    assert (bench.time_ns, held(bench, "batch")) == (15e9, (1, 2))
    until(bench, "allow growth", QUIET)
    assert bench.decisions[-1].transitions == ("allow growth", "lend core")
    assert bench.step(QUIET).transitions == ("lend way",)
    assert held(bench, "batch") == (2, 3)
    assert bench.allocation.mask("service") == WayMask.span(0, 17)


def a_missed_target_takes_everything_back(coverage):
    bench = grown(coverage)
    until(bench, "disable", serving(load=0.2, slack=-0.1))
    assert (held(bench, "service"), held(bench, "batch")) == ((16, 20), (0, 0))


def thin_slack_takes_back_one_core_and_one_way(coverage):
    bench = sdcp(coverage=coverage)
    until(bench, "lend way", QUIET)
    until(bench, "protect", serving(load=0.2, slack=0.3))
    assert (held(bench, "batch"), bench.state) == ((1, 2), "holding")


def batch_waits_while_nothing_can_be_spared(coverage):
    bench = bench_for(Sdcp(), {"service": SERVICE, "batch": {}}, cores=8, coverage=coverage)
    until(bench, "wait", serving(load=0.79, slack=0.8))
    assert held(bench, "batch") == (0, 0)


def memory_traffic_takes_back_one_core_and_one_way(coverage):
    bench = grown(coverage)
    cores, ways = held(bench, "batch")
    assert "bandwidth" in bench.step(QUIET, memory={"memory_bytes": 28e9}).transitions
    assert held(bench, "batch") == (cores - 1, ways - 1)


def a_rising_load_is_served_before_the_long_period_ends(coverage):
    bench = grown(coverage)
    cores, _ = held(bench, "batch")
    assert "reclaim" in bench.step(serving(load=0.8, slack=0.8)).transitions
    assert held(bench, "batch")[0] == cores - 1


def the_phase_passes_over_a_resource_that_has_run_out(coverage):
    bench = bench_for(Sdcp(), {"service": SERVICE, "batch": {}}, cores=4, coverage=coverage)
    until(bench, "lend core", QUIET)
    assert held(bench, "batch") == (2, 2)
    bench = bench_for(Sdcp(), {"service": SERVICE, "batch": {}}, cores=3, coverage=coverage)
    until(bench, "switch phase", QUIET)
    until(bench, "lend way", QUIET)
    assert held(bench, "batch") == (1, 3)


STORIES = [
    starts_alone_then_enables_and_lends_in_turn,
    a_missed_target_takes_everything_back,
    thin_slack_takes_back_one_core_and_one_way,
    batch_waits_while_nothing_can_be_spared,
    memory_traffic_takes_back_one_core_and_one_way,
    a_rising_load_is_served_before_the_long_period_ends,
    the_phase_passes_over_a_resource_that_has_run_out,
]


@pytest.mark.parametrize("story", STORIES)
def test_that(story):
    story(None)


def test_those_take_every_transition():
    coverage = Coverage([*LONG_TERM, *SHORT_TERM])
    for story in STORIES:
        story(coverage)
    assert coverage.untaken() == []


def test_high_load_protects_even_with_slack():
    bench = grown()
    until(bench, "protect", serving(load=0.9, slack=0.8))
    assert bench.state == "holding"


def test_between_the_load_thresholds_the_long_period_decides_nothing():
    bench = sdcp()
    bench.step(serving(load=0.82, slack=0.8), times=20)
    assert [each for each in bench.decisions if each.transitions] == []


def test_growth_stops_with_what_the_load_needs_and_a_spare():
    bench = sdcp()
    bench.step(serving(load=0.5, slack=0.8), times=200)
    assert held(bench, "service") == (8 + 1, 10 + 1)


def test_scarcity_leaves_one_move_for_each_long_period():
    bench = sdcp()
    until(bench, "allow growth", rates := serving(load=0.7, slack=0.8))
    assert (held(bench, "batch"), bench.state) == ((2, 2), "holding")
    assert bench.step(rates, times=5).transitions == ()


def test_a_short_period_with_thin_slack_lends_nothing():
    bench = sdcp()
    until(bench, "allow growth", QUIET)
    assert bench.step(serving(load=0.2, slack=0.2)).transitions == ()


def test_non_secure_tenants_form_one_group_and_each_secure_one_its_own():
    bench = sdcp({"a": {}, "b": {}, "vault": {"secure": True}})
    bench.step(QUIET, times=60)
    a, b, vault = (bench.allocation.mask(name) for name in ("a", "b", "vault"))
    assert a == b and not a & vault and a.ways > vault.ways


def test_every_way_that_a_shift_takes_from_a_secure_group_is_sanitized():
    bench = sdcp({"vault": {"secure": True}, "open": {}})
    until(bench, "allow growth", QUIET)
    until(bench, "lend way", QUIET)
    service, vault = (bench.allocation.mask(name) for name in ("service", "vault"))
    (cleared,) = until(bench, "lend way", QUIET).sanitize
    assert list(cleared.ways) == [service.last, vault.last]
    assert bench.allocation.mask("open").first == vault.last


def test_all_that_a_secure_tenant_held_is_sanitized_when_it_ends():
    bench = sdcp({"vault": {"secure": True}})
    bench.step(QUIET, times=30)
    mask, cpus = bench.allocation.mask("vault"), bench.allocation.cpus["vault"]
    (cleared,) = bench.leave("vault").sanitize
    assert (cleared.ways, cleared.cpus) == (mask, cpus)


@pytest.mark.parametrize(
    ("tenants", "message"),
    [
        ([Tenant(name="web", priority="critical")], "tenants.web is latency-critical but has no"),
        ([Tenant(name=name, **SERVICE) for name in "ab"], "a and b are latency-critical"),
        ([Tenant(name="web", target_latency_seconds=1)], "tenants.web needs `peak_rate`"),
    ],
)
def test_it_refuses(tenants, message):
    with pytest.raises(InputError, match=message):
        Sdcp().check(tenants)
