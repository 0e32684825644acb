"""Images and transforms in files."""

import gzip
import hashlib
import locale
import re
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from lungstrata.errors import InputError
from lungstrata.io.dicom import find_series, read_voxels
from lungstrata.io.dicom_headers import read_headers
from lungstrata.io.paths import digest, files_in, is_series_file, split_image_name
from lungstrata.io.series_file import listed_files
from lungstrata.volume import Volume

if sys.platform == "win32":
    locale.setlocale(locale.LC_CTYPE, ".UTF-8")  # ITK gives UTF-8 file names to the C library, which must expect that

MAX_VOXELS = 1024 * 1024 * 1500
"""Far above any chest CT: a 1024² matrix with 0.25 mm slices has about 1,400 of them."""


@dataclass(frozen=True, eq=False)
class Scan:
    """A 3D image, and what its header says of how it was acquired. Nothing in ``acquisition`` names the patient.

    ``frame`` is the DICOM name of its coordinate system, which its contours must share.
    """

    image: sitk.Image
    acquisition: dict[str, str | float]
    frame: str | None = None


def read_scan(path: Path) -> Scan:
    """Read NIfTI, NRRD or MetaImage; or one DICOM series, from its folder, its ``.series`` file or a multi-frame file.

    PET from DICOM becomes body-weight SUV.
    """
    if not (path.is_dir() or is_series_file(path) or _is_dicom(path)):
        return Scan(read_image(path), {})
    stack = find_series(path)
    rows, columns = map(int, stack.headers[0].plane[8:])
    _require_size(path, (columns, rows, len(stack.headers)))
    try:
        image = read_voxels(stack)
    except RuntimeError as error:
        raise InputError(f"{path}: a DICOM slice cannot be read ({_cause(error)}); export the series again") from None
    if stack.tags["Modality"] == "PT":
        image = _as_suv(path, image, [header.file for header in stack.headers])
    return Scan(image, stack.acquisition, stack.tags["FrameOfReferenceUID"] or None)


def _is_dicom(path: Path) -> bool:
    return path.is_file() and not split_image_name(path)[1] and bool(read_headers(str(path)))


def _as_suv(path: Path, image: sitk.Image, files: list[str]) -> sitk.Image:
    import pydicom

    from lungstrata.io.suv import suv_factors

    try:
        headers = {file: pydicom.dcmread(file, stop_before_pixels=True, force=True) for file in set(files)}
        factors = suv_factors([headers[file] for file in files])
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except ValueError as error:
        raise InputError(f"{path}: a time or number that SUV needs is malformed ({error}); correct it") from None
    suv = sitk.GetImageFromArray(sitk.GetArrayViewFromImage(image) * factors[:, None, None])
    suv.CopyInformation(image)
    return suv


def read_image(path: Path, *, as_mask: bool = False) -> sitk.Image:
    """Read one file as a 3D image with one value a voxel. A mask may also be one voxel thick, and have layers."""
    if not path.is_file():
        raise InputError(f"{path}: no such file or folder; check the path")
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
        size = reader.GetSize()
        _require_size(path, size)
        plain = min(size[:3]) > 1 and reader.GetNumberOfComponents() == 1
        if len(size) < 3 or np.prod(size[3:]) != 1 or not (plain or as_mask):
            raise InputError(
                f"{path}: the image has size {size} and {reader.GetNumberOfComponents()} value(s) a voxel; "
                "give one 3D volume (for DICOM, the folder of the series)"
            )
        if reader.HasMetaDataKey("vox_offset"):
            _require_whole_nifti(path, reader)
        image = _execute(path, reader)
    except (RuntimeError, OSError, EOFError) as error:
        raise InputError(
            f"{path}: not a readable NIfTI, NRRD, MetaImage or DICOM image ({_cause(error)}); copy or export it again"
        ) from None
    return image[(slice(None),) * 3 + (0,) * (len(size) - 3)] if len(size) > 3 else image


def _execute(path: Path, reader: sitk.ImageFileReader) -> sitk.Image:
    """Asked for x.nii.gz, ITK takes the voxels from x.nii if there is one, and zeros if that is a folder."""
    if not (path.name.lower().endswith(".nii.gz") and path.with_suffix("").exists()):
        return reader.Execute()
    with tempfile.TemporaryDirectory() as folder:
        return sitk.ReadImage(shutil.copy(path, folder))


