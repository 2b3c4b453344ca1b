import json
import shutil
from math import isnan

import pytest

from waylab.backends.control.replay import replay
from waylab.models import Decision, Duration, InputError
from waylab.policies import Policy
from waylab.policies.baselines.shared import Shared
from waylab.policies.iat import Iat
from waylab.runs.decisions import read_decisions
from waylab.scenarios import load, run

SCENARIO = """
platform: xeon-gold-6140
duration: 7ms
counters: {noise: 1%, dropped: 10%}
policy: {name: iat, interval: 1ms, most_ddio_ways: 4}
tenants:
  "[red]nic": {ways: 2, workload: {kind: forwarder, rate: 100Gbps, ring: 4096}}
  late: {start: 3ms, mask: 0x600, workload: {kind: random, size: 1MiB}}
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    (folder / "s.yaml").write_text(SCENARIO)
    run(load(folder / "s.yaml"), out=folder / "run")
    return folder / "run"


def test_the_runs_own_policy_replays_with_its_recorded_parameters(waylab, recorded):
    assert any(isnan(r.inputs.ddio.write_hits) for r in read_decisions(recorded))
    result = waylab("replay", recorded, "--policy", "iat", "--json")
    assert (result.returncode, result.json["identical"], result.json["matched"]) == (0, True, 8)


def test_the_first_difference_is_shown_with_its_inputs(waylab, recorded):
    result = waylab("replay", recorded, "--policy", "iat,most_ddio_ways=3,interval=2ms")
    assert result.returncode == 1
    for text in "[red]nic", "DDIO mask: 0x780 -> 0x700", "I/O Demand -> High Keep", "no evidence":
        assert text in result.stdout
    assert "recorded at an interval of 1ms, not 2ms" in result.stderr


def test_a_users_policy_may_print_while_json_is_asked_for(waylab, recorded, write):
    source = "from waylab.policies import Policy\nclass P(Policy):\n def step(s, seen): print(1)"
    result = waylab("replay", recorded, "--policy", f"{write('p.py', source)}:P", "--json")
    first = next(record for record in read_decisions(recorded) if record.changed)
    difference = result.json["difference"]
    assert (result.returncode, difference["time_seconds"]) == (1, first.time_seconds)
    assert difference["inputs"]["tenants"]["[red]nic"]["cycles"] > 0
    assert difference["replayed"]["changes"] == []


def test_a_change_of_state_or_waking_time_alone_is_a_difference(recorded):
    class Other(Policy):
        def arrange(self, seen):
            return Decision(state="Awake", wake_after=Duration("5us"))

    matched, difference = replay(read_decisions(recorded), Other())
    assert matched == 0
    assert difference.details == ["state: Low Keep -> Awake", "wakes after: its interval -> 5us"]


def test_explain_shows_every_call_of_the_last_instant(waylab, recorded):
    shown = waylab("explain", recorded, "--at", "3.5ms").stdout
    for text in (
        "arrange at 3 ms, the last decision before 3500us",
        "step at 3 ms",
        "late moves off",
    ):
        assert text in shown
    found = waylab("explain", recorded, "--at", "3ms", "--json").json
    assert (found["call"], found["preceded_by"][0]["call"]) == ("step", "arrange")
    assert found["state"] and found["reason"] and "late" in found["inputs"]["tenants"]


def test_explain_without_a_time_lists_the_changes(waylab, recorded):
    shown = waylab("explain", recorded).stdout
    assert "DDIO mask: 0x600 -> 0x700" in shown
    assert "High Keep" in shown


def test_bad_input_exits_with_2(waylab, recorded):
    result = waylab("explain", recorded, "--at", "3")
    assert (result.returncode, "--at 3: expected a time" in result.stderr) == (2, True)
    result = waylab("replay", recorded.parent, "--policy", "static")
    assert (result.returncode, f"such as {recorded}" in result.stderr) == (2, True)


def edited(recorded, tmp_path, edit):
    file = shutil.copytree(recorded, tmp_path / "copy") / "decisions.jsonl"
    file.write_bytes(edit(file.read_bytes()))
    return read_decisions(file.parent)


@pytest.mark.parametrize(
    ("edit", "matched"),
    [
        (lambda text: text[:-40], 7),  # a killed run
        (lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n") + b"\r\n", 8),
    ],
)
def test_a_torn_or_resaved_file_is_read(recorded, tmp_path, edit, matched):
    assert replay(edited(recorded, tmp_path, edit), Iat(most_ddio_ways=4)) == (matched, None)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"format":1', b'"format":2', "jsonl:1: has format 2.*newer waylab"),
        (b'"call":"step"', b'"call":"step', "jsonl:2: is not JSON"),
        (b'"time_ns":0,', b"", "jsonl:1: inputs.time_ns: is required"),
        (b'"tenants":["[red]nic"]', b'"tenants":[]', r"jsonl:1: .*nic is in only one"),
    ],
)
def test_a_bad_record_is_refused_with_its_line(recorded, tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        list(edited(recorded, tmp_path, lambda text: text.replace(old, new, 1)))


def test_records_are_strict_json(recorded):
    for line in (recorded / "decisions.jsonl").read_text().splitlines():
        assert json.loads(line, parse_constant=pytest.fail)["format"] == 1


def test_lifting_a_limit_in_gigabytes_is_another_decision(tmp_path):
    scan = {"bandwidth": "2GB/s", "workload": {"kind": "sequential", "size": "64MiB"}}
    run({"platform": "epyc-7763", "duration": "100us", "tenants": {"scan": scan}}, out=tmp_path)
    _, difference = replay(read_decisions(tmp_path), Shared())
    assert any("2 GB/s -> 100%" in each for each in difference.details)


NARROW = """
from waylab.models import WayMask
from waylab.policies import Policy

WAYS = 3

class Narrow(Policy):
    ways: int = WAYS
    first: int = 0

    def step(self, seen):
        return seen.allocation.with_mask("fits", WayMask.span(self.first, self.ways))
"""


def test_an_edited_default_is_replayed_and_a_given_parameter_is_kept(command, small, write):
    write("p.py", NARROW)
    command("run", small, "--policy", "p.py:Narrow,first=1,interval=500us", "--out", "r")
    assert command("replay", "r", "--policy", "p.py:Narrow").exit_code == 0
    write("p.py", NARROW.replace("WAYS = 3", "WAYS = 2").replace("int = 0", "int = 3"))
    result = command("replay", "r", "--policy", "p.py:Narrow")
    assert result.exit_code == 1 and "0x00e -> 0x006" in result.stdout


def test_explain_gives_times_in_full(command, small, write):
    write("p.py", NARROW)
    command("run", small, "--policy", "p.py:Narrow,interval=1000250ns", "--out", "r")
    assert "1.00025 ms" in command("explain", "r").stdout
