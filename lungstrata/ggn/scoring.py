"""``ggn score``: from scans to measures, advice and probabilities."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from lungstrata.errors import InputError
from lungstrata.features import Recipe
from lungstrata.ggn.cases import Case, Earlier, Found, measure_all
from lungstrata.ggn.model import PUBLISHED, Model, Score
from lungstrata.ggn.nodule import SOLID_HU
from lungstrata.ggn.signs import SIGNS, read_sign
from lungstrata.ggn.summary import score_columns, score_nodule, sign_names, with_signs
from lungstrata.io.csv_output import write_pairs, write_rows
from lungstrata.io.extraction import as_cell, describe_difference
from lungstrata.io.paths import safe_name, split_image_name
from lungstrata.io.results import Results, result_folder, write_json
from lungstrata.io.tables import column_key
from lungstrata.progress import Progress, silent

_AXES_UNKNOWN = "wavelet features depend on the axis order; give --axes as the model's own images were stored"
_MEASURES = (
    "long_axis_mm", "short_axis_mm", "diameter_mm", "volume_ml", "mean_hu", "solid_volume_ml", "solid_diameter_mm",
    "part_solid", "nodule_type",
)  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class Options:
    """How nodules are measured and shown.

    Attributes:
        model: A model, its ``model.json``, the folder that holds one, or ``published``.
        recipe: For the features. By default the model's, or the preset ``ggn``.
        solid_hu: Tissue is solid from here up.
        report: Write ``report.html``.
        sheets: Write ``sheets.pdf``, with a page a nodule.
    """

    model: Model | str | Path = PUBLISHED
    recipe: Recipe | None = None
    solid_hu: float = SOLID_HU
    report: bool = True
    sheets: bool = False

    def read_model(self) -> Model:
        return self.model if isinstance(self.model, Model) else Model.read(self.model)


@dataclass(frozen=True, eq=False)
class Scored:
    """A nodule, its ``values`` as the model takes them, and its row of ``scores.csv``."""

    found: Found
    values: dict[str, Any]
    score: Score
    row: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Scores:
    """The nodules, and the id and reason of each that could not be measured."""

    model: Model
    recipe: Recipe
    nodules: list[Scored]
    excluded: list[tuple[str, str]]
    clinical: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    @property
    def synthetic(self) -> bool:
        return any(row.get("synthetic") == 1 for row in self.clinical.values())


def score(
    ct: str | Path,
    out: str | Path,
    options: Options | None = None,
    *,
    mask: str | Path | None = None,
    segment: str | None = None,
    point_ras_mm: Sequence[float] | None = None,
    signs: Mapping[str, Any] | None = None,
    earlier: Earlier | None = None,
    progress: Progress = silent,
) -> Scores:
    """Score the nodule at a point, or that of a mask; without signs or ``earlier``, each that the mask has."""
    options, ct = options or Options(sheets=True), Path(ct).resolve()
    if (mask is None) == (point_ras_mm is None):
        raise InputError(f"{ct}: give either a --mask or a --point")
    model = options.read_model()
    known = {column_key(name): name for name in (*model.signs, *SIGNS)}
    for name in (name for name in signs or () if column_key(name) not in known):
        raise InputError(f"there is no sign {name!r}; choose from: {', '.join(known.values())}")
    read = {known[column_key(name)]: read_sign(known[column_key(name)], value) for name, value in (signs or {}).items()}
    case = Case(
        id=split_image_name(ct)[0],
        ct=ct,
        mask=Path(mask).resolve() if mask else None,
        segment=segment,
        every_segment=not (read or earlier),
        point_ras_mm=None if point_ras_mm is None else tuple(point_ras_mm),
        earlier=earlier,
        signs=read,
    )
    with result_folder(Path(out), "ggn score", asdict(case) | asdict(options), ["scores.csv"]) as results:
        return _present(results, measure(results, [case], model, options, 1, progress), options)


def score_cohort(
    cohort: str | Path,
    out: str | Path,
    options: Options | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Scores:
    """Score a table with ``id``, ``ct``, either ``mask`` or a point's ``x``, ``y`` and ``z``, and any signs."""
    options, cohort = options or Options(), Path(cohort).resolve()
    record = {"cohort": cohort, "columns": columns, **asdict(options)}
    with result_folder(Path(out), "ggn score", record, ["scores.csv"]) as results:
        return _present(results, measure_cohort(results, cohort, options, columns or {}, jobs, progress), options)


