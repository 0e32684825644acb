"""Choose and order the slices of a DICOM series. ITK stacks whatever it is given, so the checks are made here."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydicom
from pydicom.errors import InvalidDicomError
from pydicom.multival import MultiValue

from lungstrata.errors import InputError

_TAGS = [
    "SeriesInstanceUID", "ImageType", "Modality", "Rows", "Columns", "NumberOfFrames", "ImagePositionPatient",
    "ImageOrientationPatient", "PixelSpacing", "SliceThickness", "ConvolutionKernel", "Manufacturer",
    "ManufacturerModelName", "PatientSex", "FrameOfReferenceUID", "RescaleSlope", "RescaleIntercept",
    "ContrastBolusAgent",
]  # fmt: skip
_NOT_SCANS = {"RTDOSE", "RTIMAGE", "SEG", "OT"}


@dataclass(frozen=True)
class Series:
    """The files of one series from first to last slice, and how it was acquired.

    ``frame`` names its coordinate system, and ``whole`` says that all its rescaled values are whole numbers.
    """

    files: list[Path]
    rows: int
    columns: int
    acquisition: dict[str, str | float]
    frame: str | None
    whole: bool


def find_series(folder: Path) -> Series:
    """The one volume in a folder or below it. Contours, scouts, screenshots and other files are passed over."""
    found: dict[str, list[tuple[Path, pydicom.Dataset]]] = defaultdict(list)
    for file in sorted(path for path in folder.rglob("*") if path.is_file()):
        try:
            header = pydicom.dcmread(file, stop_before_pixels=True, specific_tags=_TAGS)
        except InvalidDicomError:
            if file.suffix.lower() == ".dcm" and not file.name.startswith("._"):
                raise InputError(f"{file}: not a readable DICOM file; export the series again") from None
            continue
        placed = "ImageOrientationPatient" in header or int(header.get("NumberOfFrames") or 1) > 1
        scout = "LOCALIZER" in (header.get("ImageType") or ())
        if placed and "Rows" in header and not scout and header.get("Modality") not in _NOT_SCANS:
            found[header.get("SeriesInstanceUID", "")].append((file, header))
    volumes = [
        slices for slices in found.values() if len(slices) > 1 or int(slices[0][1].get("NumberOfFrames") or 1) > 1
    ]
    if not volumes:
        raise InputError(f"{folder}: the folder holds no DICOM series; give a series' folder or an image file")
    if len(volumes) > 1:
        listed = ", ".join(f"{len(slices)} {slices[0][1].get('Modality')} images" for slices in volumes[:6])
        raise InputError(f"{folder}: the folder holds {len(volumes)} series ({listed}); give a folder with one")
    slices = volumes[0]
    first = slices[0][1]
    order = _slice_order(folder, [header for _, header in slices]) if len(slices) > 1 else [0]
    whole = all(
        float(header.get(f"Rescale{part}") or 0) % 1 == 0 for _, header in slices for part in ("Slope", "Intercept")
    )
    files = [slices[index][0] for index in order]
    return Series(files, first.Rows, first.Columns, _acquisition(first), first.get("FrameOfReferenceUID"), whole)


def _slice_order(folder: Path, headers: list[pydicom.Dataset]) -> list[int]:
    try:
        planes = np.array([[*h.ImageOrientationPatient, *h.PixelSpacing, h.Rows, h.Columns] for h in headers], float)
        positions = np.array([header.ImagePositionPatient for header in headers], float)
    except (AttributeError, TypeError, ValueError):
        raise InputError(f"{folder}: a slice lacks its position, orientation or pixel size; export it again") from None
    if np.ptp(planes, axis=0).max() > 1e-3:
        raise InputError(f"{folder}: the slices differ in orientation or size; give a folder with one stack")
    normal = np.cross(planes[0, :3], planes[0, 3:6])
    order = np.argsort(positions @ normal)
    steps_mm = np.diff(positions[order] @ normal)
    if steps_mm.min() < 0.01:
        raise InputError(f"{folder}: several slices share a position; remove the duplicates or the other phases")
    if np.ptp(steps_mm) > 0.1 * np.median(steps_mm) + 0.02:
        raise InputError(
            f"{folder}: the slices lie {steps_mm.min():.2f} to {steps_mm.max():.2f} mm apart, so some are missing "
            "or the spacing is uneven; export the whole series again"
        )
    span = positions[order[-1]] - positions[order[0]]
    tilt_deg = np.degrees(np.arctan2(np.linalg.norm(np.cross(span, normal)), span @ normal))
    if tilt_deg > 0.3:
        raise InputError(f"{folder}: the gantry was tilted by {tilt_deg:.1f}°; resample the series to a square grid")
    return order.tolist()


def _acquisition(header: pydicom.Dataset) -> dict[str, str | float]:
    def text(keyword: str) -> str:
        value = header.get(keyword) or ""
        return " ".join(value) if isinstance(value, MultiValue) else str(value)

    fields: dict[str, str | float] = {
        "modality": text("Modality"),
        "scanner": f"{text('Manufacturer')} {text('ManufacturerModelName')}".strip(),
        "kernel": text("ConvolutionKernel"),
        "slice_thickness_mm": float(header.get("SliceThickness") or 0),
        "sex": text("PatientSex"),
        "contrast": text("ContrastBolusAgent").strip().casefold() not in ("", "no", "none", "0"),
    }
    return {name: value for name, value in fields.items() if value}
