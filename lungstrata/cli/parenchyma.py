"""``lungstrata parenchyma``"""

from pathlib import Path
from typing import Annotated

import typer

from lungstrata import parenchyma
from lungstrata.cli.display import conclude, list_excluded, show_progress
from lungstrata.cli.options import Columns, Out, Seed, parse_columns
from lungstrata.parenchyma.strata.settings import Settings

app = typer.Typer(no_args_is_help=True, help="Parenchymal patterns, and strata of diffuse lung disease.")

Regions = Annotated[
    Path,
    typer.Argument(help="Result folder of `parenchyma classify`, its regions.csv, or another tool's regional volumes."),
]
AbsentZero = Annotated[
    bool, typer.Option("--absent-zero", help="Take every region and pattern without a row or column as 0 ml.")
]


@app.command()
def stratify(
    regions: Regions,
    out: Out,
    clinical: Annotated[
        Path | None, typer.Option(help="Table of lung function, symptoms and follow-up to compare the strata by.")
    ] = None,
    separation: Annotated[
        float, typer.Option(help="ANOSIM R from which two clusters may not share a stratum. Higher gives fewer strata.")
    ] = Settings.separation,
    resamples: Annotated[int, typer.Option(help="Subsamples for each stratum's stability.")] = Settings.resamples,
    absent_zero: AbsentZero = False,
    columns: Columns = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Subsamples worked on at once. Default: one a core.")] = None,
    seed: Seed = Settings.seed,
) -> None:
    """Find a cohort's strata, from fibrotic to obstructive, and relate them to clinical data."""
    settings = Settings(
        separation=separation, resamples=resamples, absent_zero=absent_zero, columns=parse_columns(columns), seed=seed
    )
    run_stratify(regions, out, settings, clinical, jobs)


def run_stratify(regions: Path, out: Path, settings: Settings, clinical: Path | None, jobs: int | None) -> None:
    from lungstrata.parenchyma.strata.reporting import cautions, headline

    with show_progress() as progress:
        study = parenchyma.stratify(regions, out, settings, clinical=clinical, jobs=jobs, progress=progress)
    print(headline(study))
    for row in study.summary.itertuples():
        print(f"  {row.stratum}. {row.description} (n = {row.n})")
    for caution in cautions(study):
        print(f"Note: {caution}")
    conclude(out, study.excluded)


@app.command()
def assign(
    model: Annotated[Path, typer.Argument(help="Result folder of `parenchyma stratify`, or its model.json.")],
    regions: Regions,
    out: Out,
    earlier: Annotated[
        Path | None, typer.Option(help="Regional volumes of earlier scans under the same ids, to compare with.")
    ] = None,
    absent_zero: AbsentZero = False,
    columns: Columns = None,
    report: Annotated[bool, typer.Option(help="Write report.html.")] = True,
) -> None:
    """Place new scans in a saved model's strata, and show how a patient changes between scans."""
    result = parenchyma.assign(
        model, regions, out, earlier=earlier, columns=parse_columns(columns), absent_zero=absent_zero, report=report
    )
    strata, unlike = result.strata, result.strata["stratum"].isna()
    for row, alone in zip(strata.head(10).itertuples(), unlike, strict=False):
        print(f"{row.id}: {row.description if alone else f'stratum {row.stratum} ({row.description})'}")
    print(f"{(~unlike).sum()} assigned; {unlike.sum()} without a stratum.")
    if len(result.changes):
        print(f"The stratum changed in {result.changes['stratum_changed'].sum()} of {len(result.changes)} comparisons.")
    for caution in result.cautions:
        print(f"Note: {caution}")
    (conclude if report else list_excluded)(out, result.excluded)
