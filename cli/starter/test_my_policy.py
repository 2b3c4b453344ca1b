"""These feed the policy made-up counters, so they need no simulation. Run them with pytest."""

from my_policy import MyPolicy

from waylab.policies.testing import Bench, check_conformance

MISSING = {"write_hits": 7e6, "write_misses": 3e6}  # lines a second
HITTING = {"write_hits": 1e7, "write_misses": 0}


def test_ddio_grows_while_writes_miss_and_then_gives_back() -> None:
    bench = Bench(MyPolicy(), {"router": {"does_io": True}})
    ways = []
    for counters in MISSING, MISSING, None, HITTING:  # None: the sample was lost
        bench.step(ddio=counters)
        ways.append(bench.allocation.ddio.ways)
    assert ways == [3, 4, 4, 3]


def test_ddio_stays_within_its_limit() -> None:
    bench = Bench(MyPolicy(most_ways=4), {"router": {"does_io": True}})
    bench.step(ddio=MISSING, times=10)
    assert bench.allocation.ddio.ways == 4


def test_odd_counters_and_changing_tenants_do_not_break_it() -> None:
    check_conformance(MyPolicy)
