"""``lungstrata ctc blocks`` and ``ctc carry``"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lungstrata.cli.display import show_progress
from lungstrata.cli.options import Columns, Jobs, Mask, Out, Scan, Scheduler, Segment, parse_columns
from lungstrata.errors import InputError

if TYPE_CHECKING:
    from lungstrata.ctc.images import Imaging

COHORT_HELP = "Table with id, and the paths ct_pre, pet_pre, mask_pre, ct_post, pet_post and mask_post that you have."
Carry = Annotated[bool, typer.Option("--carry", help="Where mask_post is empty, carry mask_pre there by registration.")]
Without = Annotated[list[str] | None, typer.Option(metavar="BLOCK", help="A block not to build. Repeatable.")]
CtParams = Annotated[Path | None, typer.Option(help="PyRadiomics parameter file for CT, instead of the preset.")]
PetParams = Annotated[Path | None, typer.Option(help="Likewise for PET.")]


def imaging_of(
    segment: str | None, carry: bool, without: list[str] | None, ct_params: Path | None, pet_params: Path | None
) -> "Imaging":
    from lungstrata.ctc.images import Imaging
    from lungstrata.features import Recipe

    own = {kind: Recipe.of(params=file, axes="LPS") for kind, file in (("ct", ct_params), ("pet", pet_params)) if file}
    return Imaging(recipes={**Imaging().recipes, **own}, segment=segment, carry=carry, without=without or ())


def blocks(
    cohort: Annotated[Path, typer.Argument(help=COHORT_HELP)],
    out: Out,
    segment: Segment = None,
    carry: Carry = False,
    without: Without = None,
    ct_params: CtParams = None,
    pet_params: PetParams = None,
    model: Annotated[Path | None, typer.Option(help="Extract as for this model of `ctc fit`.")] = None,
    report: Annotated[bool, typer.Option(help="Write report.html, with a picture of each contour.")] = True,
    column: Columns = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Build the blocks of features before and after treatment, their changes, and the clinical block."""
    from dataclasses import replace

    from lungstrata.ctc import Model, from_scans

    imaging = imaging_of(segment, carry, without, ct_params, pet_params)
    if model and (ct_params or pet_params):
        raise InputError("both a model and parameter files were given; give one or the other")
    if model:
        saved = Model.read(model)
        ours = [name for name, block in saved.blocks.items() if block.extraction]
        imaging = replace(imaging, recipes=from_scans.recipes_of(saved, ours))
    with show_progress() as progress:
        built = from_scans.blocks(
            cohort, out, imaging, columns=parse_columns(column), report=report, jobs=jobs, progress=progress
        )
    for name, block, reason in built.missing.head(10).to_numpy():
        print(f"{name} is missing from {block}: {reason}")
    print(
        f"{', '.join(built.paths)} are in {(out / 'blocks').resolve()}; {len(built.missing)} gaps are in missing.csv."
    )


def carry(
    ct: Scan,
    mask: Mask,
    to: Annotated[Path, typer.Option(help="A later CT; or with --uptake, the PET of the same examination.")],
    out: Out,
    segment: Segment = None,
    uptake: Annotated[bool, typer.Option("--uptake", help="Shift the contour to the PET's nearby focus.")] = False,
) -> None:
    """Carry a contour from its CT to another scan, as mask.nrrd."""
    from lungstrata.ctc.contours import MASK, carry

    found = carry(ct, mask, to, out, segment=segment, uptake=uptake)
    print(*(f"{name}: {value:.2f}." for name, value in found.items()), f"Check {(out / MASK).resolve()} on its scan.")
