"""``lungstrata ggn segment`` and ``ggn score``"""

from pathlib import Path
from typing import Annotated

import typer

from lungstrata.cli.display import list_excluded, show_progress
from lungstrata.cli.features import Axes, Params
from lungstrata.cli.options import Columns, Jobs, Out, Scan, Scheduler, Segment, parse_columns
from lungstrata.errors import InputError

_POINT = typer.Option(metavar="X Y Z", help="A point in the nodule, in RAS mm as Slicer shows it.")


def segment(ct: Scan, point: Annotated[tuple[float, float, float], _POINT], out: Out) -> None:
    """Grow a nodule's mask from one point in it."""
    from lungstrata.ggn.clicking import segment

    mask = segment(ct, point, out)
    print(f"{mask.array.sum() * mask.voxel_ml:.2f} ml: {(out / 'nodule.nii.gz').resolve()}")


def score(
    source: Annotated[
        Path, typer.Argument(metavar="CT-or-COHORT", help="A CT; or a table with id, ct, and mask or x, y and z.")
    ],
    out: Out,
    mask: Annotated[Path | None, typer.Option(help="The CT's label map, .seg.nrrd, RTSTRUCT or DICOM SEG.")] = None,
    segment: Segment = None,
    point: Annotated[tuple[float, float, float] | None, _POINT] = None,
    sign: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=ANSWER", help="As in margin=spiculated or pleural_indentation=no. Repeatable."),
    ] = None,
    model: Annotated[
        str, typer.Option(help="Result of `ggn fit` or `ggn scale`, or the word published.")
    ] = "published",
    earlier_mask: Annotated[Path | None, typer.Option(help="The nodule in an earlier scan, for its growth.")] = None,
    earlier_ct: Annotated[Path | None, typer.Option(help="That scan, for the growth of the solid part.")] = None,
    earlier_segment: Annotated[str | None, typer.Option(help="The nodule's name in the earlier mask.")] = None,
    earlier_date: Annotated[str, typer.Option(metavar="YYYY-MM-DD", help="Of the earlier scan.")] = "",
    date: Annotated[str, typer.Option(metavar="YYYY-MM-DD", help="Of this scan.")] = "",
    solid_hu: Annotated[float | None, typer.Option(help="Tissue is solid from here up. Default: -300.")] = None,
    preset: Annotated[str | None, typer.Option(help="For a model that does not know its features' settings.")] = None,
    params: Params = None,
    axes: Axes = None,
    report: Annotated[bool, typer.Option(help="Write report.html, and for one CT sheets.pdf.")] = True,
    sheets: Annotated[
        bool, typer.Option("--sheets", help="Write sheets.pdf, a page a nodule, for a cohort too.")
    ] = False,
    column: Columns = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Measure nodules, and give their Fleischner advice and their probability of being invasive."""
    from lungstrata.features import Recipe
    from lungstrata.ggn import scoring
    from lungstrata.ggn.cases import Earlier, read_date
    from lungstrata.ggn.summary import describe, headline_part, in_words
    from lungstrata.io.paths import is_table

    one_scan = not is_table(source)
    options = scoring.Options(
        model=model,
        recipe=Recipe.of(preset or (None if params else "ggn"), params, axes=axes)
        if preset or params or axes
        else None,
        solid_hu=scoring.Options.solid_hu if solid_hu is None else solid_hu,
        report=report,
        sheets=sheets or (report and one_scan),
    )
    about_earlier = earlier_ct or earlier_segment or earlier_date or date
    if not one_scan and (mask or segment or point or sign or earlier_mask or about_earlier):
        raise InputError(f"{source}: for a table, masks, points, signs and dates go in its columns, not in options")
    if about_earlier and not earlier_mask:
        raise InputError("growth needs the earlier scan's mask; add --earlier-mask")
    for pair in (pair for pair in sign or () if "=" not in pair):
        raise InputError(f"--sign {pair}: write its name, =, and the answer, as in --sign {pair}=yes")
    earlier = (
        None
        if earlier_mask is None
        else Earlier(
            mask=earlier_mask.resolve(),
            ct=earlier_ct and earlier_ct.resolve(),
            segment=earlier_segment,
            earlier_date=read_date("--earlier-date", earlier_date),
            later_date=read_date("--date", date),
        )
    )
    with show_progress() as progress:
        if one_scan:
            signs = dict(pair.split("=", 1) for pair in sign or ())
            scores = scoring.score(
                source,
                out,
                options,
                mask=mask,
                segment=segment,
                point_ras_mm=point,
                signs=signs,
                earlier=earlier,
                progress=progress,
            )
        else:
            scores = scoring.score_cohort(
                source, out, options, columns=parse_columns(column), jobs=jobs, progress=progress
            )
    for each in scores.nodules[:10]:
        part, row = headline_part(each.score), each.row
        print(f"{row['id']}: {in_words(each.score.of(part))} by the {part} model.", *describe(row))
        if one_scan:
            print(*filter(None, (row["scan_advice"] or row["advice"], row["cautions"], row["score_note"])), sep="\n")
    list_excluded(out, scores.excluded)
    print(f"{len(scores.nodules)} scored: {(out / 'scores.csv').resolve()}")
