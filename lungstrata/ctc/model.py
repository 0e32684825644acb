"""A saved CTC model: for each of its blocks, a weighted sum of a few features."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from lungstrata.ctc.features import Feature
from lungstrata.ctc.outcome import Outcome
from lungstrata.io.results import write_json
from lungstrata.io.saved import open_saved

FORMAT_VERSION = 1
ALPHA = 0.05

_KIND = "ctc"


@dataclass(frozen=True)
class Term:
    """A feature, its training mean and SD, and what one unit above the mean adds to its block's score."""

    feature: Feature
    mean: float
    sd: float
    coefficient: float


@dataclass(frozen=True)
class BlockModel:
    """A block's terms; and, if known, how its features were extracted and how most of its contours were made."""

    terms: tuple[Term, ...]
    extraction: Mapping[str, Any] | None
    contour_origin: str | None = None

    @property
    def columns(self) -> list[str]:
        """What the block's table must have."""
        return list(dict.fromkeys(term.feature.column for term in self.terms))


@dataclass(frozen=True)
class Model:
    """The score is ``prevalence`` plus the mean of the blocks' sums. Above ``prevalence`` it is positive.

    Attributes:
        prevalence: The share of positives among the training rows, which is also their mean score.
        design: The name of the design, or ``"single"``.
        auc, auc_ci, p: What ``ctc fit`` found for the procedure that made the model.
    """

    outcome: Outcome
    prevalence: float
    design: str
    blocks: Mapping[str, BlockModel]
    auc: float
    auc_ci: tuple[float, float]
    p: float | None
    synthetic: bool

    @property
    def beats_chance(self) -> bool:
        """By the permutation test, or without one by the AUC's interval."""
        return self.auc_ci[0] > 0.5 if self.p is None else self.p <= ALPHA

    def write(self, path: Path) -> None:
        write_json({"kind": _KIND, "format_version": FORMAT_VERSION, **asdict(self)}, path)

    @classmethod
    def read(cls, path: str | Path) -> Model:
        """Open the result folder of ``ctc fit``, or the ``model.json`` in it."""
        file = Path(path) / "model.json" if Path(path).is_dir() else Path(path)
        refusal = f"{path}: not a CTC model; give the folder that `ctc fit` wrote"
        with open_saved(file, _KIND, FORMAT_VERSION, refusal) as content:
            blocks = {
                name: BlockModel(
                    tuple(map(_term, block["terms"])),
                    block["extraction"] and dict(block["extraction"]),
                    block["contour_origin"],
                )
                for name, block in content["blocks"].items()
            }
            if not blocks or not all(block.terms for block in blocks.values()):
                raise ValueError
            low, high = map(_number, content["auc_ci"])
            return cls(
                outcome=Outcome(**content["outcome"]),
                prevalence=_number(content["prevalence"]),
                design=str(content["design"]),
                blocks=blocks,
                auc=_number(content["auc"]),
                auc_ci=(low, high),
                p=None if content["p"] is None else _number(content["p"]),
                synthetic=bool(content["synthetic"]),
            )


def _term(content: Mapping[str, Any]) -> Term:
    column, level, levels = (content["feature"][key] for key in ("column", "level", "levels"))
    mean, sd, coefficient = (_number(content[key]) for key in ("mean", "sd", "coefficient"))
    if sd <= 0 or (level is not None and level not in levels):
        raise ValueError
    return Term(Feature(str(column), level, tuple(map(str, levels))), mean, sd, coefficient)


def _number(value: Any) -> float:
    if not math.isfinite(value):
        raise ValueError
    return float(value)
