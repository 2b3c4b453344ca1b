"""`--policy all`, labels, and what a comparison's report says of policies that have no column."""

from waylab.scenarios import load
from waylab.studies.execution.entries import labelled, left_out

BROKEN = """
from waylab.policies import Policy

class Broken(Policy):
    def arrange(self, seen):
        raise KeyError("no such knob")
"""
SERVICE = {"kind": "service", "rate": "100k", "size": "1MiB"}


def test_all_runs_what_applies_and_says_why_the_rest_does_not(command, small):
    done = command("compare", small, "--policy", "all", "--seeds", 1, "--out", "out", "--json")
    reasons = left_out(load(small), ["all"])
    assert done.exit_code == 0 and {"shared", "auto", "lfoc"} <= done.json.keys()
    assert "no tenant does any" in reasons["iat"] and "has none" in reasons["least-loaded"]
    assert not reasons.keys() & done.json.keys()


def test_a_policy_that_the_hardware_cannot_run_is_left_out():
    nic = {"nic": {"workload": {"kind": "forwarder", "rate": "1Gbps"}}}
    xeon, epyc = (
        load({"platform": name, "duration": "1ms", "tenants": nic})
        for name in ("xeon-gold-6140", "epyc-7763")
    )
    assert "iat" in labelled(xeon, ["all"]) and "DDIO" in left_out(epyc, ["all"])["iat"]


def test_a_report_has_labels_latencies_and_the_policy_that_failed(
    command, scenario, write, tmp_path
):
    write("broken.py", BROKEN)
    file = scenario({"web": {"target_latency": "1ms", "workload": SERVICE}}, duration="110ms")
    policies = "--policy", "halves=equal,interval=2s", "--policy", "mine=broken.py:Broken"
    done = command("compare", file, *policies, "--seeds", 1, "--out", "out", "--json")
    assert list(done.json) == ["halves"] and command("report", "out").exit_code == 0
    page = (tmp_path / "out/report.html").read_text()
    assert "Left out: mine; it failed" in page and "no such knob" in page
    assert "Latency by percentile" in page
