"""``lungstrata habitus``"""

from pathlib import Path
from typing import Annotated

import typer

from lungstrata import habitus
from lungstrata.cli.display import conclude, show_progress
from lungstrata.cli.options import Body, Columns, Jobs, Lungs, Out, Seed, VertebraLabels, parse_columns
from lungstrata.habitus.settings import Settings

app = typer.Typer(no_args_is_help=True, help="Body-habitus phenotypes of a chest CT cohort.")


@app.command()
def fit(
    cohort: Annotated[
        Path, typer.Argument(help="CSV or Excel table with the columns id and ct, or a folder of scans.")
    ],
    out: Out,
    clusters: Annotated[int | None, typer.Option(help="Number of phenotypes. Default: the elbow.")] = None,
    reference: Annotated[
        str | None, typer.Option(help="Id or path of the scan to register to. Default: a typical one.")
    ] = None,
    covariates: Annotated[
        list[str] | None, typer.Option("--covariate", help="Column or measure to adjust the Cox model for. Repeatable.")
    ] = None,
    spacing: Annotated[float, typer.Option(help="Voxel size of the common space, in mm.")] = Settings.spacing_mm,
    resamples: Annotated[int, typer.Option(help="Subsamples for each phenotype's stability.")] = Settings.resamples,
    columns: Columns = None,
    vertebra_labels: VertebraLabels = None,
    synthetic: Annotated[
        bool, typer.Option("--synthetic", help="Mark the report as made from synthetic data.")
    ] = False,
    jobs: Jobs = None,
    seed: Seed = Settings.seed,
) -> None:
    """Find a cohort's phenotypes, describe them, and relate them to outcome."""
    settings = Settings(
        clusters=clusters,
        reference=reference,
        spacing_mm=spacing,
        covariates=covariates or (),
        resamples=resamples,
        columns=parse_columns(columns),
        vertebra_labels=vertebra_labels,
        seed=seed,
        synthetic=synthetic,
    )
    run_fit(cohort, out, settings, jobs)


def run_fit(cohort: Path, out: Path, settings: Settings, jobs: int | None) -> None:
    with show_progress() as progress:
        study = habitus.fit(cohort, out, settings, jobs=jobs, progress=progress)
    print(f"{len(study.phenotypes)} scans form {study.clustering.count} phenotypes.")
    conclude(out, study.excluded)


@app.command()
def assign(
    model: Annotated[Path, typer.Argument(help="Result folder of `habitus fit`, or the model folder in it.")],
    scans: Annotated[Path, typer.Argument(help="One CT, or a cohort.")],
    out: Out,
    lungs: Lungs = None,
    body: Body = None,
    transform: Annotated[
        Path | None, typer.Option(help="Rigid ITK transform from the model's reference to the CT.")
    ] = None,
    columns: Columns = None,
    vertebra_labels: VertebraLabels = None,
    jobs: Jobs = None,
) -> None:
    """Place new scans in a saved model's phenotypes."""
    files = {role: path for role, path in {"lungs": lungs, "body": body, "transform": transform}.items() if path}
    with show_progress() as progress:
        result = habitus.assign(
            model,
            scans,
            out,
            files=files,
            columns=parse_columns(columns),
            vertebra_labels=vertebra_labels,
            jobs=jobs,
            progress=progress,
        )
    for row in result.phenotypes.head(10).itertuples():
        print(
            f"{row.id}: {row.note or f'phenotype {row.phenotype}'} (distance {row.distance_hu:.0f} HU, limit "
            f"{row.limit_hu:.0f} HU)"
        )
    unlike = result.phenotypes["phenotype"].isna().sum()
    print(f"{len(result.phenotypes) - unlike} assigned; {unlike} without a phenotype.")
    conclude(out, result.excluded)
