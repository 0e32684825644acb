import copy
import warnings
from pathlib import Path

import numpy as np
import pydicom
import pytest
from pydicom import uid

from dicom_writer import dataset, encoded, enhanced, slices, write
from helpers import array
from lungstrata.errors import InputError
from lungstrata.io.dicom_tags import TAGS, read_elements
from lungstrata.io.images import read_scan
from lungstrata.volume import Volume

STORED = np.random.default_rng(0).integers(0, 4000, (6, 17, 12), np.uint16)
SLOPES = [1, 1.5, 20, 0.25, 1, 3]
HU = STORED * np.array(SLOPES)[:, None, None] - 1024
COMPRESSED = [uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.RLELossless]
PLAIN = [
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
    uid.DeflatedExplicitVRLittleEndian,
]


def assert_known(path, values=HU):
    image = read_scan(path).image
    np.testing.assert_array_equal(array(image), values)
    assert image.GetSpacing() + image.GetOrigin() == pytest.approx((0.8, 0.7, 2.5, 1, 2, 10))


@pytest.mark.parametrize("syntax", PLAIN + COMPRESSED, ids=lambda syntax: syntax.keyword)
@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("multi_frame", [False, True])
def test_every_encoding_gives_the_known_volume(syntax, signed, multi_frame, tmp_path):
    parts = slices(STORED.astype(np.int16) - 2000 if signed else STORED, slopes=SLOPES)
    files = write([encoded(image, syntax) for image in ([enhanced(parts)] if multi_frame else parts)], tmp_path)
    for path in [tmp_path, *files[:multi_frame]]:
        assert_known(path, HU - signed * 2000 * np.array(SLOPES)[:, None, None])


def test_whole_slopes_that_overflow_the_stored_type(tmp_path):
    write(slices(STORED, slopes=[1, 1, 40, 1, 2, 1]), tmp_path)
    assert_known(tmp_path, STORED * np.array([1, 1, 40, 1, 2, 1])[:, None, None] - 1024)


def test_an_enhanced_file_says_how_it_was_acquired_and_may_come_in_parts(tmp_path):
    parts = slices(STORED, slopes=SLOPES)
    write([enhanced(parts[:2]), enhanced(parts[2:])], tmp_path)
    assert_known(tmp_path)
    scan = read_scan(tmp_path)
    assert (scan.acquisition, scan.frame) == ({"modality": "CT", "kernel": "FC07", "slice_thickness_mm": 3}, "1.2.4")


def test_files_without_a_preamble(tmp_path):
    for image in slices(STORED, slopes=SLOPES):
        del image.file_meta
        image.save_as(tmp_path / f"{image.InstanceNumber}.img", implicit_vr=True)
    assert_known(tmp_path)


@pytest.mark.parametrize(("position", "across", "down"), [("FFS", -1, 1), ("HFP", -1, -1), ("FFP", 1, -1)])
def test_feet_first_and_prone_scans_come_out_in_the_patients_axes(position, across, down, tmp_path):
    corner = (1 + (across < 0) * 0.8 * 11, 2 + (down < 0) * 0.7 * 16)
    parts = slices(
        STORED[::-1, ::down, ::across].copy(),
        positions=[(*corner, 22.5 - 2.5 * k) for k in range(6)],
        ImageOrientationPatient=[across, 0, 0, 0, down, 0],
        PatientPosition=position,
    )
    write(parts, tmp_path)
    volume = Volume.from_image(read_scan(tmp_path).image)
    np.testing.assert_array_equal(volume.array, STORED - 1024.0)
    assert volume.to_world([(0, 0, 0), (5, 16, 11)]) == pytest.approx(np.array([(1, 2, 10), (9.8, 13.2, 22.5)]))


def test_copies_are_dropped_even_renamed_compressed_or_cut(tmp_path):
    parts = slices(STORED, slopes=SLOPES)
    write(parts, tmp_path)
    write(parts[:3], tmp_path / "again")
    renamed = copy.deepcopy(parts[3])
    renamed.SOPInstanceUID = uid.generate_uid()
    *_, cut = write([renamed, encoded(parts[4], uid.RLELossless), parts[5]], tmp_path / "and again")
    cut.write_bytes(cut.read_bytes()[:-10])
    assert_known(tmp_path)


@pytest.mark.parametrize(
    ("offset_mm", "tags", "message"),
    [
        (0, {}, "share a position"),
        (0, {"AcquisitionNumber": 2}, "2 series or phases"),
        (0, {"TriggerTime": 400}, "2 series or phases"),
        (1.25, {"AcquisitionNumber": 2}, "2 series or phases"),  # together, the two would look even
        (15, {"PixelSpacing": [0.9, 0.9]}, "differ in size"),
        (15, {"ImageOrientationPatient": [1, 0, 0, 0, 0.996195, 0.087156]}, "differ in orientation"),
        (15, {"ImagePositionPatient": None}, "lacks its position"),
        (12.5, {"AcquisitionNumber": 2}, "share a position"),  # slabs that overlap by a slice
    ],
)
def test_two_acquisitions_in_one_series_are_never_mixed(offset_mm, tags, message, tmp_path):
    write(slices(STORED, SeriesInstanceUID="1.2"), tmp_path)
    write(slices(STORED + 1, 10 + offset_mm + 2.5 * np.arange(6), SeriesInstanceUID="1.2", **tags), tmp_path / "b")
    with pytest.raises(InputError, match=message):
        read_scan(tmp_path)


