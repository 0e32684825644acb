"""Bring scans of any voxel size and kernel to one sharpness and noise, as far as smoothing can."""

import numpy as np
from scipy import ndimage

from lungstrata.anatomy.resample import isotropic
from lungstrata.volume import Volume

FINEST_MM = (1.5, 1.0, 1.0)
MOST_NOISE_HU = 6.0
"""Just below the noise of a soft kernel at a usual dose, so that soft and sharp kernels end at the same level."""

_LAG_MM = 2.0
_SIGMAS_MM = np.arange(0, 2.51, 0.25)
_SAMPLED_SLICES = 10
_SOFT_TISSUE_HU = (-150, 200)


def coarsen(volume: Volume) -> Volume:
    """The volume as float32, averaged along each axis whose voxels are finer than ``FINEST_MM``."""
    stretch = np.diag([*np.minimum(volume.spacing_mm / FINEST_MM, 1), 1])
    unit = isotropic(Volume(volume.array, stretch), 1)
    return Volume(unit.array, volume.affine @ np.linalg.inv(stretch) @ unit.affine)


def smooth(ct: Volume, sigma_mm: float) -> Volume:
    """Blur each slice, as a softer kernel would have."""
    return ct.with_array(ndimage.gaussian_filter(ct.array, sigma_mm / ct.spacing_mm[1:], axes=(1, 2), truncate=3))


def measure_noise(ct: Volume, lung: np.ndarray, sigmas_mm: np.typing.ArrayLike = (0,)) -> np.ndarray:
    """The SD of the noise in HU after each of these blurs; NaN if the scan shows no soft tissue.

    It is read in the soft tissue around the lungs, so that their disease cannot pass for noise. The mixed second
    difference over 2 mm cancels ramps and straight edges, and its median ignores the edges that are left.
    """
    chosen = np.unique(np.linspace(0, len(lung) - 1, _SAMPLED_SLICES + 2)[1:-1].astype(int))
    sample = ct.with_array(ct.array[chosen].astype(np.float32))
    lags = np.maximum(np.rint(_LAG_MM / ct.spacing_mm[1:]), 1).astype(int)
    level = smooth(sample, _LAG_MM).array
    soft = (level > _SOFT_TISSUE_HU[0]) & (level < _SOFT_TISSUE_HU[1]) & ~lung[chosen]
    soft = ndimage.minimum_filter(soft, 2 * lags + 1, axes=(1, 2), mode="constant")
    sigmas = np.asarray(sigmas_mm, float)
    noise = np.full(len(sigmas), np.nan)
    for place, sigma_mm in enumerate(sigmas if np.count_nonzero(soft) > 100 else ()):
        detail = smooth(sample, sigma_mm).array
        for axis, lag in enumerate(lags, 1):
            detail = np.roll(detail, lag, axis) - 2 * detail + np.roll(detail, -lag, axis)
        noise[place] = 1.4826 * np.median(np.abs(detail[soft])) / 6
    return noise


def needed_blur_mm(ct: Volume, lung: np.ndarray) -> float:
    """The sigma of the least blur that brings the noise down to ``MOST_NOISE_HU``."""
    noise = measure_noise(ct, lung, _SIGMAS_MM)
    if not noise[0] > MOST_NOISE_HU:
        return 0.0
    return float(np.interp(-MOST_NOISE_HU, -np.minimum.accumulate(noise), _SIGMAS_MM))
