"""What secure tenants leave behind under SDCP, counted line by line."""

import pytest
from hypothesis import find, given, settings
from hypothesis import strategies as st

from waylab.scenarios import load, run

SMALL = {
    "preset": "xeon-d-1540",
    "cores": 6,
    "l2": {"size": "16KiB", "ways": 4},
    "llc": {"slices": 2, "sets": 64},
}
BATCH = st.fixed_dictionaries(
    {
        "secure": st.booleans(),
        "workload": st.just({"kind": "random", "size": "64KiB", "instructions": 4000}),
    },
    optional={"stop": st.integers(20, 110).map(lambda ms: f"{ms}ms")},
)


@st.composite
def scenarios(draw):
    store = {"kind": "service", "rate": "100k", "size": "256KiB", "exponent": 0, "load": 0.1}
    service = {"secure": draw(st.booleans()), "target_latency": "50us", "workload": store}
    loads = draw(st.lists(st.sampled_from([0.05, 0.3, 0.9, 10]), max_size=3))
    batch = draw(st.lists(BATCH, min_size=1, max_size=3))
    return {
        "platform": SMALL,
        "duration": "120ms",
        "tenants": {"service": service, **{f"batch-{n}": each for n, each in enumerate(batch)}},
        "events": [
            {"at": f"{40 + 25 * n}ms", "set": {"tenants.service.workload.load": each}}
            for n, each in enumerate(loads)
        ],
    }


def leaked(source, sanitize=True):
    policy = f"sdcp,interval=4ms,long_interval=10ms,sanitize={sanitize}"
    return run(load(source), policy, exact=True).get("leaked_lines", 0)


@settings(max_examples=40)
@given(scenarios())
def test_nothing_leaks_whatever_the_loads_labels_and_exits(source):
    assert leaked(source) == 0


def test_the_same_search_finds_a_leak_with_sanitizing_off():
    quick = settings(max_examples=40, phases=["generate"])
    leaky = find(scenarios(), lambda source: leaked(source, sanitize=False) > 0, settings=quick)
    assert leaked(leaky) == 0


def test_sharing_a_way_all_along_is_warned_of():
    shared, apart = (run("sdcp-audit", policy)["warnings"] for policy in ("shared", "sdcp"))
    assert "service is secure, yet shared ways" in shared[0] and apart == []


def audit(**overrides):
    return run(load("sdcp-audit", overrides), exact=True)


def test_a_huge_page_covers_every_entry_of_a_way_on_the_papers_machine():
    found = audit()
    assert found["sanitizing"]["ways"] > 0 and found["sanitizing"]["cores"] > 0
    assert (found["sanitizing"]["least_quality"], found["leaked_lines"]) == (1, 0)


@pytest.mark.parametrize(
    "untested",
    [{"sanitizer.pages": "4K"}, {"platform.llc.slices": 18}, {"platform.llc.inclusive": False}],
    ids=["4K pages", "18 slices", "a victim LLC"],
)
def test_lines_stay_behind_with(untested):
    found = audit(**untested)
    assert found["sanitizing"]["least_quality"] < 1 and found["leaks"]["in_ways"] > 0


def test_requests_that_arrive_by_ddio_are_left_in_its_ways():
    found = audit(**{"tenants.service.workload.packet": "512B"})
    assert found["sanitizing"]["least_quality"] == 1 and found["leaks"]["in_ways"] > 0


TABLE = {"kind": "random", "size": "64KiB"}
ROUTER = {"kind": "forwarder", "rate": "1Gbps"}


@pytest.mark.parametrize(
    ("secure", "other", "shared"),
    [
        ({}, {}, None),
        ({}, {"cpus": 6}, "a core"),
        ({"workload": ROUTER}, {}, None),
        ({"workload": ROUTER}, {"mask": "0xf00"}, "ways"),
        ({"workload": ROUTER | {"ddio": "off"}}, {"mask": "0xf00"}, None),
        ({"workload": ROUTER}, {"workload": ROUTER}, "ways"),
        ({"mask": "0xf00"}, {"workload": ROUTER}, "ways"),
    ],
)
def test_sharing_through_a_device_or_a_core_is_named(secure, other, shared):
    tenants = {
        "s": {"secure": True, "cpus": 0, "mask": "0x00f", "workload": TABLE} | secure,
        "o": {"cpus": 1, "mask": "0x0f0", "workload": TABLE} | other,
    }
    warnings = run(
        {"platform": SMALL, "duration": "1ms", "what_if": ["ddio-off"], "tenants": tenants}
    )["warnings"]
    said = [each.partition(" with")[0] for each in warnings if "is secure" in each]
    assert said == [f"s is secure, yet shared {shared}"] * bool(shared)


def test_a_run_that_ends_before_a_handover_shows_what_was_held():
    store = {"kind": "service", "rate": "100k", "size": "256KiB", "load": 0.1}
    service = {"secure": True, "target_latency": "50us", "workload": store}
    tree = {"platform": SMALL, "tenants": {"service": service, "batch": {"workload": TABLE}}}
    policy = "sdcp,interval=50ms,long_interval=10ms"
    early, late = (run(tree | {"duration": each}, policy) for each in ("12ms", "19ms"))
    assert not early["tenants"]["batch"]["mean_cores"] and late["tenants"]["batch"]["mean_cores"]
    assert early["sanitizing"]["seconds"] == pytest.approx(0.002)
    pending = [
        any("being sanitized" in said for said in each["warnings"]) for each in (early, late)
    ]
    assert pending == [True, False]
