"""A synthetic chest CT, drawn from formulas, with the truth of what it holds."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from lungstrata.volume import Volume

_FAT, _MUSCLE, _ORGAN, _BONE, _MARROW, _AIR = -100, 50, 40, 700, 200, -1000
_FIELD_MM = np.array([470, 360, 380])


@dataclass(frozen=True, kw_only=True)
class Build:
    """The rib cage's inner half-width and half-depth, the height from apex to dome, and the layers outside."""

    half_width_mm: float = 135
    half_depth_mm: float = 92
    height_mm: float = 205
    muscle_mm: float = 18
    fat_mm: float = 15
    lung_hu: float = -850


@dataclass(frozen=True, eq=False)
class Phantom:
    """The CT; the aerated lungs (1 right, 2 left) and the body on its grid; and the LPS centre of each vertebra."""

    ct: Volume
    lungs: np.ndarray
    body: np.ndarray
    vertebrae_mm: dict[int, np.ndarray]


def make_phantom(
    build: Build,
    *,
    turn_deg: tuple[float, float, float] = (0, 0, 0),
    centre_mm: tuple[float, float, float] = (0, 0, 0),
    spacing_mm: float = 2.5,
    noise_hu: float = 15,
    seed: int = 0,
) -> Phantom:
    """A chest with ribs, spine, heart, airways and a stomach bubble, on a table.

    Args:
        build: Its size and shape.
        turn_deg: Rotation vector of the patient about the LPS axes.
        centre_mm: LPS middle of the scan.
        spacing_mm: Voxel size.
        noise_hu: SD of the noise.
        seed: For the noise.
    """
    counts = (_FIELD_MM / spacing_mm).astype(int)
    axes = [((np.arange(count) - (count - 1) / 2) * spacing_mm).astype(np.float32) for count in counts]
    room = np.meshgrid(*axes[::-1], indexing="ij", sparse=True)[::-1]
    turn = Rotation.from_rotvec(turn_deg, degrees=True).as_matrix().astype(np.float32)
    x, y, z = (turn[0, i] * room[0] + turn[1, i] * room[1] + turn[2, i] * room[2] for i in range(3))
    apex_mm = (build.height_mm + 45) / 2
    down = apex_mm - z
    a, b, tall = build.half_width_mm, build.half_depth_mm, build.height_mm

    # The cage is an ellipse that closes towards the apex, inside a wall of muscle and one of fat.
    taper = np.sqrt(1 - np.square(1 - ((down + 12) / (0.75 * tall)).clip(0.001, 1)))
    radius = np.hypot(x / a, y / b)
    body = np.hypot(x / (a + build.muscle_mm + build.fat_mm), y / (b + build.muscle_mm + build.fat_mm)) < 1
    hu = np.where(body, np.float32(_FAT), np.float32(_AIR))
    hu[np.hypot(x / (a + build.muscle_mm), y / (b + build.muscle_mm)) < 1] = _MUSCLE
    cage = (radius < taper) & (down > 0)
    hu[cage] = _ORGAN
    hu[(radius > taper + 0.01) & (radius < taper + 0.08) & ((down - 0.3 * y) % 26 < 10) & (down > 0)] = _BONE

    spine_y, side = b - 28, np.abs(x)
    above_dome = down < tall + 45 * (np.square((side - 0.45 * a) / (0.55 * a)) + np.square(y / b)).clip(0, 1)
    heart = np.square((x - 20) / 58) + np.square((y + 0.3 * b) / 48) + np.square((down - tall + 35) / 62) < 1
    lung = cage & above_dome & ~heart & (side > 17) & (np.hypot(x, y - spine_y - 8) > 30)
    hu[lung] = build.lung_hu

    vertebrae_mm, level_mm, step_mm = {}, -35.0, 17.0
    pedicles, discs = [], []
    for number in range(-1, 16):
        pedicles.append(level_mm)
        discs.append(level_mm + 6 + step_mm / 2)
        vertebrae_mm[number] = turn @ (0, spine_y - 6, apex_mm - level_mm - 6) + centre_mm
        level_mm, step_mm = level_mm + step_mm, step_mm + 0.9
    hu[np.hypot(x, y - spine_y + 6) < 15] = _MARROW
    arch = np.hypot(x, y - spine_y - 15)
    column = (side < 18) & (y > spine_y - 22) & body
    near_pedicle, near_disc = (np.abs(down[column, None] - levels).min(axis=1) for levels in (pedicles, discs))
    spine = hu[column]
    spine[(spine == _MARROW) & (near_disc < 2.5)] = 80
    spine[(arch[column] < 15) & (spine != _MARROW)] = _FAT
    spine[(arch[column] < 15) & (near_pedicle < 5)] = _BONE
    spine[arch[column] < 7.5] = 30
    hu[column] = spine

    carina_mm, airway_y = 85, -5
    along = (0.7 * side + 0.7 * (down - carina_mm)).clip(0, 55)
    bronchus = np.sqrt(
        np.square(side - 0.7 * along) + np.square(y - airway_y) + np.square(down - carina_mm - 0.7 * along)
    )
    airway = np.minimum(np.where(down < carina_mm, np.hypot(x, y - airway_y) - 9, 99), bronchus - 6)
    hu[airway < 4] = _ORGAN
    hu[airway < 0] = _AIR
    hu[np.square(x - 0.45 * a) + np.square(y + 10) + np.square(down - tall - 36) < 25**2] = _AIR  # stomach

    below_back = room[1] - (b + build.muscle_mm + build.fat_mm) + np.square(room[0]) / 2500
    hu[((np.abs(below_back - 3) < 2) | (np.abs(below_back - 25) < 2)) & ~body] = 150  # the table's two shells
    hu += noise_hu * np.random.default_rng(seed).standard_normal(hu.shape, np.float32)

    origin_mm = np.array([axis[0] for axis in axes]) + centre_mm
    ct = Volume.upright(np.rint(hu).clip(-1024).astype(np.int16), spacing_mm, origin_mm)
    return Phantom(ct, (lung & (airway >= 4)) * np.where(x > 0, 2, 1).astype(np.uint8), body, vertebrae_mm)
