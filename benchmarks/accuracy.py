"""Lung Dice against the public references. With a folder as argument, also draws the slices that differ most."""

import sys
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from common import data_folder
from lungstrata.chest import analyse
from lungstrata.chest.vertebrae import read_levels
from lungstrata.io.case import Case
from lungstrata.report.style import new_figure

REFERENCES = {"LUNG1-001": "lungs_ref", "LUNG1-002": "lungs_ref", "LIDC-IDRI-0001": "lobes_auto"}


def dice(a: np.ndarray, b: np.ndarray) -> float:
    return 2 * np.count_nonzero(a & b) / (np.count_nonzero(a) + np.count_nonzero(b))


def main() -> None:
    for name, reference_name in REFERENCES.items():
        folder = data_folder() / "chest_ct" / name
        images = {path.name.split(".")[0]: sitk.GetArrayFromImage(sitk.ReadImage(path)) for path in folder.glob("*.gz")}
        analysis = analyse(Case(name, {"ct": folder / "ct.nii.gz"}))
        ours, reference = sitk.GetArrayFromImage(analysis.lungs) > 0, images[reference_name] > 0
        worst = np.sort(np.argsort((ours ^ reference).sum(axis=(1, 2)))[-6:])
        print(f"{name}: Dice {dice(ours, reference):.4f}; slices that differ most: {worst}")
        if "tumour" in images:
            tumour = images["tumour"] > 0
            print(
                f"of the tumour, ours holds {ours[tumour].mean():.0%} and the reference {reference[tumour].mean():.0%}"
            )
            print(f"  Dice with the tumour added to the reference: {dice(ours, reference | tumour):.4f}")
        if "organs_auto" in images:
            for level, centre in read_levels(folder / "organs_auto.nii.gz", (39, 36, 34)).items():
                print(
                    f"  T{level}: {analysis.row[f't{level}_z_mm'] - centre[2]:+.1f} mm from the labelled body's centre"
                )
        for out in sys.argv[1:]:
            figure = new_figure(13, 8)
            figure.suptitle(f"{name}. Blue: ours. Orange: the reference.")
            for axes, z in zip(figure.subplots(2, 3).flat, worst, strict=True):
                axes.imshow(images["ct"][z], "gray", vmin=-1000, vmax=400)
                for mask, colour in ((ours, "#56B4E9"), (reference, "#E69F00")):
                    axes.contour(mask[z], [0.5], colors=colour, linewidths=0.8)
                axes.set(title=f"slice {z}", xticks=[], yticks=[])
            Path(out).mkdir(parents=True, exist_ok=True)
            figure.savefig(Path(out) / f"{name}.png", dpi=130)


if __name__ == "__main__":
    main()
