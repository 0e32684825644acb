"""Quantitative lung CT and PET/CT research. Sub-packages load on first use, so that commands start quickly."""

import importlib
from types import ModuleType

__version__ = "0.1.0"

_PACKAGES = {
    "anatomy",
    "chest",
    "ctc",
    "demo",
    "features",
    "ggn",
    "habitus",
    "inventory",
    "io",
    "multiblock",
    "parenchyma",
    "radiomics",
    "stats",
}


def __getattr__(name: str) -> ModuleType:
    if name in _PACKAGES:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
