"""The panel's "Cohort" section."""

import re
from pathlib import Path
from typing import Any

import slicer

from CTCRadiomicsLib.Logic import FitResult
from LungStrataLib.Errors import LungStrataError
from LungStrataLib.Form import Form
from LungStrataLib.Inventory import addImport
from LungStrataLib.Study import StudyForm
from LungStrataLib.Tables import readRows

_PERMUTATIONS, _REPEATS = 99, 5
_LATER_CONTOUR = {"own": "Leave the patient out", "carry": "Carry the earlier one"}
_NO_PREDICTOR = re.compile(r"id|patient|synthetic|segment|(ct|pet|(pet_)?(mask|segment)|ctc|carried)_(pre|post)")


class CohortSection:
    def __init__(self, panel: Any) -> None:
        self.panel, self.logic, self.settings = panel, panel.logic, panel.settings
        form = Form(panel, "Cohort")
        tip = "Generate 30 synthetic patients with CTC counts, fill in this section, and load the first of them."
        form.button("demo", "Load demo data", tip, self._loadDemo)
        self.study = study = StudyForm(
            form,
            FitResult,
            "A row a patient: id; the paths ct_pre, pet_pre, mask_pre and their _post; the outcome; clinical columns.",
            "A CTC count such as ctc_pre or ctc_post, or any column with two classes.",
        )
        addImport(form, "out", study.useTable, "pre_post")
        advanced = study.advanced
        advanced.text("segment", "Tumour's name:", "The segment to take, in masks that have several.", "the only one")
        tip = "What to do for a patient who has a later CT but no contour on it."
        advanced.choice("laterContour", "No later contour:", tip, lambda: _LATER_CONTOUR, "own")
        advanced.text(
            "threshold", "Positive from:", "The outcome's value from which it is positive.", "5 before, 1.3 after"
        )
        tip = "The most shuffles of the outcome for the p-value. They stop early when there is clearly nothing."
        advanced.number("permutations", "Permutations:", tip, (0, 100_000), _PERMUTATIONS, "none")
        advanced.number("repeats", "Repeats:", "Of the outer cross-validation.", (1, 100), _REPEATS)
        tip = "Every other column is a clinical predictor. Tick those that are not, such as other outcomes."
        form.showWhen(form.ticks("exclude", "No predictor:", tip, self._clinicalColumns), self._clinicalColumns)
        tip = "Extract the features of every scan, and write the blocks with a picture of each contour."
        form.button("blocks", "Build the blocks", tip, self._buildBlocks, lambda: study.needs("table", "out"))
        tip = "Build the blocks, search them for a model and cross-validate all of it. The model is then put to use."
        form.button("run", "Fit a model", tip, self._fit, study.needs)
        study.addResults()
        self.settings.define("inDemo", False)
        self.settings.onChange("table", self._leaveDemo)
        self.settings.onChange("outcome", lambda: self.settings.__setitem__("threshold", ""))

    def _clinicalColumns(self) -> list[str]:
        taken = self.settings["outcome"], self.settings["column.id"]
        names = [name for name in self.study.header() if name not in taken]
        return [name for name in names if not _NO_PREDICTOR.fullmatch(re.sub(r"[\s-]+", "_", name.casefold()))]

    def _leaveDemo(self) -> None:
        """The demo's short cuts are not for a real study."""
        if self.settings["inDemo"]:
            self.settings["inDemo"], self.settings["permutations"], self.settings["repeats"] = (
                False,
                _PERMUTATIONS,
                _REPEATS,
            )

    def _scans(self) -> dict[str, Any]:
        return {
            "segment": self.settings["segment"].strip(),
            "carry": self.settings["laterContour"] == "carry",
            **self.study.common(),
        }

    def _buildBlocks(self) -> None:
        out = Path(self.settings["out"], "blocks only")
        blocks = self.logic.buildBlocks(self.settings["table"], out, **self._scans())
        gaps = len({row["id"] for row in readRows(out / "missing.csv")})
        self.settings["studySummary"] = f"Built {', '.join(blocks)}. {gaps} patients are missing from some block."
        self.settings["studied"] = str(out.absolute())

    def _fit(self) -> None:
        settings = self.settings
        try:
            threshold = float(settings["threshold"].replace(",", ".")) if settings["threshold"].strip() else None
        except ValueError:
            raise LungStrataError(
                f"The threshold {settings['threshold']!r} is no number; correct or empty it."
            ) from None
        result = self.logic.fit(
            settings["table"],
            settings["out"],
            settings["outcome"],
            exclude=[name for name in self._clinicalColumns() if name in settings["exclude"]],
            threshold=threshold,
            **{key: settings[key] for key in ("permutations", "repeats", "seed")},
            **self._scans(),
        )
        self.study.show(result)
        settings["model"] = str(result.folder)

    def _loadDemo(self) -> None:
        folder = Path(slicer.app.temporaryPath, "LungStrata-demo-ctc")
        table = self.logic.makeDemo(folder)
        self.study.fillIn(table, "ctc_post", folder / "results")
        self.settings["inDemo"], self.settings["permutations"], self.settings["repeats"] = True, 0, 2
        first = readRows(table)[0]
        for time, form in self.panel.patientSection.forms.items():
            for kind in ("ct", "pet"):
                form.load(kind, table.parent / first[f"{kind}_{time}"])
            self.settings[f"contours.{time}"] = self.logic.loadContours(
                table.parent / first[f"mask_{time}"], form["ct"]
            )
