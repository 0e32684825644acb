"""What to extract: the presets, and PyRadiomics' parameters checked against what our engine can do."""

from __future__ import annotations

import difflib
import functools
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from lungstrata.errors import InputError
from lungstrata.radiomics.names import BANDS, FEATURES, ON_REQUEST, TEXTURES

Parameters = Mapping[str, Any]
"""The content of a PyRadiomics parameter file."""


def _bank(sigmas_mm: list[float], bin_width: float, classes: Mapping[str, list[str]]) -> Parameters:
    images = {"Original": {}, "Wavelet": {}, "LoG": {"sigma": sigmas_mm}}
    return {"setting": {"binWidth": bin_width}, "imageType": images, "featureClass": classes}


_INTENSITY: dict[str, list[str]] = {name: [] for name in FEATURES if name not in ("shape", "moments")}
PRESETS = {
    "ctc-ct": _bank([1.0, 3.0, 5.0], 25, {"shape": [], **_INTENSITY, "moments": []}),
    "ctc-pet": _bank([1.0, 3.0, 5.0], 0.1, {**_INTENSITY, "moments": []}),
    "ggn": _bank([1.0, 2.0, 3.0, 4.0, 5.0], 25, {"shape": list(FEATURES["shape"]), **_INTENSITY}),
}
PRESET_MODALITIES = {"ctc-ct": "CT", "ctc-pet": "PT", "ggn": "CT"}

INTERPOLATORS = (
    "sitkNearestNeighbor", "sitkLinear", "sitkBSpline", "sitkGaussian", "sitkLabelGaussian", "sitkHammingWindowedSinc",
    "sitkCosineWindowedSinc", "sitkWelchWindowedSinc", "sitkLanczosWindowedSinc", "sitkBlackmanWindowedSinc",
)  # fmt: skip


def _number(low: float = -1e12, high: float = 1e12, kinds: tuple[type, ...] = (int, float)) -> Callable:
    return lambda value: type(value) in kinds and low <= value <= high


def _numbers(lengths: Collection[int], each: Callable) -> Callable:
    return lambda value: isinstance(value, list | tuple) and len(value) in lengths and all(map(each, value))


_FLAG = (lambda value: isinstance(value, bool)), "true or false"
_WHOLE = _number(0, 1e9, (int,)), "a whole number, 0 or more"

# Each setting that we have: its default, a test of its value, and what that test wants.
_SETTINGS: dict[str, tuple[Any, Callable[[Any], bool], str]] = {
    "binWidth": (25, _number(1e-12), "a number above 0"),
    "binCount": (None, _number(2, 2000, (int,)), "a whole number from 2 to 2000"),
    "voxelArrayShift": (0, _number(), "a number"),
    "gldm_a": (0, *_WHOLE),
    "sigma": ([], _numbers(range(51), _number(0.01, 50)), "a list of millimetres from 0.01 to 50"),
    "resampledPixelSpacing": (None, _numbers([3], _number(0)), "three spacings in mm, with 0 to keep one"),
    "interpolator": (
        "sitkBSpline",
        lambda value: value in INTERPOLATORS or _number(1, len(INTERPOLATORS), (int,))(value),
        f"one of {', '.join(INTERPOLATORS)}",
    ),
    "padDistance": (5, *_WHOLE),
    "preCrop": (False, *_FLAG),
    "resegmentRange": (None, _numbers([1, 2], _number()), "a list of one or two numbers"),
    "resegmentMode": ("absolute", ("absolute", "relative", "sigma").__contains__, "absolute, relative or sigma"),
    "resegmentShape": (False, *_FLAG),
    "minimumROIDimensions": (3, _number(1, 3, (int,)), "1, 2 or 3"),
    "minimumROISize": (None, *_WHOLE),
    "label": (None, _number(1, kinds=(int,)), "a whole number, 1 or more"),
    "correctMask": (True, *_FLAG),
    "geometryTolerance": (None, _number(0), "a number"),
    "additionalInfo": (True, *_FLAG),
}
_PER_IMAGE = ("binWidth", "binCount", "voxelArrayShift", "gldm_a", "sigma")
_KEEP_VALUES = ("label", "correctMask", "geometryTolerance", "additionalInfo", "minimumROIDimensions", "minimumROISize")

# Settings that we have at PyRadiomics' default only.
_FIXED: dict[str, Any] = {
    "normalize": False, "normalizeScale": 1, "removeOutliers": None, "distances": [1], "force2D": False,
    "force2Ddimension": 0, "symmetricalGLCM": True, "weightingNorm": None, "wavelet": "coif1", "level": 1,
    "start_level": 0, "label_channel": 0,
}  # fmt: skip
_DEFAULTS = _FIXED | {name: default for name, (default, *_) in _SETTINGS.items()}


