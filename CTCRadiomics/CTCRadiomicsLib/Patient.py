"""One patient's scans and contours, and what comes back from the engine as nodes."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import slicer

from lungstrata.io.extraction import NOTE_COLUMNS
from LungStrataLib.Contours import Contour, sameSignature
from LungStrataLib.Errors import LungStrataError
from LungStrataLib.Nodes import attached, removeNode, resultNode
from LungStrataLib.Tables import fillTable, readRows

VolumeNode: TypeAlias = slicer.vtkMRMLScalarVolumeNode

TIMES = {"pre": "before", "post": "after"}
FEATURES, CONTRIBUTIONS = "tumour features", "contributions"
FORMAT = 1

_ANALYSIS = "LungStrata.Analysis"


@dataclass(frozen=True)
class Examination:
    """A CT with the tumour's contour, and the PET that was taken with it, in SUV."""

    ct: VolumeNode
    tumour: Contour
    pet: VolumeNode | None = None


@dataclass(frozen=True)
class Patient:
    """``petAlignment`` says how a CT's contour reaches its PET: by ``position``, ``uptake`` or ``brainsfit``."""

    pre: Examination
    post: Examination | None = None
    clinical: Mapping[str, object] = field(default_factory=dict)
    petAlignment: str = "position"

    def examinations(self) -> Iterator[tuple[str, Examination]]:
        yield "pre", self.pre
        if self.post:
            yield "post", self.post

    def inputs(self, model: Path | None) -> dict[str, Any]:
        """What an analysis rests on, to tell later whether it still holds."""
        scans = [(each.tumour, scan) for _, each in self.examinations() for scan in (each.ct, each.pet) if scan]
        clinical = {name: str(value) for name, value in self.clinical.items() if value not in (None, "")}
        return {
            "masks": [number for tumour, scan in scans for number in tumour.signature(scan)],
            "rest": [[scan.GetName() for _, scan in scans], self.petAlignment, clinical, model and readModel(model)],
        }


def readModel(model: str | Path) -> dict[str, Any]:
    """The content of a ``model.json``, given that or its folder. The engine checks the rest."""
    try:
        content = json.loads(Path(model, "model.json" if Path(model).is_dir() else "").read_bytes())
        if content["kind"] == "ctc" and isinstance(content["blocks"], dict):
            return content
    except (OSError, ValueError, KeyError, TypeError):
        pass
    raise LungStrataError(f"{model} holds no CTC model; choose the result folder of a cohort study.")


def clinicalColumns(model: Mapping[str, Any]) -> dict[str, list[str]]:
    """The columns that a model asks for, with the categories of those that have any."""
    terms = model["blocks"].get("clinical", {"terms": []})["terms"]
    return {term["feature"]["column"]: term["feature"]["levels"] for term in terms}


@dataclass(frozen=True)
class Analysis:
    """One patient's results. They belong to the CT from before treatment, and are saved with the scene.

    Attributes:
        lesions: By block (``ct_pre``, ``pet_post``, ...), its row of ``lesions.csv``.
        missing: Why a block could not be built, by block.
        prediction: The row of ``predictions.csv``, if a model was given and could be applied.
        verdict: That prediction in words, or why there is none.
        features: A table with a row a feature, and a column for each block.
        contributions: A table of what each of the model's features adds to the score.
    """

    lesions: dict[str, dict[str, str]]
    missing: dict[str, str]
    prediction: dict[str, str] | None
    verdict: str
    inputs: dict[str, Any]
    features: slicer.vtkMRMLTableNode
    contributions: slicer.vtkMRMLTableNode | None

    @classmethod
    def of(cls, ct: VolumeNode | None) -> "Analysis | None":
        table = attached(ct, FEATURES)
        if table is None or not table.GetAttribute(_ANALYSIS):
            return None
        saved = json.loads(table.GetAttribute(_ANALYSIS))
        if saved.pop("format") > FORMAT:
            raise LungStrataError("This analysis was saved by a later LungStrata; update it to open it.")
        return cls(**saved, features=table, contributions=attached(ct, CONTRIBUTIONS))

    def holdsFor(self, inputs: Mapping[str, Any]) -> bool:
        return sameSignature(self.inputs["masks"], inputs["masks"]) and self.inputs["rest"] == inputs["rest"]

    def suvMax(self, time: str) -> float | None:
        value = self.lesions.get(f"pet_{time}", {}).get("maximum")
        return float(value) if value else None

    def summary(self) -> str:
        lines = []
        for time, word in TIMES.items():
            volume, suv = self.lesions.get(f"ct_{time}", {}).get("volume_mm3"), self.suvMax(time)
            parts = [f"{float(volume) / 1000:.1f} ml" if volume else "", f"SUVmax {suv:.1f}" if suv is not None else ""]
            lines += [f"{word.capitalize()}: {', '.join(filter(None, parts))}."] * any(parts)
        notes = self.missing | {block: row["note"] for block, row in self.lesions.items() if row["note"]}
        return " ".join([*lines, *(f"{block}: {note}." for block, note in notes.items())])


def storeAnalysis(
    ct: VolumeNode, blocks: Path, predicted: Path | None, verdict: str, inputs: dict[str, Any]
) -> Analysis:
    """From the result folders of ``ctc blocks`` and, if there was a prediction, ``ctc predict``."""
    names = [f"{kind}_{time}" for kind in ("ct", "pet") for time in (*TIMES, "delta")]
    columns = {name: readRows(file)[0] for name in names if (file := blocks / "blocks" / f"{name}.csv").is_file()}
    features = dict.fromkeys(name for row in columns.values() for name in row if name not in ("id", *NOTE_COLUMNS))
    rows = [{"feature": name} | {block: row.get(name, "") for block, row in columns.items()} for name in features]
    table = fillTable(resultNode(ct, FEATURES, "vtkMRMLTableNode"), rows)
    if predicted:
        terms = sorted(readRows(predicted / "contributions.csv"), key=lambda row: -abs(float(row["contribution"])))
        shown = [{name: row[name] for name in ("contribution", "block", "feature", "value", "z")} for row in terms]
        fillTable(resultNode(ct, CONTRIBUTIONS, "vtkMRMLTableNode"), shown)
    elif stale := attached(ct, CONTRIBUTIONS):
        removeNode(stale)
    saved = {
        "lesions": {row["block"]: row for row in readRows(blocks / "lesions.csv")},
        "missing": {row["block"]: row["reason"] for row in readRows(blocks / "missing.csv")},
        "prediction": readRows(predicted / "predictions.csv")[0] if predicted else None,
        "verdict": verdict,
        "inputs": inputs,
    }
    table.SetAttribute(_ANALYSIS, json.dumps({"format": FORMAT, **saved}))
    return Analysis(**saved, features=table, contributions=attached(ct, CONTRIBUTIONS))  # type: ignore[arg-type]


def inWords(prediction: Mapping[str, str], model: Mapping[str, Any]) -> str:
    auc = "{:.2f} (95% CI {:.2f} to {:.2f})".format(model["auc"], *model["auc_ci"])
    proven = model["auc_ci"][0] > 0.5 if model["p"] is None else model["p"] <= 0.05
    return (
        f"{model['outcome']['column']} {prediction['prediction']}: score {float(prediction['score']):.2f}, against a "
        f"threshold of {float(prediction['threshold']):.2f}. The score is no probability. The model's held-out AUC "
        "was "
        f"{auc}{'' if proven else ', and it was not shown to beat chance'}{' on synthetic data' * model['synthetic']}."
        + f" Note: {prediction['note']}."
        * bool(prediction["note"])
    )
