"""Semantic signs: what a reader sees in a nodule. Each is 1, 0, or unknown."""

import math
from typing import Any

from lungstrata.errors import InputError

SIGNS = ("pleural_indentation", "margin", "air_bronchogram", "vascular_convergence", "part_solid")

_UNANSWERED = ("", "unknown", "nan", "<na>", "na", "n/a", "?")
_WORDS = dict.fromkeys(("yes", "y", "true", "present", "positive", "+"), 1)
_WORDS |= dict.fromkeys(("no", "n", "false", "absent", "negative", "-"), 0)
_OWN_WORDS = {
    "margin": {"smooth": 0, "lobulated": 1, "lobular": 1, "spiculated": 1, "lobulated or spiculated": 1},
    "part_solid": {"pure": 0, "part-solid": 1, "part solid": 1},
}
_LEVELS = {"margin": ("smooth", "lobulated or spiculated"), "part_solid": ("pure", "part-solid")}


def read_sign(name: str, value: Any) -> int | None:
    """1, 0, or None if it is unanswered. Words count too: yes and no, and for the margin smooth or spiculated."""
    text = "" if value is None else str(value).strip().casefold()
    if text in _UNANSWERED:
        return None
    words = _WORDS | _OWN_WORDS.get(name, {})
    try:
        number = float(words.get(text, text))
    except ValueError:
        number = math.nan
    if number not in (0, 1):
        absent, present = sign_levels(name)
        raise InputError(f"{name} is {value!r}; give 1 ({present}) or 0 ({absent}), or leave it empty")
    return int(number)


def sign_span(name: str, value: Any) -> tuple[float, float]:
    """The lowest and highest that a sign could be."""
    sign = read_sign(name, value)
    return (0, 1) if sign is None else (sign, sign)


def sign_levels(name: str) -> tuple[str, str]:
    """What 0 and 1 mean."""
    return _LEVELS.get(name, ("absent", "present"))


def sign_label(name: str) -> str:
    words = name.replace("_", " ")
    return "Composition" if name == "part_solid" else words[:1].upper() + words[1:]