@dataclass(frozen=True, eq=False)
class Settings:
    """Checked parameters.

    Attributes:
        options: Every setting, by PyRadiomics' name.
        images: The settings for each image, by the name that starts its features' names.
        sigmas_mm: The width of each LoG image, by that name.
        classes: The chosen features of each chosen class.
    """

    options: Mapping[str, Any]
    images: Mapping[str, Mapping[str, Any]]
    sigmas_mm: Mapping[str, float]
    classes: Mapping[str, tuple[str, ...]]

    @classmethod
    def parse(cls, parameters: Parameters) -> Settings:
        """Refuses, by name, all that our engine lacks."""
        sections = _mapping("the parameters", parameters)
        _require_known("section", sections, ("setting", "imageType", "featureClass"))
        options = _DEFAULTS | _checked(_mapping("setting", sections.get("setting")))
        types = _mapping("imageType", sections.get("imageType")) or {"Original": {}}
        _require_known("image type", types, ("Original", "Wavelet", "LoG"))
        images: dict[str, Mapping[str, Any]] = {}
        sigmas_mm = {}
        for kind, given in types.items():
            own = _checked(_mapping(kind, given))
            _require_known(f"setting for one image type ({kind})", own, [*_PER_IMAGE, *_FIXED])
            own = options | own
            if kind == "LoG":
                sigmas_mm = {f"log-sigma-{str(sigma).replace('.', '-')}-mm-3D": sigma for sigma in own["sigma"]}
                if not sigmas_mm:
                    raise InputError("the image type LoG has no sigma; give it some, as in LoG: {sigma: [1.0, 3.0]}")
            names = {"Original": ["original"], "Wavelet": [f"wavelet-{band}" for band in BANDS], "LoG": list(sigmas_mm)}
            images |= dict.fromkeys(names[kind], own)
        return cls(options, images, sigmas_mm, _classes(_mapping("featureClass", sections.get("featureClass"))))

    @functools.cached_property
    def names(self) -> list[str]:
        """Of all chosen features."""
        shape = [f"original_shape_{name}" for name in self.classes.get("shape", ())]
        others = [f"{kind}_{name}" for kind, names in self.classes.items() if kind != "shape" for name in names]
        return shape + [f"{image}_{name}" for image in self.images for name in others]

    @functools.cached_property
    def needs_bins(self) -> bool:
        return bool(TEXTURES & {*self.classes} or {"Entropy", "Uniformity"} & {*self.classes.get("firstorder", ())})


def preset_parameters(name: str) -> Parameters:
    if name not in PRESETS:
        raise InputError(f"there is no preset {name!r}; choose from: {', '.join(PRESETS)}")
    return PRESETS[name]


@functools.cache
def preset_settings(name: str) -> Settings:
    return Settings.parse(preset_parameters(name))


def record(parameters: Parameters) -> dict[str, Any]:
    """The parameters without the settings that change no value, so that two records differ only where it matters."""
    given = _mapping("setting", _mapping("the parameters", parameters).get("setting"))
    setting = {name: value for name, value in given.items() if value not in (None, _DEFAULTS.get(name))}
    if setting.pop("binWidth", None) or "binCount" not in setting:
        setting["binWidth"] = given.get("binWidth") or _DEFAULTS["binWidth"]
    return {**parameters, "setting": {name: setting[name] for name in sorted(setting) if name not in _KEEP_VALUES}}


def _mapping(name: str, content: Any) -> Mapping[str, Any]:
    if not isinstance(content, Mapping | None):
        raise InputError(f"{name} must be lines of `name: value`, and is {str(content)[:60]!r}; correct it")
    return content or {}


def _require_known(what: str, given: Collection[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            near = [word for word in known if difflib.get_close_matches(str(name).lower(), [word.lower()], 1, 0.85)]
            remedy = f"did you mean {near[0]}?" if near else "remove it, or use --engine pyradiomics"
            raise InputError(f"our engine has no {what} {name!r}; {remedy}")


def _checked(given: Mapping[str, Any]) -> dict[str, Any]:
    _require_known("setting", given, _DEFAULTS)
    if given.get("resampledPixelSpacing") and given.get("interpolator", "unset") is None:
        raise InputError("resampledPixelSpacing is set, but interpolator is empty; name one, or remove both")
    options = {name: value for name, value in given.items() if value is not None}
    for name, value in options.items():
        if name in _FIXED and value != _FIXED[name]:
            raise InputError(f"our engine lacks the setting {name}: {value}; remove it, or use --engine pyradiomics")
        if name in _SETTINGS and not _SETTINGS[name][1](value):
            raise InputError(f"the setting {name} is {value!r}; give {_SETTINGS[name][2]}")
    return options


def _classes(given: Mapping[str, Any]) -> dict[str, tuple[str, ...]]:
    _require_known("feature class", given, FEATURES)
    classes = {}
    for kind, names in (given or {"shape": [], **_INTENSITY}).items():
        if not isinstance(names, list | tuple | None):
            raise InputError(f"the feature class {kind} is followed by {names!r}; give a list of features, or nothing")
        _require_known(f"{kind} feature", names or (), FEATURES[kind])
        classes[kind] = tuple(dict.fromkeys(names or (name for name in FEATURES[kind] if name not in ON_REQUEST)))
    return classes
