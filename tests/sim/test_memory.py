"""A study makes thousands of runs in one process, so each must free its caches as it ends."""

import gc

import pytest

from waylab.scenarios import load, run
from waylab.scenarios.variants import variant
from waylab.sim.tenants.tenant import SimContext


@pytest.mark.parametrize("name", ["demo", "leaky-dma", "jobs-low-demand", "sdcp-audit"])
def test_a_run_frees_its_caches_without_a_collection(name):
    scenario = variant(load(name), {"duration": "20ms", "warmup": "0s"})
    gc.collect()
    gc.disable()
    try:
        run(scenario)
        assert not [each for each in gc.get_objects() if type(each) is SimContext]
    finally:
        gc.enable()
