"""``lungstrata lungs``"""

from pathlib import Path
from typing import Annotated

import typer

from lungstrata.cli.options import Body, Lungs, Out, Scan, VertebraLabels


def lungs(
    ct: Scan,
    out: Out,
    lungs: Lungs = None,
    body: Body = None,
    vertebrae: Annotated[
        Path | None, typer.Option(help="Points (.mrk.json) or segments named T5, T8 and T10, or a label map.")
    ] = None,
    vertebra_labels: VertebraLabels = None,
) -> None:
    """Segment the lungs and body of one chest CT, and measure them."""
    from lungstrata.chest import measure_lungs

    analysis = measure_lungs(ct, out, lungs=lungs, body=body, vertebrae=vertebrae, vertebra_labels=vertebra_labels)
    row = analysis.row
    print(
        f"Lungs {row['lung_volume_ml']:.0f} ml, LAA-950 {row['laa950_percent']:.1f}%, Perc15 {row['perc15_hu']:.0f} HU."
    )
    for caution in analysis.cautions():
        print(f"Caution: {caution}")
    print(f"Masks, measures.csv and preview.jpg: {out.resolve()}")
