"""What earlier releases stored and exported still works. Never regenerate these folders: a new
format gets a new one."""

import json
import shutil
import sqlite3
from contextlib import closing
from importlib import import_module
from pathlib import Path

import pytest

from waylab.backends.host.linux.kernel import Kernel
from waylab.backends.host.restore.journal import Journal
from waylab.runs.decisions import read_decisions

HERE = Path(__file__).parent


@pytest.fixture(params=sorted(each.name for each in HERE.glob("[0-9]*")))
def stored(request, tmp_path):
    shutil.copytree(HERE / request.param, tmp_path, dirs_exist_ok=True)
    return tmp_path


def test_a_scenario_and_its_trace_still_run(stored, waylab):
    assert waylab("trace", "info", "app.wlt", "--json").json["loads"] == 3000
    for scenario in "scenario.yaml", "run/scenario.yaml":
        summary = waylab("run", scenario, "--json").json
        assert summary["ddio"]["ways"] == 3 and summary["tenants"]["app"]["accesses"] > 3000


def test_a_run_folder_still_opens(stored, waylab):
    for command in (
        ("explain", "run"),
        ("replay", "run", "--policy", "equal"),
        ("diff", "run", "run"),
        ("report", "run"),
    ):
        done = waylab(*command)
        assert done.returncode == 0, done.stderr
    assert "router" in (stored / "run" / "report.html").read_text()


@pytest.mark.parametrize(
    ("folder", "words", "record"),
    [
        ("comparison", "compare --policy static --policy shared --seeds 1", "comparison.json"),
        ("sweep", "sweep --vary tenants.table.ways=4,8,2", "sweep.json"),
        ("advice", "optimize --runs 3 --trials 0", "advice.json"),
    ],
)
def test_a_study_still_opens_and_resumes(stored, command, folder, words, record):
    """A study that did not know the stored runs for its own would refuse the folder."""
    assert command("report", folder).exit_code == 0
    (stored / folder / record).unlink()
    assert command(*words.split(), "study.yaml", "--out", folder).exit_code == 0
    assert (stored / folder / record).exists()
    with closing(sqlite3.connect(stored / folder / "journal.sqlite")) as journal:
        assert journal.execute("SELECT count(*) FROM runs_of_format_1").fetchone() > (0,)


def test_another_study_is_still_refused(stored, command):
    done = command("compare", "--policy", "equal", "study.yaml", "--out", "comparison")
    assert done.exit_code == 2 and "holds another comparison" in done.stderr


def test_a_journal_is_still_read_whole(stored, monkeypatch):
    """It is only read: nothing that it lists is undone."""
    monkeypatch.setenv("WAYLAB_STATE", str(stored))
    file, boot = stored / "journal.jsonl", Path("/proc/sys/kernel/random/boot_id")
    file.write_text(file.read_text().replace('"BOOT"', json.dumps(boot.read_text())))
    with closing(Journal(Kernel())) as journal:
        assert len({entry.kind for entry in journal._entries}) == len(journal._entries) == 10


def test_every_public_name_is_still_exported():
    for line in (HERE / "public_names.txt").read_text().splitlines():
        module, *names = line.split()
        assert set(names) <= set(import_module(module).__all__), module


def test_a_stored_decision_has_its_devices_by_tenant(stored):
    assert {name for each in read_decisions(stored / "run") for name in each.inputs.devices} == {
        "router"
    }
