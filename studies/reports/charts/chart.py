"""A chart together with the numbers that it draws."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import altair as alt
import polars as pl

WIDTH = 860
DDIO_BOX: dict[str, Any] = {
    "filled": False,
    "color": "black",
    "strokeDash": [5, 3],
    "strokeWidth": 1.5,
}

# Okabe and Ito's colours, then some of Paul Tol's: told apart with colour blindness too.
_PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#332288", "#999933", "#882255", "#44aa99", "#aa4499", "#777777"),
)
_GREYS = "#d3d7db", "#5f6b76"
_STYLE = {
    "font": "Helvetica, Arial, sans-serif",
    "background": "white",
    "view": {"stroke": None},
    "axis": {"gridColor": "#ececec", "labelFontSize": 11, "titleFontWeight": "normal"},
    "legend": {
        "orient": "top",
        "labelFontSize": 12,
        "titleFontWeight": "normal",
        "columns": 6,
        "offset": 6,
    },
    "header": {"labelFontSize": 12, "labelFontWeight": "bold", "titleFontWeight": "normal"},
    "range": {"category": list(_PALETTE)},
}


@dataclass(frozen=True)
class Chart:
    """`drawing` takes its data by name, as `drawn_from` does, from `tables`.

    Users' text belongs in the tables' values, never in their column names.
    """

    name: str  # of its files
    title: str
    drawing: alt.TopLevelMixin
    tables: Mapping[str, pl.DataFrame]
    note: str = ""
    is_narrow: bool = False  # two fit side by side

    def spec(self) -> dict[str, Any]:
        """Vega-Lite, with the data inline."""
        datasets = {name: table.fill_nan(None).to_dicts() for name, table in self.tables.items()}
        spec = self.drawing.to_dict(validate=False)
        return spec | {"config": _STYLE, "datasets": spec.get("datasets", {}) | datasets}

    def csv_suffixes(self) -> dict[str, pl.DataFrame]:
        """Each table by what follows the chart's name in its file's."""
        several = len(self.tables) > 1
        return {f"-{name}.csv" if several else ".csv": each for name, each in self.tables.items()}


def drawn_from(table: str) -> alt.Chart:
    return alt.Chart(alt.NamedData(table))


def colours(names: Iterable[str], greys: Iterable[str] = ()) -> alt.Scale:
    """The same name gets the same colour in every chart that is given the same names."""
    pairs = dict(zip(names, cycle(_PALETTE))) | dict(zip(greys, cycle(_GREYS)))
    return alt.Scale(domain=list(pairs), range=list(pairs.values()))
