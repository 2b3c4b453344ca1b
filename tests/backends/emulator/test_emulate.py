"""Other people's programs against the emulated machine."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from host_rig import wait_for

HERE = Path(__file__).parent
VM = HERE.parents[3] / "shared" / "tools" / "resctrl-vm"
ON_REQUEST = pytest.mark.skipif(not os.environ.get("WAYLAB_TEST_PEERS"), reason="it takes minutes")
WAYLAB = sys.executable, "-m", "waylab.cli"
TENANTS = {
    "web": {"priority": "critical", "workload": {"kind": "random", "size": "12MiB"}},
    "scan": {"cores": 2, "workload": {"kind": "sequential", "size": "256MiB", "instructions": 200}},
}


def is_possible():
    try:
        import mfusepy  # noqa: F401
    except OSError:
        return False
    in_namespace = "unshare", "-Urm", "test", "-w", "/dev/fuse"
    return shutil.which("unshare") and not subprocess.run(in_namespace).returncode


pytestmark = pytest.mark.skipif(not is_possible(), reason="it needs FUSE and user namespaces")


@pytest.fixture
def emulate(waylab, scenario, tmp_path):
    """Runs shell text. The result has the summary as `.json`."""

    def run(script, tenants=TENANTS, **keys):
        file = scenario(tenants, **{"duration": "10min", "warmup": None} | keys)
        done = waylab("emulate", file, "--out", "run", "--", "bash", "-ec", script)
        assert (tmp_path / "run/summary.json").exists(), done.stderr
        done.json = json.loads((tmp_path / "run/summary.json").read_text())
        return done

    return run


def after(seconds):
    """Shell text that waits for so much more simulated time."""
    now = "$(cut -d. -f1 $WAYLAB_TENANTS/.time_seconds)"
    return f'end=$(({now} + {seconds})); until [ "{now}" -gt $end ]; do sleep 0.1; done'


def test_the_commands_output_and_status_are_passed_on(emulate):
    done = emulate("cat /sys/fs/resctrl/schemata; grep -c ' resctrl ' /proc/mounts; exit 7")
    assert (done.returncode, done.stdout) == (7, "    MB:0=100\n    L3:0=7ff\n1\n")
    assert done.json["complete"] and done.json["emulation"]["exit_status"] == 7


@pytest.mark.slow
def test_a_shell_controller_protects_a_tenant(emulate, waylab):
    done = emulate(f"sh {HERE / 'protect.sh'} & {after(6)}; cat $WAYLAB_TENANTS/web/llc_miss_ratio")
    web, scan = done.json["tenants"].values()
    assert (web["mask"], scan["mask"]) == ("0x7fc", "0x003") and float(done.stdout) < 0.05
    assert "changed resctrl" in waylab("explain", "run").stdout
    assert waylab("report", "run").returncode == 0


def test_the_scenarios_end_stops_the_command_which_can_still_tidy_up(emulate):
    script = "trap 'mkdir /sys/fs/resctrl/late && echo tidied; exit' TERM; sleep 600 & wait"
    done = emulate(script, duration="1s")
    assert (done.returncode, done.stdout, done.json["simulated_seconds"]) == (0, "tidied\n", 1)


def test_cpus_and_the_msr_take_effect_and_other_registers_are_refused(emulate, write):
    write(
        "msr.py",
        "import os\nmsr = os.open('/dev/cpu/3/msr', os.O_RDWR)\n"
        "os.pwrite(msr, (0x780).to_bytes(8, 'little'), 0xC8B)\n"
        "print(os.pread(msr, 8, 0xC8B).hex())\nos.pread(msr, 8, 0x10)\n",
    )
    script = (
        "cd /sys/fs/resctrl; mkdir a; echo MB:0=20 >a/schemata; echo $WAYLAB_CPUS_SCAN >a/cpus_list"
    )
    done = emulate(f"{sys.executable} msr.py || true; {script}; {after(0)}")
    assert done.stdout == "8007000000000000\n" and "Input/output error" in done.stderr
    assert (done.json["ddio"]["ways"], done.json["tenants"]["scan"]["bandwidth_percent"]) == (4, 20)


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_a_kill_leaves_no_process_and_no_mount(scenario, tmp_path, kill):
    script = "setsid sleep 600 & echo $$ $! $WAYLAB_PID_WEB $WAYLAB_TENANTS; wait"
    command = *WAYLAB, "emulate", scenario(TENANTS, duration="10min"), "--", "sh", "-c", script
    with subprocess.Popen(
        command, cwd=tmp_path, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        *processes, folder = process.stdout.readline().split()
        assert "waylab" not in Path("/proc/mounts").read_text()
        kill(process.pid, signal.SIGKILL)
    left = [Path(folder).parents[1], *(Path("/proc", each) for each in processes)]
    wait_for(lambda: not any(map(Path.exists, left)))
    assert len(left) == 4


@pytest.mark.skipif(not shutil.which("pqos"), reason="intel-cmt-cat is not installed")
def test_pqos_allocates_and_shows(emulate):
    allocate = 'pqos -I -e "llc:1=0x3;mba:1=50"; pqos -I -a pid:1=$WAYLAB_PID_SCAN'
    done = emulate(f"{allocate}; pqos -I -s; {after(0)}")
    scan = done.json["tenants"]["scan"]
    assert "L3CA COS1 => MASK 0x3" in done.stdout
    assert (scan["mask"], scan["bandwidth_percent"]) == ("0x003", 50)


def recipe_trials(emulate, tool, count):
    script = f"{sys.executable} {HERE / 'recipe_trials.py'} {tool} 1 {count}"
    idle = {"idle": {"workload": {"kind": "random", "size": "4KiB"}}}
    platform = {"preset": "xeon-gold-6140", "sockets": 2, "cores": 4}
    done = emulate(script, idle, platform=platform)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("tool", ["schemata", "pqos"])
def test_recipes_lead_from_any_partitions_to_the_advised_ones_and_back(emulate, tool):
    if tool == "pqos" and not shutil.which("pqos"):
        pytest.skip("intel-cmt-cat is not installed")
    recipe_trials(emulate, tool, 8)


CONFINE = """
from waylab.models import Need, WayMask
from waylab.policies import Duration, Policy

