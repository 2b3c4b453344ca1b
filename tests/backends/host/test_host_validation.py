"""`validate --backend host`: every trial on a fake Xeon, and the timing part on this machine."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from fake_kernel import FakeKernel
from host_rig import wait_for

from waylab import scenarios
from waylab.backends.host.backend import Host
from waylab.backends.host.calibrate.platform_file import describe_machine, revised
from waylab.backends.host.capabilities import Survey
from waylab.backends.host.load import disk_reader
from waylab.models import InputError, RunError
from waylab.validation.testbed import procedure
from waylab.validation.testbed.procedure import Choices, Procedure
from waylab.validation.testbed.register import register_effect
from waylab.validation.testbed.report import findings_of, page_of, passed

TINY = {"l2.size": 65536, "llc.slices": 1, "llc.sets": 512}
BRIEF = {"duration": "400us", "warmup": "200us", "sample": "200us"}


@pytest.fixture
def validate(tmp_path, monkeypatch):
    """The host backend vets each scenario, and then a simulated machine stands in for it."""

    def on(kernel, real=None, **choices):
        def load(file, changes=None):
            return scenarios.load(file, BRIEF | (changes or {}))

        def run(scenario, backend="sim", out=None):
            if backend == "host":
                Host(load(scenario).timeline, kernel=kernel).close()
                scenario = load(scenario, real)
            return scenarios.run(scenario, out=out)

        monkeypatch.setattr(procedure, "load", load)
        monkeypatch.setattr(procedure, "run", run)
        platform = revised(describe_machine(Survey(kernel)), TINY, {})
        chosen = Choices(quick=True, platform=platform, **choices)
        return Procedure(kernel, chosen, tmp_path, lambda _: None).run()

    return on


def test_every_trial_runs_on_a_xeon_and_one_that_is_as_simulated_passes(validate, tmp_path):
    record = validate(FakeKernel(cache_ids=(0,)), traffic="sleep 9")
    trials = {trial["name"]: trial for trial in record["trials"]}
    assert len(trials) == 7 and all(t["figures"] and not t["failed"] for t in trials.values())
    assert [k for t in trials.values() for k in t["skipped"]] == ["pages at 2M", "pages at 1G"]
    assert "0xC8B" in trials["ddio"]["finding"] and passed(record)
    assert json.loads((tmp_path / "testbed.json").read_text())["complete"]
    assert len([chart.spec() for chart in page_of(record).charts]) == 7


def test_a_slower_machine_is_a_miss_and_what_it_lacks_is_skipped_by_name(validate):
    slower = {"platform.llc.latency": 400, "platform.clock": "1GHz"}
    record = validate(
        FakeKernel(cache_ids=(0,), mba="MiB/s"), slower, names=["overlap", "mba", "ddio"]
    )
    text = " ".join(findings_of(record).conclusion)
    assert not passed(record) and record["trials"][0]["figures"][0]["error"] < -0.5
    assert "Skipped mba: it needs bandwidth limits" in text and "Skipped ddio: nothing" in text


def test_a_run_that_fails_is_reported_and_the_rest_go_on(validate, monkeypatch):
    def refuse(self):
        raise RunError("it broke")

    monkeypatch.setattr(Host, "close", lambda self, close=Host.close: (close(self), refuse(self)))
    record = validate(FakeKernel(cache_ids=(0,)), names=["overlap", "neighbour"])
    assert record["trials"][1]["failed"]["neighbour at fenced"] == "it broke" and not passed(record)


@pytest.mark.parametrize(
    ("narrow", "wide", "lines", "words"),
    [
        ([0.4, 0.38], [0.02, 0.03], 1e7, "has an effect on"),
        ([0.4, 0.38], [0.39, 0.4], 1e7, "no effect"),
        ([0.02], [0.01], 1e7, "too few missed"),
        ([0.6, 0.2], [0.3, 0.3], 1e7, "too unevenly"),
        ([0.4], [0.02], 1e3, "under 50 MB/s"),
    ],
)
def test_the_registers_effect_is_claimed_only_on_evidence(narrow, wide, lines, words):
    def run(ratio):
        counts = {"write_hits": lines * (1 - ratio), "write_misses": lines * ratio}
        return {"measured_seconds": 1, "ddio": {"ways": 2, "write_miss_ratio": ratio, **counts}}

    assert words in register_effect(list(map(run, narrow)), list(map(run, wide)))


def test_the_disk_reader_reads_past_the_page_cache(write, validate):
    file, block_bytes = write("big", bytes(2**20)), 2**17
    with pytest.raises(InputError, match=r"too small|page cache"):
        Choices(disk=write("small", "x"))
    try:
        disk_reader.check_readable(file, block_bytes)
    except InputError as error:
        pytest.skip(str(error))
    command = [sys.executable, "-m", disk_reader.__name__, file, str(block_bytes), "4"]

    def read_bytes():
        assert reader.poll() is None
        return int(Path(f"/proc/{reader.pid}/io").read_text().split()[1])

    with subprocess.Popen(command) as reader:
        try:
            wait_for(lambda: read_bytes() > 2**26)
        finally:
            reader.kill()
    assert file.read_bytes() == bytes(2**20)
    assert passed(validate(FakeKernel(cache_ids=(0,)), names=["ddio"], disk=file))


def test_the_timing_part_really_runs(bare, tmp_path):
    choices = Choices(names=["pages"], quick=True, platform=describe_machine(bare.survey))
    (trial,) = Procedure(bare.kernel, choices, tmp_path, lambda _: None).run()["trials"]
    assert [each["cell"] for each in trial["figures"]][:2] == ["4K", "thp"]
    assert all(1e-9 < each["b"] < 1e-3 for each in trial["figures"] if each["figure"] == "latency")
