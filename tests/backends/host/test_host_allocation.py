"""What an allocation does to the kernel."""

import errno
from dataclasses import replace

import pytest
from host_rig import before_each_change, wait_for

from waylab.backends.host.backend import Host
from waylab.models import DEFAULT_GROUP, Group, InputError, Need, RunError, WayMask


def test_every_thread_gets_its_mask_and_cpus_and_then_goes_home(rig):
    process = rig.process(threads=3)
    first, second, third = rig.threads(process)
    rig.foreign_group("theirs", first)
    rig.foreign_group("theirs/mon_groups/watched", second)
    rig.kernel.set_affinity(third, rig.domains[-1].cpus[-1:])
    before = rig.state()

    def check(seen):
        assert len(rig.threads(process)) == 4
        for thread in rig.threads(process):
            assert rig.mask_of(thread) == WayMask(0x1C)
            assert rig.kernel.affinity(thread) == {*seen.allocation.cpus["a"]}

    rig.play(
        rig.scenario({"a": {"pids": [process.pid], "ways": 2}}),
        lambda seen: rig.more_threads(process, 1),
        lambda seen: seen.allocation.unpartitioned().with_mask("a", WayMask(0x1C)),
        check,
    )
    after, (born,) = rig.state(), set(rig.threads(process)) - before["threads"].keys()
    assert after["threads"].pop(born) == before["threads"][first]
    assert after == before


def test_sockets_share_classes_but_not_masks(rig):
    if len(rig.domains) < 2:
        pytest.skip("it takes two sockets")
    near, far = rig.process(), rig.process()

    def check(seen):
        assert rig.mask_of(near.pid, 0) == WayMask(0x003)
        assert rig.mask_of(far.pid, 1) == WayMask(0x0F0)
        assert rig.class_of(near.pid) == rig.class_of(far.pid)
        assert rig.kernel.affinity(far.pid) == {rig.domains[1].cpus[0]}

    tenants = {"a": {"pids": near.pid, "ways": 2}, "b": {"pids": far.pid, "mask": "0xf0"}}
    tenants["b"]["socket"] = 1
    rig.play(rig.scenario(tenants), check)


def test_bandwidth_is_a_percentage_or_is_refused(rig):
    process = rig.process()
    scenario = rig.scenario(
        {"a": {"pids": process.pid, "bandwidth": "40%"}},
        platform={"preset": "xeon-gold-6140", "llc": {"ways": rig.survey.ways}},
    )
    if rig.survey.features.takes_percent:
        found = []
        rig.play(scenario, lambda seen: found.append(rig.bandwidth_of(process.pid)))
        assert found == [40]
    else:
        with pytest.raises(InputError, match="needs bandwidth limits, but"):
            rig.run(scenario)


def test_swapped_masks_never_meet_each_other_or_the_system(rig):
    a, b = rig.process(), rig.process()
    tenants = {"a": {"pids": a.pid, "ways": 4}, "b": {"pids": b.pid, "ways": 4}}
    steps = []

    def apart(*_):
        one, other, system = rig.mask_of(a.pid), rig.mask_of(b.pid), rig.mask_of(1)
        steps.append(not (one & other or one & system or other & system))

    def swap(seen):
        stops.append(before_each_change(rig.kernel, apart))
        now = seen.allocation
        return now.with_mask("a", now.mask("b")).with_mask("b", now.mask("a"))

    def check(seen):
        stops.pop()()
        assert (rig.mask_of(a.pid), rig.mask_of(b.pid)) == (WayMask(0xF0), WayMask(0x0F))
        assert rig.mask_of(1) == seen.limits.all_ways - WayMask(0xFF)

    stops, before = [], rig.state()
    rig.play(rig.scenario(tenants, host={"confine_system": True}), swap, check)
    assert len(steps) > 2 and all(steps)
    assert rig.state() == before


def test_a_narrow_default_group_leaves_the_root_alone(rig):
    process = rig.process()

    def check(seen):
        assert rig.mask_of(process.pid) == WayMask(0x3)
        assert rig.mask_of(1) == seen.limits.all_ways

    rig.play(
        rig.scenario({"a": {"pids": process.pid}}),
        lambda seen: seen.allocation.with_mask(DEFAULT_GROUP, WayMask(0x3)),
        check,
    )


def test_cpus_move_and_tenants_pause(rig):
    process = rig.process(threads=2)
    cpu = rig.domains[0].cores[1][0]
    before = rig.state()

    def moved(seen):
        assert [rig.kernel.affinity(each) for each in rig.threads(process)] == [{cpu}] * 2
        assert cpu not in rig.kernel.affinity(0)
        return seen.allocation.with_paused("a")

    def paused(seen):
        wait_for(lambda: rig.is_stopped(process.pid))
        return seen.allocation.with_paused("a", False)

    def resumed(seen):
        assert not rig.is_stopped(process.pid)
        return seen.allocation.with_paused("a")

    scenario = rig.scenario({"a": {"pids": process.pid}})
    rig.play(scenario, lambda seen: seen.allocation.with_cpus("a", [cpu]), moved, paused, resumed)
    assert rig.state() == before


