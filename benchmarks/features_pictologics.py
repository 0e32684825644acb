"""Time pictologics for features.py. It needs Python 3.12 or later, so it runs in an environment of its own.

It is given its best case: its own functions without the pipeline, arrays already in its type and axis order, each
filter on no more than it reads, and only the families that LungStrata has too.
"""

import sys
import time

import numpy as np
from pictologics import Image, features, filters
from pictologics.preprocessing import discretise_image


def bank(ct: np.ndarray, mask: np.ndarray, spacing: tuple[float, ...]) -> None:
    box = tuple(slice(along.min(), along.max() + 1) for along in np.nonzero(mask))
    inside = np.ascontiguousarray(mask[box])

    def describe(values: np.ndarray) -> None:
        levels = discretise_image(values, "FBS", inside, bin_width=25)
        features.calculate_intensity_features(values[inside > 0])
        families = ["glcm", "glrlm", "glszm", "ngtdm", "ngldm"]
        features.calculate_all_texture_features(levels, inside, int(levels[inside > 0].max()), families=families)

    def around(reach: list[int]) -> tuple[np.ndarray, tuple[slice, ...]]:
        wide = tuple(slice(max(axis.start - far, 0), axis.stop + far) for axis, far in zip(box, reach, strict=True))
        return ct[wide], tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(box, wide, strict=True))

    features.calculate_morphology_features(Image(np.pad(inside, 1), spacing, (0, 0, 0)))
    describe(ct[box])
    block, back = around([3, 3, 3])
    for band in ("LLL", "LLH", "LHL", "LHH", "HLL", "HLH", "HHL", "HHH"):
        describe(filters.wavelet_transform(block, "coif1", 1, band, use_parallel=False)[back])
    for sigma in (1.0, 3.0, 5.0):
        block, back = around([int(4 * sigma / mm + 0.5) for mm in spacing])
        describe(filters.laplacian_of_gaussian(block, sigma, spacing)[back])


for file in sys.argv[1:]:
    given = dict(np.load(file))
    ct, mask = np.ascontiguousarray(given["ct"].T, float), np.ascontiguousarray(given["mask"].T)
    times = []
    for _ in range(7):
        start = time.process_time()
        bank(ct, mask, tuple(given["spacing"].tolist()))
        times.append(time.process_time() - start)
    print(min(times))
