"""Rigid registration of one chest to another.

Transforms are 4×4 matrices from the reference's LPS points to the scan's, as in ITK.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numba import njit
from scipy.spatial.transform import Rotation

from lungstrata.anatomy.resample import AIR_HU, interpolate, isotropic, warp
from lungstrata.anatomy.segment import Chest
from lungstrata.volume import Volume, apply_affine, bounding_box

UNSEEN, ROOM, BODY, LUNG = range(4)

_SAME_CHEST_DICE = 0.93
_MOST_ROTATION_DEG = 30
_LEAST_LUNG_DICE = 0.3


@dataclass(frozen=True, eq=False)
class Torso:
    """What is kept of a scan to register it and compare it with others.

    Attributes:
        ct: int16 HU on the working grid, air outside the body, from 90 mm below the lungs to 90 mm above.
        parts: ``UNSEEN``, ``ROOM``, ``BODY`` or ``LUNG`` for each voxel.
    """

    ct: Volume
    parts: np.ndarray

    @classmethod
    def of(cls, chest: Chest) -> Torso:
        box = (bounding_box(chest.lungs, 45)[0], slice(0, None), slice(0, None))
        ct, body = chest.ct.crop(box), chest.body[box]
        hu = np.where(body, np.rint(ct.array).clip(AIR_HU, 3071), -1000).astype(np.int16)
        seen = chest.in_view & body.any(axis=(1, 2), keepdims=True)
        return cls(ct.with_array(hu), (np.uint8(ROOM) + body + (chest.lungs[box] > 0)) * seen)

    @cached_property
    def lungs(self) -> Volume:
        """The share of lung in voxels of 4 mm."""
        return isotropic(self.ct.with_array(self.parts == LUNG), 4.0)

    @cached_property
    def lung_slices(self) -> tuple[int, int]:
        """The lowest and highest slice with lung."""
        slices = bounding_box(self.parts == LUNG)[0]
        return slices.start, slices.stop - 1

    @cached_property
    def centre_mm(self) -> np.ndarray:
        """LPS middle of the box around the lungs."""
        return self.ct.to_world([(axis.start + axis.stop - 1) / 2 for axis in bounding_box(self.parts == LUNG)])

    @cached_property
    def blurred(self) -> Volume:
        """The frame blurred over 40 mm, which is more than two people's chest walls lie apart.

        With sharp edges a small chest would snap to one wall or another of a large one, by chance, and like bodies
        would end in unlike poses. Blurred, it settles in the middle.
        """
        return self._frame(spacing_mm=8, blur_mm=40)

    @cached_property
    def sharp(self) -> Volume:
        return self._frame(spacing_mm=5, blur_mm=5)

    def _frame(self, spacing_mm: float, blur_mm: float) -> Volume:
        """The image that is matched: dark lungs and bright bones on a blank ground.

        The skin plays no part: it would tilt one person by 20° or 30° to fit the other's belly. Bone is clipped, so
        that metal weighs no more.
        """
        frame = np.where(self.parts == LUNG, np.int16(-600), 6 * (self.ct.array - 150).clip(0, 150))
        margin = ((0, 0), (12, 12), (12, 12))
        affine = self.ct.affine.copy()
        affine[:3, 3] = self.ct.to_world([-before for before, _ in margin])
        return isotropic(Volume(np.pad(frame, margin), affine), spacing_mm, blur_mm=blur_mm)


@dataclass(frozen=True, eq=False)
class Registration:
    """A transform, how well it fits, and why it cannot be used if it cannot."""

    transform: np.ndarray
    rotation_deg: float
    lung_dice: float
    failure: str | None


def register(scan: Torso, reference: Torso) -> Registration:
    """Align a scan to a reference by least squares of their lungs and bones, and check the result."""
    transform = np.eye(4)
    transform[:3, 3] = scan.centre_mm - reference.centre_mm
    result = assess(scan, reference, _optimise(scan.blurred, reference.blurred, reference, transform))
    if result.lung_dice > _SAME_CHEST_DICE:  # only chests this alike have edges that correspond
        result = assess(scan, reference, _optimise(scan.sharp, reference.sharp, reference, result.transform))
    if result.rotation_deg > _MOST_ROTATION_DEG:
        failure = (
            f"registration failed: it turns the scan by {result.rotation_deg:.0f}°, and the limit is "
            f"{_MOST_ROTATION_DEG}°; check the patient's position, or give a transform"
        )
        return replace(result, failure=failure)
    return result


def assess(scan: Torso, reference: Torso, transform: np.ndarray) -> Registration:
    """Check a transform, ours or another tool's."""
    linear = transform[:3, :3]
    if not np.allclose(linear @ linear.T, np.eye(3), atol=1e-3) or np.linalg.det(linear) < 0:
        failure = "the transform is not rigid: scaling, shearing or mirroring would remove the body's size and shape"
        return Registration(transform, np.nan, np.nan, failure)
    moved = warp(scan.lungs, reference.lungs, transform).array > 0.5
    fixed = reference.lungs.array > 0.5
    dice = 2 * int((moved & fixed).sum()) / (int(fixed.sum()) + int((scan.lungs.array > 0.5).sum()))
    poor = f"registration failed: the lungs overlap the reference's with a Dice of {dice:.2f}, under {_LEAST_LUNG_DICE}"
    rotation_deg = float(np.degrees(Rotation.from_matrix(linear).magnitude()))
    return Registration(transform, rotation_deg, dice, poor if dice < _LEAST_LUNG_DICE else None)


