import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial

import polars as pl
import pytest

from waylab.models import InputError
from waylab.policies import Policy
from waylab.scenarios import load, run
from waylab.studies import SweepFailed, compare, sweep
from waylab.studies.execution.executors import choose_workers
from waylab.studies.execution.result_cache import ResultCache

WAYS = {"tenants.fits.ways": "1..4"}

# Notes each run that starts, and stays in the one that has `stall` ways while `hold` exists.
NOTED = """
import os, time
from pathlib import Path
from waylab.policies import Policy

class Noted(Policy):
    stall: int = 0

    def arrange(self, seen):
        here, ways = Path(__file__).parent, seen.allocation.ways("fits")
        with (here / "started").open("a") as log:
            print(ways, os.getpid(), file=log)
        while ways == self.stall and (here / "hold").exists():
            time.sleep(0.02)
"""


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(process):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(process)], capture_output=True).stdout
    return state.strip()[:1] not in (b"", b"Z")


def started(folder):
    """The ways and the process of each run that has started."""
    log = folder / "started"
    lines = log.read_text().splitlines() if log.exists() else []
    return [tuple(map(int, line.split())) for line in lines]


def test_the_table_has_a_row_for_each_cell_and_tenant_with_the_summarys_figures(waylab, small):
    result = waylab(
        *("sweep", small, "--vary", "tenants.fits.ways=1,4", "--policy", "static"),
        *("--policy", "shared", "--seeds", 2, "--slowdown", "--out", "out", "--json"),
    )
    table = pl.read_parquet(small.parent / "out/results.parquet")
    assert result.returncode == 0
    assert result.json["rows"] == table.to_dicts()
    assert pl.read_csv(small.parent / "out/results.csv").to_dicts() == table.to_dicts()
    assert table.select("tenants.fits.ways", "policy", "seed", "tenant").n_unique() == 16
    row = result.json["rows"][10]
    assert (row["tenants.fits.ways"], row["policy"], row["seed"]) == (4, "static", 2)
    compared = compare(load(small, {"tenants.fits.ways": 4}), ["static"], seeds=1, seed=2)["static"]
    for name in "ipc", "llc_misses", "mask", "slowdown":
        assert row[name] == compared["tenants"]["fits"][name]
    for name in "memory_bytes_per_second", "system_throughput":
        assert row[name] == compared[name]


def test_failed_cells_are_named_and_the_rest_are_kept(small, tmp_path):
    class Fragile(Policy):
        def arrange(self, seen):
            if seen.allocation.ways("fits") == 2:
                raise KeyError("no such thing")
            if seen.allocation.ways("fits") == 3:
                os._exit(1)

    with pytest.raises(SweepFailed) as failed:
        sweep(
            small, {"tenants.fits.ways": [1, 2, 3, 4, 99]}, [Fragile], workers=1, out=tmp_path / "o"
        )
    causes = {label.split(",")[0]: cause for label, cause in failed.value.failures.items()}
    assert len(causes) == 3
    assert "KeyError: 'no such thing'" in causes["tenants.fits.ways=2"]
    assert "worker process died" in causes["tenants.fits.ways=3"]
    assert "allowed: 1 to 6" in causes["tenants.fits.ways=99"]
    assert set(pl.read_csv(tmp_path / "o/results.csv")["tenants.fits.ways"]) == {1, 4}


def test_a_varied_parameter_goes_to_the_policies_that_have_it(small, tmp_path, in_threads):
    class Give(Policy):
        ways: int = 1

        def arrange(self, seen):
            return seen.allocation.with_ways("fits", self.ways)

    table = sweep(
        small,
        {"policy.ways": "2,3"},
        [Give, "shared"],
        out=tmp_path / "o",
        keep_runs=True,
    )
    assert table.filter(tenant="fits")["ways"].to_list() == [2, 6, 3, 6]
    assert table["run"].n_unique() == 3  # `shared` ran once
    assert all((tmp_path / "o" / folder / "intervals.parquet").exists() for folder in table["run"])


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_a_sweep_stopped_midway_resumes_to_the_same_table(
    small, write, tmp_path, signal_number, in_threads
):
    policy, hold = f"{write('noted.py', NOTED)}:Noted,stall=4", write("hold", "")
    command = [sys.executable, "-m", "waylab.cli", "sweep", small, "--policy", policy]
    command += ["--vary", "tenants.fits.ways=1..5", "--workers", "1", "--out", tmp_path / "out"]
    hears_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # also in the background
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, preexec_fn=hears_ctrl_c) as process:
        try:
            wait_until(lambda: len(started(tmp_path)) == 4)
        finally:
            process.send_signal(signal_number)
            with suppress(subprocess.TimeoutExpired):
                process.wait(30)
            process.terminate()
    assert process.returncode == (1 if signal_number == signal.SIGINT else -signal.SIGKILL)
    wait_until(lambda: not is_running(started(tmp_path)[0][1]))
    hold.unlink()
    resumed = sweep(small, {"tenants.fits.ways": "1..5"}, [policy], out=tmp_path / "out")
    # The fourth is handed over only once the second is in the journal.
    assert sorted(ways for ways, _ in started(tmp_path)[4:]) in ([4, 5], [3, 4, 5])
    whole = [run(load(small, {"tenants.fits.ways": ways})) for ways in range(1, 6)]
    assert resumed["llc_misses"].to_list() == [
        tenant["llc_misses"] for summary in whole for tenant in summary["tenants"].values()
    ]
    if signal_number == signal.SIGKILL:
        sweep(small, {"tenants.fits.ways": "1..5"}, [policy], out=tmp_path / "whole", workers=2)
        tables = {(tmp_path / each / "results.csv").read_bytes() for each in ("out", "whole")}
        assert len(tables) == 1


