"""The summary's type is true to real summaries."""

import pytest

from waylab.runs.summary_types import DdioSummary, Summary, TenantSummary
from waylab.scenarios import load, run
from waylab.studies import compare


def assert_declared(summary):
    assert Summary.__required_keys__ <= summary.keys() <= Summary.__annotations__.keys()
    assert summary["ddio"].keys() == DdioSummary.__annotations__.keys()
    for tenant in summary["tenants"].values():
        assert tenant.keys() - TenantSummary.__annotations__.keys() == set()


@pytest.mark.parametrize("name", ["demo", "leaky-dma", "sdcp-audit", "jobs-low-demand"])
def test_a_run_has_only_declared_keys(name):
    assert_declared(run(load(name, {"duration": "20ms", "warmup": "0ms", "events": []})))


def test_a_comparison_has_only_declared_keys(small):
    for summary in compare(load(small), ["shared", "equal"], seeds=3).values():
        assert_declared(summary)
        assert_declared(summary["runs"][0])
