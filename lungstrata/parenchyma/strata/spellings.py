"""Other tools' names for regions, patterns and units."""

import re
from itertools import permutations, product

from lungstrata.parenchyma.patterns import REGIONS

TOTAL = "total"
"""Stands for a sum over regions or patterns, which is passed over."""

_SIDES = {"left": ("left", "l", "lt"), "right": ("right", "r", "rt")}
_LEVELS = {
    "upper": ("upper", "u", "up", "superior"),
    "middle": ("middle", "m", "mid"),
    "lower": ("lower", "l", "low", "inferior"),
}
_ZONE = ("", "l", "z", "lobe", "zone", "region", "third", "lung", "lungzone")
_LAA = ("laa", "la", "lowattenuation", "lowattenuationarea", "lowattenuationareas", "emphysema")
_GRADES = {"mild_laa": ("mild",), "moderate_laa": ("moderate", "mod"), "severe_laa": ("severe", "sev")}
_SUMS = ("total", "all", "sum", "whole", "wholelung", "lung", "lungs", "both", "bothlungs", "global", "totallung")

_REGIONS = {
    "".join(words) + zone: region
    for region, (side, level) in ((region, region.split("_")) for region in REGIONS)
    for pair in product(_SIDES[side], _LEVELS[level])
    for words in ((pair,) if len(pair[1]) == 1 else permutations(pair))
    for zone in _ZONE
} | {"lingula": "left_middle", "leftlingula": "left_middle"}
_REGIONS |= dict.fromkeys((*_SUMS, "left", "right", "leftlung", "rightlung"), TOTAL)

_PATTERNS = {
    name: pattern
    for pattern, names in {
        "normal": ("normal", "n", "norm", "normallung", "normalparenchyma"),
        "ground_glass": ("groundglass", "g", "gg", "ggo", "groundglassopacity", "groundglassopacities"),
        "reticular": ("reticular", "r", "ret", "retic", "reticulation", "reticulations"),
        "honeycomb": ("honeycomb", "h", "hc", "honeycombing"),
        TOTAL: _SUMS,
    }.items()
    for name in names
} | {
    "".join(words): pattern
    for pattern, grades in _GRADES.items()
    for pair in product(grades, _LAA)
    for words in permutations(pair)
}

_ML_PER_UNIT = {"": 1, "ml": 1, "cc": 1, "cm3": 1, "l": 1000, "litres": 1000, "liters": 1000, "mm3": 0.001}
_VOLUME = {word + unit: float(ml) for word in ("", "volume", "vol") for unit, ml in _ML_PER_UNIT.items()}


def squeeze(name: str) -> str:
    """What spellings of a name share: ``Ground-glass`` and ``groundGlass`` are both ``groundglass``."""
    return re.sub(r"[^\w%]|_", "", name.casefold().replace("³", "3"))


def region_named(name: str) -> str | None:
    return _REGIONS.get(squeeze(name))


def pattern_named(name: str) -> str | None:
    return _PATTERNS.get(squeeze(name))


def ml_per_unit(name: str) -> float | None:
    """For the name of a column of volumes, such as ``Volume (mm³)``."""
    return _VOLUME.get(squeeze(name)) if squeeze(name) else None


def wide_readings(name: str) -> set[tuple[str, str, float]]:
    """Every (region, pattern, ml per unit) that a column's name can mean, as in ``RU_GG`` or ``Honeycomb LLL (cc)``."""
    words = [squeeze(word) for word in re.split(r"[^\w%]+|_|(?<=[a-z])(?=[A-Z][a-zA-Z])", name) if word][:12]
    words = words[1:] if words[:1] in (["volume"], ["vol"]) else words
    found = set()
    for end in range(2, len(words) + 1):
        unit = _VOLUME.get("".join(words[end:]))
        for cut in range(1, end):
            for place, tissue in permutations(("".join(words[:cut]), "".join(words[cut:end]))):
                if unit and place in _REGIONS and tissue in _PATTERNS:
                    found.add((_REGIONS[place], _PATTERNS[tissue], unit))
    return found
