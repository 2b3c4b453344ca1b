"""Set sampling and skipped time, against --exact. `make accuracy` runs every case."""

import subprocess
import sys
from pathlib import Path

import pytest

from waylab.policies import Duration, Policy
from waylab.scenarios import run

QUICK_CASES = "strides-1", "mask_changes-2", "leaky_dma-2", "looping_trace-1"


def test_a_few_of_the_accuracy_cases_are_within_their_tolerances():
    script = Path(__file__).parents[2] / "benchmarks" / "accuracy.py"
    done = subprocess.run([sys.executable, script, *QUICK_CASES], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert all(name in done.stdout for name in QUICK_CASES)


def test_a_policy_sees_the_slow_drain_after_a_mask_shrinks():
    slow = {"kind": "random", "size": "12MiB", "instructions": 2000}
    source = {
        "platform": "xeon-gold-6140",
        "duration": "1500ms",
        "tenants": {
            "giver": {"mask": "0x0ff", "workload": slow},
            "taker": {"mask": "0x100", "workload": slow},
        },
        "events": [
            {"at": "1s", "set": {"tenants.giver.mask": "0x001", "tenants.taker.mask": "0x1fe"}}
        ],
    }

    def watched(exact):
        held_mib = []

        class Watch(Policy):
            interval = Duration("50ms")

            def step(self, seen):
                held_mib.append(seen.tenants["giver"].llc_occupancy_bytes / 2**20)

        run(source, Watch, exact=exact)
        return held_mib[19:]

    default, exact = watched(False), watched(True)
    assert default[:5] == sorted(default[:5], reverse=True) and default[2] > 2 * default[-1]
    assert default == pytest.approx(exact, abs=0.03 * exact[0])


def sampling(one_set_in=16, **workload):
    tenants = {"a": {"pages": "2M", "workload": workload}}
    source = {"platform": "xeon-gold-6140", "duration": "10s", "one_set_in": one_set_in}
    return run(source | {"tenants": tenants})["sampling"]


def test_a_result_states_its_sampling_which_is_finer_where_lines_are_few():
    many = sampling(kind="random", size="8MiB")
    few = sampling(kind="strided", size="8MiB", stride="16KiB")
    assert many["one_set_in"] == [16] and few["one_set_in"][0] < 16
    assert sampling(5, kind="random", size="8MiB")["one_set_in"] == [4]
    assert 0 < many["simulated_share"][0] < 0.1


def forwarding(exact=False, **keys):
    workload = {"kind": "forwarder", "rate": "10Gbps"} | keys
    tenants = {"router": {"ways": 2, "pages": "2M", "workload": workload}}
    source = {"platform": "xeon-gold-6140", "duration": "60ms", "warmup": "20ms"}
    return run(source | {"tenants": tenants}, exact=exact)


def test_small_packets_in_aligned_buffers_are_simulated_in_every_set():
    default, exact = (forwarding(each, packet="64B", buffer="2KiB") for each in (False, True))
    traffic = "memory_bytes_per_second"
    assert default[traffic] == pytest.approx(exact[traffic], rel=0.03)
    assert default["sampling"]["one_set_in"] == [1]
    assert forwarding(packet="64B")["sampling"]["one_set_in"] == [16]


@pytest.mark.parametrize(
    ("keys", "warns"),
    [
        ({"packet": "1024B"}, True),
        ({"packet": "1024B", "exact": True}, False),
        ({"packet": "1500B", "ring": 4096}, False),
        ({"packet": "64B", "ring": 256}, False),
    ],
)
def test_a_sampled_run_warns_where_buffers_just_begin_to_leak(keys, warns):
    assert any("one_set_in: 1" in each for each in forwarding(**keys)["warnings"]) == warns
