"""One-click nodule segmentation and the solid part, on the LIDC nodules and on synthetic ones in real lungs.

A folder may be given of further real nodules: ``.npz`` cubes of 1 mm voxels, with the mask ``seg`` and the image
``voxel``, whose 0 to 255 span −1024 to 400 HU.
"""

import functools
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage

from common import data_folder
from lungstrata.chest import analyse
from lungstrata.demo.nodule import Nodule, plant
from lungstrata.errors import InputError
from lungstrata.ggn.nodule import REACH_MM, measure_nodule, reach_box, segment_nodule
from lungstrata.io.case import Case
from lungstrata.io.images import read_volume
from lungstrata.volume import Volume, bounding_box

CHESTS = ("LIDC-IDRI-0001", "LIDC-IDRI-0002")
HELD_OUT = range(1000, 1180)
"""Seeds under 1000 are for development."""

Example = tuple[Volume, np.ndarray, dict[str, Any]]
"""A CT, the true mask, and what kind of case it is."""


@functools.cache
def chest(name: str) -> tuple[Volume, np.ndarray, np.ndarray]:
    """A real CT, its lungs, and the indices of lung voxels well away from its own nodule."""
    folder = data_folder() / "chest_ct" / name
    ct, own = read_volume(folder / "ct.nii.gz"), read_volume(folder / "nodules.nii.gz").array
    lungs = Volume.from_image(analyse(Case(name, {"ct": folder / "ct.nii.gz"})).lungs).array > 0
    sites = np.argwhere(lungs)[::97]
    return ct, lungs, sites[np.linalg.norm((sites - np.argwhere(own).mean(axis=0)) * ct.spacing_mm, axis=1) > 60]


def random_nodule(random: np.random.Generator, kind: str, lung_hu: float) -> Nodule:
    diameter = np.exp(random.uniform(np.log(8 if kind == "part-solid" else 4), np.log(36)))
    if kind == "solid":
        return Nodule(diameter_mm=diameter, density_hu=0, lobulation=random.uniform(0, 0.3), texture_hu=15)
    contrast = np.exp(random.uniform(np.log(100), np.log(400)))
    nodule = Nodule(
        diameter_mm=diameter,
        density_hu=min(lung_hu + contrast, -450),
        lobulation=random.uniform(0, 0.3),
        elongation=random.uniform(1, 1.6),
        texture_hu=contrast * random.uniform(0.05, 0.3),
        border_mm=random.uniform(0, 0.08) * diameter,
        bubbles=int(random.integers(4)) * (diameter > 10),
    )
    if kind == "pure":
        return nodule
    return replace(nodule, core_mm=max(4, diameter * random.uniform(0.2, 0.65)), bubbles=0)


