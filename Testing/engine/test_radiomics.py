"""The engine against IBSI's phantom and analytic shapes, and on lesions and settings that it must not measure."""

import csv
import re
import tracemalloc

import numpy as np
import pytest
import SimpleITK as sitk

from lungstrata import radiomics
from lungstrata.errors import InputError
from lungstrata.radiomics.names import FEATURES, MOMENT_ORDERS
from lungstrata.radiomics.settings import record

ALL_OF_THE_ORIGINAL = {"setting": {"binWidth": 1}, "featureClass": {kind: list(FEATURES[kind]) for kind in FEATURES}}
MOMENTS = {"featureClass": {"moments": []}}

# IBSI's tags in the order of FEATURES, with a dash where it has none.
IBSI = {
    "shape": (
        "morph_{}",
        "pca_elongation pca_flatness pca_least_axis pca_maj_axis - - - diam volume pca_min_axis sphericity area_mesh "
        "av vol_approx comp_1 comp_2 sph_dispr",
    ),
    "firstorder": (
        "{}",
        "stat_p10 stat_p90 stat_energy stat_iqr stat_kurt stat_max stat_mad stat_mean stat_median stat_min stat_range "
        "stat_rmad stat_rms stat_skew - stat_var - ih_entropy ih_uniformity",
    ),
    "glcm": (
        "cm_{}_3D_avg",
        "auto_corr clust_prom clust_shade clust_tend contrast corr diff_avg diff_entr diff_var inv_diff inv_diff_mom "
        "inv_diff_mom_norm inv_diff_norm info_corr1 info_corr2 inv_var joint_avg energy joint_entr joint_max sum_avg "
        "sum_entr joint_var -",
    ),
    "glrlm": (
        "rlm_{}_3D_avg",
        "glnu gl_var hgre lgre lre lrhge lrlge sre srhge srlge rl_entr rlnu rlnu_norm rl_var glnu_norm r_perc",
    ),
    "glszm": (
        "szm_{}_3D",
        "glnu gl_var hgze lgze lze lzhge lzlge sze szhge szlge zs_entr zsnu zsnu_norm zs_var glnu_norm z_perc",
    ),
    "gldm": ("ngl_{}_3D", "glnu gl_var hgce lgce hde hdhge hdlge lde ldhge ldlge dc_entr dcnu dcnu_norm dc_var"),
    "ngtdm": ("ngt_{}_3D", "busyness coarseness complexity contrast strength"),
}


def image_of(array, spacing=(1, 1, 1), origin=(0, 0, 0)):
    image = sitk.GetImageFromArray(array.astype(np.uint8) if array.dtype == bool else array)
    image.SetSpacing([float(mm) for mm in spacing])
    image.SetOrigin([float(mm) for mm in origin])
    return image


def noise(shape=(24, 25, 26)):
    return np.random.default_rng(0).normal(0, 100, shape).astype(np.int16)


def block(box, shape=(24, 25, 26)):
    inside = np.zeros(shape, bool)
    inside[box] = True
    return inside


def test_the_ibsi_digital_phantom_to_its_three_digits(data):
    folder = data / "ibsi/digital_phantom/nifti"
    with (data / "ibsi/reference_values/ibsi_1_reference_values_digital_phantom.csv").open(
        encoding="utf-8-sig"
    ) as file:
        expected = {row["tag"]: row["reference value"] for row in csv.DictReader(file)}
    image, mask = sitk.ReadImage(folder / "image/phantom.nii.gz"), sitk.ReadImage(folder / "mask/mask.nii.gz")
    found = radiomics.extract(image, mask, params=ALL_OF_THE_ORIGINAL)
    found["original_firstorder_Kurtosis"] -= 3  # IBSI's is the excess
    for axis in ("Major", "Minor", "Least"):
        found[f"original_shape_{axis}AxisLength"] *= np.sqrt(found.voxels / (found.voxels - 1))  # IBSI divides by n − 1
    pairs = [
        (name, float(f"{found[f'original_{kind}_{name}']:.3g}"), float(expected[pattern.format(tag)]))
        for kind, (pattern, tags) in IBSI.items()
        for name, tag in zip(FEATURES[kind], tags.split(), strict=True)
        if tag != "-"
    ]
    assert len(pairs) == 105
    assert [pair for pair in pairs if pair[1] != pair[2]] == []


@pytest.mark.parametrize(("preset", "count"), [("ctc-ct", 1562), ("ctc-pet", 1548), ("ggn", 1319)])
def test_presets_have_their_papers_counts(preset, count):
    values = noise() / 100 if preset == "ctc-pet" else noise()
    found = radiomics.extract(image_of(values), image_of(block(np.s_[5:15, 5:15, 5:15])), preset=preset)
    assert len(found) == count
    assert np.isfinite(list(found.values())).all()
    assert ("original_shape_Compactness1" in found) == (preset == "ggn")


