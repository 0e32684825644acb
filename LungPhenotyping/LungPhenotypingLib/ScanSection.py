"""The panel's sections for one scan: its masks and measures, and its phenotype."""

import slicer

from LungPhenotypingLib.Scan import SUMMARY
from LungStrataLib.Form import Form
from LungStrataLib.Nodes import ROLE, attached
from LungStrataLib.Panel import Panel
from LungStrataLib.SegmentEditor import addSegmentEditor
from LungStrataLib.Volumes import usersVolumes

_STUDIES = {"habitus": "Body habitus", "parenchyma": "Parenchymal patterns and strata"}
_METHODS = {"builtin": "Built-in", "brainsfit": "General Registration (BRAINSFit)", "node": "A transform in the scene"}
_OVERLAYS = {
    "": "None",
    "phenotype mean": "Phenotype's mean image",
    "difference": "Difference (red: denser than the mean)",
}


class ScanSection:
    """All results belong to the chosen volume, and change with it."""

    def __init__(self, panel: Panel) -> None:
        self.panel, self.logic, self.settings = panel, panel.logic, panel.settings
        self._shown: tuple = (None, "")
        form = Form(panel, "This scan")
        tip = "Which study's sections to show below."
        form.choice("study", "Study:", tip, lambda: _STUDIES, "habitus")
        form.node("volume", "CT:", "vtkMRMLScalarVolumeNode", "A chest CT in Hounsfield units.", subclasses=False)
        tip = "Find both lungs and the body, and measure them. An earlier segmentation is kept, but no longer used."
        form.button("segment", "Segment lungs and body", tip, self._segment, self._needsVolume)
        self._corrections = Form(panel, "Correct the masks", form, collapsed=True)
        addSegmentEditor(self._corrections, lambda: (self._result("masks"), self.settings["volume"]))
        form.button(
            "measure",
            "Update measures",
            "Measure again, with the masks as they are now.",
            lambda: self.logic.measure(self.settings["volume"]),
            lambda: self._needsVolume() or ("" if self._result("masks") else "segment first"),
        )
        form.table("measures", "As of the last segmentation or update.", lambda: self._result("measures"), 170)
        form.note("cautions", lambda: self._summary("measures"))

        self.phenotypeForm = form = Form(panel, "Phenotype of this scan")
        form.path("model", "Model:", "The result folder of a cohort study.")
        form.choice(
            "method", "Registration:", "How to align the CT to the model's reference.", lambda: _METHODS, "builtin"
        )
        tip = "A rigid transform that moves the CT onto the model's reference (model/reference_ct.nii.gz)."
        transform = form.node("transform", "Transform:", "vtkMRMLTransformNode", tip)
        form.showWhen(transform, lambda: self.settings["method"] == "node")
        tip = "Register the CT with its masks as they are now, and compare it with the model's phenotypes."
        form.button("assign", "Find phenotype", tip, self._assign, self._needsForAssigning)
        form.note("phenotype", lambda: self._summary("phenotype mean"))
        overlay = form.choice("overlay", "Overlay:", "What to show over the CT.", lambda: _OVERLAYS, "difference")
        form.showWhen(overlay, lambda: self._result("difference"))
        panel.updates.append(self._showResults)

    def chooseFirstVolume(self) -> None:
        if self.settings["volume"] is None and usersVolumes():
            self.settings["volume"] = usersVolumes()[0]

    def _result(self, role: str) -> slicer.vtkMRMLNode | None:
        return attached(self.settings["volume"], role)

    def _summary(self, role: str) -> str:
        node = self._result(role)
        return (node.GetAttribute(SUMMARY) or "") if node else ""

    def _needsVolume(self) -> str:
        return "" if self.settings["volume"] else "choose a CT"

    def _needsForAssigning(self) -> str:
        if self.settings["method"] == "node" and not self.settings["transform"]:
            return self._needsVolume() or "choose a transform"
        return self._needsVolume() or ("" if self.settings["model"] else "choose a model")

    def _segment(self) -> None:
        self.logic.segment(self.settings["volume"])
        self._shown = (self.settings["volume"], None)

    def _assign(self) -> None:
        volume, model, method = (self.settings[key] for key in ("volume", "model", "method"))
        transform = self.settings["transform"] if method == "node" else None
        if method == "brainsfit":
            transform = self.logic.register(volume, model, method)
        self.logic.assign(volume, model, transform)
        self._shown = (self.settings["volume"], None)

    def _showResults(self) -> None:
        """Bring the views to the chosen volume, but only when that choice or its results have changed."""
        volume, habitus = self.settings["volume"], self.settings["study"] == "habitus"
        overlay = self.settings["overlay"] if habitus else ""
        correcting = not self._corrections.section.collapsed
        segments = self._result("masks" if habitus or correcting else self.settings["layer"]) or self._result("masks")
        if not self.panel.entered:
            return
        if volume and self._shown != (volume, overlay, segments):
            slicer.util.setSliceViewerLayers(
                volume, self._result(overlay), foregroundOpacity=0.6, fit=volume != self._shown[0]
            )
            for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
                if node.GetAttribute(ROLE) in ("masks", "patterns", "examples"):
                    node.SetDisplayVisibility(node == segments)
        self._shown = volume, overlay, segments
