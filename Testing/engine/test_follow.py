"""A lesion is found again after a known move."""

import numpy as np
import pytest
import SimpleITK as sitk

from helpers import array, dice
from lungstrata.anatomy.follow import follow_to_ct, follow_to_uptake, moved
from lungstrata.errors import InputError


def read(data, folder, *names):
    return [sitk.ReadImage(data / folder / f"{name}.nii.gz") for name in names]


@pytest.mark.parametrize(("name", "lesion"), [("LIDC-IDRI-0001", "nodules"), ("interobs05", "tumour")])
def test_a_later_ct_that_is_turned_noisy_shorter_and_has_another_origin(data, name, lesion):
    ct, mask = read(data, f"chest_ct/{name}", "ct", lesion)
    centre = ct.TransformContinuousIndexToPhysicalPoint([size / 2 for size in ct.GetSize()])
    move, offset = (
        sitk.VersorRigid3DTransform((1, 2, -2), np.radians(9), (8, -11, 6), centre),
        np.array([210, -90, 640.0]),
    )
    later = sitk.Resample(ct, ct, move.GetInverse(), sitk.sitkLinear, -1000)[:, :, 6:]
    later = sitk.AdditiveGaussianNoise(later, 25, 0, 1)
    later.SetOrigin((later.GetOrigin() + offset).tolist())
    found, correlation = follow_to_ct(ct, mask, later)
    for index in np.argwhere(array(mask))[::200, ::-1].tolist():
        point = mask.TransformIndexToPhysicalPoint(index)
        assert np.linalg.norm(found.TransformPoint(point) - offset - move.TransformPoint(point)) < 0.5
    assert correlation > 0.95
    truth = sitk.Resample(mask, ct, move.GetInverse(), sitk.sitkNearestNeighbor)[:, :, 6:]
    carried = sitk.Resample(moved(mask, found), later, interpolator=sitk.sitkNearestNeighbor)
    assert dice(array(carried) > 0, array(truth) > 0) > 0.95


def test_a_scan_of_nothing_alike_is_refused(data):
    ct, mask = read(data, "chest_ct/interobs05", "ct", "tumour")
    with pytest.raises(InputError, match="do not match"):
        follow_to_ct(ct, mask, sitk.AdditiveGaussianNoise(ct * 0, 100, 0, 1))


def test_a_small_focus_is_found_where_breathing_left_it():
    mask = sitk.GaussianSource(sitk.sitkFloat32, [60] * 3, [6.0] * 3, [30.0] * 3, 1) > 0.5
    pet = sitk.GaussianSource(sitk.sitkFloat32, [40] * 3, [7.0] * 3, [32.0, 27.0, 41.0], 8, [-50.0] * 3, [4.0] * 3) + 1
    assert follow_to_uptake(mask, pet).GetParameters() == pytest.approx((2, -3, 11), abs=0.8)


@pytest.mark.parametrize("name", ["STS_001", "STS_002", "STS_003"])
def test_a_displaced_pet_is_found_by_its_uptake(data, name):
    pet, mask = read(data, f"petct/{name}/nifti", "PET_image", "CT_mask")
    own = np.array(follow_to_uptake(mask, pet).GetParameters())
    pet.SetOrigin(np.add(pet.GetOrigin(), (4, -5, 7)).tolist())
    assert np.subtract(follow_to_uptake(mask, pet).GetParameters(), own) == pytest.approx((4, -5, 7), abs=1.5)
    with pytest.raises(InputError, match="no focus"):
        follow_to_uptake(mask, pet * 0)
