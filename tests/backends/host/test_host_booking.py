"""Studies on the host: checked first, interleaved, kept to a budget and resumed."""

import pytest
from fake_kernel import FakeKernel

from waylab import studies
from waylab.backends.host import backend
from waylab.backends.host.calibrate.platform_file import describe_machine, save_platform
from waylab.backends.host.capabilities import Survey
from waylab.models import InputError
from waylab.studies.execution import host_budget, tasks

POLICIES = ["shared", "static"]


@pytest.fixture
def testbed(rig_on, monkeypatch):
    """Its time passes only while a run sleeps. `runs` lists those that were begun."""
    rig = rig_on(real_time=False)
    rig.runs, run = [], tasks.run

    def noted(scenario, **options):
        rig.runs.append((scenario.policy.name, scenario.timeline.seed))
        return run(scenario, **options)

    monkeypatch.setattr(tasks, "run", noted)
    monkeypatch.setattr(backend, "Kernel", lambda: rig.kernel)
    monkeypatch.setattr(backend, "_TEND_NS", 10**10)
    monkeypatch.setattr(host_budget, "monotonic", lambda: rig.kernel.now_ns() / 1e9)
    return rig


def minute(rig):
    return rig.scenario({"a": {"ways": 2}}, duration="1min", sample="30s")


def test_a_comparison_is_interleaved_keeps_to_its_budget_and_resumes(testbed, tmp_path):
    scenario, estimates = minute(testbed), []
    options = {"backend": "host", "out": tmp_path / "out", "estimated": estimates.append}
    with pytest.raises(studies.PartlyFailed, match="budget of 330s had no room") as failure:
        studies.compare(scenario, POLICIES, budget="330s", **options)
    first = [("shared", 1), ("static", 1), ("static", 2), ("shared", 2), ("shared", 3)]
    assert testbed.runs == first and testbed.kernel.now_ns() <= 330e9
    assert [len(each["runs"]) for each in failure.value.comparison.values()] == [2, 2]
    comparison = studies.compare(scenario, POLICIES, budget="330s", **options)
    assert testbed.runs == [*first, ("static", 3)] and len(comparison["static"]["runs"]) == 3
    assert [(e.runs, e.seconds, e.runs_within_budget) for e in estimates] == [
        (6, 372, 5),
        (1, 62, 1),
    ]
    assert "none has a slowdown" in estimates[0].notes[0] and not testbed.resctrl.groups()


def test_a_sweep_keeps_what_fitted_and_stops_a_run_that_overruns(testbed, tmp_path, monkeypatch):
    monkeypatch.setattr(host_budget, "_ASSUMED_OVERHEAD_SECONDS", -60)  # so the first looks short
    scenario, options = minute(testbed), {"backend": "host", "out": tmp_path / "out"}
    vary = {"tenants.a.ways": [2, 3]}
    with pytest.raises(studies.SweepFailed, match="no room"):
        studies.sweep(scenario, vary, budget="15s", **options)
    assert testbed.kernel.now_ns() <= 20e9 and not testbed.resctrl.groups()
    with pytest.raises(studies.SweepFailed) as failure:
        studies.sweep(scenario, vary, budget="90s", **options)
    assert failure.value.table["ways"].to_list() == [2]
    assert studies.sweep(scenario, vary, **options)["ways"].to_list() == [2, 3]
    assert len(testbed.runs) == 3


@pytest.mark.parametrize(
    ("vary", "policy", "words"),
    [
        ({"ddio.ways": [2, 4]}, "static", "ddio.ways=4.*DDIO's mask cannot be set.*Skylake"),
        ({}, "iat", "Iat needs .*DDIO.*as the platform file says"),
    ],
)
def test_what_a_saved_machine_lacks_stops_a_study_before_its_first_run(
    testbed, vary, policy, words
):
    save_platform(describe_machine(Survey(FakeKernel(model=0x8F))), testbed.folder / "lab.yaml")
    scenario = testbed.scenario({"a": {"ways": 2}}, platform="lab.yaml")
    with pytest.raises(InputError, match=words):
        studies.sweep(scenario, vary, [policy], backend="host")
    assert not testbed.runs


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"budget": "1h"}, "for the host backend"),
        ({"budget": "90", "backend": "host"}, "budget = 90"),
    ],
)
def test_a_bad_budget_is_refused(testbed, options, words):
    with pytest.raises(InputError, match=words):
        studies.compare(minute(testbed), POLICIES, **options)


def test_check_estimates_on_any_machine_and_leaves_nothing(waylab, tmp_path):
    chosen = "--backend", "host", "--check", "--set", "duration=58s", "--budget", "10min", "--json"
    result = waylab("compare", "overlap", "--policy", "static", "--seeds", 4, *chosen)
    assert (estimate := result.json), result.stderr
    assert (estimate["runs"], estimate["seconds"], estimate["runs_within_budget"]) == (12, 720, 10)
    assert "no saved machine" in estimate["notes"][0] and not list(tmp_path.iterdir())
