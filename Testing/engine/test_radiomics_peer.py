"""Our engine against PyRadiomics, run here on the whole image."""

import logging

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from lungstrata.io.images import read_scan
from lungstrata.io.segments import read_segments
from lungstrata.radiomics import PRESETS, Settings, extract, filtered_image
from lungstrata.radiomics.handover import PyRadiomics
from lungstrata.radiomics.lesion import locate
from lungstrata.radiomics.names import FEATURES
from lungstrata.radiomics.wavelet import wavelet_bands

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::RuntimeWarning:radiomics")

ZERO = 1e-12  # PyRadiomics adds 2e-16 inside logarithms, so its zeros are not quite zero
ROOT_OF_ZERO = 1e-7  # and it takes the square root of such a zero for MCC and Imc2


@pytest.fixture(scope="module")
def peer(unavailable):
    try:
        import radiomics.featureextractor
    except ImportError:
        unavailable("needs PyRadiomics, which takes Python 3.11 and a C compiler to install")
    radiomics.logger.setLevel(logging.CRITICAL)

    def run(image, mask, parameters):
        classes = {kind: names for kind, names in parameters["featureClass"].items() if kind != "moments"}
        extractor = radiomics.featureextractor.RadiomicsFeatureExtractor(
            {**parameters, "featureClass": classes}, additionalInfo=False
        )
        return {name: float(value) for name, value in extractor.execute(image, mask).items()}

    return run


def mismatches(ours, theirs, relative):
    def agree(name, value):
        absolute = ROOT_OF_ZERO if name.endswith(("MCC", "Imc2")) else ZERO
        return ours[name] == pytest.approx(value, rel=relative, abs=absolute, nan_ok=True)

    return {name: (ours[name], value) for name, value in theirs.items() if not agree(name, value)}


def compare(peer, image, mask, parameters):
    """Every feature agrees, or a voxel at the edge of a bin explains why not. ``pytest -s`` counts those.

    ITK rounds to single precision between its passes, so a voxel within that rounding of an edge can go either way. For
    an image with such a voxel, we show that the images are equal but for rounding, and the features of our image too.
    """
    ours, theirs = extract(image, mask, params=parameters), peer(image, mask, parameters)
    assert set(theirs) == {name for name in ours if "_moments_" not in name}
    assert not mismatches(ours, {name: value for name, value in theirs.items() if not name.startswith("log-")}, 1e-6)
    settings, moved = Settings.parse(parameters), 0
    for name, sigma in settings.sigmas_mm.items():
        wrong = mismatches(ours, {key: value for key, value in theirs.items() if key.startswith(name)}, 1e-4)
        if not wrong:
            continue
        filtered = filtered_image(image, mask, name, settings)
        own = sitk.GetArrayFromImage(filtered)
        inside = np.isfinite(own)
        itk = sitk.GetArrayFromImage(sitk.LaplacianRecursiveGaussian(image, sigma, True))[locate(image, mask).box]
        assert np.abs(own - itk)[inside].max() < 1e-6 * np.abs(itk).max(), wrong
        from radiomics.imageoperations import binImage

        levels = [binImage(values, inside, **settings.images[name])[0] for values in (own, itk)]
        assert 0 < np.count_nonzero(levels[0] != levels[1]) <= 2, wrong
        moved += np.count_nonzero(levels[0] != levels[1])
        cut = sitk.GetImageFromArray(inside.astype(np.uint8))
        cut.CopyInformation(filtered)
        again = peer(filtered, cut, {**parameters, "imageType": {"Original": {}}})
        again = {key.replace("original", name): value for key, value in again.items() if "_shape_" not in key}
        assert not mismatches(ours, again, 1e-6)
    print(f"{moved} of {ours.voxels * len(settings.sigmas_mm)} LoG voxels changed a feature by changing their bin")


def as_images(values, inside, spacing):
    image, mask = sitk.GetImageFromArray(values), sitk.GetImageFromArray(inside.astype(np.uint8))
    for each in image, mask:
        each.SetSpacing([float(mm) for mm in spacing])
        each.SetOrigin((-101.3, 47.9, -250.25))
    return image, mask


def random_case(seed, dtype=np.int16, shape=None):
    rng = np.random.default_rng(seed)
    shape = shape or rng.integers(13, 30, 3)
    values = ndimage.gaussian_filter(rng.normal(size=shape), rng.uniform(0.3, 1.2))
    values = values / values.std() * rng.uniform(20, 70) + (-300 if np.issubdtype(dtype, np.signedinteger) else 500)
    field = ndimage.gaussian_filter(rng.normal(size=shape), rng.uniform(0.5, 2.5))
    return values.astype(dtype), field > np.quantile(field, rng.uniform(0.5, 0.95)), rng.uniform(0.6, 3, 3)


SHARED = {
    "LIDC-IDRI-0001_n1": ("consensus50", "ggn"),
    "LIDC-IDRI-0002_n1": ("consensus50", "ggn"),
    "LIDC-IDRI-0314_n1": ("consensus50", "ggn"),
    "4D-Lung-113_tumour": ("Tumor_c40", "ctc-ct"),
    "LUNG1-001_tumour": ("GTV-1", "ctc-ct"),
    "LUNG1-002_tumour": ("GTV-1", "ctc-ct"),
    "interobs05_tumour": ("manual_reader1", "ctc-ct"),
}


@pytest.mark.parametrize("name", SHARED)
def test_real_lesions(peer, data, name):
    mask, preset = SHARED[name]
    image, mask = (sitk.ReadImage(data / "nodules" / name / f"{file}.nii.gz") for file in ("ct", f"mask_{mask}"))
    compare(peer, image, mask, PRESETS[preset])


