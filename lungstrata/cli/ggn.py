"""``lungstrata ggn``"""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from lungstrata import ggn
from lungstrata.cli.display import conclude, list_excluded, show_progress
from lungstrata.cli.options import Columns, Jobs, Out, Scheduler, Seed, parse_columns
from lungstrata.ggn.settings import Settings

app = typer.Typer(no_args_is_help=True, help="Invasiveness of ground-glass nodules.")

Table = Annotated[
    Path, typer.Argument(help="CSV or Excel table with a row a nodule: id, and its features or its ct and mask.")
]
Outcome = Annotated[str, typer.Option(help="Column that says whether a nodule is invasive: 1 and 0, or histology.")]
Positive = Annotated[list[str] | None, typer.Option(help="A value of the outcome that means invasive. Repeatable.")]
Ignore = Annotated[list[str] | None, typer.Option(help="Column, or pattern with *, to leave out. Repeatable.")]
Resamples = Annotated[int, typer.Option(help="Bootstrap samples for each interval.")]


@app.command()
def fit(
    table: Table,
    outcome: Outcome,
    out: Out,
    positive: Positive = None,
    signs: Annotated[
        list[str] | None, typer.Option("--sign", help="Column of 1 and 0 to use as a further sign. Repeatable.")
    ] = None,
    features: Annotated[
        list[str] | None,
        typer.Option(
            "--feature", help="Column, or pattern with *, of texture features. Repeatable. Default: recognised."
        ),
    ] = None,
    ignore: Ignore = None,
    columns: Columns = None,
    folds: Annotated[int, typer.Option(help="Folds of the cross-validation.")] = Settings.folds,
    repeats: Annotated[int, typer.Option(help="Repeats of the cross-validation.")] = Settings.repeats,
    most_features: Annotated[int, typer.Option(help="Features that mRMR may keep.")] = Settings.most_features,
    resamples: Resamples = Settings.resamples,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    seed: Seed = Settings.seed,
) -> None:
    """Fit the semantic, texture and combined models, and cross-validate the whole procedure."""
    settings = Settings(
        positive=positive or (),
        signs=signs or (),
        features=features or (),
        ignore=ignore or (),
        columns=parse_columns(columns),
        folds=folds,
        repeats=repeats,
        most_features=most_features,
        resamples=resamples,
        seed=seed,
    )
    with show_progress() as progress:
        study = ggn.fit(table, out, outcome, settings, jobs=jobs, progress=progress)
    sample = study.sample
    print(
        f"Candidates: {sample.features.shape[1]} features and {sample.signs.shape[1]} signs; "
        f"{len(sample.unused)} other columns are listed in unused_columns.csv."
    )
    _print_metrics(study.metrics, "held-out AUC")
    conclude(out, sample.exclusions())


@app.command()
def validate(
    model: Annotated[str, typer.Argument(help="A model.json, its folder, or the word published.")],
    table: Table,
    outcome: Outcome,
    out: Out,
    recalibrate: Annotated[
        bool, typer.Option("--recalibrate", help="Also write a model.json with this cohort's intercept and slope.")
    ] = False,
    intercept: Annotated[
        bool, typer.Option("--recalibrate-intercept", help="Likewise, keeping the slope: safer in a small cohort.")
    ] = False,
    positive: Positive = None,
    ignore: Ignore = None,
    columns: Columns = None,
    resamples: Resamples = Settings.resamples,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    seed: Seed = Settings.seed,
) -> None:
    """Try a saved or the published model on a new cohort."""
    settings = Settings(
        positive=positive or (), ignore=ignore or (), columns=parse_columns(columns), resamples=resamples, seed=seed
    )
    how: Any = "intercept" if intercept else "logistic" if recalibrate else None
    with show_progress() as progress:
        result = ggn.validate(model, table, out, outcome, settings, recalibrate=how, jobs=jobs, progress=progress)
    _print_metrics(result.metrics, "AUC")
    if result.recalibrated:
        print(f"Recalibrated model: {(out / 'model.json').resolve()}")
    conclude(out, result.sample.exclusions())


@app.command()
def scale(table: Table, out: Out, columns: Columns = None, jobs: Jobs = None, scheduler: Scheduler = None) -> None:
    """Give the published model the means and SDs of your own nodules' features. No outcomes are needed."""
    with show_progress() as progress:
        model, excluded = ggn.scale(table, out, columns=parse_columns(columns), jobs=jobs, progress=progress)
    for name, scaled in model.scaling.items():
        print(f"{name}: mean {scaled.mean:.4g}, SD {scaled.sd:.4g}")
    list_excluded(out, excluded)
    print(f"Model ({model.origin}): {(out / 'model.json').resolve()}")


def _print_metrics(metrics: Mapping[str, Any], name: str) -> None:
    print(f"{metrics['nodules']} nodules of {metrics['patients']} patients, {metrics['invasive']} invasive.")
    for part, found in metrics["models"].items():
        print("{}: {} {:.3f} (95% CI {:.3f} to {:.3f})".format(part, name, found["auc"], *found["auc_ci"]))
    for caution in metrics["cautions"]:
        print(f"Note: {caution}")
