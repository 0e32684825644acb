"""Which voxels of a CT can be believed."""

import numpy as np
from scipy import ndimage

from lungstrata.errors import InputError
from lungstrata.volume import Volume

PADDING_HU = -1500
"""Below this, a value marks a voxel that was not reconstructed (−2000, −2048, −3024 and the like)."""


def require_hounsfield(array: np.ndarray) -> None:
    """Refuse an image without both air near −1000 and soft tissue near 0: MR, PET, raw or windowed values."""
    sample = array[::2, ::3, ::3]
    values = sample[sample > PADDING_HU]
    if values.size:
        air, tissue = values[values < -600], values[values > -300]
        if min(air.size, tissue.size) > 0.02 * values.size and np.median(air) > -1100 and abs(np.median(tissue)) < 150:
            _require_unclipped(sample, values)
            return
    raise InputError(
        f"the image is not a CT in Hounsfield units: its values run from {array.min():g} to {array.max():g}, without "
        "air near -1000 and soft tissue near 0; export the CT again with its rescale slope and intercept applied"
    )


def _require_unclipped(sample: np.ndarray, values: np.ndarray) -> None:
    """A display window or a zeroed background passes for a CT, but falsifies emphysema or muscle."""
    if len(np.unique(values[:: max(values.size // 20_000, 1)])) < 200:
        return  # a drawn phantom, whose few values are all piled up
    low, high, corners = values.min(), values.max(), sample[:, [0, 0, -1, -1], [0, -1, 0, -1]]
    if (low > -960 and np.mean(values == low) > 0.01) or (high < 300 and np.mean(values == high) > 0.002):
        raise InputError(f"the CT's values are clipped to a window of {low:g} to {high:g} HU; export it unwindowed")
    if corners.min() == corners.max() > -500:
        raise InputError(
            f"the CT's background has been set to {corners.max():g} HU, which is not air; give the original"
        )


def field_of_view(ct: Volume, grid: Volume) -> np.ndarray:
    """(y, x) mask, on a grid along the CT's axes, of what lies at least one grid voxel inside the reconstruction."""
    sample = ct.array[:: max(len(ct.array) // 16, 1)]
    brightest = sample.max(axis=0)
    seen = brightest > PADDING_HU
    if seen.all():
        # Converters often raise the padding to air. It then shows as one value all round the inscribed circle.
        y, x = np.meshgrid(*(np.linspace(-1, 1, size) for size in seen.shape), indexing="ij", sparse=True)
        radius = np.hypot(y, x)
        corners = sample[:, radius > 1.03]
        if corners.size and corners.min() == corners.max():
            seen = radius <= 1
    matrix = np.linalg.inv(ct.affine) @ grid.affine
    scale, offset = np.diag(matrix)[1:3], matrix[1:3, 3]
    on_grid = ndimage.affine_transform(seen, scale, offset, grid.array.shape[1:], order=0, mode="nearest")
    return ndimage.binary_erosion(on_grid)