def bright_in_a_dark_lesion(bright, spacing):
    """Only the bright voxels have weight."""
    whole = image_of(np.ones(bright.shape, bool), spacing)
    found = radiomics.extract(image_of(bright * 80.0 - 700, spacing), whole, params=MOMENTS)
    return {name.removeprefix("original_moments_"): value for name, value in found.items()}


def test_moments_of_a_box_are_exact_at_unequal_spacing():
    found = bright_in_a_dark_lesion(block(np.s_[3:7, 2:12, 4:21]), (0.5, 0.9, 3))
    sides_mm = 17 * 0.5, 10 * 0.9, 4 * 3
    mass = 255 * np.prod(sides_mm)
    for powers in MOMENT_ORDERS:
        means = [(n % 2 == 0) * (side / 2) ** n / (n + 1) for n, side in zip(powers, sides_mm, strict=True)]
        expected = np.prod(means) / mass ** (sum(powers) / 3)
        assert found["Eta{}{}{}".format(*powers)] == pytest.approx(expected, rel=1e-10, abs=1e-18)


def test_invariants_of_a_cone_are_the_analytic_ones_whichever_way_it_points():
    radius, height = 14, 36
    mass = 255 * np.pi * radius**2 * height / 3
    across, along = (value / mass ** (2 / 3) for value in (3 * radius**2 / 20, 3 * height**2 / 80))
    third = (height**3 / 160) ** 2 + 6 * (radius**2 * height / 80) ** 2
    expected = {"J1": 2 * across + along, "J2": across**2 + 2 * across * along, "J3": across**2 * along}
    expected["B3"] = third / mass**2
    spacing, fourth = np.array([0.4, 0.5, 0.7]), []
    points = np.stack(np.meshgrid(*(np.arange(-30, 30, mm) + 0.13 for mm in spacing), indexing="ij"), -1).transpose(
        2, 1, 0, 3
    )
    for axis in np.array([[1, 2, 2], [-6, 2, 3]]) / [[3], [7]]:
        depth = points @ axis + height / 2
        off_axis = np.linalg.norm(np.cross(points, axis), axis=-1)
        found = bright_in_a_dark_lesion((depth < height) & (off_axis < depth * radius / height), spacing)
        assert {name: found[name] for name in expected} == pytest.approx(expected, rel=0.015)
        fourth.append(found["B4"])
    assert fourth[0] == pytest.approx(fourth[1], rel=0.01)


def test_a_voxel_far_from_the_lesion_changes_no_moment():
    values, mask = noise(), image_of(block(np.s_[5:15, 5:15, 5:15]))
    before = radiomics.extract(image_of(values), mask, params=MOMENTS)
    values[-1, -1, -1] = -30000
    assert radiomics.extract(image_of(values), mask, params=MOMENTS) == before


@pytest.mark.parametrize(
    ("mask", "reason"),
    [
        (image_of(block(np.s_[:0])), "empty"),
        (image_of(block(np.s_[3, 4, 5])), "single voxel"),
        (image_of(block(np.s_[3, 4:9, 5:9])), "single slice"),
        (image_of(block(np.s_[3:9, 4:9, 5:9]), origin=(500, 0, 0)), "^the lesion lies outside"),
        (image_of(block(np.s_[0:8, 4:9, 5:9]), origin=(0, 0, -2)), "25% of the lesion lies outside"),
        (image_of(block(np.s_[3:5, 3:5, 3:5]), spacing=(0.1, 0.1, 0.1)), "holds no voxel"),
    ],
)
def test_a_lesion_that_cannot_be_measured_gives_missing_values_and_a_reason(mask, reason):
    found = radiomics.extract(image_of(noise()), mask)
    assert len(found) == 1562
    assert np.isnan(list(found.values())).all()
    assert re.search(reason, found.reason)


def test_nan_beside_the_lesion_gives_no_filtered_number():
    values = noise().astype(np.float32)
    values[4, 8, 8] = np.nan
    found = radiomics.extract(image_of(values), image_of(block(np.s_[5:15, 5:15, 5:15])))
    assert "NaN" in found.reason
    assert np.isnan(found["wavelet-HHH_firstorder_Mean"])


