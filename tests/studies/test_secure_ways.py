"""A search takes no way from a secure tenant that has its own, and lets nobody into them."""

import pytest

from waylab.models import WayMask
from waylab.scenarios import load
from waylab.studies import optimize
from waylab.studies.search.space import Space

pytestmark = pytest.mark.usefixtures("in_threads")

IDLE = {"kind": "random", "size": "4KiB"}
TABLE = {"kind": "random", "size": "256KiB"}
PROFILE = {"kind": "profile", "tables": [["256KiB", 20]]}  # which formulas search for


def node(small, vault, table=TABLE, **keys):
    tenants = {
        "vault": {"secure": True, "mask": vault, "workload": IDLE} | keys,
        "table": {"mask": "0x01", "workload": table},
    }
    return load(small, {"tenants": tenants, "duration": "3ms", "warmup": "2ms"})


def masks_of(entry):
    pairs = entry["policy"].removeprefix("fixed,masks=").split(",")
    return {name: WayMask.parse(mask) for name, mask in (pair.split(":") for pair in pairs)}


@pytest.mark.parametrize("table", [TABLE, PROFILE])
def test_advice_gives_out_only_the_ways_that_are_not_a_secure_tenants(small, table):
    scenario = node(small, "0x30", table)
    result = optimize(scenario, search=["ways"], runs=12, trials=2, protect_critical=False)
    for masks in map(masks_of, result["finalists"]):
        assert not WayMask(0x30) - masks["vault"] and not masks["vault"].overlaps(masks["table"])
    assert result["change"] and masks_of(result["advice"])["table"] == WayMask(0x0F)


def test_a_secure_tenant_that_shares_its_ways_already_is_searched_like_any_other(small):
    def size(scenario):
        return len(list(Space.of(scenario, ["ways"]).everything()))

    open_to_all = size(node(small, "0x30", secure=False))
    assert size(node(small, "0x03")) == open_to_all > size(node(small, "0x30"))


VAULT = {"secure": True, "mask": "0x3c", "workload": IDLE}


@pytest.mark.parametrize(
    ("tenants", "keys"),
    [
        ({"vault": VAULT | {"stop": "1ms"}, "next": VAULT | {"start": "1ms"}}, {}),
        ({"vault": VAULT | {"start": "1ms"}, "setup": {"stop": "1ms", "workload": IDLE}}, {}),
        (
            {"vault": VAULT | {"mask": "0x30"}},
            {"events": [{"at": "2.5ms", "set": {"tenants.vault.mask": "0x3c"}}]},
        ),
        (
            {"a": {"group": "g", "workload": IDLE}, "vault": VAULT | {"group": "g", "mask": None}},
            {"policy": "fixed,masks=a:0x01,vault:0x3c,table:0x01"},
        ),
    ],
)
def test_no_candidate_lets_a_tenant_into_secure_ways_that_it_is_out_of(small, tenants, keys):
    tenants = tenants | {"table": {"mask": "0x01", "workload": TABLE}}
    scenario = load(small, {"tenants": tenants, "duration": "3ms", "warmup": "2ms", **keys})
    space = Space.of(scenario, ["ways"])
    assert space.allows(space.declared)
    for candidate in space.everything():
        masks = space.policy(candidate).parameters["masks"]
        found = masks_of({"policy": masks})
        assert not WayMask(0x3C) - found["vault"] and not found["table"].overlaps(found["vault"])
