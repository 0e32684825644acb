"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from lungstrata.errors import InputError


def _connect(context: typer.Context, address: str | None) -> None:
    """The scheduler stays in use until the command ends, so a command need only declare the option."""
    if address is not None:
        from lungstrata.batch import use_scheduler

        context.with_resource(use_scheduler(address))


Out = Annotated[Path, typer.Option("--out", "-o", help="Folder for the results.")]
Jobs = Annotated[
    int | None, typer.Option(min=1, help="Cases worked on at once. Default: one a core, if memory allows.")
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", callback=_connect, help="Work on this Dask cluster, as in tcp://10.0.0.5:8786."),
]
Seed = Annotated[int, typer.Option(min=0, help="Seed for all that is random.")]
Scan = Annotated[Path, typer.Argument(help="NIfTI, NRRD or MetaImage file, or the folder of a DICOM series.")]
Mask = Annotated[Path, typer.Option(help="Label map, .seg.nrrd, RTSTRUCT or DICOM SEG.")]
Segment = Annotated[str | None, typer.Option(help="The lesion's name or label value, in a mask that has several.")]
Lungs = Annotated[Path | None, typer.Option(help="Mask of the lungs or lobes, to use instead of the built-in one.")]
Body = Annotated[Path | None, typer.Option(help="Mask of the body, to use instead of the built-in one.")]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column", metavar="OURS=YOURS", help="Your table's name for a column, as in id=PatientID. Repeatable."
    ),
]
VertebraLabels = Annotated[
    tuple[int, int, int] | None,
    typer.Option(metavar="T5 T8 T10", help="Values of these vertebrae in a label map (TotalSegmentator: 39 36 34)."),
]


def parse_columns(pairs: list[str] | None) -> dict[str, str]:
    columns = {}
    for pair in pairs or ():
        ours, _, yours = pair.partition("=")
        if not yours:
            raise InputError(f"--column {pair}: write our name, =, and yours, as in --column id=PatientID")
        columns[ours.strip().lower()] = yours
    return columns
