"""Multi-block PET/CT radiomics models of circulating tumour cells (CTCs), or of any outcome with two classes."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lungstrata.ctc.fitting import fit
    from lungstrata.ctc.from_scans import blocks, fit_scans, predict_scans
    from lungstrata.ctc.images import Imaging
    from lungstrata.ctc.model import Model
    from lungstrata.ctc.prediction import predict
    from lungstrata.ctc.settings import Settings

__all__ = ["Imaging", "Model", "Settings", "blocks", "fit", "fit_scans", "predict", "predict_scans"]

_HOMES = {
    "Model": "model",
    "Settings": "settings",
    "fit": "fitting",
    "predict": "prediction",
    "Imaging": "images",
    **dict.fromkeys(("blocks", "fit_scans", "predict_scans"), "from_scans"),
}


def __getattr__(name: str) -> Any:
    """Import on first use: predicting needs neither the search nor the figures."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
