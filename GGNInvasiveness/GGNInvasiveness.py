"""The GGNInvasiveness module as Slicer finds it."""

import sys
from pathlib import Path
from typing import Any

from slicer.ScriptedLoadableModule import ScriptedLoadableModule

# In a clone, LungStrataLib lies one folder up. In the installed extension it lies here, which Slicer already searches.
_CLONE = Path(__file__).resolve().parent.parent
if (_CLONE / "LungStrataLib").is_dir() and str(_CLONE) not in sys.path:
    sys.path.append(str(_CLONE))

from GGNInvasivenessLib.CohortSection import CohortSection  # noqa: E402
from GGNInvasivenessLib.Logic import GGNInvasivenessLogic  # noqa: E402
from GGNInvasivenessLib.ScanSection import ScanSection  # noqa: E402
from GGNInvasivenessLib.SelfTest import GGNInvasivenessTest  # noqa: E402
from LungStrataLib.Panel import Panel  # noqa: E402

__all__ = ["GGNInvasiveness", "GGNInvasivenessLogic", "GGNInvasivenessTest", "GGNInvasivenessWidget"]


class GGNInvasiveness(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        ScriptedLoadableModule.__init__(self, parent)
        parent.title = "GGN Invasiveness"
        parent.categories = ["LungStrata"]
        parent.dependencies = ["Segmentations", "Markups", "Plots", "Tables"]
        parent.contributors = ["The LungStrata project"]
        parent.helpText = (
            "Segments a ground-glass nodule from one click, measures it, and gives its probability of being invasive "
            "adenocarcinoma on a nomogram. Fits and validates such models on a cohort. Start with <b>Load demo "
            "data</b>."
        )
        parent.acknowledgementText = "The method and the published coefficients are those of Chen, Yao et al."


class GGNInvasivenessWidget(Panel):
    def createLogic(self) -> GGNInvasivenessLogic:
        return GGNInvasivenessLogic()

    def addSections(self) -> None:
        self.scanSection = ScanSection(self)
        self.cohortSection = CohortSection(self)

    def enter(self) -> None:
        super().enter()
        self.scanSection.chooseFirstVolume()

    def exit(self) -> None:
        self.scanSection.picker.stop()
        super().exit()
