"""The LungPhenotyping module as Slicer finds it."""

import sys
from pathlib import Path
from typing import Any

from slicer.ScriptedLoadableModule import ScriptedLoadableModule

# In a clone, LungStrataLib lies one folder up. In the installed extension it lies here, which Slicer already searches.
_CLONE = Path(__file__).resolve().parent.parent
if (_CLONE / "LungStrataLib").is_dir() and str(_CLONE) not in sys.path:
    sys.path.append(str(_CLONE))

from LungPhenotypingLib.CohortSection import CohortSection  # noqa: E402
from LungPhenotypingLib.Logic import LungPhenotypingLogic  # noqa: E402
from LungPhenotypingLib.PatternSection import PatternSection  # noqa: E402
from LungPhenotypingLib.ScanSection import ScanSection  # noqa: E402
from LungPhenotypingLib.SelfTest import LungPhenotypingTest  # noqa: E402
from LungPhenotypingLib.StrataSection import StrataSection  # noqa: E402
from LungStrataLib.Panel import Panel  # noqa: E402

__all__ = ["LungPhenotyping", "LungPhenotypingLogic", "LungPhenotypingTest", "LungPhenotypingWidget"]


class LungPhenotyping(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        ScriptedLoadableModule.__init__(self, parent)
        parent.title = "Lung Phenotyping"
        parent.categories = ["LungStrata"]
        parent.dependencies = ["Segmentations", "Plots", "Tables"]
        parent.contributors = ["The LungStrata project"]
        parent.helpText = (
            "Segments and measures the lungs and body in a chest CT, finds the body-habitus phenotypes of a cohort and "
            "relates them to outcome, and places new scans in a saved model. As a second <b>Study</b>, it classifies "
            "parenchymal patterns and stratifies diffuse lung disease. Start with <b>Load demo data</b>."
        )
        parent.acknowledgementText = (
            "The methods follow Xu et al., Proc SPIE 12464 (2023), doi:10.1117/12.2654018, and Raghunath et al., "
            "PLoS ONE 9(3):e93229 (2014)."
        )


class LungPhenotypingWidget(Panel):
    def createLogic(self) -> LungPhenotypingLogic:
        return LungPhenotypingLogic()

    def addSections(self) -> None:
        self.scanSection = ScanSection(self)
        self.cohortSection = CohortSection(self)
        self.patternSection = PatternSection(self)
        self.strataSection = StrataSection(self)
        for form in (self.scanSection.phenotypeForm, self.cohortSection.form):
            form.onlyWhen(lambda: self.settings["study"] == "habitus")
        for form in (self.patternSection.form, self.strataSection.form):
            form.onlyWhen(lambda: self.settings["study"] == "parenchyma")

    def enter(self) -> None:
        super().enter()
        self.scanSection.chooseFirstVolume()
