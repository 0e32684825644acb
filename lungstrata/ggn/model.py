"""The semantic, texture and combined models, published or the user's own. Only the standard library is imported."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from lungstrata.errors import InputError
from lungstrata.ggn.signs import sign_span
from lungstrata.stats.nomogram import Span, probability_of

FORMAT_VERSION = 1
PARTS = ("semantic", "texture", "combined")
PUBLISHED = "published"
COMPACTNESS = "original_shape_Compactness1"

_KIND = "ggn"
_FAR_SD = 4
_NO_SCALING = (
    "the published texture formula takes z-scores, and the paper gives no means or SDs; run `lungstrata ggn scale` on "
    "the features of your own nodules (no outcomes needed) or `lungstrata ggn fit`, and use that model"
)
_NEEDS_Z_SCORES = (
    "the model was made on a table of z-scores, so it cannot take raw features; fit it on the features as extracted"
)


@dataclass(frozen=True)
class Formula:
    """logit = intercept + Σ weight · term. Without terms, everyone gets the share of events in the cohort."""

    intercept: float
    weights: Mapping[str, float]

    def __post_init__(self) -> None:
        if not all(map(math.isfinite, (self.intercept, *self.weights.values()))):
            raise ValueError("a coefficient is not finite")

    def logits(self, terms: Mapping[str, Span]) -> Span:
        ends = [sorted(weight * end for end in terms[name]) for name, weight in self.weights.items()]
        return self.intercept + sum(low for low, _ in ends), self.intercept + sum(high for _, high in ends)


@dataclass(frozen=True)
class Scale:
    """A feature in the cohort that a model was fitted or scaled on."""

    mean: float
    sd: float
    lowest: float
    highest: float

    def __post_init__(self) -> None:
        if not (math.isfinite(self.mean + self.sd + self.lowest + self.highest) and self.sd > 0):
            raise ValueError("a scale is not finite, or has no spread")
        if self.lowest >= self.highest:
            raise ValueError("a scale has no range")

    def z(self, value: float) -> float:
        return (value - self.mean) / self.sd


@dataclass(frozen=True)
class Probability:
    """One model's answer for one nodule.

    Attributes:
        value: None if there is no answer; ``reason`` then says why.
        bounds: The lowest and highest that the answer could be, if at most signs are wanting.
        logit: The log odds of ``value``, which tell nodules apart even where the probability rounds to 1.
    """

    value: float | None = None
    bounds: Span | None = None
    logit: float | None = None
    reason: str = ""


@dataclass(frozen=True)
class Score:
    """The three probabilities of invasive adenocarcinoma, and cautions that belong beside them."""

    semantic: Probability
    texture: Probability
    combined: Probability
    notes: tuple[str, ...] = ()

    def of(self, part: str) -> Probability:
        return getattr(self, part)


@dataclass(frozen=True)
class Model:
    """Three logistic models. One that the cohort had no data for is None.

    Attributes:
        semantic: On signs, each 0 or 1.
        texture: On features, as z-scores by ``scaling``.
        combined: On the probabilities of ``semantic`` and ``texture``.
        origin: Where the coefficients come from, in words.
        scaling: For each of the texture model's features. The published model has none.
        extraction: The radiomics settings that the features must be made with, if known.
        standardised: The cohort's table held z-scores already, so ``scaling`` does not fit raw features.
        synthetic: The cohort was generated.
    """

    semantic: Formula | None
    texture: Formula | None
    combined: Formula | None
    origin: str
    scaling: Mapping[str, Scale] = field(default_factory=dict)
    extraction: Mapping[str, Any] | None = None
    standardised: bool = False
    synthetic: bool = False

    def __post_init__(self) -> None:
        if not self.parts or (self.scaling and set(self.scaling) != set(self.features)):
            raise ValueError("the model is empty, or its scaling is for other features")
        if self.combined and not set(self.combined.weights) <= set(self.parts) - {"combined"}:
            raise ValueError("the combined model needs a model that is not there")

    @property
    def parts(self) -> tuple[str, ...]:
        return tuple(part for part in PARTS if getattr(self, part))

    @property
    def signs(self) -> tuple[str, ...]:
        return tuple(self.semantic.weights) if self.semantic else ()

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(self.texture.weights) if self.texture else ()

    @property
    def unscaled(self) -> bool:
        return bool(self.features) and not self.scaling

    def formula(self, part: str) -> Formula:
        if part not in self.parts:
            raise InputError(f"there is no {part} model; choose from: {', '.join(self.parts)}")
        return getattr(self, part)

    def score(self, values: Mapping[str, Any], *, standardised: bool = False) -> Score:
        """Score one nodule from its signs and its features as extracted, by name.

        A sign that is left out, None or NaN is unknown. Set ``standardised`` if the features come from a table of
        z-scores. Whether they were extracted with the model's settings is for the caller to check.
        """
        spans = {name: sign_span(name, values.get(name)) for name in self.signs}
        unanswered = ", ".join(name for name, (low, high) in spans.items() if low != high)
        semantic = self._answer("semantic", spans, unanswered and f"unanswered: {unanswered}")
        texture, notes = self._texture(values, standardised)

        given = {"semantic": semantic, "texture": texture}
        needed = {part: given[part] for part in (self.combined.weights if self.combined else ())}
        reason = "; ".join(answer.reason for answer in needed.values() if answer.reason)
        bounds = {part: answer.bounds for part, answer in needed.items() if answer.bounds}
        combined = (
            self._answer("combined", bounds, reason) if len(bounds) == len(needed) else Probability(reason=reason)
        )

        for part in self.parts:
            if not self.formula(part).weights:
                notes.append(f"the {part} model has no predictor, and gives every nodule the same probability")
        if self.synthetic:
            notes.append("the model was made on synthetic data")
        return Score(semantic, texture, combined, tuple(notes))

    def _texture(self, values: Mapping[str, Any], standardised: bool) -> tuple[Probability, list[str]]:
        if self.unscaled:
            return Probability(reason=_NO_SCALING), []
        if self.features and self.standardised != standardised:
            return Probability(reason=_NEEDS_Z_SCORES if self.standardised else "the model takes raw features"), []
        z = {name: scale.z(_number(name, values.get(name))) for name, scale in self.scaling.items()}
        if missing := [name for name in z if not math.isfinite(z[name])]:
            return Probability(reason=f"no value for {', '.join(missing)}"), []
        notes = [
            f"{name} is {abs(z[name]):.0f} SD from the mean of the model's cohort, and outside its range"
            for name, scale in self.scaling.items()
            if abs(z[name]) > _FAR_SD and not scale.z(scale.lowest) <= z[name] <= scale.z(scale.highest)
        ]
        return self._answer("texture", {name: (value, value) for name, value in z.items()}, ""), notes

    def _answer(self, part: str, terms: Mapping[str, Span], reason: str) -> Probability:
        if part not in self.parts:
            return Probability(reason=f"the model has no {part} part")
        low, high = self.formula(part).logits(terms)
        bounds = probability_of(low), probability_of(high)
        return Probability(bounds=bounds, reason=reason) if reason else Probability(bounds[0], bounds, low)

    def to_json(self) -> dict[str, Any]:
        """The content of ``model.json``."""
        return {"kind": _KIND, "format_version": FORMAT_VERSION, **asdict(self)}

    @classmethod
    def from_json(cls, content: Any, source: object = "the model") -> Model:
        try:
            if content["kind"] != _KIND:
                raise ValueError
            if (version := content["format_version"]) > FORMAT_VERSION:
                raise InputError(f"{source}: the model has format {version}; update LungStrata to read it")
            semantic, texture, combined = (None if content[p] is None else Formula(**content[p]) for p in PARTS)
            return cls(
                semantic,
                texture,
                combined,
                str(content["origin"]),
                {name: Scale(**scale) for name, scale in content["scaling"].items()},
                None if content["extraction"] is None else dict(content["extraction"]),
                bool(content["standardised"]),
                bool(content["synthetic"]),
            )
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError):
            raise _not_a_model(source) from None

    @classmethod
    def read(cls, path: str | Path) -> Model:
        """Open a ``model.json``, the result folder that holds one, or the word ``published``."""
        if str(path) == PUBLISHED:
            return published()
        file = Path(path) / "model.json" if Path(path).is_dir() else Path(path)
        try:
            content = json.loads(file.read_bytes())
        except (OSError, ValueError, RecursionError):
            raise _not_a_model(file) from None
        return cls.from_json(content, file)


def published() -> Model:
    """The coefficients of Chen, Yao et al., sections 3.2.2 to 3.2.4."""
    texture = {
        "original_glcm_Correlation": 1.2387,
        COMPACTNESS: -0.6595,
        "original_glszm_LargeAreaLowGrayLevelEmphasis": -0.5846,
        "original_firstorder_10Percentile": 0.4534,
    }
    return Model(
        semantic=Formula(-1.414, {"pleural_indentation": 2.700, "margin": 1.953}),
        texture=Formula(0.1580, texture),
        combined=Formula(-3.139, {"texture": 3.623, "semantic": 2.713}),
        origin="published by Chen, Yao et al.",
    )


def _number(name: str, value: Any) -> float:
    try:
        return math.nan if value is None else float(value)
    except (TypeError, ValueError):
        raise InputError(f"{name} is {value!r}; give a number") from None


def _not_a_model(source: object) -> InputError:
    return InputError(
        f"{source}: missing, or not a nodule model; give the model.json of `ggn fit`, `ggn scale` or "
        f"`ggn validate --recalibrate`, or the word {PUBLISHED}"
    )
