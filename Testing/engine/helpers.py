import subprocess
import sys

import numpy as np
import SimpleITK as sitk


def dice(a, b):
    return 2 * np.count_nonzero(a & b) / (np.count_nonzero(a) + np.count_nonzero(b))


def array(image_or_path):
    image = image_or_path if isinstance(image_or_path, sitk.Image) else sitk.ReadImage(image_or_path)
    return sitk.GetArrayFromImage(image)


def save(volume, path):
    sitk.WriteImage(volume.to_image(), path)
    return path


def command(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "lungstrata", *map(str, arguments)], capture_output=True, text=True, check=False
    )


def turned(image, degrees, axis, shift_mm=(0, 0, 0)):
    """The patient moved within the scanner's grid, and ITK's transform from the old position to the new."""
    centre = image.TransformContinuousIndexToPhysicalPoint([size / 2 for size in image.GetSize()])
    move = sitk.VersorRigid3DTransform(axis, np.radians(degrees), shift_mm, centre)
    padded = sitk.ConstantPad(image, (0, 0, 8), (0, 0, 8), -1024)
    return sitk.Resample(image, padded, move.GetInverse(), sitk.sitkLinear, -1024), move
