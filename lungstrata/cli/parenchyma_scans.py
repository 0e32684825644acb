"""``lungstrata parenchyma classify`` and ``parenchyma train``"""

from pathlib import Path
from typing import Annotated

import typer

from lungstrata.cli.display import list_excluded, show_progress
from lungstrata.cli.options import Columns, Jobs, Lungs, Out, Scheduler, Seed, parse_columns
from lungstrata.parenchyma.patterns import LABELS

_Report = Annotated[bool, typer.Option(help="Write report.html.")]


def classify(
    source: Annotated[
        Path, typer.Argument(metavar="CT-or-COHORT", help="A CT, a folder of them, or a table with id and ct.")
    ],
    out: Out,
    lungs: Lungs = None,
    lobes: Annotated[Path | None, typer.Option(help="Mask of the lobes, for their volumes in lobes.csv.")] = None,
    classifier: Annotated[Path | None, typer.Option(help="Result of `parenchyma train`. Default: built in.")] = None,
    report: _Report = True,
    column: Columns = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Give every lung voxel one of seven patterns, and measure them in six regions."""
    from lungstrata.parenchyma.classification import classify

    with show_progress() as progress:
        found = classify(
            source,
            out,
            lungs=lungs,
            lobes=lobes,
            classifier=classifier,
            columns=parse_columns(column),
            report=report,
            jobs=jobs,
            progress=progress,
        )
    for row in found.cases[:10]:
        print(f"{row['id']}:", ", ".join(f"{label} {row[f'{name}_percent']:.1f}%" for name, label in LABELS.items()))
        if row["cautions"]:
            print(f"  Caution: {row['cautions']}")
    list_excluded(out, found.excluded)
    print(f"{len(found.cases)} classified: {(out / ('report.html' if report else 'regions.csv')).resolve()}")


def train(
    source: Annotated[Path, typer.Argument(metavar="CT-or-COHORT", help="A CT, or a table with id, ct and mask.")],
    out: Out,
    mask: Annotated[
        Path | None, typer.Option(help="Segments named after patterns, as Honeycomb: .seg.nrrd, RTSTRUCT or DICOM SEG.")
    ] = None,
    lungs: Lungs = None,
    report: _Report = True,
    column: Columns = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Make a pattern classifier from painted examples, and measure its agreement on those held out."""
    from lungstrata.parenchyma.training import train

    with show_progress() as progress:
        trained = train(
            source,
            out,
            mask=mask,
            lungs=lungs,
            columns=parse_columns(column),
            report=report,
            seed=seed,
            jobs=jobs,
            progress=progress,
        )
    print(trained.metrics["summary"])
    for caution in trained.metrics["cautions"][:10]:
        print(f"Caution: {caution}")
    list_excluded(out, trained.excluded)
    print(f"For --classifier: {out.resolve()}")
