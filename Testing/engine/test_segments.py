"""Masks in every format."""

import highdicom
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom.sr.codedict import codes

from helpers import array, dice
from lungstrata.errors import InputError
from lungstrata.io.images import Scan, read_scan
from lungstrata.io.segments import choose, read_segments
from lungstrata.radiomics.lesion import locate

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pydicom", "ignore::UserWarning:highdicom")


def placed(path, scan, name=None):
    (make,) = choose(read_segments(path, scan), [name] if name else [], path).values()
    lesion = locate(scan.image, make())
    return array(lesion.mask(scan.image)) > 0, lesion.resampled


def on_grid(path, scan):
    return array(sitk.Resample(sitk.ReadImage(path), scan.image, interpolator=sitk.sitkNearestNeighbor)) > 0


@pytest.mark.parametrize(
    ("folder", "truth"),
    [
        ("ibsi/ct_phantom/dicom", "ibsi/ct_phantom/nifti/mask/mask.nii.gz"),
        *(
            (f"petct/STS_00{n}/{kind}", f"petct/STS_00{n}/nifti/{kind}_mask.nii.gz")
            for n in (1, 2, 3)
            for kind in ("CT", "PET")
        ),
    ],
)
def test_rtstructs_agree_with_ibsis_masks(data, folder, truth):
    scan = read_scan(data / folder / "image")
    ours, resampled = placed(data / folder / "mask", scan)
    assert dice(ours, on_grid(data / truth, scan)) >= 0.99
    assert not resampled


def test_a_ct_contour_reaches_the_pet(data):
    pet = read_scan(data / "petct/STS_002/PET/image")
    truth = on_grid(data / "petct/STS_002/nifti/PET_mask.nii.gz", pet)
    as_contour, as_voxels = (placed(data / "petct/STS_002" / name, pet) for name in ("CT/mask", "nifti/CT_mask.nii.gz"))
    assert dice(as_contour[0], truth) > 0.98
    assert dice(as_voxels[0], truth) > 0.97 and as_voxels[1]


def test_another_scans_contours_are_refused(data):
    with pytest.raises(InputError, match="drawn on another scan"):
        placed(data / "petct/STS_002/CT/mask", read_scan(data / "petct/STS_003/PET/image"))


def blank(spacing=(1.0, 1.0, 2.0)):
    image = sitk.Image(40, 40, round(40 / spacing[2]), sitk.sitkInt16)
    image.SetSpacing(spacing)
    return Scan(image, {})


def square(x, y, side, z):
    return np.array([(x, y, z), (x + side, y, z), (x + side, y + side, z), (x, y + side, z)]) - (0.5, 0.5, 0)


def rtstruct(path, **rois):
    def item(**fields):
        dataset = pydicom.Dataset()
        dataset.update(fields)
        return dataset

    def contours(polygons):
        kinds = ["POINT" if len(points) == 1 else "CLOSED_PLANAR" for points in polygons]
        return [
            item(ContourGeometricType=kind, ContourData=[f"{value:.3f}" for value in points.ravel()])
            for kind, points in zip(kinds, polygons, strict=True)
        ]

    dataset = item(Modality="RTSTRUCT", SOPClassUID=pydicom.uid.RTStructureSetStorage, SOPInstanceUID="1.2.3")
    dataset.StructureSetROISequence = [item(ROINumber=n, ROIName=name) for n, name in enumerate(rois, 5)]
    drawn = [
        item(ReferencedROINumber=n, ContourSequence=contours(polygons)) for n, polygons in enumerate(rois.values(), 5)
    ]
    dataset.ROIContourSequence = drawn[::-1]
    dataset.save_as(path, implicit_vr=True, enforce_file_format=True)
    return path


def test_holes_islands_and_several_contours_in_a_slice(tmp_path):
    shapes = (2, 3, 20), (6, 7, 10), (9, 10, 3), (28, 30, 5), (28, 30, 5)  # the last was saved twice
    polygons = [square(*shape, z)[:: (-1) ** n] for z in (4, 6, 8) for n, shape in enumerate(shapes[:4])]
    polygons += [square(*shapes[4], 6)[::-1]]
    path = rtstruct(tmp_path / "rs", GTV=polygons, Marker=[np.zeros((1, 3))], Unused=[])
    expected = np.zeros((20, 40, 40), bool)
    for x, y, side in shapes[:4]:
        expected[2:5, y : y + side, x : x + side] ^= True
    assert np.array_equal(placed(path, blank(), "gtv")[0], expected)
    assert not any(array(read_segments(path, blank())[name]()).any() for name in ("Marker", "Unused"))


def test_contours_from_thicker_slices_fill_the_thin_ones_between(tmp_path):
    path = rtstruct(tmp_path / "rs.dcm", GTV=[square(5, 5, 10, z) for z in (9, 12, 15)])
    inside, resampled = placed(path, blank((1.0, 1.0, 1.0)))
    assert np.flatnonzero(inside.any(axis=(1, 2))).tolist() == list(range(8, 17))
    assert inside.sum() == 900 and resampled