def test_a_small_lesion_in_a_whole_scan_whose_far_parts_we_never_read(peer, data):
    image, mask = (sitk.ReadImage(data / f"chest_ct/LIDC-IDRI-0314/{file}.nii.gz") for file in ("ct", "nodules"))
    compare(peer, image, mask == 1, PRESETS["ctc-ct"])


@pytest.mark.parametrize("source", ["nifti", "dicom"])
def test_pet(peer, data, source):
    folder = data / "petct" / {"nifti": "STS_003/nifti", "dicom": "STS_002/PET"}[source]
    if source == "nifti":
        image, mask = sitk.ReadImage(folder / "PET_image.nii.gz"), sitk.ReadImage(folder / "PET_mask.nii.gz")
    else:
        scan = read_scan(folder / "image")
        image, mask = (
            scan.image,
            locate(scan.image, read_segments(folder / "mask", scan)["GTV_Mass_PET"]()).mask(scan.image),
        )
    compare(peer, image, mask, PRESETS["ctc-pet"])


@pytest.mark.parametrize(
    ("seed", "dtype"), list(enumerate([np.int16, np.float32, np.float64, np.int32, np.uint16] * 2))
)
def test_random_volumes_with_ragged_masks_that_reach_every_edge(peer, seed, dtype):
    classes = {kind: list(names) for kind, names in FEATURES.items()}
    parameters = {**PRESETS["ctc-ct"], "featureClass": classes}
    compare(peer, *as_images(*random_case(seed, dtype)), parameters)


@pytest.mark.parametrize(
    "box", [np.s_[:4, :5, :3], np.s_[-4:, -3:, -5:], np.s_[1:5, -6:-1, 2:6], np.s_[-6:-2, 3:7, -7:-3]]
)
def test_a_lesion_in_a_corner_of_an_odd_sized_image(peer, box):
    values, _, spacing = random_case(20, shape=(15, 22, 19))
    inside = np.zeros(values.shape, bool)
    inside[box] = True
    compare(peer, *as_images(values, inside, spacing), PRESETS["ctc-ct"])


@pytest.mark.parametrize("dtype", [np.int16, np.float32])
@pytest.mark.parametrize("shape", [(8, 9, 12), (7, 10, 5), (4, 4, 4)])
def test_wavelets_are_pywavelets_to_the_last_bit(peer, shape, dtype):
    from radiomics.imageoperations import getWaveletImage

    values = random_case(5, dtype, shape)[0]
    ours = dict(wavelet_bands(values, tuple(slice(0, size) for size in shape)))
    for band, name, _ in getWaveletImage(sitk.GetImageFromArray(values), None):
        assert np.array_equal(ours[name[-3:]], sitk.GetArrayFromImage(band)), name


def test_an_image_with_flat_parts_where_wavelets_are_zero_but_for_rounding(peer):
    values, inside, spacing = random_case(21)
    values[:, :12] = -1000
    parameters = {**PRESETS["ctc-ct"], "imageType": {"Original": {}, "Wavelet": {}}}
    compare(peer, *as_images(values, inside, spacing), parameters)


@pytest.mark.parametrize("seed", range(12))
def test_a_few_scattered_voxels_with_directions_that_have_no_pair(peer, seed):
    values, _, spacing = random_case(seed, shape=(5, 6, 7))
    inside = np.random.default_rng(seed).random(values.shape) < 0.06
    inside[0, 0, :2] = inside[-1, -1, -1] = True
    compare(peer, *as_images(values, inside, spacing), {**PRESETS["ggn"], "imageType": {"Original": {}}})


SETTINGS = [
    {"binCount": 32},
    {"binWidth": 7.5, "voxelArrayShift": 1000, "gldm_a": 2},
    {"resampledPixelSpacing": [1, 1, 1], "padDistance": 10},
    {"resampledPixelSpacing": [1.6, 1.6, 0], "interpolator": "sitkLinear"},
    {"resampledPixelSpacing": [2, 2, 2], "interpolator": 1},
    {"resampledPixelSpacing": [0.8, 0.8, 2.5]},
    {"preCrop": True},
    {"resegmentRange": [0, 150]},
    {"resegmentRange": [85, 400]},  # which leaves a smaller box
    {"resegmentRange": [20], "resegmentShape": True},
    {"resegmentRange": [-1.5, 1.5], "resegmentMode": "sigma", "resampledPixelSpacing": [1, 1, 1]},
    {"resegmentRange": [0.2, 0.9], "resegmentMode": "relative"},
]


@pytest.mark.parametrize("setting", SETTINGS, ids=str)
def test_settings(peer, setting):
    values = random_case(30, shape=(21, 120, 31))[0] + np.int16(350)
    z, y, x = np.ogrid[:21, :120, :31]
    image, mask = as_images(values, (z - 9) ** 2 * 4 + (y - 70) ** 2 + (x - 11) ** 2 < 64, (0.8, 0.8, 2.5))
    types = {"Original": {}, "Wavelet": {"binWidth": 10}, "LoG": {"sigma": [2, 2.5]}}
    compare(peer, image, mask, {**PRESETS["ctc-ct"], "setting": setting, "imageType": types})


def test_a_single_slice_where_the_parameters_allow_it(peer):
    values, inside, spacing = random_case(3)
    inside[:7] = inside[8:] = False
    parameters = {**PRESETS["ggn"], "setting": {"minimumROIDimensions": 2}, "imageType": {"Original": {}}}
    compare(peer, *as_images(values, inside, spacing), parameters)


def test_the_handover_does_what_our_engine_refuses(peer):
    image, mask = as_images(*random_case(4))
    parameters = {"setting": {"force2D": True}, "imageType": {"Square": {}}, "featureClass": {"glcm": ["Contrast"]}}
    assert PyRadiomics(parameters).extract(image, mask) == peer(image, mask, parameters)
