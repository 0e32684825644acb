"""``lungstrata habitus``"""

from pathlib import Path
from typing import Annotated

import typer

from lungstrata import habitus
from lungstrata.cli.display import conclude, list_excluded, show_progress
from lungstrata.cli.options import Body, Columns, Jobs, Lungs, Out, Scheduler, Seed, VertebraLabels, parse_columns
from lungstrata.habitus.settings import Settings

app = typer.Typer(no_args_is_help=True, help="Body-habitus phenotypes of a chest CT cohort.")

Cohort = Annotated[Path, typer.Argument(help="CSV or Excel table with the columns id and ct, or a folder of scans.")]
Clusters = Annotated[int | None, typer.Option(help="Number of phenotypes. Default: the elbow.")]
Reference = Annotated[str | None, typer.Option(help="Id or path of the scan to register to. Default: a typical one.")]
Spacing = Annotated[float, typer.Option(help="Voxel size of the common space, in mm.")]


@app.command()
def fit(
    cohort: Cohort,
    out: Out,
    clusters: Clusters = None,
    reference: Reference = None,
    covariates: Annotated[
        list[str] | None, typer.Option("--covariate", help="Column or measure to adjust the Cox model for. Repeatable.")
    ] = None,
    spacing: Spacing = Settings.spacing_mm,
    resamples: Annotated[int, typer.Option(help="Subsamples for each phenotype's stability.")] = Settings.resamples,
    columns: Columns = None,
    vertebra_labels: VertebraLabels = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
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
    differences: Annotated[
        bool, typer.Option("--differences", help="Also write each scan minus its phenotype's mean.")
    ] = False,
    columns: Columns = None,
    vertebra_labels: VertebraLabels = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Place new scans in a saved model's phenotypes."""
    files = {role: path for role, path in {"lungs": lungs, "body": body, "transform": transform}.items() if path}
    with show_progress() as progress:
        result = habitus.assign(
            model,
            scans,
            out,
            files=files,
            differences=differences,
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


@app.command()
def distances(
    cohort: Cohort,
    out: Out,
    reference: Reference = None,
    spacing: Spacing = Settings.spacing_mm,
    columns: Columns = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """The first half of fit alone: write distances.npy, in the row order of measures.csv."""
    from lungstrata.habitus.halves import write_distances

    settings = Settings(reference=reference, spacing_mm=spacing, columns=parse_columns(columns))
    with show_progress() as progress:
        excluded = write_distances(cohort, out, settings, jobs=jobs, progress=progress)
    list_excluded(out, excluded)


@app.command()
def cluster(
    distances: Annotated[Path, typer.Argument(help="A square distance matrix, as .npy.")],
    out: Out,
    clusters: Clusters = None,
) -> None:
    """The clustering alone: write each row's phenotype to phenotypes.csv."""
    from lungstrata.habitus.halves import write_clusters

    print(f"{write_clusters(distances, out, Settings(clusters=clusters))} phenotypes.")