def test_a_sweep_may_grow_but_not_replace_another(small, write, tmp_path, in_threads):
    policy, out = f"{write('noted.py', NOTED)}:Noted", tmp_path / "out"
    sweep(small, {"tenants.fits.ways": "1"}, [policy], out=out)
    grown = sweep(small, WAYS, [policy], out=out)
    assert sorted(ways for ways, _ in started(tmp_path)) == [1, 2, 3, 4]
    for scenario, vary in (small, {"tenants.fits.ways": "2"}), (load(small, {"warmup": 0}), WAYS):
        with pytest.raises(InputError, match="holds another sweep"):
            sweep(scenario, vary, [policy], out=out)
    write("noted.py", NOTED + "# edited")
    with pytest.raises(InputError, match="holds another sweep"):
        sweep(small, WAYS, [policy], out=out)
    assert pl.read_parquet(out / "results.parquet").equals(grown)


def test_a_folder_in_use_or_of_a_newer_format_is_refused(small, tmp_path):
    out = tmp_path / "out"
    with closing(ResultCache(out)), pytest.raises(InputError, match="another study is using it"):
        sweep(small, WAYS, out=out)
    with closing(sqlite3.connect(out / "journal.sqlite")) as database:
        database.execute("PRAGMA user_version = 4")
    with pytest.raises(InputError, match="needs a newer waylab"):
        sweep(small, WAYS, out=out)


def test_runs_on_the_host_go_one_by_one_on_this_thread():
    with choose_workers(None, None, "host").open() as executor:
        assert executor.submit(signal.getsignal, signal.SIGINT).done()
    for workers, scheduler in (2, None), (None, "tcp://127.0.0.1:8786"):
        with pytest.raises(InputError, match="one at a time"):
            choose_workers(workers, scheduler, "host")


@pytest.fixture
def cluster(tmp_path):
    """A scheduler and two workers on loopback; gives the scheduler's address."""
    pytest.importorskip("distributed")
    file = tmp_path / "scheduler.json"
    common = ["--host", "127.0.0.1", "--scheduler-file", file, "--no-dashboard"]
    common += ["--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", "--nthreads", "1", "--no-nanny", "--local-directory", tmp_path]
    processes = [
        subprocess.Popen([sys.executable, "-m", "dask", *role, *common], stderr=subprocess.DEVNULL)
        for role in (["scheduler", "--port", "0"], worker, worker)
    ]
    try:
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        yield json.loads(file.read_text())["address"]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_that_loses_a_worker_gives_the_local_table(
    small, write, tmp_path, cluster, in_threads
):
    policy, hold = f"{write('noted.py', NOTED)}:Noted,stall=2", write("hold", "")
    with ThreadPoolExecutor(1) as thread:
        remote = thread.submit(sweep, small, WAYS, [policy], scheduler=cluster)
        try:
            wait_until(lambda: 2 in dict(started(tmp_path)) or remote.done())
            os.kill(dict(started(tmp_path))[2], signal.SIGKILL)
        finally:
            hold.unlink()
        table = remote.result()
    assert len({process for ways, process in started(tmp_path) if ways == 2}) == 2
    assert table.equals(sweep(small, WAYS, [policy]))


def test_a_policys_own_results_become_columns(small, in_threads):
    class Counting(Policy):
        def results(self):
            return {"chosen_ways": 3, "curve": [1, 2]}

    table = sweep(small, {"tenants.fits.ways": [2]}, [Counting])
    assert table["policy_results_chosen_ways"].unique().to_list() == [3]