def measure_cohort(
    results: Results, cohort: Path, options: Options, columns: Mapping[str, str], jobs: int | None, progress: Progress
) -> Scores:
    """Measure a table's nodules, and write ``features.csv``, which has its other columns too."""
    from lungstrata.ggn.cohort import read_nodules

    model = options.read_model()
    cases, unusable, clinical = read_nodules(cohort, columns, list(dict.fromkeys((*model.signs, *SIGNS))))
    rows = {name: dict(zip(clinical.columns, row, strict=True)) for name, *row in clinical.itertuples()}
    return measure(results, cases, model, options, jobs, progress, unusable, rows)


def measure(
    results: Results,
    cases: Sequence[Case],
    model: Model,
    options: Options,
    jobs: int | None,
    progress: Progress,
    unusable: Sequence[tuple[str, str]] = (),
    clinical: Mapping[str, Mapping[str, Any]] | None = None,
) -> Scores:
    recipe, clinical = _recipe(model, options), clinical or {}
    found, failed = measure_all(cases, recipe, options.solid_hu, results.cache, jobs, progress)
    excluded = sorted([*failed, *unusable])
    if not found:
        raise InputError(
            "{}: {}".format(*excluded[0]) + f" (and {len(excluded) - 1} more failed)" * (len(excluded) > 1)
        )
    measures = list(dict.fromkeys(name for each in sorted(found, key=lambda each: -len(each.row)) for name in each.row))
    nodules, table = [], []
    for each in found:
        values = with_signs(each.row | each.features, each.case.signs)
        signs = {name: values.get(name) for name in sign_names(model)}
        result = score_nodule(model, values)
        if not model.extraction and any(name.startswith("wavelet") for name in model.features) and not recipe.axes:
            result = replace(result, notes=(*result.notes, _AXES_UNKNOWN))
        row = {"id": each.id, **score_columns(result), **signs, **{name: values.get(name) for name in measures}}
        nodules.append(Scored(each, values, result, row))
        measured = {name: values[name] for name in _MEASURES}
        given = {
            f"{name} (table)" if column_key(name) in _MEASURES else name: cell
            for name, cell in clinical.get(each.case.id, {}).items()
        }
        table.append(
            {"id": each.id, **given, **signs, **measured, **each.features, "extraction": as_cell(recipe.record)}
        )
    write_rows(table, results.path("features.csv"))
    return Scores(model, recipe, nodules, excluded, clinical)


def _recipe(model: Model, options: Options) -> Recipe:
    given = options.recipe
    if model.extraction:
        if options.recipe and (difference := describe_difference(model.extraction, options.recipe.record)):
            raise InputError(f"{difference}; leave the settings out, and the model's are used")
        saved = Recipe.of_record(model.extraction)
        return replace(saved, axes=saved.axes or "LPS")
    if model.scaling and not model.standardised and not given:
        raise InputError(
            "the model's table did not say how its features were extracted; run `ggn score` with that parameter "
            "file as --params, or with --preset ggn"
        )
    return given or Recipe.of("ggn", axes="LPS")


def _present(results: Results, scores: Scores, options: Options) -> Scores:
    write_rows([each.row for each in scores.nodules], results.path("scores.csv"))
    write_pairs(("id", "reason"), scores.excluded, results.path("excluded.csv"))
    shown = {}
    for found in (each.found for each in scores.nodules):
        parts = f"nodules/{safe_name(found.id)}.nrrd"
        shutil.copy(found.folder / "parts.nrrd", results.path(parts))
        shown[found.id] = {"parts": parts, "axes_lps_mm": found.axes, "measures": found.row}
    write_json(shown, results.path("nodules.json"))
    if options.report or options.sheets:
        from lungstrata.ggn.sheet import write_overview, write_sheets

        if options.sheets:
            write_sheets(results.path("sheets.pdf"), scores, options.solid_hu)
        if options.report:
            write_overview(results, scores, options.solid_hu)
    return scores