def _optimise(moving: Volume, fixed: Volume, reference: Torso, transform: np.ndarray) -> np.ndarray:
    """Improve a transform between two frames by Gauss-Newton, over the slices of the reference's lungs.

    The same points count in every pose. If they dropped out on leaving the scan, the cost would jump, and the result
    would depend on the start.
    """
    lowest, highest = fixed.to_index(reference.ct.to_world([(z, 0, 0) for z in reference.lung_slices]))[:, 0]
    fixed = fixed.crop((slice(max(round(lowest), 0), round(highest) + 1), slice(0, None), slice(0, None)))
    centre_mm = reference.centre_mm
    points, values = fixed.to_world(np.indices(fixed.array.shape).reshape(3, -1).T) - centre_mm, fixed.array.ravel()
    centred, to_index = np.eye(4), np.linalg.inv(moving.affine)
    centred[:3, 3] = centre_mm

    def evaluate(pose: np.ndarray) -> tuple[float, np.ndarray]:
        cost, normal, gradient = _normal_equations(points, values, moving.array, to_index @ pose)
        return cost, -np.linalg.lstsq(normal, gradient)[0]

    pose, gain = transform @ centred, 1.0
    cost, step = evaluate(pose)
    for _ in range(60):
        move = np.eye(4)
        move[:3, :3], move[:3, 3] = Rotation.from_rotvec(gain * step[:3]).as_matrix(), gain * step[3:]
        if np.abs(apply_affine(move, 150 * np.eye(3)) - 150 * np.eye(3)).max() < 0.01:
            break
        new_cost, new_step = evaluate(pose @ move)
        if new_cost < cost:
            # Two people never match, and Gauss-Newton then steps short; lengthen the step while that pays.
            pose, cost, step, gain = pose @ move, new_cost, new_step, gain * 1.5
        else:
            gain /= 3
    return pose @ np.linalg.inv(centred)


@njit(cache=True, nogil=True, fastmath={"contract"})
def _normal_equations(
    points: np.ndarray, values: np.ndarray, moving: np.ndarray, to_index: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """With r = moving(point) − value, and J its derivative by a small rotation and shift: Σr², ΣJᵀJ and ΣJᵀr."""
    normal, gradient, jacobian = np.zeros((6, 6)), np.zeros(6), np.empty(6)
    squares = 0.0
    m = to_index
    for n in range(len(points)):
        a, b, c = points[n, 0], points[n, 1], points[n, 2]
        z = m[0, 0] * a + m[0, 1] * b + m[0, 2] * c + m[0, 3]
        y = m[1, 0] * a + m[1, 1] * b + m[1, 2] * c + m[1, 3]
        x = m[2, 0] * a + m[2, 1] * b + m[2, 2] * c + m[2, 3]
        value = interpolate(moving, z, y, x)
        residual = value - values[n]
        squares += residual**2
        dz = (interpolate(moving, z + 0.01, y, x) - value) * 100
        dy = (interpolate(moving, z, y + 0.01, x) - value) * 100
        dx = (interpolate(moving, z, y, x + 0.01) - value) * 100
        if dz == dy == dx == 0:
            continue
        for axis in range(3):
            jacobian[3 + axis] = dz * m[0, axis] + dy * m[1, axis] + dx * m[2, axis]
        jacobian[0] = b * jacobian[5] - c * jacobian[4]
        jacobian[1] = c * jacobian[3] - a * jacobian[5]
        jacobian[2] = a * jacobian[4] - b * jacobian[3]
        for i in range(6):
            gradient[i] += jacobian[i] * residual
            for j in range(6):
                normal[i, j] += jacobian[i] * jacobian[j]
    return squares, normal, gradient
