"""What ``fit``, ``validate`` and ``scale`` start from: a table of features, or one of scans to extract them from."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from lungstrata.errors import InputError
from lungstrata.ggn.columns import is_radiomic, read_features
from lungstrata.ggn.model import PUBLISHED, Model
from lungstrata.ggn.settings import Settings
from lungstrata.io.data_table import DataTable
from lungstrata.io.results import Results
from lungstrata.io.tables import column_key, column_names
from lungstrata.progress import Progress
from lungstrata.report import Report


@dataclass(frozen=True, eq=False)
class Source:
    """The features, the settings that now apply to them, and why nodules never got any, by id."""

    table: DataTable
    settings: Settings
    excluded: dict[str, str] = field(default_factory=dict)
    add_to_report: Callable[[Report], None] = lambda _: None


def read_source(
    path: str | Path,
    results: Results,
    settings: Settings,
    *,
    outcome: str | None = None,
    model: Model | str = PUBLISHED,
    jobs: int | None,
    progress: Progress,
) -> Source:
    """A table names scans if it has ``ct``, a mask or point, and no features. Those are made for ``model``."""
    path = Path(path).resolve()
    names = column_names(path)
    keys = {*map(column_key, names), *settings.columns}
    if "ct" not in keys or not keys & {"mask", "x"} or any(map(is_radiomic, names)):
        return Source(read_features(path, settings), settings)
    if outcome and column_key(outcome) not in keys:
        raise InputError(f"{path}: there is no outcome column {outcome!r}; choose from: {', '.join(names[:20])}")
    from lungstrata.ggn.scoring import Options, measure_cohort
    from lungstrata.ggn.sheet import add_masks

    options = Options(model=model)
    scores = measure_cohort(results, path, options, settings.columns, jobs, progress)
    settings = replace(settings, columns={})
    table = replace(read_features(results.path("features.csv"), settings), path=path)
    return Source(table, settings, dict(scores.excluded), lambda report: add_masks(report, scores, options.solid_hu))
