"""Follow a lesion from its CT to another scan of the same patient. Transforms lead from the first to the second."""

from itertools import product

import numpy as np
import SimpleITK as sitk
from scipy import signal

from lungstrata.errors import InputError

_SEARCH_MM, _SEARCH_REACH_MM = 8.0, 160.0
_STAGES = ((5.0, 90.0), (2.0, 25.0))
"""The voxel size of each stage, and how far beyond the lesion it looks."""
_MOST_SAMPLES = 40**3
_LEAST_CORRELATION = 0.7
_UPTAKE_STEP_MM, _UPTAKE_REACH_STEPS = 1.5, 12


def follow_to_ct(ct: sitk.Image, mask: sitk.Image, later: sitk.Image) -> tuple[sitk.Transform, float]:
    """The rigid motion of the lesion's surroundings, wherever the later scan's origin is, and their correlation."""
    centre_mm, radius_mm = _ball(mask)
    ct, later = (sitk.Clamp(image, sitk.sitkFloat32, -1000, 1000) for image in (ct, later))
    transform = sitk.Euler3DTransform(centre_mm.tolist(), 0, 0, 0, _best_shift(ct, centre_mm, later).tolist())
    for size_mm, reach_mm in _STAGES:
        correlation = _refine(ct, radius_mm + reach_mm, later, size_mm, transform)
    if not correlation >= _LEAST_CORRELATION:
        raise InputError(
            f"the scans do not match around the lesion (correlation {correlation:.2f}); check that both are CTs of "
            "one patient that cover it, or draw the contour on each"
        )
    return transform, correlation


def follow_to_uptake(mask: sitk.Image, pet: sitk.Image) -> sitk.Transform:
    """The shift, of up to 18 mm, that gives the mask the highest mean on the PET of the same examination.

    It undoes the breathing between the two for a tumour that takes up the tracer. Mutual information is no help at
    this scale: the blurred outline of the body pulls it several millimetres aside.
    """
    centre_mm, radius_mm = _ball(mask)
    half = int(radius_mm / _UPTAKE_STEP_MM) + 1

    def sampled(image: sitk.Image, steps: int) -> np.ndarray:
        grid = _grid(centre_mm - steps * _UPTAKE_STEP_MM, np.full(3, 2 * steps + 1), _UPTAKE_STEP_MM)
        return sitk.GetArrayFromImage(
            sitk.Resample(image, grid, sitk.Transform(), sitk.sitkLinear, 0, sitk.sitkFloat32)
        )

    uptake = signal.correlate(sampled(pet, half + _UPTAKE_REACH_STEPS), sampled(mask > 0, half), "valid", "fft")
    steps = np.moveaxis(np.indices(uptake.shape) - _UPTAKE_REACH_STEPS, 0, -1)
    distances = np.linalg.norm(steps, axis=-1)
    best = np.where(distances <= _UPTAKE_REACH_STEPS, uptake, -np.inf).argmax()
    if distances.flat[best] > _UPTAKE_REACH_STEPS - 1:
        raise InputError("the PET has no focus of uptake near the contour; take the contour by its position instead")
    return sitk.TranslationTransform(3, (steps.reshape(-1, 3)[best, ::-1] * _UPTAKE_STEP_MM).tolist())


def moved(mask: sitk.Image, transform: sitk.Transform) -> sitk.Image:
    """The same voxels, at the places that a rigid transform takes them to."""
    result, origin = sitk.Image(mask), mask.GetOrigin()
    axes = [transform.TransformVector(axis.tolist(), origin) for axis in np.reshape(mask.GetDirection(), (3, 3)).T]
    result.SetDirection(np.transpose(axes).ravel().tolist())
    result.SetOrigin(transform.TransformPoint(origin))
    return result


def _ball(mask: sitk.Image) -> tuple[np.ndarray, float]:
    """The middle of the lesion's box, and half its longest side."""
    shapes = sitk.LabelShapeStatisticsImageFilter()
    shapes.ComputePerimeterOff()
    shapes.Execute(mask > 0)
    if not shapes.HasLabel(1):
        raise InputError("the mask is empty; draw the lesion")
    first, counts = np.reshape(shapes.GetBoundingBox(1), (2, 3))
    centre_mm = mask.TransformContinuousIndexToPhysicalPoint((first + (counts - 1) / 2).tolist())
    return np.array(centre_mm), float((counts * mask.GetSpacing()).max() / 2)


