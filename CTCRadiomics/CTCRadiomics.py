"""The CTCRadiomics module as Slicer finds it."""

import sys
from pathlib import Path
from typing import Any

from slicer.ScriptedLoadableModule import ScriptedLoadableModule

# In a clone, LungStrataLib lies one folder up. In the installed extension it lies here, which Slicer already searches.
_CLONE = Path(__file__).resolve().parent.parent
if (_CLONE / "LungStrataLib").is_dir() and str(_CLONE) not in sys.path:
    sys.path.append(str(_CLONE))

from CTCRadiomicsLib.CohortSection import CohortSection  # noqa: E402
from CTCRadiomicsLib.Logic import CTCRadiomicsLogic  # noqa: E402
from CTCRadiomicsLib.PatientSection import PatientSection  # noqa: E402
from CTCRadiomicsLib.SelfTest import CTCRadiomicsTest  # noqa: E402
from LungStrataLib.Panel import Panel  # noqa: E402

__all__ = ["CTCRadiomics", "CTCRadiomicsLogic", "CTCRadiomicsTest", "CTCRadiomicsWidget"]


class CTCRadiomics(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        ScriptedLoadableModule.__init__(self, parent)
        parent.title = "CTC Radiomics"
        parent.categories = ["LungStrata"]
        parent.dependencies = ["Segmentations", "Plots", "Tables"]
        parent.contributors = ["The LungStrata project"]
        parent.helpText = (
            "Extracts PET/CT features of a tumour before and after treatment, and predicts circulating tumour cells "
            "with a multi-block model that you fit on your own cohort. Start with <b>Load demo data</b>."
        )
        parent.acknowledgementText = (
            "The method is that of “Multi-block discriminant analysis of integrative ¹⁸F-FDG-PET/CT radiomics for "
            "predicting circulating tumor cells”, with held-out validation."
        )


class CTCRadiomicsWidget(Panel):
    def createLogic(self) -> CTCRadiomicsLogic:
        return CTCRadiomicsLogic()

    def addSections(self) -> None:
        self.patientSection = PatientSection(self)
        self.cohortSection = CohortSection(self)
