"""A finished stratification, and its way into the scene."""

from pathlib import Path

import slicer

from LungStrataLib.Nodes import removeNodes
from LungStrataLib.Plots import addSurvivalChart, resultNodes
from LungStrataLib.Study import ResultFolder

_TABLES = {
    "strata": "Strata",
    "stratum_summary": "Make-up of the strata",
    "stability": "Stability of the strata",
    "indices": "GAP, BODE and GOLD",
    "hazard_ratios": "Hazard ratios of the strata",
    "excluded": "Scans without a stratum",
}


class StrataResult(ResultFolder):
    """Its ``folder`` also serves as the model.

    Attributes:
        strata: Each kept case's stratum, by id; ``None`` for a later scan of a patient that resembles none.
        descriptions: Each stratum in words, by its number.
    """

    COMMAND = "parenchyma stratify"

    def __init__(self, folder: str | Path) -> None:
        super().__init__(folder)
        self.strata = {row["id"]: int(row["stratum"]) if row["stratum"] else None for row in self.rows("strata")}
        self.descriptions = {int(row["stratum"]): row["description"] for row in self.rows("stratum_summary")}

    def summary(self) -> str:
        metrics = self.metrics
        return (
            f"{'Synthetic data. ' * metrics['synthetic']}{metrics['patients']} patients form {metrics['strata']} "
            "strata. The report says how far they can be trusted."
        )

    def load(self) -> dict[str, slicer.vtkMRMLNode]:
        """Put the survival curves and the tables in the scene in place of any earlier ones, and return them by name."""
        removeNodes(self.COMMAND)
        addSurvivalChart("Survival by stratum", self.rows("kaplan_meier"), "stratum", self.COMMAND)
        self.addTables(_TABLES, self.COMMAND)
        return resultNodes(self.COMMAND)
