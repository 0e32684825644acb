"""Our rigid registration beside elastix's default rigid map, from each real chest to one reference.

Both start from a CT in memory. Our time holds the segmentation that our method needs, on one thread; elastix has
every core, and is told to start from the images' centres, without which it fails on scans whose origins differ.
Overlap is the Dice of the same lung masks under each transform.
"""

import itk
import numpy as np

from common import best_of, whole_chests
from lungstrata.anatomy.registration import Torso, assess, register
from lungstrata.anatomy.segment import segment_chest
from lungstrata.io.images import read_scan
from lungstrata.volume import Volume

REFERENCE = "R01-001"


def to_itk(ct: Volume) -> itk.Image:
    image = itk.image_from_array(ct.array.astype(np.float32))
    image.SetSpacing(ct.spacing_mm[::-1].tolist())
    image.SetOrigin(ct.affine[:3, 3].tolist())
    return image


def elastix(fixed: itk.Image, moving: itk.Image) -> np.ndarray:
    parameters = itk.ParameterObject.New()
    rigid = parameters.GetDefaultParameterMap("rigid")
    rigid["AutomaticTransformInitialization"], rigid["WriteResultImage"] = ["true"], ["false"]
    parameters.AddParameterMap(rigid)
    method = itk.ElastixRegistrationMethod.New(fixed, moving, parameter_object=parameters, log_to_console=False)
    method.Update()
    transform = method.GetCombinationTransform()
    origin, *axes = (np.array(transform.TransformPoint(point)) for point in [[0, 0, 0], *np.eye(3).tolist()])
    return np.r_[np.c_[(np.array(axes) - origin).T, origin], [[0, 0, 0, 1]]]


def main() -> None:
    scans = {case.id: Volume.from_image(read_scan(case.files["ct"]).image) for case in whole_chests()}
    scans = {name: ct.with_array(ct.array.astype(np.int16)) for name, ct in scans.items()}
    reference_ct = scans.pop(REFERENCE)
    reference, fixed = Torso.of(segment_chest(reference_ct)), to_itk(reference_ct)
    register(reference, reference)
    elastix(fixed, fixed)  # neither side is timed while it loads
    print(f"{'':18} segment s  register s  elastix s  our Dice  elastix Dice")
    rows = []
    for name, ct in scans.items():
        segmenting, chest = best_of(2, segment_chest, ct)
        registering, ours = best_of(2, lambda chest: register(Torso.of(chest), reference), chest)
        peer, transform = best_of(1, elastix, fixed, to_itk(ct))
        rows.append(
            (segmenting, registering, peer, ours.lung_dice, assess(Torso.of(chest), reference, transform).lung_dice)
        )
        print(f"{name:18}", *(f"{value:10.3f}" for value in rows[-1]))
    segmenting, registering, peer, *_ = means = np.mean(rows, axis=0)
    print(f"{'mean':18}", *(f"{value:10.3f}" for value in means))
    print(
        f"Ratio: {peer / registering:.0f} for registration, {peer / (segmenting + registering):.1f} with segmentation"
    )


if __name__ == "__main__":
    main()
