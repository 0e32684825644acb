"""Invasiveness of ground-glass nodules, after Chen, Yao et al."""

import importlib
from typing import TYPE_CHECKING, Any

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


def __getattr__(name: str) -> Any:
    """Import on first use: scoring one nodule needs none of the statistics or figures."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
