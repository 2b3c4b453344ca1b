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
from waylab.validation.published.scorecard import scored

PAGE = Path(__file__).parents[2] / "docs" / "validation.md"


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


def test_the_quick_experiments_score_as_the_manual_says(waylab, tmp_path):
    done = waylab("validate", "--quick", "--accept-known", "--out", "card", "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    stated = dict(re.findall(r"^\| `([\w-]+)` \|.*?\| (\d+ of \d+) \|", PAGE.read_text(), re.M))
    assert sorted(stated) == sorted(experiments())
    for each in done.json["experiments"]:
        judged = [row["verdict"] for row in each["figures"] if row["verdict"] != "shown"]
        assert stated[each["name"]] == f"{judged.count('met')} of {len(judged)}", each["name"]
    assert "<svg" in (tmp_path / "card" / "report.html").read_text()


def test_a_known_miss_still_fails_unless_it_is_accepted(waylab):
    done = waylab("validate", "ddio-neighbour")
    assert done.returncode == 1 and "Known miss" in done.stdout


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


def test_refitting_gives_the_presets_values_and_a_platform_file(waylab, tmp_path):
    assert waylab("fit-platform", "xeon-silver-4314", "--out", "fit").returncode == 0
    keys = json.loads((tmp_path / "fit" / "fit.json").read_text())["keys"]
    assert sorted(keys) == sorted(preset("xeon-silver-4314").basis.fitted)
    assert all(each["fitted"] == str(each["preset"]) for each in keys.values())
    assert load("overlap", {"platform": str(tmp_path / "fit" / "platform.yaml")}).name == "overlap"
