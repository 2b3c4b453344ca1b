"""A key that changes nothing is named in a warning, and one that changes something is not."""

import pytest

from waylab import scenarios

SERVICE = {"kind": "service", "rate": "100k", "size": "1MiB"}
FORWARDER = {"kind": "forwarder", "rate": "1Gbps"}
SHORT = {"platform": "xeon-gold-6140", "duration": "1ms"}


def summary_of(workload, out=None, **keys):
    return scenarios.run(SHORT | {"tenants": {"web": {"workload": workload}}} | keys, out=out)


def unused(summary):
    return [each for each in summary["warnings"] if "no effect" in each or "too soon" in each]


@pytest.mark.parametrize(
    ("workload", "key", "value", "needed"),
    [
        (SERVICE, "low", "50%", {"load": "diurnal"}),
        (SERVICE, "high", "50%", {"load": "diurnal", "day": "1ms"}),
        (SERVICE, "day", "1ms", {"load": "diurnal"}),
        (SERVICE, "touch", "none", {"packet": "1KiB"}),
        (FORWARDER, "burst", 8, {"arrivals": "bursty"}),
        (FORWARDER, "link", "2Gbps", {"arrivals": "bursty"}),
    ],
)
def test_a_key_is_named_exactly_when_it_changes_nothing(workload, key, value, needed):
    idle = summary_of(workload | {key: value})
    assert idle["tenants"] == summary_of(workload)["tenants"]
    (warning,) = unused(idle)
    assert warning.startswith(f"tenants.web.workload.{key} has no effect without `")

    used = summary_of(workload | needed | {key: value})
    assert used["tenants"] != summary_of(workload | needed)["tenants"]
    assert not unused(used)


def test_a_key_that_an_event_brings_into_use_is_not_named():
    event = {"at": "500us", "set": {"tenants.web.workload.load": "diurnal"}}
    assert not unused(summary_of(SERVICE | {"low": "50%"}, events=[event]))


@pytest.mark.parametrize("workload", [SERVICE, FORWARDER])
def test_the_defaults_that_a_run_folder_spells_out_are_not_named(workload, tmp_path):
    summary_of(workload, out=tmp_path / "run", ddio="on")
    assert not unused(scenarios.run(tmp_path / "run/scenario.yaml"))


def test_what_would_come_after_the_end_is_named():
    events = [{"at": at, "set": {"ddio.ways": 3}} for at in ("999us", "1ms", "1s")]
    assert unused(summary_of(FORWARDER, events=events)) == [
        "the run ends at 1ms, too soon for events[1] and 1 more"
    ]
    tenants = {"web": {"workload": SERVICE}, "late": {"workload": SERVICE, "start": "2ms"}}
    assert unused(summary_of(SERVICE, tenants=tenants)) == [
        "the run ends at 1ms, too soon for tenants.late"
    ]


def test_ddio_that_is_on_without_ways_is_named():
    (warning,) = unused(summary_of(FORWARDER, platform="epyc-9655", ddio="on"))
    assert "DDIO has no ways" in warning
    assert not unused(summary_of(FORWARDER, platform="epyc-9655", ddio={"mode": "on", "ways": 2}))
