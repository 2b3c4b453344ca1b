import pytest
from io_rig import app, scenario
from pytest import approx

from waylab.models import InputError
from waylab.scenarios import load
from waylab.studies.zero_loss import zero_loss

SLOW = {"rate": "40Gbps", "work": 2000, "ring": 64}


def test_without_pauses_it_finds_the_cores_capacity():
    found = zero_loss(scenario(**SLOW), resolution=0.01)
    assert found["packets_per_second"] == approx(app(**SLOW)["operations_per_second"], rel=0.03)
    lossy = min(trial["share"] for trial in found["trials"] if trial["drops"])
    assert found["share"] < lossy <= 1.01 * found["share"]


def test_an_allowed_loss_raises_the_rate_by_as_much():
    strict, lenient = (zero_loss(scenario(**SLOW), loss=each)["share"] for each in (0, 0.2))
    assert lenient == approx(strict / 0.8, rel=0.05)


def test_the_declared_rate_ends_the_search_if_it_is_carried():
    found = zero_loss(scenario())
    assert (found["share"], found["bits_per_second"], len(found["trials"])) == (1, 10e9, 1)


def test_other_tenants_keep_their_rates_and_their_drops():
    hopeless = {"tenants.other": {"workload": {"kind": "forwarder"} | SLOW}}
    assert zero_loss(scenario(more=hopeless), ["app"])["share"] == 1


def test_the_command_exits_with_1_if_no_rate_is_carried(waylab):
    workload = "{kind: forwarder, rate: 100Gbps, packet: 64B, ring: 8, work: 1e6}"
    short = "--set", "duration=2ms", "--set", "warmup=0s", "--resolution", "50%"
    result = waylab(
        "zero-loss", "ring-size", *short, "--set", f"tenants.router.workload={workload}"
    )
    assert result.returncode == 1
    assert "lost at every rate" in result.stdout


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("overlap", {}, "no tenant with a workload of kind forwarder"),
        ("leaky-dma", {"tenants": ["switch"]}, "switch is not a forwarder"),
        ("ring-size", {"loss": 1}, "under 100%"),
        ("ring-size", {"resolution": 0}, "0.1% to 50%"),
    ],
)
def test_bad_input_is_refused(name, arguments, message):
    with pytest.raises(InputError, match=message):
        zero_loss(load(name), **arguments)


def test_a_rate_at_which_no_burst_arrives_is_not_carried():
    bursts = {"packet": "64B", "work": 2000, "arrivals": "bursty", "burst": 2048}
    tenants = {"a": {"workload": {"kind": "forwarder", "rate": "10Gbps", **bursts}}}
    source = {"platform": "xeon-gold-6140", "duration": "30ms", "warmup": "5ms", "tenants": tenants}
    found = zero_loss(load(source), resolution=0.2)
    assert found["share"] is None and not all(each["offered"] for each in found["trials"])
