import pytest

from waylab.models import InputError
from waylab.scenarios import load
from waylab.scenarios.scenario import bundled_scenarios
from waylab.scenarios.variants import variant
from waylab.studies import sweep
from waylab.studies.sweep_values import parse_vary, values_of


@pytest.mark.parametrize(
    ("written", "values"),
    [
        ("a, b,c,", ["a", "b", "c"]),
        ("1..3,8", ["1", "2", "3", "8"]),
        ("10..30%:10", ["10%", "20%", "30%"]),
        ("1MiB..8MiB:x2", ["1MiB", "2MiB", "4MiB", "8MiB"]),
        ("0.1..0.3:0.1", ["0.1", "0.2", "0.3"]),
        ("{kind: zipf, size: 1MiB},[1, 2]", ["{kind: zipf, size: 1MiB}", "[1, 2]"]),
        ("'a,b',bob's,ann's", ["'a,b'", "bob's", "ann's"]),
        ("../one.npy,../two.npy", ["../one.npy", "../two.npy"]),
        ("500,1k", ["500", "1k"]),
        ("10,1k,100k", ["10", "1k", "100k"]),
        ("64,1500B", ["64", "1500B"]),
        ("2,1..2", ["2", "1"]),
    ],
)
def test_values_are_spelt_out(written, values):
    assert values_of("key", written) == values


@pytest.mark.parametrize(
    "written",
    ["", "5..1", "1..5:0", "0..8:x2", "1KiB..1MiB", "1..999999999999999", "0.1..0.5", "1,2MiB"],
)
def test_values_that_make_no_list_are_refused(written):
    with pytest.raises(InputError, match="key"):
        values_of("key", written)


@pytest.mark.parametrize("pairs", [["ddio.ways"], ["=2"], ["seed=1", "seed=2"]])
def test_a_malformed_or_repeated_key_is_refused(pairs):
    with pytest.raises(InputError, match="--vary"):
        parse_vary(pairs)


def test_too_many_cells_are_refused_before_any_is_built(small):
    with pytest.raises(InputError, match="1,000,000 cells; the limit is 100,000"):
        sweep(small, {"ddio.ways": "1..1000"}, seeds=1000)


def test_a_misspelt_key_is_bad_input_and_leaves_no_folder(small, tmp_path):
    with pytest.raises(InputError, match="did you mean ways"):
        sweep(small, {"ddio.wais": "2,3"}, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", bundled_scenarios())
def test_a_variant_without_changes_is_the_same_run(name):
    scenario = load(name)
    assert variant(scenario, {}).timeline == scenario.timeline


def test_a_variant_is_what_set_would_give_and_a_star_matches_tenants():
    both = {f"tenants.echo-{each}.workload.packet": "64B" for each in "ab"}
    changed = variant(load("leaky-dma"), {"tenants.echo-*.workload.packet": "64B"})
    assert changed.timeline == load("leaky-dma", both).timeline != load("leaky-dma").timeline
