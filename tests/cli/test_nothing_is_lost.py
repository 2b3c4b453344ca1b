"""No command destroys a file, mixes old results with new, or shows a secret."""

import os
import resource
import shutil
import subprocess
import sys

import polars as pl
import pytest

from waylab.models.output import write_file

CURVE = "ways,mpki,ipc\n1,9,0.5\n2,5,0.7\n4,1,1.2\n"
TRACE = "address\n" + "".join(f"{line * 64:#x}\n" for line in range(2000))
SHORT = "--duration", "20ms"


@pytest.mark.parametrize(
    ("words", "content"), [(("curve", "--ways", "1,2"), TRACE), (("fit", *SHORT), CURVE)]
)
def test_a_charts_table_replaces_nothing(command, write, words, content):
    source = write("x.csv", content)
    for _ in range(2):
        done = command("trace", *words, "x.csv", "--out", "x.svg")
        assert done.exit_code == 0 and "its numbers in x-2.csv" in done.stderr
    assert source.read_text() == content and "mpki" in source.with_name("x-2.csv").read_text()


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
@pytest.mark.parametrize("words", [("convert", "--force"), ("curve",)])
def test_an_input_is_no_output_by_any_name(command, write, tmp_path, words, link):
    source = write("x.csv", TRACE)
    if link:
        link(source, tmp_path / "y.csv")
    done = command("trace", *words, source, "--out", "y.csv" if link else "./x.csv")
    assert done.exit_code == 2 and "is the input" in done.stderr
    assert source.read_text() == TRACE


def with_files_up_to(size_bytes, folder, *arguments, **variables):
    """A write past the limit fails as it does on a full disk."""
    return subprocess.run(
        [sys.executable, "-B", "-m", "waylab.cli", *map(str, arguments)],
        cwd=folder,
        env=os.environ | variables,
        capture_output=True,
        encoding="utf-8",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, size_bytes)),
    )


def test_a_report_that_fails_leaves_the_earlier_one(command, small, tmp_path):
    command("run", small, "--out", "run")
    command("report", "run")
    before = {file: file.read_bytes() for file in (tmp_path / "run").iterdir()}
    done = with_files_up_to(10_000, tmp_path, "report", "run")
    assert done.returncode == 1 and "report.html" in done.stderr and "Traceback" not in done.stderr
    assert {file: file.read_bytes() for file in (tmp_path / "run").iterdir()} == before


def test_a_study_that_fills_the_disk_says_so_and_resumes(command, small, tmp_path):
    sweep = "sweep", small, "--vary", "tenants.fits.ways=1..5", "--seeds", 3, "--out", "s"
    done = with_files_up_to(40_000, tmp_path, *sweep, "--workers", 1)
    assert done.returncode == 1 and "make room" in done.stderr and "Traceback" not in done.stderr
    assert command(*sweep, "--workers", 1).exit_code == 0
    assert pl.read_csv(tmp_path / "s/results.csv")["cell"].n_unique() == 15


def test_an_ascii_locale_works(small, tmp_path):
    small.write_text(small.read_text().replace("fits", "café"), encoding="utf-8")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    for words in ("compare", small, "--out", "c"), ("report", "c"):
        done = with_files_up_to(2**30, tmp_path, *words, **ascii_only)
        assert done.returncode == 0, done.stderr


def test_fixed_masks_that_leave_a_tenant_out_are_bad_input(command, small):
    done = command("run", small, "--policy", "fixed,masks=fits:0x3")
    assert done.exit_code == 2 and "masks has none for stream" in done.stderr


def test_a_sweep_does_not_resume_after_an_edit_to_a_nested_file(command, write, scenario):
    write("curve.csv", CURVE)
    part = {"workload": {"kind": "profile", "file": "curve.csv"}}
    phases = [{"length": "1s", "workload": {"kind": "mix", "parts": [part]}}]
    file = scenario({"a": {"workload": {"kind": "phases", "phases": phases}}}, duration="110ms")
    sweep = "sweep", file, "--seeds", 1, "--workers", 1, "--out", "s", "--vary"
    assert command(*sweep, "tenants.a.ways=1").exit_code == 0
    write("curve.csv", CURVE.replace("9", "7"))
    done = command(*sweep, "tenants.a.ways=1,2")
    assert done.exit_code == 2 and "holds another sweep" in done.stderr


def test_a_repeated_sweep_keeps_its_slowdowns(command, small, tmp_path):
    sweep = "sweep", small, "--seeds", 1, "--workers", 1, "--out", "s", "--vary"
    command(*sweep, "tenants.fits.ways=1", "--slowdown")
    command(*sweep, "tenants.fits.ways=1,2")
    assert pl.read_csv(tmp_path / "s/results.csv")["slowdown"].count() == 4


def test_commands_and_environments_stay_in_files_that_only_the_owner_reads(
    command, small, tmp_path
):
    secret = {"command": "[app, --token=hunter2]", "environment": "{KEY: hunter2}"}
    keys = [
        word for key, value in secret.items() for word in ("--set", f"tenants.fits.{key}={value}")
    ]
    for study in "run", "compare":
        assert command(study, small, *keys, "--out", study).exit_code == 0
        assert command("report", study).exit_code == 0
    holders = [f for f in tmp_path.rglob("*") if f.is_file() and b"hunter2" in f.read_bytes()]
    assert {(f.name, f.stat().st_mode & 0o777) for f in holders} == {("scenario.yaml", 0o600)}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_private_file_goes_to_the_user_behind_sudo(tmp_path, monkeypatch):
    monkeypatch.setenv("SUDO_UID", "4321")
    write_file(tmp_path / "a", "text", private=True)
    assert (tmp_path / "a").stat().st_uid == 4321


@pytest.mark.skipif(not shutil.which("valgrind"), reason="valgrind is not installed")
def test_a_recording_holds_no_arguments(command, tmp_path):
    assert command("trace", "record", "--out", "t.wlt", "--", "true", "hunter2").exit_code == 0
    header = (tmp_path / "t.wlt").read_bytes()
    assert b": true" in header and b"hunter2" not in header
