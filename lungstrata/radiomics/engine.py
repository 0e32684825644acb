"""From an image and a mask to named features."""

import functools
import logging
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import SimpleITK as sitk
from numba.core import event

from lungstrata.errors import InputError
from lungstrata.radiomics.bins import require_fitting_width
from lungstrata.radiomics.intensity import Describer
from lungstrata.radiomics.laplacian import KERNEL_TYPES, laplacian
from lungstrata.radiomics.lesion import Lesion, Unmeasurable, locate
from lungstrata.radiomics.names import FEATURES
from lungstrata.radiomics.prepare import outline_of, regrid, require_extent, resegment
from lungstrata.radiomics.settings import Parameters, Settings, preset_settings
from lungstrata.radiomics.shape import shape
from lungstrata.radiomics.wavelet import wavelet_bands
from lungstrata.volume import Box, Volume, affine_of

COMPILING = "Compiling the radiomics engine, which happens once and takes under half a minute"

_POSITIONS = {kind: {name: index for index, name in enumerate(names)} for kind, names in FEATURES.items()}


class Features(dict[str, float]):
    """Values by name. One that could not be computed is NaN.

    Attributes:
        reason: Why values are missing, if any are.
        voxels: How many voxels the values come from.
        mask_resampled: Whether the mask had another grid than the image.
    """

    reason: str | None = None
    voxels: int = 0
    mask_resampled: bool = False


def extract(
    image: sitk.Image,
    mask: sitk.Image,
    preset: str = "ctc-ct",
    *,
    params: Parameters | Settings | None = None,
    label: int | None = None,
) -> Features:
    """The features of one lesion, as PyRadiomics computes them when it filters the whole image.

    A lesion that is empty, one voxel, one slice, or not wholly in the image gives NaN and a ``reason``.

    Args:
        image: CT in HU, or PET in SUV. Give the whole scan: the filters look up to 13 σ beyond the lesion.
        mask: On any grid, and matched to the image in physical space.
        preset: ``ctc-ct``, ``ctc-pet`` or ``ggn``.
        params: The content of a PyRadiomics parameter file, to use instead of the preset.
        label: The lesion's value in a mask that has several.
    """
    if not isinstance(params, Settings):
        params = preset_settings(preset) if params is None else Settings.parse(params)
    for name, given in ("image", image), ("mask", mask):
        if not isinstance(given, sitk.Image) or given.GetDimension() != 3 or given.GetNumberOfComponentsPerPixel() != 1:
            raise InputError(f"the {name} is not a 3D SimpleITK image with one value a voxel; give one")
    if not _compiled:
        compile_engine(logging.getLogger(__name__).warning)
    return _extract(image, mask, params, label or params.options["label"])


def _extract(image: sitk.Image, mask: sitk.Image, settings: Settings, label: int | None) -> Features:
    features, options = Features.fromkeys(settings.names, np.nan), settings.options
    assert isinstance(features, Features)
    try:
        lesion = locate(image, mask, label)
        features.mask_resampled, features.voxels = lesion.resampled, int(np.count_nonzero(lesion.inside))
        if lesion.resampled and not options["correctMask"]:
            raise InputError("the mask has another grid than the image, and correctMask is false; remove that setting")
        require_extent(lesion, options)
        image, whole = regrid(image, lesion, options)
        voxels, spacing_mm = sitk.GetArrayViewFromImage(image), np.array(image.GetSpacing()[::-1])
        lesion = resegment(voxels, whole, options)
        features.voxels = int(np.count_nonzero(lesion.inside))
        require_extent(lesion, options)
        outline = lesion.inside if options["resegmentShape"] else outline_of(whole, lesion)
        values = _measure(voxels, spacing_mm, lesion, outline, settings)
    except Unmeasurable as reason:
        features.reason = str(reason)
        return features
    features.update(zip(settings.names, values.tolist(), strict=True))
    if small := [name for name, mm in settings.sigmas_mm.items() if _too_small(voxels, spacing_mm, mm)]:
        features.reason = f"the image is too small for {', '.join(small)}"
    elif np.isnan(values).any():
        features.reason = "some features are undefined, as the lesion is uniform or none of its voxels touch"
    return features


