"""Scaling for the published texture formula, from a reference cohort."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from lungstrata.errors import InputError
from lungstrata.ggn.columns import SPHERICITY, require_numbers, with_compactness, with_our_names
from lungstrata.ggn.model import COMPACTNESS, Model, Scale, published
from lungstrata.ggn.settings import Settings
from lungstrata.ggn.source import Source, read_source
from lungstrata.io.csv_output import write_table
from lungstrata.io.results import Results, result_folder, write_json
from lungstrata.progress import Progress, silent

LEAST_NODULES = 30
"""With fewer, a mean is uncertain by over a third of an SD."""

_RAW_RANGES = {
    "original_glcm_Correlation": (-1.001, 1.001),
    COMPACTNESS: (1e-6, 0.06),  # a sphere has 1/6π
    "original_glszm_LargeAreaLowGrayLevelEmphasis": (1e-9, float("inf")),
}
_IN_HU, _LEAST_RANGE_HU = "original_firstorder_10Percentile", 20


def scale(
    table: str | Path,
    out: str | Path,
    *,
    columns: Mapping[str, str] | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> tuple[Model, pd.DataFrame]:
    """Write the published model, scaled on a table of features or scans. Returns it, and who is left out."""
    settings = Settings(columns=columns or {})
    record = {"table": Path(table).resolve(), "columns": settings.columns}
    with result_folder(Path(out), "ggn scale", record, ("model.json",)) as results:
        return _scale(read_source(table, results, settings, jobs=jobs, progress=progress), results)


def _scale(source: Source, results: Results) -> tuple[Model, pd.DataFrame]:
    model = published()
    table = with_our_names(source.table, source.settings, (*model.features, SPHERICITY))
    require_numbers(table, model.features)
    values = with_compactness(table.values)
    features = values[[name for name in model.features if name in values]]
    _require_raw(table.path, features)
    if absent := [name for name in model.features if name not in features]:
        raise InputError(
            f"{table.path}: there is no column {absent[0]}; extract features with `lungstrata features --preset ggn`, "
            f"or name yours with --column {absent[0]}=YOURS"
        )
    gaps = features.isna()
    excluded = ("no value for " + gaps[gaps.any(axis=1)].idxmax(axis=1).astype(str)).rename("reason").reset_index()
    excluded = pd.DataFrame(
        sorted([*excluded.itertuples(index=False), *source.excluded.items()]), columns=["id", "reason"]
    )
    features = features.dropna()
    if len(features) < LEAST_NODULES:
        raise InputError(
            f"{table.path}: {len(features)} nodules have all four features, too few for their means and SDs; "
            f"give at least {LEAST_NODULES}, and better 100"
        )
    if constant := [name for name in features if features[name].nunique() == 1]:
        raise InputError(f"{table.path}: {constant[0]} is the same in every nodule; check the masks and the extraction")
    scaling = {name: Scale(*map(float, (x.mean(), x.std(), x.min(), x.max()))) for name, x in features.items()}
    origin = f"{model.origin}, scaled on {len(features)} nodules"
    model = replace(model, origin=origin, scaling=scaling, extraction=table.extraction, synthetic=table.synthetic)
    write_json(model.to_json(), results.path("model.json"))
    write_table(excluded, results.path("excluded.csv"))
    return model, excluded


def _require_raw(path: Path, features: pd.DataFrame) -> None:
    for name, values in features.items():
        low, high = values.min(), values.max()
        if name == _IN_HU:
            rescaled = low < high and max(-low, high) < _LEAST_RANGE_HU
        else:
            rescaled = low < _RAW_RANGES[name][0] or high > _RAW_RANGES[name][1]
        if rescaled:
            raise InputError(
                f"{path}: {name} runs from {low:.3g} to {high:.3g}, so the table is already z-scored or rescaled, and "
                "its scaling would not fit raw features; give the features as extracted from images in HU"
            )
