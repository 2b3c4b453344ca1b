"""The routines run on this machine. Only the counters that watch them are made up."""

import json
import os
import struct
from contextlib import closing

import numpy as np
import pytest
from fake_kernel import CHA, SLICES, UNITS, FakeKernel
from host_rig import before_each_change

from waylab.backends.host.backend import Host
from waylab.backends.host.linux.memory import MappedMemory
from waylab.backends.host.sanitize.jump_chain import JumpChain, best_chain
from waylab.backends.host.sanitize.sanitizer import GROUP
from waylab.backends.host.sanitize.way_lines import one_line_each
from waylab.models import Decision, InputError, RunError, Sanitize, WayMask, _native

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="they are x86-64 code")

ANYHOW = {"pages": "4K", "accept_unverified": True}
WAY_LINES = 512


class Broadwell(FakeKernel):
    """Its slices count the flushes of their lines, and its predictor holds 3,000 jumps."""

    def __init__(self, monkeypatch, slice_of=lambda line: line // 256 % SLICES):
        super().__init__(cache_ids=(0,), model=0x4F)
        for path in [each for each in self.files if each.endswith("index2/size")]:
            self.files[path] = f"{self.rdt.ways * WAY_LINES // 16}K"
            self.files[path.replace("index2", "index1")] = "64K"
        for unit in range(SLICES):
            formats = {"event": "config:0-7", "umask": "config:8-15"}
            formats = {f"format/{term}": bits for term, bits in formats.items()}
            about = {"type": CHA + unit, "cpumask": 0, "format/filter_state": "config1:17-23"}
            self.add(f"{UNITS}/uncore_cbox_{unit}", about | formats)
        self.calls, kernel = [], self

        class Lines(_native.RealLines):
            def __init__(self, pages, indexes):
                super().__init__(pages, indexes)
                self.indexes = list(indexes)

            def read_and_flush(self, rounds):
                super().read_and_flush(rounds)
                kernel.events["lookups", CHA + slice_of(*self.indexes)] += rounds

            def flush(self):
                super().flush()
                kernel.calls.append(("flush", len(self.indexes)))

            def write(self):
                super().write()
                kernel.calls.append(("write", len(self.indexes)))

        class Code(_native.MachineCode):
            def __init__(self, code):
                super().__init__(code)
                jumps, distance = code.count(b"\xeb"), code[1] + 2
                self.resteers = max(jumps - (3000 if distance == 8 else 2000), 0) * 1.5

            def run(self, times):
                super().run(min(times, 2))
                kernel.events["resteers", 4] += self.resteers * times
                kernel.calls.append(("jump", *kernel.affinity(0)))

        monkeypatch.setattr(_native, "RealLines", Lines)
        monkeypatch.setattr(_native, "MachineCode", Code)
        monkeypatch.setattr(
            MappedMemory, "huge_share", lambda self: 1.0
        )  # this kernel may have none

    def open_counter(self, attributes, cpu, leader, whose):
        kind, _, config, *_, config1, _ = struct.unpack("<IIQQQQQ8sQQ", attributes)
        name = {(0x1134, 0x7F << 17): "lookups", (0x1FE6, 0): "resteers"}.get((config, config1))
        if name is None:
            return super().open_counter(attributes, cpu, leader, whose)
        self.counters[descriptor := next(self._descriptors)] = [(name, kind, 1)]
        return descriptor


def two_tenants(rig, **sanitizer):
    tenants = {"vault": {"secure": True, "ways": 3}, "other": {"ways": 2}}
    return rig.scenario(tenants, sanitizer=sanitizer)


def swap(seen):
    """The vault gives its top way and its core to the other."""
    cpus = seen.allocation.cpus
    after = seen.allocation.move_ways(1, giver="vault", taker="other")
    after = after.with_cpus("vault", cpus["other"]).with_cpus("other", cpus["vault"])
    return Decision(after, sanitize=(Sanitize(ways=WayMask(0b100), cpus=cpus["vault"]),))


def test_the_kept_lines_are_written_and_no_others():
    buffer = np.zeros(64 * 64, np.uint8)
    lines = _native.RealLines(pages := _native.RealPages(buffer.ctypes.data, 4096), [1, 5, 63])
    lines.read_and_flush(10)
    lines.flush()
    lines.write()
    assert [*np.flatnonzero(buffer)] == [64, 320, 4032]
    with pytest.raises(IndexError, match="not in the buffer"):
        _native.RealLines(pages, [64])


def test_one_line_is_kept_for_each_slice_and_set_and_full_sets_are_not_probed():
    slices = [0, 0, 0, None, 1, 0, 1, 1]  # of lines 0 to 7, whose sets alternate
    probed = []
    assert one_line_each(8, 2, 2, lambda n: probed.append(n) or slices[n]) == [0, 1, 4, 7]
    assert 6 not in probed


def test_a_chain_is_jumps_over_traps_and_runs_to_its_end():
    assert JumpChain(2, 4).code() == bytes.fromhex("eb02cccc eb02cccc c3")
    assert len(JumpChain().code()) == 4608 * 16 + 1
    JumpChain().loaded().run(3)  # a jump that fell short would trap


@pytest.mark.parametrize("count", [0.0, float("nan")])
def test_without_a_live_counter_the_search_keeps_the_papers_chain(count, monkeypatch):
    monkeypatch.setattr("waylab.backends.host.sanitize.jump_chain._RUNS", 1)
    assert best_chain(lambda: count) == JumpChain(4608, 16, None)


def test_a_machine_that_shows_full_coverage_runs_secure_tenants(rig_on, monkeypatch):
    rig = rig_on(kernel := Broadwell(monkeypatch))
    scenario = two_tenants(rig, pages="thp", flushes=10)
    rig.play(scenario, lambda seen: kernel.calls.clear(), swap, out=rig.folder / "out")
    summary = json.loads((rig.folder / "out" / "summary.json").read_text())
    assert summary["sanitizing"] | {"seconds": 0} == {
        **{"ways": 1, "cores": 1, "seconds": 0, "quality": None, "least_quality": None},
        **{"verified": True, "coverage": 1},
        "jump_chain": {"jumps": 3072, "distance_bytes": 8, "entries_filled": 2964},
    }
    assert summary["leaked_lines"] is None
    private = 4 * 64 * 1024 // 64
    assert kernel.calls == [
        *(("write", private), ("jump", 0)),
        *(("flush", WAY_LINES), ("write", WAY_LINES)),
    ]


def test_a_buffer_that_misses_some_slices_is_refused(rig_on, monkeypatch):
    rig = rig_on(Broadwell(monkeypatch, slice_of=lambda line: int(line >= 448)))
    with pytest.raises(InputError, match=r"covers only 62.5% of a way; raise `sanitizer.buffer`"):
        rig.run(two_tenants(rig, pages="thp", flushes=10, buffer="32KiB"))


@pytest.mark.parametrize(
    ("machine", "cause"),
    [
        ({}, "not known to be inclusive"),
        ({"model": 0x4F}, "4K pages.*slice cannot be found.*jump chain cannot be checked"),
    ],
)
def test_secure_tenants_are_refused_where_coverage_cannot_be_verified(rig_on, machine, cause):
    rig = rig_on(**machine)
    scenario = two_tenants(rig, pages="4K")
    before = rig.state()
    with pytest.raises(InputError, match=f"secure tenants.*{cause}.*accept_unverified=true"):
        rig.run(scenario)
    assert rig.state() == before


def test_accepting_the_doubt_runs_with_a_warning(fake):
    summary = fake.run_until(two_tenants(fake, **ANYHOW), lambda seen: True)
    assert summary["sanitizing"]["verified"] is False
    assert any("cannot be verified" in each for each in summary["warnings"])


def test_nobody_holds_a_way_or_a_core_while_it_is_cleared(rig, monkeypatch):
    scenario = two_tenants(rig, **ANYHOW)
    vault, other = (plan.launch.pids[0] for plan in scenario.timeline.plans)
    first_cpu = scenario.timeline.plans[0].tenant.cpus[0]
    before, moments = rig.state(), []

    class Watched(_native.RealLines):
        def write(self):
            super().write()
            running = [pid for pid in (vault, other) if not rig.is_stopped(pid)]
            moments.append(
                {
                    "fills": rig.mask_of(os.getpid()).bits,
                    "on": rig.kernel.affinity(0),
                    "held": [rig.mask_of(pid).bits for pid in (vault, other)],
                    "cpus": {cpu for pid in running for cpu in rig.kernel.affinity(pid)},
                }
            )

    def then(seen):
        assert (rig.mask_of(other).bits, rig.kernel.affinity(other)) == (0b11100, {first_cpu})
        assert not rig.is_stopped(other)
        assert rig.class_of(os.getpid()) != GROUP

    monkeypatch.setattr(_native, "RealLines", Watched)
    rig.play(scenario, lambda seen: moments.clear(), swap, then)
    core, way = moments
    assert (core["fills"], way["fills"]) == (0b111, 0b100)
    for moment in moments:
        assert moment["on"] == {first_cpu}
        assert moment["held"] == [0b11, 0b11000]
        assert first_cpu not in moment["cpus"]
    assert rig.state() == before


def test_if_clearing_fails_the_handover_never_happens(fake):
    scenario = two_tenants(fake, **ANYHOW)
    other, masks = scenario.timeline.plans[1].launch.pids[0], set()

    def fail(name, *arguments):
        masks.add(fake.mask_of(other).bits) if fake.class_of(other) else None
        if name == "make_folder" and arguments[0].endswith(GROUP):
            raise OSError(28, "No space left on device")

    before_each_change(fake.kernel, fail)
    with pytest.raises(RunError, match="was taken back"):
        fake.play(scenario, swap)
    assert masks == {0b11000}


def test_the_sanitizer_has_a_class_set_aside(fake):
    with closing(Host(two_tenants(fake, **ANYHOW).timeline, kernel=fake.kernel)) as host:
        assert host.limits.classes == fake.survey.free_classes - 1


def test_a_dry_run_says_what_it_would_clear(fake, capsys):
    fake.play(two_tenants(fake, **ANYHOW), swap, dry_run=True)
    assert "would sanitize ways 0x004 and CPUs 0" in capsys.readouterr().err
