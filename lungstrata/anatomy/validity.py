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
            return
    raise InputError(
        f"the image is not a CT in Hounsfield units: its values run from {array.min():g} to {array.max():g}, without "
        "air near -1000 and soft tissue near 0; export the CT again with its rescale slope and intercept applied"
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
