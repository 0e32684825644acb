"""A nodule model's nomograms, as geometry. Only the standard library is imported."""

from collections.abc import Mapping
from typing import Any

from lungstrata.ggn.model import Model
from lungstrata.ggn.signs import sign_label, sign_levels, sign_span
from lungstrata.stats.nomogram import Nomogram, Predictor, Span, lay_out, linear_predictor

_RISK_LABELS = {
    "semantic": "Semantic probability",
    "texture": "Texture probability",
    "combined": "Probability of invasiveness",
}


def build_nomogram(
    model: Model, part: str, values: Mapping[str, Any] | None = None, *, standardised: bool = False
) -> Nomogram | None:
    """The nomogram of the semantic, texture or combined model; None if it has no predictor or lacks its scaling.

    With ``values``, as for ``Model.score``, that nodule is marked if it has a probability or bounds for one. A
    feature's axis covers the model's cohort, and the nodule too.
    """
    if part not in model.parts or (part == "texture" and model.unscaled):
        return None
    formula = model.formula(part)
    if not any(formula.weights.values()):
        return None
    known = {} if values is None else _terms(model, part, values, standardised)
    predictors, case = [], {}
    for name, weight in formula.weights.items():
        slope, zero = weight, 0.0
        if part == "semantic":
            levels = [(float(sign), text, sign * weight) for sign, text in enumerate(sign_levels(name))]
            predictors.append(Predictor(name, sign_label(name), levels))
        elif part == "combined":
            predictors.append(linear_predictor(name, _RISK_LABELS[name], 0, 1, slope=slope))
        else:
            scale = model.scaling[name]
            slope, zero, ends = weight / scale.sd, scale.mean, (scale.lowest, scale.highest, *known.get(name, ()))
            predictors.append(
                linear_predictor(name, name.replace("_", " "), min(ends), max(ends), slope=slope, zero=zero)
            )
        if known:
            low, high = sorted(slope * (end - zero) for end in known[name])
            case[name] = low, high
    return lay_out(formula.intercept, predictors, _RISK_LABELS[part], case or None)


def _terms(model: Model, part: str, values: Mapping[str, Any], standardised: bool) -> dict[str, Span]:
    """A nodule's place on each axis, in the axis' units."""
    score = model.score(values, standardised=standardised)
    if score.of(part).bounds is None:
        return {}
    if part == "texture":
        return {name: (float(values[name]), float(values[name])) for name in model.features}
    if part == "semantic":
        return {name: sign_span(name, values.get(name)) for name in model.signs}
    return {name: bounds for name in model.formula(part).weights if (bounds := score.of(name).bounds)}
