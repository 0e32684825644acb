"""``lungstrata inventory``"""

from pathlib import Path
from typing import Annotated

import typer

from lungstrata.cli.display import list_excluded, show_progress
from lungstrata.cli.options import Jobs, Out, Scheduler


def inventory(
    folder: Annotated[Path, typer.Argument(help="Top folder of the DICOM files, however they are nested or named.")],
    out: Out,
    id_from: Annotated[
        str,
        typer.Option(
            "--id", metavar="patient-id|folder", help="Name patients by DICOM's PatientID, or by their top folders."
        ),
    ] = "patient-id",
    prefer: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Choose first a series with this in its description or kernel.")
    ] = None,
    any_region: Annotated[
        bool, typer.Option("--any-region", help="Also take scans that are labelled as another part of the body.")
    ] = False,
    dates: Annotated[bool, typer.Option("--dates", help="Write each visit's date into cohort.csv.")] = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Find the chest scans and contours in a DICOM tree, and write a cohort table of them."""
    from lungstrata.inventory import Settings, take_inventory

    settings = Settings(id=id_from, prefer=prefer, any_region=any_region, dates=dates)
    with show_progress() as progress:
        found = take_inventory(folder, out, settings, jobs=jobs, progress=progress)
    chosen = [row for row in found.series if row["chosen_as"]]
    patients = len({row["patient"] for row in chosen})
    print(f"Chose {len(chosen)} of {len(found.series)} series: {len(found.cohort)} visit(s) of {patients} patient(s).")
    if noted := sum(bool(row["note"]) for row in chosen):
        print(f"Caution: {noted} of them have a note in series.csv.")
    if found.unreadable:
        print(f"Caution: {len(found.unreadable)} file(s) could not be read; see unreadable.csv.")
    list_excluded(out, found.excluded)
    print(f"cohort.csv, and the reasons in series.csv: {out.resolve()}")
