import shutil

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from helpers import array
from lungstrata.errors import InputError
from lungstrata.io.images import read_scan
from lungstrata.io.segments import read_segments
from lungstrata.radiomics import extract

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pydicom")

OBJECTS = ["0_0", "1_0", *(f"2_{n}" for n in range(6)), *(f"3_{n}" for n in range(5)), "4_0", "4_1", "4_2", "5_0"]
RANGE = {"featureClass": {"firstorder": ["Minimum", "Median", "Maximum"]}}
DRUG = ("Radionuclide", "Radiopharmaceutical")


def suv_range(folder, mask):
    return list(extract(read_scan(folder).image, sitk.ReadImage(mask), params=RANGE).values())


@pytest.mark.parametrize("name", OBJECTS)
def test_reference_objects(data, name):
    folder = data / "suv_dro" / f"DRO_{name}"
    # The object in cm²/ml stores 0.05, 0.26 and 1.05: no one factor brings all three to within 0.005.
    within = 0.03 if name == "2_3" else 0.005
    assert suv_range(folder / "PT", folder / "mask/DRO_mask.nii.gz") == pytest.approx([0.2, 1, 4], abs=within)


def test_the_raw_pet_gives_ibsis_suv_in_its_own_contour(data):
    scan = read_scan(data / "petct/STS_001_raw_pet/image")
    theirs = sitk.ReadImage(data / "petct/STS_001/nifti/PET_image.nii.gz")
    ours = sitk.Resample(scan.image, theirs, interpolator=sitk.sitkNearestNeighbor)
    assert np.abs(array(ours) - array(theirs)).max() < 1e-3
    assert array(ours).max() == pytest.approx(25.4123, abs=5e-5)
    expected = extract(theirs, sitk.ReadImage(data / "petct/STS_001/nifti/PET_mask.nii.gz"), params=RANGE)
    mass = read_segments(data / "petct/STS_001_raw_pet/mask", scan)["GTV_Mass"]()
    assert extract(scan.image, mass, params=RANGE) == pytest.approx(expected, abs=1e-3)


def edited(data, tmp_path, changes):
    folder = shutil.copytree(data / "suv_dro/DRO_0_0/PT", tmp_path / "PT")
    for file in folder.iterdir():
        header = pydicom.dcmread(file)
        for keyword, value in changes.items():
            owner = header.RadiopharmaceuticalInformationSequence[0] if keyword.startswith(DRUG) else header
            if value is None:
                delattr(owner, keyword)
            else:
                setattr(owner, keyword, value)
        header.save_as(file)
    return folder


NO_START = {"RadiopharmaceuticalStartTime": None, "RadiopharmaceuticalStartDateTime": None}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"PatientWeight": None}, r"PatientWeight \(0010,1030\), which is missing"),
        ({"PatientWeight": 0}, "PatientWeight"),
        ({"PatientWeight": 70000}, "PatientWeight"),
        ({"RadionuclideTotalDose": None}, "RadionuclideTotalDose"),
        ({"RadionuclideTotalDose": 9.95}, "RadionuclideTotalDose"),
        ({"RadionuclideHalfLife": ""}, "RadionuclideHalfLife"),
        (NO_START, "RadiopharmaceuticalStartTime"),
        (NO_START | {"RadiopharmaceuticalStartTime": "120000"}, "-60 min after"),
        (NO_START | {"RadiopharmaceuticalStartTime": "000000"}, "RadiopharmaceuticalStartTime"),
        (NO_START | {"RadiopharmaceuticalStartTime": "110000"}, "0 min after"),
        ({"SeriesTime": "100000"}, "0 min after"),
        ({"RadiopharmaceuticalStartTime": "090000"}, "differ"),
        ({"AcquisitionTime": None}, "AcquisitionTime"),
        ({"SeriesTime": "130000", "FrameReferenceTime": None}, "FrameReferenceTime"),
        ({"DecayCorrection": None}, "DecayCorrection"),
        ({"Units": "PROPCNTS"}, "Units"),
        ({"CorrectedImage": ["DECY", "NORM"]}, "attenuation-corrected"),
    ],
)
def test_nothing_is_guessed(data, tmp_path, changes, words):
    with pytest.raises(InputError, match=words):
        read_scan(edited(data, tmp_path, changes))


@pytest.mark.parametrize(
    "changes",
    [
        {"RadiopharmaceuticalStartDateTime": "20191231100000"},  # an anonymiser shifted only some dates
        {"RadionuclideHalfLife": 6586.2 * 49, "RadiopharmaceuticalStartDateTime": "20241230100000"},  # 49 h, not 1 h
    ],
)
def test_dates_count_only_for_a_nuclide_that_lasts_for_days(data, tmp_path, changes):
    found = suv_range(edited(data, tmp_path, changes), data / "suv_dro/DRO_0_0/mask/DRO_mask.nii.gz")
    assert found == pytest.approx([0.2, 1, 4], abs=0.005)