def _grid(origin_mm: np.ndarray, counts: np.ndarray, size_mm: float) -> sitk.Image:
    grid = sitk.Image(counts.tolist(), sitk.sitkUInt8)
    grid.SetOrigin(origin_mm.tolist())
    grid.SetSpacing([size_mm] * 3)
    return grid


def _upright(
    image: sitk.Image, size_mm: float, centre_mm: np.ndarray, reach_mm: float
) -> tuple[sitk.Image, sitk.Image]:
    """What lies within reach, averaged into cubic voxels along the patient's axes; and which of those it covers."""
    ends = product(*((0, size - 1) for size in image.GetSize()))
    corners = np.array([image.TransformIndexToPhysicalPoint(index) for index in ends])
    low, high = (
        np.maximum(corners.min(axis=0), centre_mm - reach_mm),
        np.minimum(corners.max(axis=0), centre_mm + reach_mm),
    )
    counts = ((high - low) // size_mm).astype(int) + 1
    if counts.min() < 4:
        raise InputError(
            "a scan does not cover the lesion's surroundings; give whole scans, or draw the contour on each"
        )
    factors = np.clip(size_mm // np.array(image.GetSpacing()), 1, image.GetSize()).astype(int)
    shrunk = sitk.BinShrink(image, factors.tolist())
    values = sitk.Resample(shrunk, _grid(low, counts, size_mm), sitk.Transform(), sitk.sitkLinear, -1001)
    return values, values > -1000.5


def _best_shift(ct: sitk.Image, centre_mm: np.ndarray, later: sitk.Image) -> np.ndarray:
    """Of all shifts that leave half of the smaller image in the other, the one with the highest correlation."""
    around, around_known = _upright(ct, _SEARCH_MM, centre_mm, _SEARCH_REACH_MM)
    whole, whole_known = _upright(later, _SEARCH_MM, centre_mm, np.inf)
    offset_mm = np.subtract(whole.GetOrigin(), around.GetOrigin())
    images = [sitk.Cast(image, sitk.sitkFloat32) for image in (whole, around, whole_known, around_known)]
    for image in images:
        image.SetOrigin((0, 0, 0))
    scores = sitk.GetArrayFromImage(sitk.MaskedFFTNormalizedCorrelation(*images, 0, 0.5))
    best = np.array(np.unravel_index(scores.argmax(), scores.shape))[::-1]
    return offset_mm + (best - (np.array(around.GetSize()) - 1)) * _SEARCH_MM


def _refine(
    ct: sitk.Image, reach_mm: float, later: sitk.Image, size_mm: float, transform: sitk.Euler3DTransform
) -> float:
    """Improve the transform in place, and return the correlation that it reaches."""
    centre_mm = np.array(transform.GetCenter())
    fixed, fixed_known = _upright(ct, size_mm, centre_mm, reach_mm)
    moving, moving_known = _upright(later, size_mm, centre_mm + transform.GetTranslation(), reach_mm + 40)
    method = sitk.ImageRegistrationMethod()
    method.SetNumberOfWorkUnits(1)  # sums in one order give one result
    method.SetMetricAsCorrelation()
    method.SetMetricFixedMask(fixed_known)
    method.SetMetricMovingMask(moving_known)
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentage(min(_MOST_SAMPLES / fixed.GetNumberOfPixels(), 1), 1)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(size_mm / 2, size_mm / 50, 100, gradientMagnitudeTolerance=1e-12)
    method.SetOptimizerScales([reach_mm**2 / 2] * 3 + [1.0] * 3)  # an angle's is a typical distance, squared
    method.SetInitialTransform(transform)
    try:
        method.Execute(fixed, moving)
    except RuntimeError:
        return 0.0
    return float(np.sqrt(max(-method.GetMetricValue(), 0)))
