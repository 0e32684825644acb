"""Collect a report's parts, and write it."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import pandas as pd
from matplotlib.figure import Figure

import lungstrata
from lungstrata.io.csv_output import write_table
from lungstrata.io.results import Results


def format_p(p: float) -> str:
    return "<\u00a00.001" if p < 0.001 else f"{p:.3f}"


class Report:
    """Add parts in reading order, then call ``write``. All text is escaped."""

    def __init__(self, results: Results, title: str, *, synthetic: bool = False) -> None:
        self._results, self._title, self._synthetic = results, title, synthetic
        self._parts: list[dict[str, Any]] = []

    def heading(self, text: str) -> None:
        self._parts.append({"kind": "heading", "text": text})

    def text(self, text: str, *, caution: bool = False) -> None:
        self._parts.append({"kind": "caution" if caution else "text", "text": text})

    def figure(self, name: str, figure: Figure, caption: str) -> None:
        """Show a figure, and save it as ``figures/NAME.png`` and ``.svg``."""
        png = self._results.path(f"figures/{name}.png")
        if self._synthetic:
            figure.suptitle("synthetic data", x=0.995, ha="right", size=7, color="0.4")
        figure.savefig(png, dpi=200)
        figure.set_layout_engine("none")  # the layout is settled; solving it again would double the time
        with matplotlib.rc_context({"svg.hashsalt": name, "svg.fonttype": "none"}):
            figure.savefig(png.with_suffix(".svg"), dpi=200, metadata={"Date": None})
        width = round(figure.get_figwidth() * 105)
        self._parts.append({"kind": "figure", "source": _data_url(png), "width": width, "text": caption})

    def table(self, name: str, table: pd.DataFrame, caption: str, *, show: bool = True) -> None:
        """Save a table as ``NAME.csv``, and show it."""
        write_table(table, self._results.path(f"{name}.csv"))
        if show:
            rows = [[_cell(column, value) for column, value in row.items()] for row in table.to_dict("records")]
            header = [str(column).replace("_", " ") for column in table]
            self._parts.append({"kind": "table", "header": header, "rows": rows, "text": caption, "name": name})

    def gallery(self, pictures: Sequence[tuple[str, Path]], caption: str) -> None:
        """Show labelled thumbnails."""
        shown: list[Mapping[str, str]] = [{"label": label, "source": _data_url(path)} for label, path in pictures]
        self._parts.append({"kind": "gallery", "pictures": shown, "text": caption})

    def write(self) -> None:
        environment = jinja2.Environment(loader=jinja2.PackageLoader("lungstrata", "report"), autoescape=True)
        page = environment.get_template("report.html").stream(
            title=self._title, synthetic=self._synthetic, parts=self._parts, version=lungstrata.__version__
        )
        page.dump(str(self._results.path("report.html")), encoding="utf-8")


def _data_url(path: Path) -> str:
    kind = "png" if path.suffix == ".png" else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(path.read_bytes()).decode()}"


def _cell(column: object, value: Any) -> str:
    if pd.isna(value):
        return ""
    if not isinstance(value, float):
        return str(value)
    if column == "p" or str(column).endswith("_p"):
        return format_p(value)
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:#.3g}"
