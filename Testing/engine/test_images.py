import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom.uid import CTImageStorage, generate_uid

from helpers import array
from lungstrata.errors import InputError
from lungstrata.io.images import image_files, read_scan

STORED = np.random.default_rng(0).integers(0, 2000, (6, 5, 4), np.uint16)


def write_series(folder, positions=None, prefix="", **tags):
    """Slices under shuffled names without a suffix, each with a slope of its own."""
    series = generate_uid()
    for index, position in enumerate(positions or [(1, 2, 10 + 2.5 * k) for k in range(6)]):
        header = pydicom.Dataset()
        header.set_pixel_data(STORED[index], "MONOCHROME2", 16)
        header.update(
            {
                "SOPClassUID": CTImageStorage,
                "Modality": "CT",
                "SeriesInstanceUID": series,
                "PatientName": "Hidden^Name",
                "ImagePositionPatient": list(position),
                "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
                "PixelSpacing": [0.7, 0.8],
                "SliceThickness": 3,
                "ConvolutionKernel": ["I30f", "2"],
                "RescaleSlope": 1 + index / 2,
                "RescaleIntercept": -1024,
            }
            | tags
        )
        header.save_as(folder / f"{prefix}{index * 5 % 7}", enforce_file_format=True)


def test_a_series_is_ordered_by_position_and_rescaled_slice_by_slice(tmp_path):
    write_series(tmp_path)
    write_series(tmp_path, [(0, 0, 0), (0, 0, 1)], prefix="scout", ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    (tmp_path / "notes.txt").write_text("exported on Monday")
    scan = read_scan(tmp_path)
    np.testing.assert_array_equal(array(scan.image), STORED * (1 + np.arange(6) / 2)[:, None, None] - 1024)
    assert scan.image.GetSpacing() + scan.image.GetOrigin() == pytest.approx((0.8, 0.7, 2.5, 1, 2, 10))
    assert scan.acquisition == {"modality": "CT", "kernel": "I30f 2", "slice_thickness_mm": 3}


@pytest.mark.parametrize(
    ("positions", "message"),
    [
        ([(0, 0, z) for z in (0, 2, 4, 8, 10)], "some are missing"),
        ([(0, 0, z) for z in (0, 2, 2, 4)], "share a position"),
        ([(0, z / 5, z) for z in (0, 2, 4, 6)], "tilted by 11.3°"),
    ],
)
def test_slices_that_do_not_form_an_even_stack_are_refused(positions, message, tmp_path):
    write_series(tmp_path, positions)
    with pytest.raises(InputError, match=message):
        read_scan(tmp_path)


def test_two_series_or_one_slice_are_refused(tmp_path):
    write_series(tmp_path)
    with pytest.raises(InputError, match="folder of the series"):
        read_scan(tmp_path / "0")
    write_series(tmp_path, prefix="other")
    with pytest.raises(InputError, match="holds 2 series"):
        read_scan(tmp_path)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd", "a.mha"])
def test_a_truncated_file_is_refused_not_filled_with_zeros(name, tmp_path):
    path = tmp_path / name
    sitk.WriteImage(sitk.GetImageFromArray(np.random.default_rng(0).integers(0, 999, (40, 50, 60), np.int16)), path)
    assert read_scan(path).image.GetSize() == (60, 50, 40)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(InputError, match="not a readable"):
        read_scan(path)


def test_a_vast_image_is_refused_from_its_header(tmp_path):
    (tmp_path / "a.mhd").write_text(
        "NDims = 3\nDimSize = 9000 9000 9000\nElementType = MET_SHORT\nElementDataFile = a.raw\n"
    )
    with pytest.raises(InputError, match="over the limit"):
        read_scan(tmp_path / "a.mhd")


@pytest.mark.parametrize("name", ["a.mhd", "a.nhdr"])
def test_a_header_is_fingerprinted_with_its_data_file(name, tmp_path):
    sitk.WriteImage(sitk.GetImageFromArray(STORED), tmp_path / name)
    (tmp_path / "other.txt").touch()
    assert image_files(tmp_path / name) == [tmp_path / name, tmp_path / "a.raw"]


def test_a_compressed_nifti_is_not_mistaken_for_its_namesake(tmp_path):
    sitk.WriteImage(sitk.Image(4, 4, 4, sitk.sitkInt16) + 7, tmp_path / "ct.nii.gz")
    sitk.WriteImage(sitk.Image(4, 4, 4, sitk.sitkInt16) + 1, tmp_path / "ct.nii")
    assert [read_scan(tmp_path / name).image[0, 0, 0] for name in ("ct.nii.gz", "ct.nii")] == [7, 1]
