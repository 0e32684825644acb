"""A scan's nodules as the scene keeps them: a segment each, and beside the segments what was measured and answered."""

import json
from dataclasses import dataclass
from datetime import date
from typing import Any

import slicer

from lungstrata.ggn.model import Model, Score
from lungstrata.ggn.summary import headline_part, in_words, score_columns, score_nodule, sign_names, with_signs
from lungstrata.io.extraction import describe_difference
from LungStrataLib.Contours import Contour, sameSignature, segmentNames
from LungStrataLib.Errors import LungStrataError
from LungStrataLib.Nodes import attached

NODULES = "nodules"
FORMAT = 1

_RECORD = "LungStrata.Nodules"
_EARLIER = "LungStrata.earlier"


class Record:
    """What is known of one scan's nodules. Changes reach the scene with ``save``.

    Attributes:
        segmentation: Has a segment for each nodule.
        entries: By segment ID: ``signs``, the ID of its ``earlier`` self, and what was last ``measured``.
        dates: Of the earlier scan and of this one.
    """

    def __init__(self, volume: slicer.vtkMRMLScalarVolumeNode) -> None:
        self.volume = volume
        self.segmentation: slicer.vtkMRMLSegmentationNode = attached(volume, NODULES)
        saved = json.loads((self.segmentation and self.segmentation.GetAttribute(_RECORD)) or "{}")
        if saved.get("format", FORMAT) > FORMAT:
            raise LungStrataError("These nodules were saved by a later LungStrata; update it to open them.")
        self.dates: list[str] = saved.get("dates", ["", ""])
        # What belongs to a deleted segment is kept until the next save, so that the editor's undo brings it back.
        self.entries: dict[str, dict[str, Any]] = {
            key: saved.get("entries", {}).get(key, {"signs": {}}) for key in segmentNames(self.segmentation)
        }

    def save(self) -> None:
        self.segmentation.SetAttribute(
            _RECORD, json.dumps({"format": FORMAT, "dates": self.dates, "entries": self.entries})
        )

    @property
    def earlierVolume(self) -> slicer.vtkMRMLScalarVolumeNode | None:
        return self.segmentation.GetNodeReference(_EARLIER) if self.segmentation else None

    def setEarlierVolume(self, volume: slicer.vtkMRMLScalarVolumeNode | None) -> None:
        if volume is not self.earlierVolume:
            self.segmentation.SetNodeReferenceID(_EARLIER, volume.GetID() if volume else None)
            for entry in self.entries.values():
                entry.pop("earlier", None)

    def earlier(self, key: str) -> Contour | None:
        segmentation, segment = attached(self.earlierVolume, NODULES), self.entries[key].get("earlier")
        dated = all(map(_isDate, self.dates))
        contour = Contour(segmentation, segment) if segment in segmentNames(segmentation) and dated else None
        return contour if contour and contour.crop()[0].any() else None

    def inputs(self, key: str) -> dict[str, Any]:
        """What a nodule's measures rest on, to tell later whether they still hold."""
        earlier = self.earlier(key)
        return {
            "mask": Contour(self.segmentation, key).signature(self.volume),
            "earlier": earlier.signature(self.earlierVolume) if earlier else [],
            "dates": self.dates if earlier else [],
        }


@dataclass(frozen=True, eq=False)
class Nodule:
    """One nodule as it is now.

    Attributes:
        id: Its segment's ID.
        signs: 1, 0, or ``None`` if unanswered.
        measures: The measures, advice and cautions of ``scores.csv``. Empty while the nodule is ``outdated``.
        features: Its radiomic features, likewise.
        score: ``semantic``, ``texture`` and ``combined``, each with a ``value`` and ``bounds``; ``None`` likewise.
        outdated: Why it must be measured again, if it must.
    """

    id: str
    name: str
    signs: dict[str, int | None]
    measures: dict[str, Any]
    features: dict[str, float]
    score: Score | None
    outdated: str

    @property
    def values(self) -> dict[str, Any]:
        """As a model takes them."""
        return with_signs(self.measures | self.features, self.signs)

    @property
    def headline(self) -> str:
        if self.score is None:
            return self.outdated
        return f"{in_words(self.score.of(part := headline_part(self.score)))} ({part})"

    def row(self) -> dict[str, Any]:
        scores = score_columns(self.score) if self.score else {"score_note": self.outdated}
        return {"id": self.name, "probability": self.headline, **self.measures, **self.signs, **scores}


def _isDate(text: str) -> bool:
    try:
        return bool(date.fromisoformat(text))
    except ValueError:
        return False


def nodulesOf(record: Record, model: Model, params: str) -> list[Nodule]:
    nodules, names = [], segmentNames(record.segmentation)
    outdated = {
        key: _outdated(entry.get("measured"), record.inputs(key), model, params)
        for key, entry in record.entries.items()
    }
    for key, entry in record.entries.items():
        signs = {name: entry["signs"].get(name) for name in sign_names(model)}
        if outdated[key]:
            nodules.append(Nodule(key, names[key], signs, {}, {}, None, outdated[key]))
            continue
        measures, features = entry["measured"]["measures"], entry["measured"]["features"]
        if len(outdated) != entry["measured"]["among"] or any(outdated.values()):
            measures = measures | {
                "scan_advice": "None until all the scan's nodules are measured." * (len(outdated) > 1)
            }
        score = score_nodule(model, with_signs(measures | features, signs))
        nodules.append(Nodule(key, names[key], signs, measures, features, score, ""))
    return nodules


def _outdated(measured: dict[str, Any] | None, inputs: dict[str, Any], model: Model, params: str) -> str:
    if not inputs["mask"]:
        return "its segment is empty"
    if measured is None:
        return "not measured yet"
    then = measured["inputs"]
    if (
        not all(sameSignature(then[mask], inputs[mask]) for mask in ("mask", "earlier"))
        or then["dates"] != inputs["dates"]
    ):
        return "changed since it was measured"
    if "failure" in measured:
        return measured["failure"]
    if model.scaling and not (model.extraction or model.standardised or params):
        return "the model does not know its features' settings; name them under Model"
    other = (
        describe_difference(model.extraction, measured["extraction"])
        if model.extraction
        else params != measured["params"]
    )
    lacking = model.extraction and not set(model.features) <= set(measured["features"])
    return "measured for another model" if other or lacking else ""
