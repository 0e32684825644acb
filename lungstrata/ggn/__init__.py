"""Invasiveness of ground-glass nodules, after Chen, Yao et al."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lungstrata.ggn.model import Model, published
    from lungstrata.ggn.nomogram import build_nomogram

__all__ = ["Model", "build_nomogram", "published"]

_HOMES = {"Model": "model", "build_nomogram": "nomogram", "published": "model"}


def __getattr__(name: str) -> Any:
    """Import on first use: scoring one nodule needs none of the statistics or figures."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
