"""Synthetic DICOM, written by pydicom and by encoders that the product does not use."""

import io
import struct

import numpy as np
import pydicom
from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate
from pydicom.valuerep import format_number_as_ds

AXIAL = [1, 0, 0, 0, 1, 0]


def dataset(**values):
    made = Dataset()
    made.update(values)
    return made


def decimals(values):
    return [format_number_as_ds(float(value)) for value in values]


def slices(stored, heights=None, *, positions=None, slopes=None, **tags):
    """A dataset for each slice of ``stored``, with instance numbers in no order."""
    heights = 10 + 2.5 * np.arange(len(stored)) if heights is None else heights
    positions = [(1, 2, height) for height in heights] if positions is None else positions
    usual = {
        "SOPClassUID": uid.CTImageStorage,
        "Modality": "CT",
        "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
        "PatientID": "007",
        "PatientName": "Hidden^Name",
        "PatientBirthDate": "19410203",
        "StudyInstanceUID": "1.2.3",
        "SeriesInstanceUID": uid.generate_uid(),
        "FrameOfReferenceUID": "1.2.4",
        "ImageOrientationPatient": AXIAL,
        "PixelSpacing": [0.7, 0.8],
        "RescaleIntercept": -1024,
    }
    made = []
    for index, number in enumerate(np.random.default_rng(1).permutation(len(positions))):
        own = {"ImagePositionPatient": decimals(positions[index]), "RescaleSlope": slopes[index] if slopes else 1}
        made.append(dataset(**usual | own | {"InstanceNumber": int(number)} | tags))
        made[-1].set_pixel_data(stored[index], "MONOCHROME2", 16)
    return made


def write(datasets, *folders, prefix=""):
    """Under their instance numbers, without a suffix, and dealt out over the folders."""
    files = []
    for index, each in enumerate(datasets):
        folder = folders[index % len(folders)]
        folder.mkdir(parents=True, exist_ok=True)
        files.append(folder / f"{prefix}{each.get('InstanceNumber', index)}")
        pydicom.dcmwrite(files[-1], each, enforce_file_format=True)
    return files


def enhanced(parts):
    """The slices as the frames of one Enhanced CT file, in the order of their instance numbers."""
    parts = sorted(parts, key=lambda part: part.InstanceNumber)
    first = parts[0]
    kept = "Modality ImageType PatientID StudyInstanceUID SeriesInstanceUID FrameOfReferenceUID"
    whole = dataset(SOPClassUID=uid.EnhancedCTImageStorage, **{key: first.get(key) for key in kept.split()})
    whole.set_pixel_data(np.stack([part.pixel_array for part in parts]), "MONOCHROME2", 16)
    whole.SharedFunctionalGroupsSequence = [
        dataset(
            PlaneOrientationSequence=[dataset(ImageOrientationPatient=first.ImageOrientationPatient)],
            PixelMeasuresSequence=[dataset(PixelSpacing=first.PixelSpacing, SliceThickness=3)],
            CTReconstructionSequence=[dataset(ConvolutionKernel="FC07")],
        )
    ]
    whole.PerFrameFunctionalGroupsSequence = [
        dataset(
            PlanePositionSequence=[dataset(ImagePositionPatient=part.ImagePositionPatient)],
            PixelValueTransformationSequence=[
                dataset(RescaleSlope=part.RescaleSlope, RescaleIntercept=part.RescaleIntercept, RescaleType="HU")
            ],
        )
        for part in parts
    ]
    return whole


def encoded(image, syntax):
    """The dataset, changed to this transfer syntax."""
    pixels = image.pixel_array
    frames = pixels.reshape(-1, image.Rows, image.Columns)
    if syntax in (uid.JPEGLSLossless, uid.RLELossless):
        image.compress(syntax, generate_instance_uid=False)
    elif syntax in (uid.JPEGLosslessSV1, uid.JPEG2000Lossless):
        image.PixelData = encapsulate(list(map(_jpeg if syntax == uid.JPEGLosslessSV1 else _jpeg_2000, frames)))
        image["PixelData"].VR, image["PixelData"].is_undefined_length = "OB", True
    elif syntax == uid.ExplicitVRBigEndian:
        image.PixelData = pixels.byteswap().tobytes()
    image.file_meta.TransferSyntaxUID = syntax
    return image


def _jpeg_2000(frame):
    stream = io.BytesIO()
    signed = frame.dtype.kind == "i"
    Image.fromarray(frame.view(np.uint16)).save(stream, "JPEG2000", no_jp2=True, num_resolutions=2, signed=signed)
    return stream.getvalue()


def _jpeg(frame):
    """ITU-T T.81 annex H with the first predictor, and a five-bit code for each size of difference."""
    values = frame.view(np.uint16).astype(int)
    predicted = np.c_[np.r_[2**15, values[:-1, 0]], values[:, :-1]]
    bits = ""
    for difference in ((values - predicted + 2**15) % 2**16 - 2**15).ravel().tolist():
        size = abs(difference).bit_length()
        bits += f"{size:05b}" + (f"{(difference - (difference < 0)) % 2**size:0{size}b}" if 0 < size < 16 else "")
    bits += "1" * (-len(bits) % 8)
    return (
        struct.pack(">HHHBHHB3B", 0xFFD8, 0xFFC3, 11, 16, *frame.shape, 1, 1, 0x11, 0)
        + struct.pack(">HH34B", 0xFFC4, 36, 0, 0, 0, 0, 0, 17, *[0] * 11, *range(17))
        + struct.pack(">HH6B", 0xFFDA, 8, 1, 1, 0, 1, 0, 0)
        + int(bits, 2).to_bytes(len(bits) // 8).replace(b"\xff", b"\xff\0")
        + b"\xff\xd9"
    )


def rtstruct(images, polygons=(), name="GTV", **tags):
    """One structure, drawn on a series."""
    first = images[0]
    seen = [dataset(ReferencedSOPInstanceUID=image.SOPInstanceUID) for image in images]
    series = dataset(SeriesInstanceUID=first.SeriesInstanceUID, ContourImageSequence=seen)
    contours = [dataset(ContourGeometricType="CLOSED_PLANAR", ContourData=decimals(np.ravel(p))) for p in polygons]
    made = dataset(
        SOPClassUID=uid.RTStructureSetStorage,
        SOPInstanceUID=uid.generate_uid(),
        Modality="RTSTRUCT",
        PatientID=first.PatientID,
        StudyInstanceUID=uid.generate_uid(),
        SeriesInstanceUID=uid.generate_uid(),
        ReferencedFrameOfReferenceSequence=[
            dataset(RTReferencedStudySequence=[dataset(RTReferencedSeriesSequence=[series])])
        ],
        StructureSetROISequence=[
            dataset(ROINumber=1, ROIName=name, ReferencedFrameOfReferenceUID=first.FrameOfReferenceUID)
        ],
        ROIContourSequence=[dataset(ReferencedROINumber=1, ContourSequence=contours)],
    )
    made.update(tags)
    made.file_meta = pydicom.FileMetaDataset()
    made.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    return made
