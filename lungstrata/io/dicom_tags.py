"""The few top-level values of a DICOM file that place and describe it, and whether its pixels are all there.

pydicom makes an object of every element, which is most of the time that a large tree takes. This steps over the
elements instead, and leaves the rare encodings to pydicom.
"""

import os
import struct
from typing import BinaryIO, NamedTuple

TAGS = {
    0x00020002: "MediaStorageSOPClassUID", 0x00020010: "TransferSyntaxUID", 0x00080005: "SpecificCharacterSet",
    0x00080008: "ImageType", 0x00080016: "SOPClassUID", 0x00080018: "SOPInstanceUID", 0x00080020: "StudyDate",
    0x00080021: "SeriesDate", 0x00080022: "AcquisitionDate", 0x00080031: "SeriesTime",
    0x00080060: "Modality", 0x00080070: "Manufacturer", 0x00081030: "StudyDescription",
    0x0008103E: "SeriesDescription", 0x00081090: "ManufacturerModelName", 0x00100010: "PatientName",
    0x00100020: "PatientID", 0x00100030: "PatientBirthDate", 0x00100040: "PatientSex",
    0x00180010: "ContrastBolusAgent", 0x00180015: "BodyPartExamined", 0x00180050: "SliceThickness",
    0x00181030: "ProtocolName", 0x00181060: "TriggerTime", 0x00181210: "ConvolutionKernel",
    0x00185100: "PatientPosition", 0x0020000D: "StudyInstanceUID", 0x0020000E: "SeriesInstanceUID",
    0x00200011: "SeriesNumber", 0x00200012: "AcquisitionNumber", 0x00200032: "ImagePositionPatient",
    0x00200037: "ImageOrientationPatient", 0x00200052: "FrameOfReferenceUID",
    0x00200100: "TemporalPositionIdentifier", 0x00280002: "SamplesPerPixel", 0x00280008: "NumberOfFrames",
    0x00280010: "Rows", 0x00280011: "Columns", 0x00280030: "PixelSpacing", 0x00280051: "CorrectedImage",
    0x00280100: "BitsAllocated", 0x00281052: "RescaleIntercept", 0x00281053: "RescaleSlope",
    0x00281054: "RescaleType", 0x00282110: "LossyImageCompression",
}  # fmt: skip

_PIXELS, _ITEM, _SEQUENCE_END, _UNDEFINED = 0x7FE00010, 0xFFFEE000, 0xFFFEE0DD, 0xFFFFFFFF
_LONG = {int.from_bytes(vr, "little") for vr in b"OB OD OF OL OV OW SQ SV UC UN UR UT UV".split()}
_UNKNOWN = int.from_bytes(b"UN", "little")
_RARE = (b"1.2.840.10008.1.2.2", b"1.2.840.10008.1.2.1.99")  # big endian, and deflated
_BLOCK = 16_384
_implicit, _length = struct.Struct("<HHI").unpack_from, struct.Struct("<I").unpack_from


class Elements(NamedTuple):
    """Raw values by keyword; where the pixels begin, and their bytes if not compressed; whether the file ends early."""

    values: dict[str, bytes]
    pixels_at: int | None = None
    pixel_bytes: int | None = None
    cut: bool = False


def read_elements(path: str) -> Elements | None:
    """None if the file is not DICOM. The preamble may be wanting, as in some planning systems' files."""
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path costs a tenth of the whole)
        data = file.read(_BLOCK)
        if len(data) < 132 and not any(data[:128]):  # empty, or cut within the preamble
            return Elements({}, cut=True)
        marked = data[128:132] == b"DICM"
        if not marked and (data[:2] not in (b"\2\0", b"\x08\0") or data[3:4] != b"\0"):  # an early tag of group 2 or 8
            return None
        found = _step_through(file, data, 132 if marked else 0)
    if found.values.get("TransferSyntaxUID", b"").rstrip(b"\0 ") in _RARE:
        return _by_pydicom(path, found.values)
    return found if marked or {"SOPClassUID", "Modality"} & found.values.keys() else None


def _step_through(file: BinaryIO, data: bytes, at: int) -> Elements:
    """``data`` is the part of the file from ``start`` on, and ``at`` counts within it."""
    values: dict[str, bytes] = {}
    size, start, last = os.fstat(file.fileno()).st_size, 0, len(data) - 12
    depth, implicit_from, in_meta = 0, _UNDEFINED, True
    while True:
        if at > last:
            start += at
            if start + 8 > size:
                return Elements(values, cut=start != size or depth > 0)
            file.seek(start)
            data, at = file.read(_BLOCK).ljust(12, b"\0"), 0
            last = len(data) - 12
        group, element, length = _implicit(data, at)
        if in_meta and group != 2:
            if values.get("TransferSyntaxUID", b"").rstrip(b"\0 ") in _RARE:
                return Elements(values)
            kind = data[at + 4 : at + 6]
            in_meta, implicit_from = False, _UNDEFINED if kind.isalpha() and kind.isupper() else 0
        vr = 0
        if depth < implicit_from and group != 0xFFFE:  # what was read as the length is the VR, and perhaps a length
            vr, length = length & 0xFFFF, length >> 16
            if vr in _LONG:
                length = _length(data, at + 8)[0]
                at += 4
        at += 8
        tag = group << 16 | element
        if depth:
            if tag == _SEQUENCE_END:
                implicit_from = _UNDEFINED if implicit_from == depth else implicit_from
                depth -= 1
        elif tag in TAGS:
            if start + at + length > size or length > _BLOCK:
                return Elements(values, cut=True)
            if at + length > len(data):
                file.seek(start + at)
                values[TAGS[tag]] = file.read(length)
            else:
                values[TAGS[tag]] = data[at : at + length]
        elif tag == _PIXELS:
            if length == _UNDEFINED:
                return Elements(values, start + at, cut=not _fragments_end(file, start + at))
            return Elements(values, start + at, length, cut=start + at + length > size)
        elif not tag:  # zeros, where a copy was broken off
            return Elements(values, cut=True)
        elif group > 0x28 and "Rows" not in values:  # no image, so nothing more is wanted
            return Elements(values)
        if length != _UNDEFINED:
            at += length
        elif tag != _ITEM:
            depth += 1
            if vr == _UNKNOWN:  # what it holds is implicit, whatever the file is
                implicit_from = depth


def _fragments_end(file: BinaryIO, at: int) -> bool:
    while True:
        file.seek(at)
        if len(head := file.read(8)) < 8:
            return False
        group, element, length = _implicit(head)
        if group << 16 | element != _ITEM:
            return group << 16 | element == _SEQUENCE_END
        at += 8 + length


def _by_pydicom(path: str, values: dict[str, bytes]) -> Elements:
    import zlib

    import pydicom

    try:
        dataset = pydicom.dcmread(path, force=True)
    except (zlib.error, EOFError, ValueError, struct.error):
        return Elements({}, cut=True)
    for tag in TAGS.keys() & dataset.keys():
        raw = dataset.get_item(tag)
        value = raw.value
        if isinstance(value, bytes) and len(value) < getattr(raw, "length", 0):
            return Elements({}, cut=True)
        if TAGS[tag] in ("SamplesPerPixel", "Rows", "Columns", "BitsAllocated"):
            value = int(dataset[tag].value or 0).to_bytes(2, "little")
        elif not isinstance(value, bytes):
            value = (value if isinstance(value, str) else "\\".join(value or ())).encode()
        values[TAGS[tag]] = value
    return Elements(values, 0, len(dataset.PixelData or b"")) if "PixelData" in dataset else Elements(values)
