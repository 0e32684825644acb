"""`slicer.cli` with one module, BRAINSFit, played by ITK's mutual-information registration."""

import numpy as np
import SimpleITK as sitk
import slicer
import vtk
from PySide6 import QtCore

from desktop import api

_FLIP = np.diag([-1.0, -1, 1, 1])


def _image(volume):
    """As a command-line module gets it: in LPS, and without any parent transform."""
    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASDirectionMatrix(matrix)
    image = sitk.GetImageFromArray(slicer.util.arrayFromVolume(volume).astype(np.float32))
    image.SetDirection((_FLIP @ slicer.util.arrayFromVTKMatrix(matrix))[:3, :3].ravel().tolist())
    image.SetSpacing(volume.GetSpacing())
    image.SetOrigin((_FLIP[:3, :3] @ volume.GetOrigin()).tolist())
    return image


def _register(parameters):
    method, transform = sitk.ImageRegistrationMethod(), sitk.Euler3DTransform()
    method.SetMetricAsMattesMutualInformation()
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentage(parameters["samplingPercentage"], 1)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(2, 0.005, 200)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetInitialTransform(transform)
    method.Execute(_image(parameters["fixedVolume"]), _image(parameters["movingVolume"]))
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = np.reshape(transform.GetMatrix(), (3, 3)), transform.GetTranslation()
    parameters["linearTransform"].SetMatrixTransformFromParent(slicer.util.vtkMatrixFromArray(_FLIP @ matrix @ _FLIP))


def run(module, node=None, parameters=None, wait_for_completion=False, update_display=True):
    assert module is slicer.modules.brainsfit
    for version in api.versions():
        for name, value in parameters.items():
            described = version["cli_modules"]["BRAINSFit"][name]
            assert "choices" not in described or value in described["choices"]
            assert isinstance(value, slicer.vtkMRMLNode) == (described["type"] in ("image", "transform"))
    assert parameters["useRigid"] is True and parameters["initializeTransformMode"] == "Off"
    node = slicer.mrmlScene.AddNode(slicer.vtkMRMLCommandLineModuleNode())
    node.SetStatus(node.Running)

    def finish():
        _register(parameters)
        node.SetStatus(node.Completed)

    QtCore.QTimer.singleShot(0, finish)
    return node
