import subprocess
import sys

import pytest
import yaml
from jsonschema import Draft202012Validator

from waylab.cli.starting import start_study
from waylab.cli.views.listing import catalog, narrowed
from waylab.models import InputError
from waylab.scenarios import load, run
from waylab.scenarios.scenario import bundled_scenarios
from waylab.scenarios.schema.json_schema import json_schema


@pytest.fixture(scope="module")
def validator():
    Draft202012Validator.check_schema(schema := json_schema())
    return Draft202012Validator(schema)


def test_a_new_study_passes_its_tests_and_runs(tmp_path):
    scenario, *_ = start_study("leaky-dma", tmp_path)
    tests = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, capture_output=True
    )
    assert b"3 passed" in tests.stdout
    short = load(scenario, {"duration": "10ms", "warmup": 0})
    assert run(short, f"{tmp_path}/my_policy.py:MyPolicy,interval=4ms")["ddio"]["ways"] == 4


def test_traces_are_copied_and_no_file_is_replaced(tmp_path, write):
    mine = write("my_policy.py", "# mine")
    scenario, *_ = start_study("real-programs", tmp_path)
    assert load(scenario).timeline.plans[0].workload.file.parent == tmp_path
    assert mine.read_text() == "# mine"
    with pytest.raises(InputError, match="exists"):
        start_study("real-programs", tmp_path)
    with pytest.raises(InputError, match="did you mean overlap"):
        start_study("overlab", tmp_path)


def test_the_schema_takes_every_bundled_scenario(validator, small):
    for file in small, *bundled_scenarios().values():
        validator.validate(yaml.safe_load(file.read_text()))
    validator.validate(yaml.safe_load(small.read_text() + "ddio: off"))


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("duration", "durtion"),
        ("size: 128KiB", "sise: 128KiB"),
        ("kind: random", "kind: randum"),
        ("slices", "slises"),
        ("sample: 500us", "policy: {name: iat, intervall: 1s}"),
    ],
)
def test_the_schema_marks_a_misspelling(validator, small, right, wrong):
    assert validator.is_valid(yaml.safe_load(small.read_text()))
    assert not validator.is_valid(yaml.safe_load(small.read_text().replace(right, wrong)))


def test_the_list_has_parameters_as_they_are_written():
    everything = catalog()
    assert everything["policies"]["best-static"]["parameters"]["goal"] == "throughput"
    assert (
        narrowed(everything, "random")["workloads"]["random"]["parameters"]["size"] == "(required)"
    )
    assert everything["workloads"]["forwarder"]["parameters"]["ring"] == 1024
    with pytest.raises(InputError, match="did you mean equal"):
        narrowed(everything, "eqal")
