"""The one volume that a path to DICOM names, and its voxels."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from lungstrata.errors import InputError
from lungstrata.io.dicom_headers import DAMAGE, Header, read_headers
from lungstrata.io.dicom_stacks import Stack, group_series, stacks_of
from lungstrata.io.paths import files_in, is_series_file
from lungstrata.io.series_file import listed_headers

_PIXEL_TAGS = [
    "SamplesPerPixel", "PhotometricInterpretation", "NumberOfFrames", "Rows", "Columns", "BitsAllocated", "BitsStored",
    "HighBit", "PixelRepresentation", "PixelData",
]  # fmt: skip


def headers_at(path: Path) -> list[Header]:
    """Of a ``.series`` file's files, of all DICOM files in a folder or below it, or of one file."""
    if is_series_file(path):
        return listed_headers(path)
    return [header for file in (files_in(path) if path.is_dir() else [str(path)]) for header in read_headers(file)]


def find_series(path: Path) -> Stack:
    """The one volume at a path. Contours, scouts, screenshots and other files are passed over."""
    headers = headers_at(path)
    for header in headers:
        if header.fault and not header.tags.get("SeriesInstanceUID"):  # it may be the first slice, or the last
            raise InputError(f"{header.file}: {header.fault}; copy or export the series again")
    volumes = [stack for series in group_series(headers) for stack in stacks_of(series) if stack.is_volume]
    if len(volumes) > 1:
        listed = ", ".join(f"{len(stack.headers)} {stack.tags['Modality']} images" for stack in volumes[:6])
        raise InputError(
            f"{path}: the folder holds {len(volumes)} series or phases ({listed}); run `lungstrata inventory` on it, "
            "and give the .series file of one"
        )
    damaged = next((header for header in (volumes[0].headers if volumes else headers) if header.fault), None)
    if damaged:
        raise InputError(f"{damaged.file}: {damaged.fault}; copy or export the series again")
    if not volumes and path.is_dir():
        raise InputError(f"{path}: the folder holds no DICOM series; give a series' folder or an image file")
    if not volumes:
        raise InputError(f"{path}: it holds no 3D volume; give the folder of the series, or its .series file")
    if volumes[0].fault:
        raise InputError(f"{path}: {volumes[0].fault}")
    return volumes[0]


def read_voxels(stack: Stack) -> sitk.Image:
    """Each slice's rescaled values, on the grid that the checked headers give.

    Raises:
        RuntimeError: If pixels cannot be decoded.
    """
    # Left to itself, ITK takes the first slice's type, which may not hold another slice's rescaled values.
    whole = all(value % 1 == 0 for header in stack.headers for value in header.rescale)
    if all(header.frame is None for header in stack.headers):
        reader = sitk.ImageSeriesReader()
        reader.SetImageIO("GDCMImageIO")
        reader.SetFileNames(stack.files)
        reader.SetOutputPixelType(sitk.sitkInt32 if whole else sitk.sitkFloat64)
        reader.SetSpacingWarningRelThreshold(1)
        image = reader.Execute()
    else:
        image = sitk.GetImageFromArray(_from_frames(stack, np.int32 if whole else np.float64))
    first = stack.headers[0]
    across = np.divide(first.plane[:3], np.linalg.norm(first.plane[:3]))
    image.SetOrigin(first.position_mm)
    image.SetSpacing((first.plane[7], first.plane[6], stack.step_mm))
    image.SetDirection(np.column_stack([across, np.cross(stack.normal, across), stack.normal]).ravel().tolist())
    return image


def _from_frames(stack: Stack, dtype: type) -> np.ndarray:
    """ITK would take a file's frames in their stored order, and rescale them all as the first."""
    rows, columns = map(int, stack.headers[0].plane[8:])
    voxels: np.ndarray = np.empty((len(stack.headers), rows, columns), dtype)
    for file in stack.files:
        stored = _stored_values(file).reshape(-1, rows, columns)
        for place, header in enumerate(stack.headers):
            if header.file == file:
                voxels[place] = stored[header.frame or 0] * np.float64(header.rescale[0]) + header.rescale[1]
    return voxels


def _stored_values(file: str) -> np.ndarray:
    """pydicom has no JPEG decoders of its own, so ITK is given a copy that holds the pixels and nothing else."""
    import pydicom

    try:
        with warnings.catch_warnings(action="ignore"), tempfile.TemporaryDirectory() as folder:
            bare = pydicom.dcmread(file, specific_tags=_PIXEL_TAGS, force=True)
            if not bare.file_meta.TransferSyntaxUID.is_compressed:
                return bare.pixel_array
            bare.SOPClassUID = pydicom.uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage
            bare.SOPInstanceUID = pydicom.uid.generate_uid()
            bare.save_as(Path(folder, "bare.dcm"), enforce_file_format=True)
            return sitk.GetArrayFromImage(sitk.ReadImage(Path(folder, "bare.dcm"), imageIO="GDCMImageIO"))
    except OSError:
        raise
    except DAMAGE as error:
        raise RuntimeError(str(error) or "its pixels are damaged") from None