@pytest.mark.parametrize("heights", [(10, 18), (10, 12, 15), (10, 13, 15, 17, 20), (10, 12, 14, 17), (7,)])
def test_contours_that_skip_slices_unevenly_stay_on_their_slices(tmp_path, heights):
    path = rtstruct(tmp_path / "rs.dcm", GTV=[*(square(5, 5, 10, z) for z in heights), np.zeros((0, 3))])
    path.write_bytes(path.read_bytes()[132:])  # and as some planning systems write it, without the preamble
    inside, resampled = placed(path, blank((1.0, 1.0, 1.0)))
    assert tuple(np.flatnonzero(inside.any(axis=(1, 2)))) == heights and not resampled


@pytest.mark.parametrize("rotation", [((1, 0, 0), np.pi / 2), ((1, 2, 0), 0.5)], ids=["coronal", "oblique"])
def test_a_ball_drawn_in_other_planes(tmp_path, rotation):
    turn, angles = np.reshape(sitk.VersorTransform(*rotation).GetMatrix(), (3, 3)), np.linspace(0, 2 * np.pi, 60)[1:]
    circles = [
        np.column_stack([radius * np.cos(angles), radius * np.sin(angles), np.full(59, z)]) @ turn.T + 20
        for z in range(-12, 13)
        for radius in [np.sqrt(12.5**2 - z**2)]
    ]
    z, y, x = np.ogrid[-20:20, -20:20, -20:20]
    inside, _ = placed(rtstruct(tmp_path / "rs.dcm", ball=circles), blank((1.0, 1.0, 1.0)))
    assert dice(inside, x**2 + y**2 + z**2 < 12.5**2) > 0.97


def test_a_truncated_rtstruct_is_refused(data, tmp_path):
    made = rtstruct(tmp_path / "made.dcm", GTV=[square(5, 5, 10, z) for z in range(0, 30, 2)])
    for file in data / "petct/STS_003/CT/mask/RS.dcm", made:  # the first has no lengths for its sequences
        whole = file.read_bytes()
        for share in np.linspace(0.3, 0.95, 40):
            (tmp_path / "rs.dcm").write_bytes(whole[: int(share * len(whole))])
            with pytest.raises(InputError, match="damaged or incomplete"):
                placed(tmp_path / "rs.dcm", blank())


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_dicom_seg_as_highdicom_writes_it(data, tmp_path, kind):
    folder = data / "petct/STS_003/CT/image"  # whose frames of 154 × 158 bits do not end on a byte
    scan = read_scan(folder)
    slices = sorted(map(pydicom.dcmread, folder.iterdir()), key=lambda header: float(header.ImagePositionPatient[2]))
    tumour = on_grid(data / "petct/STS_003/nifti/CT_mask.nii.gz", scan)
    other = np.zeros_like(tumour)
    other[3:6, 10:20, 30:70] = other[24:30, 60:90, 50:75] = True
    other &= ~tumour if kind == "LABELMAP" else True
    tissue = codes.SCT.Tissue
    descriptions = [
        highdicom.seg.SegmentDescription(n, name, tissue, tissue, "MANUAL") for n, name in ((1, "Mass"), (2, "Other"))
    ]
    pixels = np.stack([tumour, other], axis=-1)
    pixels = np.where(pixels, 0.7, 0.2) if kind == "FRACTIONAL" else pixels
    made = highdicom.seg.Segmentation(slices, pixels, kind, descriptions, "1.2.3", 1, "1.2.4", 1, "-", "-", "-", "-")
    made.save_as(tmp_path / "seg.dcm")
    for name, expected in ("Mass", tumour), ("Other", other):
        inside, resampled = placed(tmp_path / "seg.dcm", scan, name)
        assert np.array_equal(inside, expected) and not resampled


def test_a_slicer_segmentation_with_overlapping_segments(tmp_path):
    layers = np.zeros((6, 10, 12, 2), np.uint8)
    layers[:4, :5, :, 0], layers[4:, :, :, 0], layers[2:5, 3:8, 2:9, 1] = 1, 2, 1
    fields = "".join(
        f"Segment{n}_Name:={name}\nSegment{n}_Layer:={layer}\nSegment{n}_LabelValue:={value}\n"
        for n, (name, layer, value) in enumerate([("Läsion 1", 0, 1), ("Node", 0, 2), ("Node", 1, 1)])
    )
    header = (
        "NRRD0004\ntype: unsigned char\ndimension: 4\nspace: left-posterior-superior\nsizes: 2 12 10 6\n"
        "space directions: none (1,0,0) (0,1,0) (0,0,2)\nkinds: list domain domain domain\nencoding: raw\n"
        f"space origin: (5,7,8)\n{fields}\n"
    )
    path = tmp_path / "a.seg.nrrd"
    path.write_bytes(header.encode() + layers.tobytes())
    assert list(read_segments(path, blank())) == ["Läsion 1", "Node (1)", "Node (2)"]
    for name, expected in ("läsion 1", layers[..., 0] == 1), ("Node (2)", layers[..., 1] == 1):
        inside, resampled = placed(path, blank(), name)
        assert np.array_equal(inside[4:10, 7:17, 5:17], expected) and inside.sum() == expected.sum() and not resampled
    with pytest.raises(InputError, match=r"choose from: Läsion 1, Node \(1\)"):
        placed(path, blank(), "Node")


def test_an_image_given_as_the_mask_is_refused(data):
    with pytest.raises(InputError, match="swapped"):
        read_segments(data / "nodules/LIDC-IDRI-0001_n1/ct.nii.gz", blank())
