"""The same work done by PyRadiomics, where it is installed, for the settings that our engine lacks."""

import copy
import logging
from typing import Any

import numpy as np
import SimpleITK as sitk

from lungstrata.errors import InputError
from lungstrata.radiomics.bins import require_fitting_width
from lungstrata.radiomics.engine import Features, extract
from lungstrata.radiomics.lesion import Unmeasurable, locate
from lungstrata.radiomics.prepare import require_extent
from lungstrata.radiomics.settings import Parameters, Settings


class PyRadiomics:
    """The mask is placed by our rules, and the moments, which PyRadiomics lacks, are ours."""

    def __init__(self, parameters: Parameters) -> None:
        try:
            import radiomics
            from radiomics.featureextractor import RadiomicsFeatureExtractor
        except ImportError:
            raise InputError("PyRadiomics is not installed here; install it, or leave out --engine") from None
        radiomics.setVerbosity(logging.ERROR)
        theirs: dict[str, Any] = copy.deepcopy(dict(parameters))
        classes = theirs.get("featureClass") or {}
        self._moments = None
        if "moments" in classes:
            self._moments = Settings.parse({**parameters, "featureClass": {"moments": classes.pop("moments")}})
            if not classes:
                raise InputError("PyRadiomics has no moments, and nothing else was chosen; leave out --engine")
        try:
            self._extractor = RadiomicsFeatureExtractor(theirs, additionalInfo=False, label=1, label_channel=0)
        except Exception as error:
            raise InputError(f"PyRadiomics refuses the parameters: {getattr(error, 'msg', error)}") from None
        given = theirs.get("setting") or {}
        self._unchanged = not given.get("normalize") and "Original" in (theirs.get("imageType") or ["Original"])
        self._limits = {
            "binWidth": given.get("binWidth") or 25,
            "binCount": given.get("binCount"),
            "minimumROIDimensions": given.get("minimumROIDimensions", 2 if given.get("force2D") else 3),
            "minimumROISize": given.get("minimumROISize"),
        }

    def extract(self, image: sitk.Image, mask: sitk.Image) -> Features:
        """A lesion that cannot be measured gives a reason and no names, since only PyRadiomics knows those."""
        features = Features()
        try:
            lesion = locate(image, mask)
            features.mask_resampled, features.voxels = lesion.resampled, int(np.count_nonzero(lesion.inside))
            require_extent(lesion, self._limits)
            if self._unchanged:
                require_fitting_width(sitk.GetArrayViewFromImage(image)[lesion.box][lesion.inside], self._limits)
            values = self._extractor.execute(image, lesion.mask(image))
        except InputError:
            raise
        except (Unmeasurable, ValueError) as reason:
            features.reason = str(reason)
            return features
        features.update({name: float(value) for name, value in values.items()})
        if self._moments:
            features.update(extract(image, mask, params=self._moments, label=1))
        return features
