"""Scoring the simulator against measurements, and fitting a platform to them."""

import json
import re
from pathlib import Path

import pytest

from waylab.scenarios import load
from waylab.scenarios.schema.presets import preset
from waylab.validation.published.experiment import Experiment, Lab, Span, experiments
from waylab.validation.published.figure import Figure, between, gain, near, shown, within
from waylab.validation.published.platform_fit import best_keys
from waylab.validation.published.scorecard import figure_row, scored, stored_values

PAGE = Path(__file__).parents[2] / "docs" / "reference" / "scorecard.md"


@pytest.mark.parametrize(
    ("simulated", "target", "error", "verdict"),
    [
        (16.3, within(3, of=13.3), 3, "met"),
        (6, within(1, of=3, up_to=4), 2, "missed"),
        (84, near(100), -16, "missed"),
        (-0.5, gain(-0.4), -0.1, "met"),
        (0.4, gain(-0.4), 0.8, "missed"),
        (0, between(low=0), 0, "missed"),
        (9, shown(1), 8, "shown"),
    ],
)
def test_a_figure_is_judged_by_its_tolerance(simulated, target, error, verdict):
    figure = Figure("f", simulated, target)
    assert (figure.error, figure.verdict) == (pytest.approx(error), verdict)


def test_a_figure_that_could_not_be_simulated_is_missed():
    assert Figure("f", float("nan"), between(low=0)).verdict == "missed"


def test_the_quick_experiments_give_their_stored_values(waylab, tmp_path):
    names = "overlap", "ipce", "small-pages", "mba-selftest", "latency-by-size", "page-size"
    done = waylab("validate", *names, "--out", "card", "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    for each in done.json["experiments"]:
        simulated = {row["name"]: row["simulated"] for row in each["figures"]}
        assert simulated == pytest.approx(stored_values()[each["name"]], rel=0.01, abs=1e-3)
    assert "<svg" in (tmp_path / "card" / "report.html").read_text()


def test_every_experiment_is_stored_and_in_the_manual():
    listed = re.findall(r"^\| `([\w-]+)` \|", PAGE.read_text(), re.M)
    assert set(experiments()) == set(stored_values()) <= set(listed)


def test_a_known_miss_is_shown_and_fails_only_if_asked_to(command):
    lenient, strict = (command("validate", "mba-selftest", *flags) for flags in ([], ["--strict"]))
    assert (lenient.exit_code, strict.exit_code) == (0, 1) and "Known miss" in lenient.stdout


@pytest.mark.parametrize(
    ("simulated", "stored", "verdict"),
    [
        (130, 130, "known miss"),
        (120, 130, "known miss"),
        (135, 130, "missed"),
        (116, 100, "missed"),
    ],
)
def test_a_known_miss_cannot_grow_unnoticed(simulated, stored, verdict):
    figure = Figure("f", simulated, near(100), known_miss="a cause")
    assert figure_row(figure, "independent", {"f": stored})["verdict"] == verdict


def test_a_wrong_mechanism_is_caught():
    card = scored("overlap", experiments()["overlap"], Lab({"llc.replacement": "random"}))
    assert "missed" in [row["verdict"] for row in card["figures"]]


def test_a_fit_finds_a_value_that_was_planted():
    def latency_ns(lab):
        chase = {"workload": {"kind": "chase", "size": "4MiB"}}
        source = {"platform": "xeon-gold-6140", "duration": "20ms", "warmup": "10ms"}
        return (
            1e9
            * lab.run(source | {"tenants": {"t": chase}})["tenants"]["t"]["mean_latency_seconds"]
        )

    measured = latency_ns(Lab({"llc.latency": 93}))

    class Planted(Experiment):
        fits = (Span("llc.latency", 30, 120),)

        def fitted(self, lab):
            yield Figure("latency", latency_ns(lab), near(measured))

    assert float(best_keys(Planted(), {})["llc.latency"]) == pytest.approx(93, abs=1)


@pytest.mark.slow
def test_refitting_gives_the_presets_values_and_a_platform_file(waylab, tmp_path):
    assert waylab("fit-platform", "xeon-silver-4314", "--out", "fit").returncode == 0
    keys = json.loads((tmp_path / "fit" / "fit.json").read_text())["keys"]
    assert sorted(keys) == sorted(preset("xeon-silver-4314").basis.fitted)
    assert all(each["fitted"] == str(each["preset"]) for each in keys.values())
    assert load("overlap", {"platform": str(tmp_path / "fit" / "platform.yaml")}).name == "overlap"
