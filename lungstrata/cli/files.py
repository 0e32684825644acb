"""Commands that show an input as LungStrata reads it."""

from pathlib import Path
from typing import Annotated

import typer

from lungstrata.cli.options import Out


def convert(
    scan: Annotated[Path, typer.Argument(help="An image file, the folder of a DICOM series, or a .series file.")],
    out: Out,
) -> None:
    """Write a scan as ct.nrrd, on the grid that its masks have."""
    from lungstrata.io.images import read_scan, write_image
    from lungstrata.io.results import result_folder

    with result_folder(out, "convert", {"scan": scan.resolve()}) as results:
        image = read_scan(scan).image
        for key in image.GetMetaDataKeys():  # a DICOM file's tags name the patient
            image.EraseMetaData(key)
        write_image(image, results.path("ct.nrrd"))


def columns(table: Annotated[Path, typer.Argument(help="CSV or Excel table.")], out: Out) -> None:
    """List a table's columns, and write them to columns.csv."""
    from lungstrata.io.csv_output import write_column
    from lungstrata.io.results import result_folder
    from lungstrata.io.tables import column_names

    with result_folder(out, "columns", {"table": table.resolve()}) as results:
        names = column_names(table)
        write_column("column", names, results.path("columns.csv"))
    print(*names, sep="\n")
