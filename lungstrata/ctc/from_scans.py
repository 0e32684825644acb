"""``ctc blocks``, and ``ctc fit`` and ``ctc predict`` when they start from a table of scans."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

from lungstrata.ctc.images import Blocks, Imaging, build_blocks
from lungstrata.ctc.model import Model
from lungstrata.ctc.settings import PAPER_BLOCKS, Settings, timing_of
from lungstrata.errors import InputError
from lungstrata.features import Recipe
from lungstrata.io.results import result_folder
from lungstrata.io.tables import column_key, column_names
from lungstrata.progress import Progress, silent

if TYPE_CHECKING:
    from lungstrata.ctc.prediction import Prediction
    from lungstrata.ctc.study import Study


def blocks(
    cohort: str | Path,
    out: str | Path,
    imaging: Imaging | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    report: bool = True,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Blocks:
    """Write the blocks of a table with ``id`` and any of ``ct_pre``, ``pet_pre``, ``mask_pre`` and their ``_post``."""
    cohort, imaging = Path(cohort).resolve(), imaging or Imaging()
    record = {"cohort": cohort, "columns": columns, **asdict(imaging)}
    with result_folder(Path(out), "ctc blocks", record, ["report.html"]) as results:
        built = build_blocks(results, cohort, imaging, columns=columns or {}, jobs=jobs, progress=progress)
        if report:
            built.write_report(results)
    return replace(built, paths={name: results.folder / "blocks" / path.name for name, path in built.paths.items()})


def fit_scans(
    cohort: str | Path,
    outcome: str,
    out: str | Path,
    settings: Settings | None = None,
    imaging: Imaging | None = None,
    *,
    outcomes: str | Path | None = None,
    more_blocks: Mapping[str, str | Path] | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Study:
    """``blocks`` and then ``fit``. The outcome is a column of the cohort, unless ``outcomes`` is another table.

    An outcome from before treatment gets only the blocks from before it.
    """
    from lungstrata.ctc.dataset import read_dataset
    from lungstrata.ctc.fitting import OUTPUTS, fit_into
    from lungstrata.ctc.outcome import dichotomise
    from lungstrata.io.data_table import read_data_table

    cohort, imaging, more = Path(cohort).resolve(), imaging or Imaging(), more_blocks or {}
    outcomes, given = Path(outcomes or cohort).resolve(), settings or Settings()
    settings = replace(given, columns=_identifying(given.columns, [outcomes, *more.values()]))
    defined, _ = dichotomise(read_data_table(outcomes, settings.columns), outcome, settings)
    wanted = [
        name for name in PAPER_BLOCKS if name not in more and (defined.timing, timing_of(name)) != ("pre", "post")
    ]
    record = {"cohort": cohort, "blocks": more, "outcomes": outcomes, "outcome": asdict(defined)}
    with result_folder(Path(out), "ctc fit", record | asdict(given) | asdict(imaging), OUTPUTS) as results:
        built = build_blocks(
            results,
            cohort,
            imaging,
            wanted=wanted,
            outcome=outcome,
            columns=given.columns,
            jobs=jobs,
            progress=progress,
        )
        for name, why in built.empty.items():
            raise InputError(f"{why}; correct that, or add --without {name}")
        data = read_dataset({**built.paths, **more}, outcomes, outcome, settings, built.failed, built.withheld)
        return fit_into(results, data, settings, jobs=jobs, progress=progress, add_to_report=built.add_to_report)


def predict_scans(
    model: str | Path,
    cohort: str | Path,
    out: str | Path,
    *,
    segment: str | None = None,
    carry: bool = False,
    more_blocks: Mapping[str, str | Path] | None = None,
    columns: Mapping[str, str] | None = None,
    partial: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Prediction:
    """Build the blocks that a model uses, with the model's own settings, and score them."""
    from lungstrata.ctc.prediction import OUTPUTS, predict_into

    cohort, saved, more = Path(cohort).resolve(), Model.read(model), more_blocks or {}
    wanted = [name for name in saved.blocks if name not in more]
    imaging = Imaging(recipes=recipes_of(saved, wanted), segment=segment, carry=carry)
    record = {"model": Path(model).resolve(), "cohort": cohort, "blocks": more, "columns": columns, "partial": partial}
    with result_folder(Path(out), "ctc predict", record | asdict(imaging), OUTPUTS) as results:
        built = build_blocks(
            results, cohort, imaging, wanted=wanted, columns=columns or {}, jobs=jobs, progress=progress
        )
        if (absent := [name for name in wanted if name not in built.paths]) and not (partial and built.paths):
            why = built.empty.get(absent[0], "the table has no columns for it")
            raise InputError(f"{cohort}: the model uses {absent[0]}, and {why}; correct that, or add --partial")
        tables, identifying = {**built.paths, **more}, _identifying(columns or {}, more.values())
        return predict_into(results, saved, tables, columns=identifying, partial=partial, failed=built.failed)


def recipes_of(model: Model, names: list[str]) -> dict[str, Recipe]:
    """The presets, except where one of these blocks of the model was extracted in another way."""
    recipes = dict(Imaging().recipes)
    for name in (name for name in names if name in PAPER_BLOCKS and name != "clinical"):
        if (extraction := model.blocks[name].extraction) is None:
            raise InputError(
                f"the model's block {name} came from another tool, so its features cannot be made from scans; "
                f"give them as --block {name}=TABLE"
            )
        recipes[name.split("_")[0]] = Recipe.of_record(extraction)
    return recipes


def _identifying(columns: Mapping[str, str], tables: Iterable[str | Path]) -> dict[str, str]:
    """Those of the cohort's own names that the user's other tables have too."""
    names = {column_key(name) for table in tables for name in column_names(Path(table))}
    return {role: name for role, name in columns.items() if role in ("id", "patient") and column_key(name) in names}