class Confine(Policy):
    needs = (Need.MASKS, Need.OCCUPANCY, Need.MEMORY_COUNTERS)
    interval = Duration("2s")

    def step(self, seen):
        for name, tenant in seen.tenants.items():
            is_loud = tenant.memory_bytes > seen.sockets[0].memory_bytes / 2
            if is_loud and tenant.llc_occupancy_bytes > 2 * 2**22:
                return seen.allocation.with_mask(name, WayMask(0x3), why=f"{name} streams")
"""


def test_the_host_backend_decides_as_on_the_simulator(emulate, waylab, write, tmp_path):
    write("confine.py", CONFINE)
    options = "s.yaml", "--policy", "confine.py:Confine", "--set", "duration=7s", "--out"
    done = emulate(" ".join([*WAYLAB, "run", *options, "host", "--backend", "host"]))
    assert done.returncode == waylab("run", *options, "sim").returncode == 0, done.stderr

    def decisions(folder):
        lines = (tmp_path / folder / "decisions.jsonl").read_text().splitlines()
        return ["scan streams" in line for line in lines]

    assert decisions("host") == decisions("sim") == [False, True, False, False]
    assert waylab("diff", "sim", "host").returncode == 0


@ON_REQUEST
def test_goresctrl_applies_the_class_file_that_optimize_printed(
    emulate, waylab, scenario, tmp_path
):
    shutil.copytree(HERE / "goresctrl", tmp_path / "go")
    subprocess.run(["go", "build", "-o", "../apply"], cwd=tmp_path / "go", check=True)
    advice = waylab("optimize", scenario(TENANTS), "--goal", "web.ipc", "--runs", 12, "--json").json
    text = advice["recipes"]["goresctrl"]["apply"]
    (tmp_path / "classes.yaml").write_text(text)
    classes = yaml.safe_load(text)["partitions"]["whole"]["classes"]
    members = [f"{name}=$WAYLAB_PID_{name.removeprefix('llc-').upper()}" for name in classes]
    done = emulate(f"./apply classes.yaml {' '.join(members)}; {after(3)}")
    assert done.returncode == 0 and classes, done.stderr
    for name, tenant in advice["finalists"][0]["summary"]["tenants"].items():
        assert done.json["tenants"][name]["mask"] == tenant["mask"]
    shutil.rmtree(tmp_path / "run")
    recipe_trials(emulate, "goresctrl", 20)


@ON_REQUEST
@pytest.mark.skipif(not VM.exists(), reason="the real-kernel rig is not beside this checkout")
def test_random_commands_get_the_real_kernels_answers(emulate):
    commands = [sys.executable, "-S", str(HERE / "random_commands.py"), "1", "6000"]
    real = subprocess.run(
        [VM, "--kernel", "linux-image-6.12-amd64", "--", *commands], capture_output=True, text=True
    )
    platform = {"preset": "xeon-gold-6140", "sockets": 2, "cores": 2, "threads": 1}
    idle = {"idle": {"workload": {"kind": "random", "size": "64B"}}}
    done = emulate(" ".join(commands), idle, platform=platform | {"llc": {"slices": 16}})
    assert len(real.stdout.splitlines()) == 6000, real.stderr
    for number, pair in enumerate(
        zip(done.stdout.splitlines(), real.stdout.splitlines(), strict=True)
    ):
        assert pair[0] == pair[1], number


def test_a_dry_run_finds_each_tenants_limits_on_its_own_socket(emulate, tmp_path):
    tenants = {"near": TENANTS["web"], "far": TENANTS["web"] | {"socket": 1}}
    script = (
        "echo 'L3:0=00f;1=0f0' > /sys/fs/resctrl/schemata\n"
        f"WAYLAB_STATE=$PWD/state {' '.join(WAYLAB)} run s.yaml --backend host --dry-run "
        "--set duration=200ms --out seen"
    )
    done = emulate(script, tenants, platform={"preset": "xeon-gold-6140", "sockets": 2})
    assert done.returncode == 0, done.stderr
    found = json.loads((tmp_path / "seen/summary.json").read_text())["host"]["tenants"]
    masks = {name: [e["mask"] for e in each["found_limits"]] for name, each in found.items()}
    assert masks == {"near": ["0x00f"], "far": ["0x0f0"]}


def test_a_command_beside_the_placeholders_can_be_pinned(emulate, write):
    own = {"cpus": min(os.sched_getaffinity(0)), "command": ["sleep", "9"]}
    tree = {"platform": "xeon-gold-6140", "duration": "200ms", "tenants": {"own": own}}
    write("own.yaml", yaml.safe_dump(tree))
    done = emulate(f"WAYLAB_STATE=$PWD/state {' '.join(WAYLAB)} run own.yaml --backend host")
    assert done.returncode == 0, done.stderr
