"""Invasiveness of ground-glass nodules, after Chen, Yao et al."""

from typing import TYPE_CHECKING

from lungstrata.lazy import on_first_use

if TYPE_CHECKING:
    from lungstrata.ggn.clicking import segment
    from lungstrata.ggn.fitting import fit
    from lungstrata.ggn.model import Model, published
    from lungstrata.ggn.nomogram import build_nomogram
    from lungstrata.ggn.scaling import scale
    from lungstrata.ggn.scoring import score, score_cohort
    from lungstrata.ggn.settings import Settings
    from lungstrata.ggn.validation import validate

__all__ = [
    "Model",
    "Settings",
    "build_nomogram",
    "fit",
    "published",
    "scale",
    "score",
    "score_cohort",
    "segment",
    "validate",
]

_HOMES = {
    "Model": "model",
    "Settings": "settings",
    "build_nomogram": "nomogram",
    "fit": "fitting",
    "published": "model",
    "scale": "scaling",
    "score": "scoring",
    "score_cohort": "scoring",
    "segment": "clicking",
    "validate": "validation",
}

__getattr__ = on_first_use(__name__, _HOMES)
