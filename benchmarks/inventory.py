"""Take the inventory of a large tree, beside pydicom and ITK reading the same headers.

    python run.py benchmark inventory [FILES]

The tree is synthetic: a real PET/CT's headers with new ids and positions, around pixels that take no room on disk.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from io import BytesIO
from pathlib import Path

import pydicom
import SimpleITK as sitk

from common import data_folder, peak_memory_gb
from lungstrata.inventory import take_inventory
from lungstrata.io.dicom_headers import read_headers
from lungstrata.io.dicom_tags import TAGS

SLICES = 250
PEER_FILES = 2000


def write_tree(folder: Path, files: int) -> None:
    """A CT and a PET for each patient."""
    templates: list[tuple[bytes, int]] = []
    for source in "petct/STS_001/CT/image", "petct/STS_001_raw_pet/image":
        image = pydicom.dcmread(min((data_folder() / source).iterdir()))
        image.PatientID, image.BodyPartExamined = "P@@@@@", "CHEST"
        image.StudyInstanceUID, image.SeriesInstanceUID = "1.2.7777777", f"1.2.7777777.{len(templates)}"
        image.SOPInstanceUID, image.ImagePositionPatient = f"{image.SeriesInstanceUID}.88888", [0, 0, "88888"]
        image.save_as(whole := BytesIO())
        templates.append((whole.getvalue()[: -len(image.PixelData)], whole.tell()))
    for number in range(files // SLICES):
        patient, (header, size) = number // 2, templates[number % 2]
        header = header.replace(b"@@@@@", b"%05d" % patient).replace(b"7777777", b"1%06d" % patient)
        series = folder / str(patient) / str(number)
        series.mkdir(parents=True)
        for index in range(SLICES):
            with (series / f"IM{index}").open("wb") as file:
                file.write(header.replace(b"88888", b"%d" % (10_000 + index)))
                file.truncate(size)


def cpu_us_a_file(read: Callable[[Path], object], files: list[Path]) -> float:
    start = time.process_time()
    for file in files:
        read(file)
    return (time.process_time() - start) / len(files) * 1e6


def by_pydicom(file: Path) -> object:
    return list(pydicom.dcmread(file, stop_before_pixels=True, specific_tags=list(TAGS)))


def by_itk(file: Path) -> None:
    reader = sitk.ImageFileReader()
    reader.SetImageIO("GDCMImageIO")
    reader.SetFileName(str(file))
    reader.ReadImageInformation()


def main() -> None:
    count = int(sys.argv[1]) if sys.argv[1:] else 100_000
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch, "tree")
        write_tree(tree, count)
        before_gb, wall = peak_memory_gb(), time.perf_counter()
        found = take_inventory(tree, Path(scratch, "out"), jobs=1)
        wall = time.perf_counter() - wall
        print(f"{count:,} files, {len(found.series)} series, {len(found.cohort)} rows, {len(found.excluded)} excluded")
        print(f"inventory with one worker: {wall:.1f} s, and {peak_memory_gb() - before_gb:.2f} GB more memory")
        sample = [file for number in range(PEER_FILES // SLICES // 2) for file in tree.glob(f"{number}/*/IM*")]
        for name, read in ("ours", lambda file: read_headers(str(file))), ("pydicom", by_pydicom), ("ITK", by_itk):
            print(f"{name}, headers alone: {cpu_us_a_file(read, sample):.0f} µs of CPU a file")


if __name__ == "__main__":
    main()
