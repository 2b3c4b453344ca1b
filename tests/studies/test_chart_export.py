import csv

import polars as pl
import pytest

from waylab.models import InputError
from waylab.studies.reports.charts.chart import Chart, drawn_from
from waylab.studies.reports.charts.export import save_chart
from waylab.studies.results.tables import csv_text

TABLE = pl.DataFrame({"ways": [1, 2, 3], "ipc": [0.5, float("nan"), 0.9], "tenant": "redis"})
DRAWING = drawn_from("curve").mark_line().encode(x="ways:Q", y="ipc:Q", color="tenant:N")
CHART = Chart("curve", "IPC against ways", DRAWING, {"curve": TABLE})


@pytest.mark.parametrize(
    ("suffix", "mark"), [("pdf", b"%PDF"), ("PNG", b"\x89PNG"), ("svg", b">redis</text>")]
)
def test_a_chart_is_saved_with_its_numbers(tmp_path, suffix, mark):
    save_chart(CHART, tmp_path / f"figure.{suffix}")
    assert mark in (tmp_path / f"figure.{suffix}").read_bytes()
    assert pl.read_csv(tmp_path / "figure.csv").equals(TABLE)


def test_an_unknown_format_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(InputError, match="allowed: pdf, png"):
        save_chart(CHART, tmp_path / "figure.gif")
    assert not any(tmp_path.iterdir())


def test_names_that_look_like_formulas_stay_text():
    names = ["=1+1", "+a", "-a", "@a", " =a", "\ta", 'a,"b"\nc', "a=b"]
    text = csv_text(pl.DataFrame({"tenant": names, "change": -1.5}))
    rows = list(csv.reader(text.splitlines(keepends=True)))[1:]
    assert [name for name, _ in rows] == [f"'{name}" for name in names[:6]] + names[6:]
    assert {change for _, change in rows} == {"-1.5"}
