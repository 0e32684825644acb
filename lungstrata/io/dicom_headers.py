"""What a DICOM file says of itself: a header for each slice in it, or one for a file that has none."""

import functools
import hashlib
import math
import re
import struct
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from lungstrata.io.dicom_tags import TAGS, Elements, read_elements
from lungstrata.io.paths import digest

CONTOURS = ("RTSTRUCT", "SEG")
PHASE_MARKS = ("AcquisitionNumber", "TemporalPositionIdentifier", "TriggerTime", "ImageType", "ConvolutionKernel")
"""What may tell apart the phases or reconstructions that share a series."""

DAMAGE = (AttributeError, LookupError, TypeError, ValueError, EOFError, OSError, RuntimeError, struct.error)
"""What pydicom may raise on a damaged file."""

_OWN = ("SOPInstanceUID", "ImagePositionPatient", "RescaleSlope", "RescaleIntercept", *PHASE_MARKS[:3])
_SHARED = tuple(keyword for keyword in TAGS.values() if keyword not in _OWN)
_COUNTS = ("SamplesPerPixel", "Rows", "Columns", "BitsAllocated")
_DIRECTORY = "1.2.840.10008.1.3.10"
_IMAGES = {f"1.2.840.10008.5.1.4.1.1.{kind}" for kind in ("2", "2.1", "2.2", "4", "128", "128.1", "130")}
_SLICE_NAME = re.compile(r"(\d|\.dcm|\.ima)$", re.IGNORECASE)
_CUT = "the file ends early, or lacks its pixels"


class Header(NamedTuple):
    """One slice, or one file of another kind.

    Attributes:
        file: Its path.
        tags: Text by DICOM keyword, of what a series' slices usually share. Some of it names the patient. Contours
            add ``segments``, and the ``series`` and ``instances`` that they were drawn on.
        fault: Why the file cannot be used.
        instance: Its SOPInstanceUID; for contours, which editors save anew under the old UID, a digest of the file.
        position_mm: LPS centre of its first pixel; None unless it is placed in the patient.
        plane: The six direction cosines, the steps between rows and between columns in mm, the rows and the columns.
        rescale: Slope and intercept.
        marks: The values of ``PHASE_MARKS``.
        frame: Its index in a multi-frame file.
        pixels_at: Where in the file the pixels begin.
    """

    file: str
    tags: Mapping[str, str]
    fault: str | None = None
    instance: str = ""
    position_mm: tuple[float, ...] | None = None
    plane: tuple[float, ...] = ()
    rescale: tuple[float, float] = (1, 0)
    marks: tuple[str, ...] = ()
    frame: int | None = None
    pixels_at: int = 0


def series_key(tags: Mapping[str, str]) -> str:
    """A name for a series that tells nothing of it; a UID may hold a date or a scanner's serial number."""
    uids = tags.get("StudyInstanceUID"), tags.get("SeriesInstanceUID")
    return hashlib.sha256(repr(uids).encode()).hexdigest()[:16]


def read_headers(file: str) -> list[Header]:
    """Nothing for a file that is not DICOM, or is a DICOMDIR. A file that cannot be read has a ``fault``."""
    try:
        elements = read_elements(file)
    except OSError as error:
        return [Header(file, {}, error.strerror or "it cannot be read")]
    if elements is None:
        return [Header(file, {}, "not a readable DICOM file")] if file.lower().endswith(".dcm") else []
    if not elements.values and Path(file).stat().st_size < 132:
        return [Header(file, {}, "the file is empty")] if _SLICE_NAME.search(file) else []
    tags = _shared(tuple(map(elements.values.get, _SHARED)))
    if tags["MediaStorageSOPClassUID"] == _DIRECTORY:
        return []
    try:
        header = _header(file, tags, elements)
        if header.fault:
            return [header]
        if tags["Modality"] in CONTOURS:
            return _with_pydicom(_contours, header)
        if header.position_mm is None and tags["NumberOfFrames"] and elements.pixels_at is not None:
            return _with_pydicom(_frames, header)
    except DAMAGE:  # without pydicom's words, which may quote the header
        return [Header(file, tags, "its header is damaged")]
    return [header]


@functools.lru_cache(maxsize=256)
def _shared(values: tuple[bytes | None, ...]) -> dict[str, str]:
    """Decoded once for all the files that agree in them."""
    tags: dict[str, str] = {}
    for keyword, value in zip(_SHARED, (value or b"" for value in values), strict=True):
        if keyword in _COUNTS:
            tags[keyword] = str(int.from_bytes(value[:2], "little"))
        elif value.isascii() and b"\x1b" not in value:
            tags[keyword] = _text(value)
        else:
            from pydicom.charset import convert_encodings, decode_bytes

            with warnings.catch_warnings(action="ignore"):
                encodings = convert_encodings(tags.get("SpecificCharacterSet", "").split("\\"))
                tags[keyword] = decode_bytes(value, encodings, set(b"\\^=")).strip("\0 ")
    return tags


def _text(value: bytes) -> str:
    return value.decode("latin-1").strip("\0 ")


def _numbers(text: str, count: int) -> tuple[float, ...]:
    numbers = tuple(map(float, text.split("\\")))
    if len(numbers) != count or not math.isfinite(sum(numbers)):
        raise ValueError(text)
    return numbers


@functools.lru_cache(maxsize=256)
def _plane(orientation: str, spacing: str, rows: str, columns: str) -> tuple[float, ...]:
    return (*_numbers(orientation, 6), *_numbers(spacing, 2), int(rows), int(columns))


