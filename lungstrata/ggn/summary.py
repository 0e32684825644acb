"""A nodule's score in columns and in words, for the engine and Slicer alike. Only the standard library is imported."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from lungstrata.ggn.model import PARTS, Model, Probability, Score
from lungstrata.ggn.signs import SIGNS, read_sign

ASKED = tuple(name for name in SIGNS if name != "part_solid")
"""The signs that only a reader can give."""

MEANING = (
    "The probability is that of invasive adenocarcinoma against AAH, AIS and MIA, in a nodule known to be one of "
    "these. It is no probability of cancer."
)


def sign_names(model: Model) -> list[str]:
    """The model's own first."""
    return list(dict.fromkeys((*model.signs, *ASKED)))


def with_signs(values: Mapping[str, Any], signs: Mapping[str, Any]) -> dict[str, Any]:
    """A nodule's measures and features, and its signs as 1, 0 or None. One that is unanswered hides no measured one."""
    read = {name: read_sign(name, value) for name, value in signs.items()}
    return {**read, **values} | {name: sign for name, sign in read.items() if sign is not None}


def score_nodule(model: Model, values: Mapping[str, Any]) -> Score:
    """``Model.score`` of ``with_signs``, with a note where the reader contradicts the measures."""
    score, measured = model.score(values), {"pure": 0, "part-solid": 1}.get(values["attenuation"])
    if measured is None or values["part_solid"] == measured:
        return score
    note = (
        f"the composition was answered, and the type and advice still follow the measured one ({values['attenuation']})"
    )
    return replace(score, notes=(*score.notes, note))


def score_columns(score: Score) -> dict[str, Any]:
    """Each probability, and where signs are unanswered, the lowest and highest that it could be."""
    columns: dict[str, Any] = {f"{part}_probability": score.of(part).value for part in PARTS}
    for part in ("semantic", "combined"):
        answer = score.of(part)
        ends = answer.bounds if answer.bounds and answer.value is None else (None, None)
        columns[f"{part}_lowest"], columns[f"{part}_highest"] = ends
    return columns | {"score_note": "; ".join([*reasons(score), *score.notes])}


def reasons(score: Score) -> list[str]:
    """Why any probability is wanting."""
    return list(dict.fromkeys(filter(None, (score.semantic.reason, score.texture.reason))))


def headline_part(score: Score) -> str:
    """The model to lead with: the fullest that has an answer, or bounds for one."""
    return next((part for part in ("combined", "texture", "semantic") if score.of(part).bounds), "semantic")


def in_words(answer: Probability) -> str:
    def percent(share: float) -> str:
        return "over 99%" if share >= 0.995 else "under 1%" if share < 0.005 else f"{share:.0%}"

    if answer.value is not None:
        return percent(answer.value)
    return "{} to {}".format(*map(percent, answer.bounds)) if answer.bounds else "not available"


def describe(row: Mapping[str, Any]) -> list[str]:
    """The measures of a row of ``scores.csv``, and its growth if it has any, as sentences."""
    kind = "pure ground-glass" if row["attenuation"] == "pure" else row["attenuation"]
    lines = [
        f"{kind.capitalize()}, {row['diameter_mm']:.1f} mm ({row['long_axis_mm']:.1f} × {row['short_axis_mm']:.1f}), "
        f"{row['volume_ml']:.2f} ml, mean {row['mean_hu']:.0f} HU".replace(" -", " −")
        + (f"; type {row['nodule_type']}." if row["nodule_type"] else ".")
    ]
    if row["attenuation"] == "part-solid":
        lines.append(f"Solid part: {row['solid_diameter_mm']:.1f} mm, {row['solid_volume_ml']:.2f} ml.")
    if row.get("interval_days"):
        doubling = f"; it doubles in {row['volume_doubling_days']:.0f} days" if row["volume_doubling_days"] else ""
        solid = f" Solid part: {row['solid_growth']}." if row["solid_growth"] not in (None, "none") else ""
        lines.append(
            f"In {row['interval_days']} days: {row['growth']}, {row['diameter_change_mm']:+.1f} mm and "
            f"{row['volume_change_percent']:+.0f}% of volume{doubling}.{solid}"
        )
    return lines
