"""What "Reload and Test" runs."""

import numpy as np
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from LungPhenotypingLib.Logic import LungPhenotypingLogic
from LungPhenotypingLib.Masks import LEFT, RIGHT
from LungStrataLib.Folders import scratchFolder
from LungStrataLib.Geometry import ijkToWorld
from LungStrataLib.Segments import segmentMask
from LungStrataLib.Tables import readRows


class LungPhenotypingTest(ScriptedLoadableModuleTest):
    """Takes six synthetic chests through the study. Their nodes are added to the scene, which is not cleared."""

    def runTest(self) -> None:
        self.test_study()

    def test_study(self) -> None:
        logic = LungPhenotypingLogic()
        with scratchFolder() as folder:
            self.delayDisplay("Finding the phenotypes of six synthetic chests")
            table = logic.makeDemo(folder, cases=6)
            result = logic.fit(table, folder / "results", clusters=3)
            pairs = {(row["planted_build"], result.phenotypes[row["id"]]) for row in readRows(table)}
            self.assertEqual(len(pairs), 3, "each planted build should be one phenotype")

            self.delayDisplay("Segmenting and assigning one of them")
            name = min(result.phenotypes)
            volume, _ = logic.loadCase(result, name)
            masks = logic.segment(volume)
            right, left = (np.argwhere(segmentMask(masks, side, volume)).mean(axis=0)[::-1] for side in (RIGHT, LEFT))
            self.assertGreater((ijkToWorld(volume)[:3, :3] @ (right - left))[0], 100, "the right lung should be right")
            self.assertEqual(logic.assign(volume, result.folder).phenotype, result.phenotypes[name])
        slicer.util.setSliceViewerLayers(background=volume, fit=True)
        self.delayDisplay("Test passed")
