"""Which features to extract, and with which engine."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import SimpleITK as sitk

from lungstrata.errors import InputError
from lungstrata.io.parameters import read_parameters
from lungstrata.radiomics.settings import PRESET_MODALITIES, PRESETS, Parameters, Settings, preset_parameters, record
from lungstrata.volume import orientation

if TYPE_CHECKING:
    from lungstrata.radiomics import Features

ENGINES = ("lungstrata", "pyradiomics")


@dataclass(frozen=True, eq=False)
class Recipe:
    """The content of a PyRadiomics parameter file, and one of the ``ENGINES``.

    Wavelet features and moments depend on the order and sense of an image's axes. With ``axes``, such as ``LPS``, every
    image is first turned that way; without, it is taken as it is stored, as PyRadiomics takes it.
    """

    parameters: Parameters
    engine: str = ENGINES[0]
    axes: str | None = None

    def __post_init__(self) -> None:
        if self.axes is not None and sorted(str(self.axes).translate(str.maketrans("RAI", "LPS"))) != ["L", "P", "S"]:
            raise InputError(f"the axes are {self.axes!r}; give one each of L or R, P or A, and S or I, as in LPS")

    @classmethod
    def of_record(cls, saved: Mapping[str, Any], engine: str = ENGINES[0], axes: str | None = None) -> Recipe:
        """As a table or a model records it."""
        return cls(
            {key: value for key, value in saved.items() if key not in ("axes", "delta")},
            engine,
            axes or saved.get("axes"),
        )

    @classmethod
    def of(
        cls,
        preset: str | None = None,
        params: str | Path | None = None,
        engine: str = ENGINES[0],
        axes: str | None = None,
    ) -> Recipe:
        """From a preset, by default ``ctc-ct``, or a parameter file. What the engine lacks is refused now."""
        if preset and params:
            raise InputError("both a preset and a parameter file were given; give one")
        if engine not in ENGINES:
            raise InputError(f"there is no engine {engine!r}; choose from: {', '.join(ENGINES)}")
        recipe = cls.of_record(
            read_parameters(Path(params)) if params else preset_parameters(preset or "ctc-ct"), engine, axes
        )
        try:
            if engine == ENGINES[0]:
                Settings.parse(recipe.parameters)
            else:
                recipe.extractor()
        except InputError as error:
            raise InputError(f"{params}: {error}") if params else error from None
        return recipe

    @functools.cached_property
    def record(self) -> dict[str, Any]:
        """What tables and models keep, and compare."""
        directed = "Wavelet" in (self.parameters.get("imageType") or ()) or "moments" in (
            self.parameters.get("featureClass") or ()
        )
        return record(self.parameters) | ({"axes": self.axes} if directed and self.axes else {})

    def turned(self, image: sitk.Image) -> sitk.Image:
        return image if self.axes in (None, orientation(image)) else sitk.DICOMOrient(image, self.axes)

    @property
    def preset(self) -> str | None:
        return next(
            (name for name, parameters in PRESETS.items() if record(parameters) == record(self.parameters)), None
        )

    @property
    def label(self) -> int | None:
        return (self.parameters.get("setting") or {}).get("label")

    def require_modality(self, modality: object) -> None:
        """A preset's bin width is meant for one unit."""
        if self.preset and modality not in (None, PRESET_MODALITIES[self.preset]):
            fitting = [name for name, own in PRESET_MODALITIES.items() if own == modality]
            remedy = f"check the path, or use the preset {fitting[0]}" if fitting else "give a parameter file"
            raise InputError(
                f"the image's modality is {modality}, and the preset {self.preset} is not for that; {remedy}"
            )

    def extractor(self) -> Callable[[sitk.Image, sitk.Image], Features]:
        """From an image and a mask of 0 and 1."""
        if self.engine == ENGINES[0]:
            from lungstrata.radiomics import extract

            return functools.partial(extract, params=Settings.parse(self.parameters), label=1)
        from lungstrata.radiomics.handover import PyRadiomics

        return PyRadiomics(self.parameters).extract
