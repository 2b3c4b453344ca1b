"""Traces as tenants, and recording them."""

import platform
import shutil
import subprocess

import pytest
from trace_writers import Access, npy

from waylab.scenarios import load, run

LOOP = """
#include <stdio.h>
static volatile char buffer[1 << 22];
int main(void) {
  for (int pass = 0; pass < 3; ++pass)
    for (int at = 0; at < sizeof buffer; at += 64) buffer[at] = pass;
  puts("done");
}
"""


@pytest.fixture
def replay(write):
    def replayed(name, content, tenant="", workload="", seed=1):
        write(name, content)
        keys = f"{tenant} workload: {{kind: trace, file: {name}, {workload}}}"
        file = write("s.yaml", f"platform: xeon-d-1540\ntenants: {{app: {{{keys}}}}}")
        return run(file, exact=True, seed=seed)["tenants"]["app"]

    return replayed


def test_a_repeated_trace_misses_only_once(replay):
    lines = [Access(64 * line) for line in range(16384)]
    app = replay("a.npy", npy(lines), "pages: 1G,", "repeat: 3")
    assert (app["accesses"], app["llc_misses"]) == (3 * 16384, 16384)


def test_threads_are_dealt_to_cores_and_share_their_memory(replay):
    rows = "".join(f"{64 * line},{thread}\n" for thread in (7, 9) for line in range(4096))
    one, two = (replay("a.csv", f"address,tid\n{rows}", f"cores: {n},") for n in (1, 2))
    assert one["accesses"] == two["accesses"] == 8192
    assert two["llc_misses"] == 4096
    assert two["llc_references"] == 8192 > one["llc_references"]


def test_each_core_runs_its_own_copy_of_a_lone_thread(replay):
    app = replay("a.npy", npy([Access(64 * line) for line in range(1000)]), "cores: 2,")
    assert app["llc_misses"] == 2000


def test_physical_addresses_keep_their_sets(replay):
    """400 lines 128 KiB apart share one set of each slice, and those hold 96."""
    content = npy([Access(2**17 * line) for line in range(400)])
    assert replay("a.npy", content, workload="repeat: 2")["llc_misses"] == 400
    assert replay("a.npy", content, workload="repeat: 2, physical: true")["llc_misses"] > 700


def test_a_filtered_trace_skips_l1(command, write):
    file = write("a.npy", npy([Access(64)] * 10))
    assert command("trace", "info", file, "--json").json["l1_misses"] == 1
    assert command("trace", "info", file, "--filtered", "--json").json["l1_misses"] == 10


def test_the_bundled_recordings_outgrow_an_l2(command):
    scenario = load("real-programs")
    files = [
        plan.workload.file for plan in scenario.timeline.plans if plan.workload.kind == "trace"
    ]
    sizes = [command("trace", "info", file, "--json").json["footprint_bytes"] for file in files]
    assert len(sizes) == 2
    assert min(sizes) > 2 * scenario.timeline.platform.l2.size_bytes


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    if not (shutil.which("valgrind") and shutil.which("cc")):
        pytest.skip("recording needs Valgrind and a C compiler")
    folder = tmp_path_factory.mktemp("recorded")
    subprocess.run(
        ["cc", "-O1", "-xc", "-", "-o", folder / "loop"], input=LOOP.encode(), check=True
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder))
        yield folder / "loop"


def test_the_recorder_agrees_with_lackey(program, waylab, command, tmp_path):
    result = waylab("trace", "record", "--json", "--", program)
    assert result.stderr == "done\n"
    lackey = ["valgrind", "--tool=lackey", "--trace-mem=yes", f"--log-file={tmp_path}/log", program]
    subprocess.run(lackey, check=True, capture_output=True)
    theirs = command("trace", "info", "log", "--json").json
    ours = command("trace", "info", "loop.wlt", "--json").json
    assert ours["stores"] > 3 * 65536
    for key in "instructions", "stores", "lines", "l1_misses":  # start-up differs a little
        assert ours[key] == result.json[key] == pytest.approx(theirs[key], rel=0.03)


IN_TURN = """
#include <pthread.h>
void* work(void* none) { return none; }
int main(void) {
  pthread_t thread;
  for (int i = 0; i < 3; ++i) pthread_create(&thread, 0, work, 0), pthread_join(thread, 0);
}
"""


@pytest.mark.usefixtures("program")
def test_a_thread_is_not_taken_for_one_that_has_ended(waylab, tmp_path):
    build = ["cc", "-pthread", "-xc", "-", "-o", tmp_path / "turns"]
    subprocess.run(build, input=IN_TURN.encode(), check=True)
    assert waylab("trace", "record", "--json", "--", tmp_path / "turns").json["threads"] == 4


def test_a_recording_keeps_to_its_skip_and_limit(program, command):
    assert command("trace", "record", "--skip", "400k", "--limit", "1e5", program).exit_code == 0
    facts = command("trace", "info", "loop.wlt", "--json").json
    assert facts["instructions"] == pytest.approx(100_000, rel=0.01)
    assert facts["lines"] == facts["stores"] > 10_000  # it is all inside the loop


def test_a_skip_past_the_end_says_how_long_the_program_ran(program, command, tmp_path):
    result = command("trace", "record", "--skip", "1G", program)
    assert result.exit_code == 2
    assert "after only" in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.fixture
def recorded(program, waylab, tmp_path):
    def record(body):
        source = f"""#include <unistd.h>
        static char from[1 << 22], to[1 << 22];
        int main(void) {{ getpgid(0x7761796c); {body}; _exit(0); }}"""
        build = ["cc", "-O2", "-xc", "-", "-o", tmp_path / "a"]
        subprocess.run(build, input=source.encode(), check=True)
        return waylab("trace", "record", "--skip", "mark", "--json", "--", tmp_path / "a")

    return record


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the instruction is x86's")
def test_a_string_instruction_counts_once_for_each_line(recorded):
    facts = recorded(
        """char *in = from, *out = to; long left = sizeof to;
        asm volatile("rep movsb" : "+S"(in), "+D"(out), "+c"(left) : : "memory")"""
    ).json
    assert facts["lines"] == pytest.approx(2 * 65536, rel=0.01)
    assert facts["instructions"] == pytest.approx(2 * 65536, rel=0.02)
    assert facts["stores"] == pytest.approx(65536, rel=0.01)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the instruction is x86's")
def test_a_string_instruction_counts_again_in_the_same_line(recorded):
    facts = recorded(
        """for (int at = 0; at < 10000; ++at) {
          char* out = to; long left = 8; ((volatile char*)from)[at];
          asm volatile("rep stosb" : "+D"(out), "+c"(left) : "a"(0) : "memory"); }"""
    ).json
    assert facts["stores"] == pytest.approx(10_000, rel=0.05)


def test_a_load_is_recorded_though_nothing_uses_its_value(recorded):
    loop = "for (volatile char* p = from; p < from + sizeof from; p += 128) p[0], p[64]"
    assert recorded(loop).json["lines"] == pytest.approx(65536, rel=0.01)


def test_work_that_a_child_does_gets_a_warning(recorded):
    assert "started other processes, which are not recorded" in recorded("fork()").stderr


def test_sigterm_keeps_what_was_recorded(recorded):
    body = "extern int kill(int, int); to[0] = *(volatile char*)from; kill(getppid(), 15); pause()"
    result = recorded(body)
    assert result.json["loads"] > 0 and "ended with signal 15" in result.stderr
