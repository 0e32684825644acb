"""What "Reload and Test" runs."""

from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from CTCRadiomicsLib.Logic import CTCRadiomicsLogic
from CTCRadiomicsLib.Patient import Examination, Patient
from LungStrataLib.Contours import Contour
from LungStrataLib.Folders import scratchFolder
from LungStrataLib.Tables import readRows
from LungStrataLib.Volumes import readImage


class CTCRadiomicsTest(ScriptedLoadableModuleTest):
    """Analyses a synthetic patient. Its nodes are added to the scene, which is not cleared."""

    def runTest(self) -> None:
        self.test_patient()

    def test_patient(self) -> None:
        logic = CTCRadiomicsLogic()
        with scratchFolder() as folder:
            self.delayDisplay("Carrying a synthetic tumour's contour to the later scan")
            table = logic.makeDemo(folder, cases=6)
            files = {name: table.parent / cell for name, cell in readRows(table)[0].items()}
            ct, later, pet = (logic.loadScan(files[name], name) for name in ("ct_pre", "ct_post", "pet_post"))
            before = Examination(ct, Contour.of(logic.loadContours(files["mask_pre"], ct)))
            hottest = readImage(files["pet_post"])[0].max()
        analysis = logic.analyse(Patient(before, Examination(later, logic.carry(before, later), pet)))
        self.assertAlmostEqual(analysis.suvMax("post") or 0, hottest, places=4)
        self.delayDisplay("Test passed")
