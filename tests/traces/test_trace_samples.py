"""Real traces from other projects give the counts that come with them."""

import pytest
from trace_writers import facts_of

SMALL = {"instructions": 173, "loads": 42, "stores": 14}
# Dinero's 8 miscellaneous references are reads. Its 105,472 bytes out include a final flush.
DINERO = {"instructions": 188_971, "loads": 70_370 + 8, "stores": 6_426, "miscellaneous": 8}
COUNTS = {
    "champsim/champsim.trace.xz": {
        "instructions": 1_000_000,
        "loads": 302_194,
        "stores": 119_734,
        "branches": 136_819,
        "lines": 1_819,
    },
    "dinero/mm.32.din.xz": DINERO | {"format": "din"},
    "dinero/mm.32.xdin.xz": DINERO | {"format": "xdin", "l1_misses": 6_812},
    "drmemtrace/drmemtrace.small.x64.trace": SMALL,
    "drmemtrace/drmemtrace.small.x64.view.txt": SMALL,
    "drmemtrace/drmemtrace.simple_app.trace.zip": {
        "instructions": 136_051,
        "repeats": 361,
        "loads": 31_507,
        "stores": 12_338,
    },
    "drmemtrace/drmemtrace.allasm_x86_64.trace.zip": {"instructions": 133, "loads": 0, "stores": 0},
    "drmemtrace/drmemtrace.threadsig.10506.7343.trace.gz": {"loads": 1_130, "stores": 1_073},
    "gem5/tgen-simple-mem.trc": {"loads": 1, "stores": 1, "instructions": None, "physical": True},
    "lackey/true.lackey.xz": {
        "instructions": 109_279,
        "loads": 24_361 + 1_504,
        "stores": 10_267 + 1_504,
        "modifies": 1_504,
    },
    "pin/simple_malloc_pinatrace.out": {"loads": 20, "stores": 3},
    "pin/simple_parallel_pinatrace.out": {"loads": 62, "stores": 1},
    "pin/sized_pinatrace.out.xz": {"loads": 66_072, "stores": 24_653},
    "ramulator/403.gcc.gz": {
        "instructions": 203_682_850 + 45_675,
        "loads": 45_675,
        "stores": 4_349,
        "filtered": True,
    },
    "ramulator/dram.trace": {"physical": True, "filtered": True},
}


@pytest.mark.parametrize("name", COUNTS)
def test_a_sample_is_recognised_and_gives_its_counts(shared_data, name):
    facts = facts_of(shared_data / "traces" / name)
    facts |= facts["other_records"]
    assert {key: facts[key] for key in COUNTS[name]} == COUNTS[name]


def test_code_and_data_lines_add_up_to_dynamorios(shared_data):
    facts = facts_of(shared_data / "traces/drmemtrace/drmemtrace.small.x64.trace")
    assert facts["lines"] + facts["code_lines"] == 5


@pytest.mark.parametrize("name", ["ramulator/cpu.trace", "ramulator/dram.trace"])
def test_ramulators_examples_give_an_access_for_each_address(shared_data, name):
    file = shared_data / "traces" / name
    addresses = sum(len(word) > 6 for word in file.read_text().split())
    facts = facts_of(file, "ramulator")
    assert facts["loads"] + facts["stores"] == addresses > 0


def test_lackeys_oddities_are_read(shared_data):
    file = shared_data / "traces/lackey/oddities.excerpt.txt"
    kinds = [line.split()[0] for line in file.read_text().splitlines() if line.strip()]
    facts = facts_of(file)
    assert facts["loads"] == kinds.count("L") + kinds.count("M")
    assert facts["stores"] == kinds.count("S") + kinds.count("M")


def test_a_converted_sample_simulates_as_the_original_does(shared_data, command, write):
    original = write("true.lackey.xz", (shared_data / "traces/lackey/true.lackey.xz").read_bytes())
    assert command("trace", "convert", original).exit_code == 0
    results = []
    for file in "true.lackey.xz", "true.wlt":
        scenario = (
            f"platform: xeon-d-1540\ntenants: {{a: {{workload: {{kind: trace, file: {file}}}}}}}"
        )
        tenant = command("run", write("s.yaml", scenario), "--exact", "--json").json["tenants"]["a"]
        results.append([tenant[key] for key in ("instructions", "accesses", "llc_misses")])
    assert results[0] == results[1]
    assert results[0][:2] == [109_279, 24_361 + 10_267 + 2 * 1_504]