def test_slabs_that_continue_each_other_are_one_scan(tmp_path):
    parts = slices(STORED, slopes=SLOPES)
    for index, part in enumerate(parts):
        part.AcquisitionNumber = index // 3
    write(parts, tmp_path)
    assert_known(tmp_path)


@pytest.mark.parametrize("multi_frame", [False, True])
@pytest.mark.parametrize(
    ("positions", "message"),
    [
        ([(0, 0, z) for z in np.delete(np.arange(41) * 0.3, 20)], "some are missing"),
        ([(0, 0, z) for z in np.cumsum([1] * 20 + [1.05] * 20)], "spacing is uneven"),
        ([(0, z / 50, z) for z in range(0, 80, 2)], "tilted by 1.1°"),
        ([(3 * (z == 20), 0, z) for z in range(40)], "shifted"),
        ([(0, 0, z // 2) for z in range(40)], "share a position"),
    ],
)
def test_what_is_not_even_is_not_stacked(positions, message, multi_frame, tmp_path):
    parts = slices(np.arange(160, dtype=np.uint16).reshape(40, 2, 2), positions=positions)
    write([enhanced(parts)] if multi_frame else parts, tmp_path)
    with pytest.raises(InputError, match=message):
        read_scan(tmp_path)


def test_positions_rounded_to_a_tenth_of_a_millimetre_are_even(tmp_path):
    write(slices(STORED, np.round(0.625 * np.arange(6), 1)), tmp_path)
    assert read_scan(tmp_path).image.GetSpacing()[2] == pytest.approx(0.62)


@pytest.mark.parametrize("syntax", [*PLAIN, uid.JPEGLosslessSV1, uid.JPEG2000Lossless], ids=lambda s: s.keyword)
@pytest.mark.parametrize("multi_frame", [False, True])
def test_a_last_slice_cut_at_any_length_is_refused(syntax, multi_frame, tmp_path):
    parts = slices(STORED[:4])
    parts = [enhanced(parts[:2]), enhanced(parts[2:])] if multi_frame else parts
    last = write([encoded(part, syntax) for part in parts], tmp_path)[-1]
    whole = last.read_bytes()
    for length in [*range(132, len(whole) - 2, 53), len(whole) - 8]:
        last.write_bytes(whole[:length])
        with pytest.raises(InputError, match=rf"{last.name}: .*export the series again"):
            read_scan(tmp_path)


@pytest.mark.parametrize("length", [0, 100])
def test_an_empty_file_among_the_slices_is_refused(length, tmp_path):
    write(slices(STORED), tmp_path)[-1].write_bytes(bytes(length))
    with pytest.raises(InputError, match="the file is empty"):
        read_scan(tmp_path)


def assert_as_pydicom_reads(file):
    ours, theirs = read_elements(str(file)), pydicom.dcmread(file, force=True)
    expected = {TAGS[tag]: theirs.get_item(tag).value or b"" for tag in TAGS if tag in theirs and tag != 0x00080005}
    assert {key: ours.values[key] for key in expected} == expected
    assert not ours.cut
    if "PixelData" in theirs:
        assert Path(file).read_bytes()[ours.pixels_at :][: ours.pixel_bytes] == theirs.PixelData


@pytest.mark.parametrize("syntax", PLAIN[:2])
def test_values_within_sequences_are_not_taken_for_the_files_own(syntax, tmp_path):
    (image,) = slices(STORED[:1])
    inner = dataset(SeriesInstanceUID="9.9", Rows=3, SourceImageSequence=[dataset(PatientID="other")] * 2000)
    image.RequestAttributesSequence = image.ReferencedSeriesSequence = [inner, dataset()]
    for element in image["ReferencedSeriesSequence"], inner["SourceImageSequence"]:
        element.is_undefined_length = True
    inner.is_undefined_length_sequence_item = True
    image.private_block(0x19, "maker", create=True).add_new(1, "OB", b"\xfe\xff\xdd\xe0" * 9000)
    assert_as_pydicom_reads(*write([encoded(image, syntax)], tmp_path))


def test_a_private_sequence_of_unknown_type_is_stepped_over(tmp_path):
    """An archive that rewrites a file as explicit leaves what such a sequence holds implicit."""
    files = write([encoded(part, uid.ExplicitVRLittleEndian) for part in slices(STORED, slopes=SLOPES)], tmp_path)
    private = bytes.fromhex(
        "09000110 554e0000 ffffffff  feff00e0 ffffffff  10002000 02000000 4e4f  feff0de0 00000000  feffdde0 00000000"
    )
    for file in files:
        file.write_bytes(file.read_bytes().replace(b"\x10\0\x10\0PN", private + b"\x10\0\x10\0PN", 1))
    assert pydicom.dcmread(files[0])[0x00091001][0].PatientID == "NO"
    assert_as_pydicom_reads(files[0])
    assert_known(tmp_path)


def test_real_headers_are_read_as_pydicom_reads_them(data):
    files = {file.parent: file for file in sorted(data.rglob("*.dcm"))}.values()
    assert len(files) > 40
    with warnings.catch_warnings(action="ignore"):
        for file in files:
            assert_as_pydicom_reads(file)