def planted(seed: int) -> Example:
    """A synthetic nodule in a real lung, in a scan that is then degraded in one of several ways."""
    random = np.random.default_rng(seed)
    kind, site = ("pure", "part-solid", "solid")[seed % 3], ("free", "vessel", "pleura")[seed // 3 % 3]
    scan = ("native", "noisy", "5 mm", "emphysema", "dependent")[seed // 9 % 5]
    whole, whole_lungs, sites = chest(CHESTS[seed % 2])
    while True:
        centre = whole.to_world(sites[random.integers(len(sites))])
        box = reach_box(whole, centre)
        ct, lungs = whole.crop(box), whole_lungs[box]
        voxels = ct.array.astype(np.float32).clip(-1024)
        air = lungs * np.clip(-voxels / 850, 0, 1)
        if scan == "emphysema":
            holes = ndimage.gaussian_filter(random.standard_normal(voxels.shape), 2 / ct.spacing_mm)
            voxels -= air * np.where(holes > 0.5 * holes.std(), 0.8, 0.3) * (voxels + 1000)
        elif scan == "dependent":
            voxels += air * np.linspace(20, 200, voxels.shape[1])[:, None]
        offsets = (np.moveaxis(np.indices(voxels.shape), 0, -1) - ct.to_index(centre)) * ct.spacing_mm
        distance = np.linalg.norm(offsets, axis=-1)
        lung_hu = float(np.median(voxels[lungs & (distance < 15)]))
        nodule = random_nodule(random, kind, lung_hu)
        gap = distance[~lungs].min(initial=REACH_MM) / (nodule.diameter_mm / 2)
        vessel = (lungs & (ct.array > -200) & (distance < nodule.diameter_mm / 2 + 1)).any()
        if {"pleura": 0.3 < gap < 1, "vessel": gap > 1.2 and vessel, "free": gap > 1.2}[site]:
            break
    made = plant(nodule, ct.with_array(voxels), centre, lung_hu=lung_hu, seed=seed)
    ct, truth = made.ct, made.mask.array & lungs
    ct = ct.with_array(ct.array + random.normal(0, 100 if scan == "noisy" else 15, truth.shape).astype(np.float32))
    if scan == "5 mm" and nodule.diameter_mm >= 6:
        ct, truth = thickened(ct), thickened(ct.with_array(truth)).array >= 0.5
    elif scan == "5 mm":
        scan = "native"
    size = "under 8 mm" if nodule.diameter_mm < 8 else "8 to 20 mm" if nodule.diameter_mm < 20 else "over 20 mm"
    return ct, truth, {"kind": kind, "site": site, "scan": scan, "size": size, "core_mm": nodule.core_mm}


def thickened(volume: Volume) -> Volume:
    count = round(5 / volume.spacing_mm[0])
    slices = volume.array[: len(volume.array) // count * count]
    return Volume(slices.reshape(-1, count, *slices.shape[1:]).mean(axis=1), volume.affine * [count, 1, 1, 1])


def lidc() -> Iterator[Example]:
    for folder in sorted((data_folder() / "nodules").glob("LIDC-*")):
        truth = read_volume(folder / "mask_consensus50.nii.gz").array > 0
        yield read_volume(folder / "ct.nii.gz"), truth, {"name": folder.name}


def cubes(folder: Path) -> Iterator[Example]:
    """Those that span at most 40 mm."""
    for path in sorted(folder.glob("*.npz")):
        with np.load(path) as cube:
            ct, truth = Volume.upright(cube["voxel"] / 255 * 1424 - 1024, 1, np.zeros(3)), cube["seg"] > 0
        if max(axis.stop - axis.start for axis in bounding_box(truth)) <= 40:
            level = np.digitize(np.median(ct.array[truth]), [-650, -300])
            yield ct, truth, {"median_hu": ("under -650", "-650 to -300", "over -300")[level]}


def clicks(ct: Volume, truth: np.ndarray, count: int) -> np.ndarray:
    """The deepest voxel, then random ones at least 1.5 mm inside; most of those lie near the border."""
    box = bounding_box(truth, 1)
    depth = ndimage.distance_transform_edt(truth[box], ct.spacing_mm)
    inside = np.argwhere(depth >= min(1.5, depth.max()))
    chosen = [np.unravel_index(depth.argmax(), depth.shape), *np.random.default_rng(0).choice(inside, count - 1)]
    return ct.crop(box).to_world(chosen)


def trials(examples: Iterator[Example], count: int) -> pd.DataFrame:
    """A row a click. A refused click has a Dice of 0."""
    rows = []
    for ct, truth, kind in examples:
        given = measure_nodule(ct, ct.with_array(truth))
        for number, point in enumerate(clicks(ct, truth, count)):
            row = {**kind, "click": "random" if number else "deepest", "dice": 0.0, "refused": True}
            start = time.process_time()
            try:
                mask = segment_nodule(ct, point)
            except InputError:
                rows.append(row)
                continue
            seconds, found = time.process_time() - start, measure_nodule(ct, mask)
            shared = truth[tuple(np.rint(ct.to_index(mask.to_world(np.argwhere(mask.array)))).astype(int).T)].sum()
            row |= {"dice": 2 * shared / (truth.sum() + mask.array.sum()), "refused": False, "seconds": seconds}
            row |= {"error_mm": abs(found.diameter_mm - given.diameter_mm), "attenuation": found.attenuation}
            rows.append(row | {"solid_mm": found.solid_diameter_mm})
    return pd.DataFrame(rows)


def refusals() -> None:
    """Clicks that should find nothing."""
    random, refused = np.random.default_rng(HELD_OUT[0]), []
    for name in CHESTS:
        ct, lungs, sites = chest(name)
        coarse = np.s_[::2, ::3, ::3]
        depth = ndimage.distance_transform_edt(~lungs[coarse], ct.spacing_mm * [2, 3, 3])
        wall = np.argwhere((depth > 4) & (depth < 20) & (ct.array[coarse] > -200)) * [2, 3, 3]
        for place, voxels in {"lung under -750 HU": sites[ct.array[tuple(sites.T)] < -750], "wall": wall}.items():
            for point in ct.to_world(random.choice(voxels, 75)):
                try:
                    segment_nodule(ct, point)
                except InputError:
                    refused.append((place, True))
                else:
                    refused.append((place, False))
    print(pd.DataFrame(refused, columns=["place", "refused"]).groupby("place")["refused"].agg(["sum", "size"]))


def show(title: str, table: pd.DataFrame, groups: list[str]) -> None:
    table = table.assign(all="all", poor=table["dice"] < 0.5)
    columns = {
        "clicks": ("dice", "size"),
        "dice": ("dice", "mean"),
        "lowest": ("dice", "min"),
        "under_half": ("poor", "mean"),
        "refused": ("refused", "mean"),
        "median_error_mm": ("error_mm", "median"),
    }
    summary = pd.concat(table.groupby(group).agg(**columns) for group in ["all", "click", *groups])
    print(f"\n{title}\n{summary.round(3).to_string()}")
    print(f"CPU seconds a click: median {table['seconds'].median():.2f}, longest {table['seconds'].max():.2f}")


def main() -> None:
    if sys.argv[1:]:
        show("Real cubes", trials(cubes(Path(sys.argv[1])), 3), ["median_hu"])
        return
    table = trials(lidc(), 20)
    show("LIDC, against the readers' consensus", table, ["name"])
    print(pd.crosstab(table["name"], table["attenuation"]))
    table = trials(map(planted, HELD_OUT), 3)
    show("Synthetic nodules in real lungs", table, ["kind", "size", "site", "scan"])
    for name, part in table.groupby(table["scan"] == "5 mm"):
        print("\n5 mm slices" if name else "\nOther slices", pd.crosstab(part["kind"], part["attenuation"]), sep="\n")
    cores = table.query("kind == 'part-solid' and attenuation == 'part-solid'")
    print(f"Median error of the solid diameter: {(cores['solid_mm'] - cores['core_mm']).abs().median():.1f} mm")
    refusals()


if __name__ == "__main__":
    main()