def _require_whole_nifti(path: Path, reader: sitk.ImageFileReader) -> None:
    """ITK fills what a truncated NIfTI lacks with zeros, which look like water, so the length is checked here."""
    needed = int(float(reader.GetMetaData("vox_offset")))
    needed += int(np.prod(reader.GetSize())) * int(reader.GetMetaData("bitpix")) // 8
    if path.name.lower().endswith(".nii"):
        whole = path.stat().st_size >= needed
    elif path.name.lower().endswith(".nii.gz"):
        with path.open("rb") as file:
            file.seek(-4, 2)
            whole = int.from_bytes(file.read(), "little") == needed % 2**32  # gzip ends with the unpacked length
        if not whole:
            with gzip.open(path) as unpacked:
                whole = unpacked.seek(0, 2) >= needed
    else:
        return
    if not whole:
        raise EOFError("the file ends early")


def _require_size(path: Path, size: tuple[int, ...]) -> None:
    if np.prod(size, dtype=float) > MAX_VOXELS:
        raise InputError(f"{path}: the image has size {size}, over the limit of {MAX_VOXELS:,} voxels; crop it")


def _cause(error: Exception) -> str:
    """The last line of an ITK message, without its addresses."""
    return re.sub(r"^.*?(\(0x[0-9a-fA-F]+\)|ERROR): ", "", str(error).strip().splitlines()[-1])


def read_volume(path: Path) -> Volume:
    return Volume.from_image(read_image(path))


def read_labels(path: Path, like: sitk.Image) -> sitk.Image:
    """Read a label map, and put it on the grid of ``like`` by position if it has another."""
    labels = read_image(path)
    values = sitk.GetArrayViewFromImage(labels)
    if values.dtype.kind == "f" and not np.array_equal(values, np.rint(values)):
        raise InputError(f"{path}: the mask holds fractions; give a label map of whole numbers")
    placed = sitk.Resample(labels, like, sitk.Transform(), sitk.sitkNearestNeighbor, 0, sitk.sitkUInt16)
    for key in labels.GetMetaDataKeys():
        placed.SetMetaData(key, labels.GetMetaData(key))
    return placed


def write_image(image: sitk.Image, path: Path) -> None:
    try:
        sitk.WriteImage(image, str(path), useCompression=True, compressionLevel=1)
    except RuntimeError as error:
        raise OSError(f"{path}: cannot be written ({_cause(error)})") from None


def image_files(path: Path) -> list[Path]:
    """Every file that an image's voxels may come from: a series' slices, or a header and its data files."""
    if path.is_dir():
        return sorted(map(Path, files_in(path)))
    if is_series_file(path):
        return listed_files(path)
    stem, suffix = split_image_name(path)
    if not path.is_file():
        raise InputError(f"{path}: no such file or folder; check the path")
    if suffix == ".hdr":
        return [path, *(file for end in (".img", ".img.gz") if (file := path.with_name(stem + end)).is_file())]
    if suffix in (".mhd", ".nhdr"):
        named = re.findall(r"(?im)^(?:ElementDataFile\s*=|data ?file:)\s*(.+?)\s*$", path.read_text("latin-1"))
        data = [path.parent / name for name in named]
        return [path, *data] if all(file.is_file() for file in data) else image_files(path.parent)
    return [path]


def content_digest(path: Path) -> str:
    """A fingerprint of all the ``image_files``."""
    try:
        return hashlib.sha256("".join(map(digest, image_files(path))).encode()).hexdigest()
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None


def read_transform(path: Path) -> np.ndarray:
    """Read a linear ITK or Slicer transform (.tfm, .h5, .mat) as a 4×4 matrix on LPS points."""
    try:
        transform = sitk.ReadTransform(str(path))
    except RuntimeError:
        raise InputError(f"{path}: not a readable ITK transform; save it as .tfm or .h5") from None
    if transform.GetDimension() != 3 or not transform.IsLinear():
        raise InputError(f"{path}: the transform is not linear in 3D; give a rigid one")
    matrix = np.eye(4)
    matrix[:3, 3] = transform.TransformPoint((0, 0, 0))
    matrix[:3, :3] = (np.array([transform.TransformPoint(axis) for axis in np.eye(3).tolist()]) - matrix[:3, 3]).T
    return matrix


def write_transform(matrix: np.ndarray, path: Path) -> None:
    sitk.WriteTransform(sitk.AffineTransform(matrix[:3, :3].ravel().tolist(), matrix[:3, 3].tolist()), str(path))