def test_a_thread_that_pinned_itself_within_its_tenant_stays(rig):
    process, (core, other, *_) = rig.process(threads=2), rig.domains[0].cores
    main, poller = rig.threads(process)
    rig.kernel.set_affinity(poller, [other[0]])
    found = []
    scenario = rig.scenario({"a": {"pids": process.pid, "cores": 2}})
    rig.play(scenario, lambda seen: found.extend(map(rig.kernel.affinity, (main, poller))))
    assert found == [{core[0], other[0]}, {other[0]}]


def test_classes_that_others_hold_are_counted_and_named(rig):
    for number in range(rig.survey.free_classes - 2):
        rig.foreign_group(f"COS{number}")
    before = rig.state()
    with pytest.raises(InputError, match=r"3 classes are needed.*allowed: 2.*Others hold .*COS0"):
        rig.run(rig.scenario({"a": {"ways": 1}, "b": {"ways": 1}}))
    rig.foreign_group("waylab-1")  # only the journal says what is waylab's
    rig.play(rig.scenario({"a": {}}))
    assert rig.state()["groups"] == sorted([*before["groups"], "waylab-1"])
    rig.foreign_group("last")
    with pytest.raises(InputError, match="every class is held, by COS0"):
        rig.run(rig.scenario({"a": {}}))


def test_all_classes_can_be_regrouped_at_the_limit(rig_on):
    rig = rig_on(cores=8)
    processes = {f"t{n}": rig.process() for n in range(6)}

    def rename(seen):
        now = seen.allocation
        for way, name in enumerate(reversed(processes)):
            now = now.with_group(Group(f"new-{name}", WayMask.span(way, 1), (name,)))
        return now

    def check(seen):
        assert [rig.mask_of(each.pid).first for each in processes.values()] == [5, 4, 3, 2, 1, 0]

    tenants = {name: {"pids": each.pid, "ways": 1} for name, each in processes.items()}
    rig.play(rig.scenario(tenants), rename, check)


def test_an_update_that_fails_at_any_step_is_taken_back(rig):
    scenario = rig.scenario({"a": {"ways": 2}, "b": {}}, host={"untried_ddio": True})
    host = Host(scenario.timeline, None, rig.kernel)
    try:
        old = host.allocation()
        for plan in scenario.timeline.plans:
            host.arrive(plan)
            old = old.admit(plan.tenant)
        host.apply(old, ())
        host.advance(1, lambda _: None, False)
        new = old.with_mask("b", WayMask(0x3)).with_mask("a", WayMask(0xC)).with_ddio(3)
        new = replace(new, cpus={"a": old.cpus["b"], "b": old.cpus["a"]})
        pids = [plan.launch.pids[0] for plan in scenario.timeline.plans]

        def effects():
            held = [(rig.mask_of(pid), rig.kernel.affinity(pid)) for pid in pids]
            return held, rig.state()["ddio"], len(rig.resctrl.groups())

        before, failures = effects(), 0
        while True:
            countdown = iter(range(failures, -1, -1))

            def fail_once(*_, countdown=countdown):
                if next(countdown, None) == 0:
                    raise OSError(errno.EIO, "broken")

            stop = before_each_change(rig.kernel, fail_once)
            try:
                host.apply(new, ())
                break
            except RunError as error:
                assert "was taken back: [Errno 5] broken" in str(error)
                assert effects() == before and host.allocation() == old
                failures += 1
            finally:
                stop()
        assert failures >= 5 and host.allocation() == new
    finally:
        host.close()


@pytest.mark.parametrize(
    ("options", "lacks"),
    [
        ({"caches": ("L3CODE", "L3DATA")}, set()),
        ({"mba": "MiB/s"}, {Need.BANDWIDTH}),
        ({"caches": ()}, {Need.MASKS}),
        ({"rmids": 0}, {Need.OCCUPANCY, Need.MEMORY_COUNTERS}),
        ({"caches": (), "mba": None}, {Need.MASKS, Need.BANDWIDTH}),
    ],
)
def test_any_part_of_resctrl_may_be_absent(rig_on, options, lacks):
    rig = rig_on(**options)
    groups, masked = rig.resctrl.groups(), Need.MASKS not in lacks
    summary = rig.run(rig.scenario({"a": {"ways": 2} if masked else {}}, duration="20ms"))
    assert set(summary["host"]["lacks"]) - {Need.STRESSORS} == lacks
    assert summary["tenants"]["a"]["ways"] == (2 if masked else 11)
    assert (summary["tenants"]["a"]["llc_occupancy_bytes"] is None) == (Need.OCCUPANCY in lacks)
    assert rig.resctrl.groups() == groups


def test_siblings_in_different_groups_are_warned_of(fake):
    tenants = {"a": {"cpus": 0, "ways": 2}, "b": {"cpus": 8, "ways": 2}}
    (warning,) = fake.run(fake.scenario(tenants, duration="1ms"))["warnings"]
    assert "a and b are in different groups on hyperthreads" in warning


def test_the_system_never_gets_just_one_io_way(fake):
    found = []
    scenario = fake.scenario({"a": {"mask": "0x400"}}, host={"confine_system": True})
    fake.play(scenario, lambda seen: found.append(fake.mask_of(1)))
    assert found == [WayMask(0x1FF)]