def _header(file: str, tags: Mapping[str, str], elements: Elements) -> Header:
    instance, position, slope, intercept, *marks = [_text(elements.values.get(keyword, b"")) for keyword in _OWN]
    is_image = (tags["SOPClassUID"] or tags["MediaStorageSOPClassUID"]) in _IMAGES
    if elements.cut or not (tags["SOPClassUID"] or tags["Modality"]) or (is_image and elements.pixels_at is None):
        return Header(file, tags, _CUT, instance)
    if elements.pixels_at is None or tags["SamplesPerPixel"] not in ("0", "1"):
        return Header(file, tags, None, instance)
    frames = int(tags["NumberOfFrames"] or 1)
    bits = int(tags["Rows"]) * int(tags["Columns"]) * int(tags["BitsAllocated"]) * frames
    if elements.pixel_bytes is not None and elements.pixel_bytes * 8 < bits:
        return Header(file, tags, _CUT, instance)
    placed = frames == 1 and position and tags["ImageOrientationPatient"] and tags["PixelSpacing"]
    return Header(
        file,
        tags,
        None,
        instance,
        _numbers(position, 3) if placed else None,
        _plane(tags["ImageOrientationPatient"], tags["PixelSpacing"], tags["Rows"], tags["Columns"]) if placed else (),
        (float(slope or 1), float(intercept or 0)),
        (*marks, tags["ImageType"], tags["ConvolutionKernel"]),
        None,
        elements.pixels_at,
    )


def _with_pydicom(work: Callable[[Header, Any], list[Header]], header: Header) -> list[Header]:
    """For what lies in sequences. An RTSTRUCT's points and a SEG's frames are left unread."""
    from pydicom.filereader import read_partial

    last = {"RTSTRUCT": 0x30060020, "SEG": 0x00620002}.get(header.tags["Modality"], 0x52009230)
    with warnings.catch_warnings(action="ignore"), Path(header.file).open("rb") as file:
        return work(header, read_partial(file, lambda tag, *_: tag > last, force=True))


def _contours(header: Header, dataset: Any) -> list[Header]:
    if header.tags["Modality"] == "SEG":
        names = [segment.get("SegmentLabel", "") for segment in dataset.SegmentSequence]
        frame, series = header.tags["FrameOfReferenceUID"], dataset.get("ReferencedSeriesSequence") or []
    else:
        names = [roi.get("ROIName", "") for roi in dataset.StructureSetROISequence]
        frame = next((roi.get("ReferencedFrameOfReferenceUID") for roi in dataset.StructureSetROISequence), "")
        series = [
            each
            for space in dataset.get("ReferencedFrameOfReferenceSequence") or []
            for study in space.get("RTReferencedStudySequence") or []
            for each in study.get("RTReferencedSeriesSequence") or []
        ]
    images = [
        image
        for each in series
        for image in each.get("ContourImageSequence") or each.get("ReferencedInstanceSequence") or []
    ]
    own = {
        "FrameOfReferenceUID": str(frame or ""),
        "SeriesDate": str(dataset.get("StructureSetDate") or header.tags["SeriesDate"]),
        "SeriesTime": str(dataset.get("StructureSetTime") or header.tags["SeriesTime"]),
        "segments": "; ".join(map(str, names)),
        "series": "\\".join(str(each.get("SeriesInstanceUID", "")) for each in series),
        "instances": "\\".join(str(image.get("ReferencedSOPInstanceUID", "")) for image in images),
    }
    return [Header(header.file, {**header.tags, **own}, None, digest(Path(header.file)))]


def _frames(header: Header, dataset: Any) -> list[Header]:
    """An enhanced file states each value either for every frame, or once for all."""
    groups, shared = dataset.get("PerFrameFunctionalGroupsSequence"), dataset.get("SharedFunctionalGroupsSequence")
    if not groups:
        return [header]
    if len(groups) != int(header.tags["NumberOfFrames"]):
        raise ValueError("frames")

    def text(group: Any, sequence: str, keyword: str) -> str:
        items = group.get(sequence) or (shared[0].get(sequence) if shared else None)
        value = items[0].get(keyword) if items else None
        if value is None:
            return header.tags.get(keyword, "")
        return str(value) if isinstance(value, str | float | int) else "\\".join(map(str, value))

    agents = dataset.get("ContrastBolusAgentSequence")
    tags = {
        **header.tags,
        "SliceThickness": text(groups[0], "PixelMeasuresSequence", "SliceThickness"),
        "ConvolutionKernel": text(groups[0], "CTReconstructionSequence", "ConvolutionKernel"),
        "RescaleType": text(groups[0], "PixelValueTransformationSequence", "RescaleType"),
        "ContrastBolusAgent": "yes" if agents else header.tags["ContrastBolusAgent"],
    }
    slices = []
    for index, group in enumerate(groups):
        position = text(group, "PlanePositionSequence", "ImagePositionPatient")
        orientation = text(group, "PlaneOrientationSequence", "ImageOrientationPatient")
        spacing = text(group, "PixelMeasuresSequence", "PixelSpacing")
        if not (position and orientation and spacing):
            return [header]
        slope, intercept = (
            text(group, "PixelValueTransformationSequence", f"Rescale{part}") for part in ("Slope", "Intercept")
        )
        slices.append(
            header._replace(
                tags=tags,
                position_mm=_numbers(position, 3),
                plane=_plane(orientation, spacing, tags["Rows"], tags["Columns"]),
                rescale=(float(slope), float(intercept or 0)) if slope else header.rescale,
                frame=index,
            )
        )
    return slices
