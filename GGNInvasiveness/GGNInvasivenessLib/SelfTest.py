"""What "Reload and Test" runs."""

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from GGNInvasivenessLib.Logic import GGNInvasivenessLogic
from lungstrata.ggn.model import published
from LungStrataLib.Folders import scratchFolder
from LungStrataLib.Segments import segmentMask
from LungStrataLib.Tables import readRows
from LungStrataLib.Volumes import loadCt, readImage


class GGNInvasivenessTest(ScriptedLoadableModuleTest):
    """Takes a synthetic nodule from a click to a score. Its nodes are added to the scene, which is not cleared."""

    def runTest(self) -> None:
        self.test_clickToScore()

    def test_clickToScore(self) -> None:
        logic = GGNInvasivenessLogic()
        with scratchFolder() as folder:
            self.delayDisplay("Segmenting a synthetic nodule")
            table = logic.makeDemo(folder, cases=6)
            case = readRows(table)[0]
            volume = loadCt(table.parent / case["ct"], case["id"], "demo")
            truth = readImage(table.parent / case["mask"])[0] > 0
        nodule = logic.addNodule(volume, (1, -1, 0))
        found = segmentMask(logic.segmentation(volume), nodule.id, volume)
        self.assertGreater(2 * (found & truth).sum() / (found.sum() + truth.sum()), 0.75)
        values = logic.setSigns(volume, nodule.id, margin="spiculated", pleural_indentation=False).values
        self.assertAlmostEqual(published().score(values).semantic.value or 0, 0.632, places=3)
        slicer.util.setSliceViewerLayers(background=volume, fit=True)
        self.delayDisplay("Test passed")
