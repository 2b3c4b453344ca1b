import pytest

from waylab.models import InputError
from waylab.policies.baselines.fixed import Fixed
from waylab.policies.testing import Bench
from waylab.scenarios import run

TENANTS = {"web": {}, "a, b:c d": {}, "one": {"group": "batch"}, "two": {}}


def test_tenants_get_their_masks_and_share_a_class_where_those_are_alike():
    policy = Fixed(masks="web:0x7ff, a, b:c d:0x0f0,batch:0x00f@50%,*:0x00f @ 50", ddio_ways="3")
    allocation = Bench(policy, TENANTS).allocation
    groups = [(g.mask.bits, g.bandwidth_percent, g.tenants) for g in allocation.sockets[0].groups]
    assert groups == [(0x7FF, 100, ("web",)), (0xF0, 100, ("a, b:c d",)), (0xF, 50, ("one", "two"))]
    assert allocation.ddio.ways == 3


def test_a_misspelt_tenant_is_not_ignored():
    with pytest.raises(InputError, match="none for web; did you mean wbe"):
        Bench(Fixed(masks={"wbe": "0x3"}), {"web": {}})


@pytest.mark.parametrize("masks", ["web", "web:0x3;db", "web:600", {"web": "0x3@half"}])
def test_malformed_masks_are_refused(masks):
    with pytest.raises(InputError, match="masks"):
        Fixed(masks=masks)


@pytest.mark.parametrize("given", ["masks=wbe:0x3,*:0x7ff", "cpus=wbe:3"])
def test_a_name_that_no_tenant_of_the_run_has_is_refused(given):
    tenants = {"web": {"start": "1ms", "workload": {"kind": "random", "size": "1MiB"}}}
    scenario = {"platform": "xeon-gold-6140", "duration": "2ms", "tenants": tenants}
    with pytest.raises(InputError, match="names no tenant wbe; did you mean web"):
        run(scenario, f"fixed,{given}")
    assert run(scenario, f"fixed,{given.replace('wbe', 'web')}")["tenants"]["web"]["instructions"]
