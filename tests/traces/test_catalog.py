"""Each kind of workload is the class that declares it."""

from collections import Counter
from inspect import get_annotations

import pytest

from waylab.models.plugins import defined_in
from waylab.scenarios import run
from waylab.traces.catalog import workload_kinds
from waylab.traces.workload import Workload
from waylab.traces.workloads.patterns import Zipf


def test_no_kind_is_declared_twice_or_taken_over_by_a_subclass():
    classes = defined_in("waylab.traces.workloads", Workload)
    declared = Counter(
        c.model_fields["kind"].default for c in classes if "kind" in get_annotations(c)
    )
    assert declared == Counter(workload_kinds().keys())
    assert workload_kinds()["zipf"] is Zipf


def test_zipf_with_no_skew_runs_as_random_does():
    def tenant(**keys):
        tenants = {"t": {"workload": {"size": "40MiB", **keys}}}
        tree = {"platform": "xeon-gold-6140", "duration": "150ms", "warmup": "100ms"}
        return run(tree | {"tenants": tenants})["tenants"]["t"]

    zipf, random = tenant(kind="zipf", exponent=0), tenant(kind="random")
    assert zipf["llc_miss_ratio"] == pytest.approx(random["llc_miss_ratio"], abs=0.02)
    assert zipf["ipc"] == pytest.approx(random["ipc"], rel=0.03)


@pytest.mark.parametrize("sizes", [[64, 1500, 64, 9000], [64, 64, 1500], [64] * 1001, [594]])
def test_packet_sizes_are_saved_in_their_order(sizes):
    forwarder = workload_kinds()["forwarder"]
    given = forwarder.model_validate({"rate": "1Gbps", "packet": sizes})
    saved = given.model_dump(mode="json", by_alias=True)
    assert list(forwarder.model_validate(saved).packets_bytes) == sizes
