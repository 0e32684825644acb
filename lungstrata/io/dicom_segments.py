"""The segments of an RTSTRUCT or a DICOM SEG."""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.dataelem import RawDataElement
from pydicom.errors import InvalidDicomError

from lungstrata.errors import InputError
from lungstrata.io.dicom import headers_at
from lungstrata.io.dicom_headers import CONTOURS, DAMAGE
from lungstrata.io.images import Scan
from lungstrata.io.planes import fill_contours, stack_planes
from lungstrata.volume import affine_of

_Named = list[tuple[str, Callable[[], sitk.Image]]]


def read_dicom_segments(path: Path, scan: Scan) -> _Named:
    headers = headers_at(path)
    contours = {header.instance or header.file: header for header in headers if header.tags.get("Modality") in CONTOURS}
    for header in contours.values() or headers:
        if header.fault:
            raise InputError(f"{header.file}: the file is damaged or incomplete ({header.fault}); export it again")
    files = [Path(header.file) for header in contours.values()]
    if len(files) != 1:
        found = f"it holds {len(files)} RTSTRUCT or SEG files" if files else "not a mask"
        raise InputError(f"{path}: {found}; give one RTSTRUCT, DICOM SEG, NIfTI, NRRD or MetaImage file")
    named = _guarded(files[0], _segments, files[0], scan)
    return [(str(name).strip(), partial(_guarded, files[0], make)) for name, make in named]


def _guarded(path: Path, work: Callable[..., Any], *arguments: Any) -> Any:
    """pydicom parses an element when it is first used, so any use may find the file damaged."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="pydicom")  # of overlong names and numbers, which do no harm
            return work(*arguments)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (InvalidDicomError, *DAMAGE) as error:
        raise InputError(f"{path}: the file is damaged or incomplete ({error}); export it again") from None


def _segments(file: Path, scan: Scan) -> _Named:
    dataset = pydicom.dcmread(file, force=True)
    if dataset.Modality == "SEG":
        frame = dataset.get("FrameOfReferenceUID")
        segments = [segment for segment in dataset.SegmentSequence if segment.SegmentNumber > 0]
        return [(s.SegmentLabel, partial(_from_frames, dataset, s.SegmentNumber, frame, scan)) for s in segments]
    unread = dataset.get_item("ROIContourSequence")
    if isinstance(unread, RawDataElement) and len(unread.value or b"") < unread.length:
        raise EOFError("its contours end early")
    drawn = {roi.ReferencedROINumber: roi.get("ContourSequence") or [] for roi in dataset.ROIContourSequence}
    return [
        (roi.get("ROIName") or roi.ROINumber, partial(_from_contours, roi, drawn.get(roi.ROINumber, []), scan))
        for roi in dataset.StructureSetROISequence
    ]


def _require_frame(frame: str | None, scan: Scan) -> None:
    if frame and scan.frame and frame != scan.frame:
        raise InputError(
            "it was drawn on another scan, as its FrameOfReferenceUID (0020,0052) is not the image's; give this "
            "scan's own contours. If the two are known to be aligned, give the image as `lungstrata convert` writes it"
        )


def _from_contours(roi: pydicom.Dataset, contours: list[pydicom.Dataset], scan: Scan) -> sitk.Image:
    _require_frame(roi.get("ReferencedFrameOfReferenceUID"), scan)
    polygons = []
    for contour in contours:
        text = contour.get_item("ContourData").value  # raw, since pydicom would make an object of every number
        if text and contour.ContourGeometricType in ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR"):
            numbers = np.array(text.rstrip(b" \0").split(b"\\"), float)
            polygons.append(numbers.reshape(-1, 3))
    return fill_contours(polygons, affine_of(scan.image))


def _from_frames(dataset: pydicom.Dataset, number: int, frame: str | None, scan: Scan) -> sitk.Image:
    _require_frame(frame, scan)
    groups = dataset.PerFrameFunctionalGroupsSequence

    def field(index: int, sequence: str) -> pydicom.Dataset:
        return (groups[index].get(sequence) or dataset.SharedFunctionalGroupsSequence[0][sequence].value)[0]

    label_map = dataset.SegmentationType == "LABELMAP"
    indices = [
        index
        for index in range(len(groups))
        if label_map or field(index, "SegmentIdentificationSequence").ReferencedSegmentNumber == number
    ]
    if not indices:
        return sitk.Image(1, 1, 1, sitk.sitkUInt8)
    half = dataset.get("MaximumFractionalValue", 1) / 2
    if dataset.Rows * dataset.Columns % 8:  # pydicom cannot pick out frames of bits that start within a byte
        frames = iter(dataset.pixel_array.reshape(-1, dataset.Rows, dataset.Columns)[indices])
    else:
        frames = pydicom.pixels.iter_pixels(dataset, indices=indices)
    planes = [pixels == number if label_map else pixels >= half for pixels in frames]
    across, down = np.reshape(field(indices[0], "PlaneOrientationSequence").ImageOrientationPatient, (2, 3)).astype(
        float
    )
    measures = field(indices[0], "PixelMeasuresSequence")
    down_mm, across_mm = map(float, measures.PixelSpacing)
    corners = np.array([field(index, "PlanePositionSequence").ImagePositionPatient for index in indices], float)
    stated_mm = abs(float(measures.get("SpacingBetweenSlices") or 0))
    return stack_planes(planes, corners, down * down_mm, across * across_mm, affine_of(scan.image), stated_mm)
