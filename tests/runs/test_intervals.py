"""The intervals hold what the summary counts, also where there is no tenant to carry it."""

import polars as pl
import pytest

from waylab.scenarios import run
from waylab.studies.reports.charts.timeline import timeline

FORWARDER = {"kind": "forwarder", "rate": "10Gbps", "packet": "1500B"}


def test_a_socket_with_a_device_and_no_tenant_has_rows(tmp_path):
    platform = {"preset": "xeon-gold-6140", "sockets": 2}
    tenants = {"router": {"workload": FORWARDER | {"device_socket": 1}}}
    summary = run({"platform": platform, "duration": "5ms", "tenants": tenants}, out=tmp_path)
    rows = pl.read_parquet(tmp_path / "intervals.parquet")
    assert rows["ddio_write_misses"].sum() == pytest.approx(summary["ddio"]["write_misses"], abs=1)
    assert summary["ddio"]["write_misses"] > 1000
    tables = timeline(tmp_path, "run", "").tables
    assert set(tables["sockets"]["socket"]) == {0, 1}
    assert set(tables["tenants"]["tenant"]) == {"router"}


def test_runs_that_are_busy_at_opposite_times_differ(tmp_path, command):
    for key in "start", "stop":
        scan = {key: "10ms", "workload": {"kind": "sequential", "size": "256MiB"}}
        tree = {"platform": "xeon-gold-6140", "duration": "20ms", "tenants": {"scan": scan}}
        run(tree, out=tmp_path / key)
    result = command("diff", tmp_path / "start", tmp_path / "stop")
    assert result.exit_code == 1 and "the furthest is memory traffic" in result.stdout
