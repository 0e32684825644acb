"""Multi-block PET/CT radiomics models of circulating tumour cells (CTCs), or of any outcome with two classes."""

from typing import TYPE_CHECKING

from lungstrata.lazy import on_first_use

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

__getattr__ = on_first_use(__name__, _HOMES)