def _measure(
    voxels: np.ndarray, spacing_mm: np.ndarray, lesion: Lesion, outline: np.ndarray, settings: Settings
) -> np.ndarray:
    """The values of ``settings.names``."""
    original = voxels[lesion.box][lesion.inside]
    if settings.needs_bins and np.isfinite(original).all():
        require_fitting_width(original, settings.images.get("original", settings.options))
    classes = dict(settings.classes)
    form = _chosen({"shape": shape(outline, spacing_mm)}, {"shape": classes.pop("shape")}) if "shape" in classes else []
    table = np.full((len(settings.images), sum(map(len, classes.values()))), np.nan)
    if classes:
        describer, rows = Describer(lesion.inside, spacing_mm, settings), list(settings.images)
        for name, box in _images(voxels, spacing_mm, lesion.box, settings):
            table[rows.index(name)] = _chosen(describer.describe(box, settings.images[name]), classes)
    return np.concatenate([form, table.ravel()]) + 0.0  # which leaves no negative zero


def _chosen(found: Mapping[str, list[float]], classes: Mapping[str, tuple[str, ...]]) -> list[float]:
    return [found[kind][_POSITIONS[kind][name]] for kind, names in classes.items() for name in names]


def _images(
    voxels: np.ndarray, spacing_mm: np.ndarray, box: Box, settings: Settings
) -> Iterator[tuple[str, np.ndarray]]:
    if "original" in settings.images:
        yield "original", voxels[box]
    if "wavelet-LLL" in settings.images:
        yield from ((f"wavelet-{band}", values) for band, values in wavelet_bands(voxels, box))
    for name, sigma_mm in settings.sigmas_mm.items():
        if not _too_small(voxels, spacing_mm, sigma_mm):
            yield name, laplacian(voxels, spacing_mm, box, sigma_mm)


def _too_small(voxels: np.ndarray, spacing_mm: np.ndarray, sigma_mm: float) -> bool:
    return bool(np.any(voxels.shape < np.maximum(np.ceil(sigma_mm / spacing_mm) + 1, 4)))


def filtered_image(image: sitk.Image, mask: sitk.Image, feature: str, settings: Settings) -> sitk.Image:
    """The image that a feature is computed on: the box around a mask's one lesion, with NaN outside the lesion."""
    try:
        image, lesion = regrid(image, locate(image, mask), settings.options)
    except Unmeasurable as reason:
        raise InputError(f"{reason}; correct the mask") from None
    voxels, spacing_mm = sitk.GetArrayViewFromImage(image), np.array(image.GetSpacing()[::-1])
    for name, box in _images(voxels, spacing_mm, lesion.box, settings):
        if name == feature.partition("_")[0]:
            shown = Volume(np.where(lesion.inside, box, np.nan).astype(np.float32), affine_of(image))
            return shown.shifted([axis.start for axis in lesion.box]).to_image()
    raise InputError(f"{feature!r} is not a feature of one of the images {', '.join(settings.images)}; check its name")


_compiled = False


def compile_engine(announce: Callable[[str], None]) -> None:
    """Load the kernels from disk, or say that they are being compiled. Call it before starting worker processes."""
    global _compiled

    class Listener(event.Listener):
        on_start = on_end = staticmethod(lambda _: once())

    once: Any = functools.cache(lambda: announce(COMPILING))
    values, inside = np.arange(512).reshape(8, 8, 8) % 91, np.pad(np.ones((2, 2, 2), np.uint8), 3)
    with event.install_listener("numba:compile", Listener()):
        for kind in KERNEL_TYPES:
            image, mask = sitk.GetImageFromArray(values.astype(kind)), sitk.GetImageFromArray(inside)
            _extract(image, mask, preset_settings("ctc-ct"), None)
    _compiled = True