def test_a_mask_that_is_cropped_or_stored_the_other_way_round_is_the_same_mask():
    image, mask = (
        image_of(noise(), (0.7, 0.8, 2)),
        image_of(noise()[::-1] * block(np.s_[4:15, 6:19, 3:12]) > 0, (0.7, 0.8, 2)),
    )
    expected = radiomics.extract(image, mask)
    for other in mask[2:14, 5:, 1:20], sitk.DICOMOrient(mask, "SAR"), sitk.Cast(mask, sitk.sitkFloat32) * 255:
        found = radiomics.extract(image, other)
        assert found == expected
        assert not found.mask_resampled


def test_a_mask_on_another_grid_is_resampled_as_itk_does_it_and_says_so():
    image = image_of(noise(), (4, 4, 3))
    z, y, x = np.ogrid[-40:40, -40:40, -40:40]
    mask = image_of(x**2 + y**2 + 2 * z**2 < 600, (0.97, 0.97, 0.8), (11.3, 9.1, 2.25))
    mask.SetDirection(sitk.VersorTransform((0, 0, 1), 0.2).GetMatrix())
    found = radiomics.extract(image, mask)
    assert found.mask_resampled
    assert found == radiomics.extract(image, sitk.Resample(mask, image, interpolator=sitk.sitkNearestNeighbor))


def test_a_mask_that_has_lost_its_header_is_refused():
    with pytest.raises(InputError, match="lost its header"):
        radiomics.extract(image_of(noise(), (1.2, 1.2, 2.5)), image_of(block(np.s_[5:15, 5:15, 5:15])))


def test_a_mask_with_several_labels_needs_one_chosen():
    image, first, second = image_of(noise()), block(np.s_[2:8, 2:8, 2:8]), block(np.s_[10:15, 2:8, 2:8])
    labels = image_of((first + 2 * second).astype(np.int16))
    with pytest.raises(InputError, match=r"several values \(1, 2\)"):
        radiomics.extract(image, labels)
    assert radiomics.extract(image, labels, label=2) == radiomics.extract(image, image_of(second))


@pytest.mark.parametrize(("scale", "preset", "words"), [(300, "ctc-pet", "Bq/mL"), (0.01, "ctc-ct", "one bin")])
def test_a_bin_width_for_another_unit_is_refused_before_it_costs_memory(scale, preset, words):
    image, mask = image_of(np.abs(noise()) * float(scale)), image_of(block(np.s_[2:20, 2:20, 2:20]))
    radiomics.extract(image_of(noise()), mask)
    tracemalloc.start()
    with pytest.raises(InputError, match=words):
        radiomics.extract(image, mask, preset)
    assert tracemalloc.get_traced_memory()[1] < 1e6
    tracemalloc.stop()


def test_memory_follows_the_lesion_and_not_the_scan():
    shape, peaks = (150, 400, 400), []
    image, mask = (
        image_of(np.tile(noise((15, 40, 40)), (10, 10, 10))),
        image_of(block(np.s_[70:80, 200:210, 200:210], shape)),
    )
    for _ in range(2):
        tracemalloc.start()
        radiomics.extract(image, mask)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < np.prod(shape) / 8


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"setting": {"force2D": True}}, "force2D"),
        ({"setting": {"normalize": True}}, "normalize"),
        ({"setting": {"distances": [1, 2]}}, "distances"),
        ({"setting": {"weightingNorm": "euclidean"}}, "weightingNorm"),
        ({"setting": {"binwidth": 5}}, "did you mean binWidth"),
        ({"setting": {"binWidth": "0,1"}}, "binWidth is '0,1'"),
        ({"setting": {"binWidth": 0}}, "above 0"),
        ({"setting": {"resampledPixelSpacing": [1, 1]}}, "three spacings"),
        ({"imageType": {"Wavelet": {"wavelet": "haar"}}}, "wavelet: haar"),
        ({"imageType": {"Wavelet": {"resegmentRange": [0]}}}, "resegmentRange"),
        ({"imageType": {"LBP3D": {}}}, "LBP3D"),
        ({"imageType": {"LoG": {}}}, "no sigma"),
        ({"featureClass": {"shape2D": None}}, "shape2D"),
        ({"featureClass": {"glcm": ["Homogeneity1"]}}, "Homogeneity1"),
        ({"voxelSetting": {"kernelRadius": 2}}, "voxelSetting"),
        ({"setting": ["binWidth"]}, "name: value"),
    ],
)
def test_what_the_engine_lacks_is_refused_by_name(parameters, words):
    with pytest.raises(InputError, match=words):
        radiomics.Settings.parse(parameters)


def test_records_differ_only_where_values_would():
    spelled_out = {"binWidth": 25.0, "label": 1, "force2D": False, "interpolator": "sitkBSpline", "weightingNorm": None}
    assert record({"setting": spelled_out}) == record({}) != record({"setting": {"binWidth": 20}})
