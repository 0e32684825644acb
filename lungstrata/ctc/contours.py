"""Carry a tumour's contour from its CT to another scan."""

from pathlib import Path

import SimpleITK as sitk

from lungstrata.anatomy.follow import follow_to_ct, follow_to_uptake, moved
from lungstrata.errors import InputError
from lungstrata.io.images import read_scan, write_image
from lungstrata.io.results import result_folder, write_json
from lungstrata.io.segments import read_one_segment

MASK = "mask.nrrd"


def carry(
    ct: str | Path,
    mask: str | Path,
    target: str | Path,
    out: str | Path,
    *,
    segment: str | None = None,
    uptake: bool = False,
) -> dict[str, float]:
    """Write the moved mask, ``transform.tfm`` (from ``ct`` to ``target``) and ``carried.json``, which is returned.

    The target is a later CT; or with ``uptake``, the PET of the same examination.
    """
    files = {"ct": Path(ct).resolve(), "mask": Path(mask).resolve(), "target": Path(target).resolve()}
    with result_folder(Path(out), "ctc carry", {**files, "segment": segment, "uptake": uptake}, [MASK]) as results:
        return carry_into(results.path(MASK).parent, **files, segment=segment, uptake=uptake)


def carry_into(
    folder: Path, ct: Path, mask: Path, target: Path, segment: str | None, uptake: bool = False
) -> dict[str, float]:
    scan, other = read_scan(ct), read_scan(target)
    if other.acquisition.get("modality") == ("CT" if uptake else "PT"):
        raise InputError(f"{target}: it is a {'CT; leave out' if uptake else 'PET; add'} --uptake")
    contour, found = read_one_segment(mask, scan, segment)[1], {}
    if uptake:
        transform = follow_to_uptake(contour, other.image)
        found["shift_mm"] = sum(mm**2 for mm in transform.GetParameters()) ** 0.5
    else:
        transform, found["correlation"] = follow_to_ct(scan.image, contour, other.image)
    write_image(moved(contour, transform), folder / MASK)
    sitk.WriteTransform(transform, str(folder / "transform.tfm"))
    write_json(found, folder / "carried.json")
    return found
