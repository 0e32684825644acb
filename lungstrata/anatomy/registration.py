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

_LEVELS_MM = (12.0, 5.0)
_MOST_ROTATION_DEG = 30
_LEAST_LUNG_DICE = 0.3


@dataclass(frozen=True, eq=False)
class Torso:
    """What is kept of a scan to register it and compare it with others.

    Attributes:
        ct: int16 HU on the working grid, air outside the body, from 40 mm below the lungs to 40 mm above.
        parts: ``UNSEEN``, ``ROOM``, ``BODY`` or ``LUNG`` for each voxel.
    """

    ct: Volume
    parts: np.ndarray

    @classmethod
    def of(cls, chest: Chest) -> Torso:
        box = (bounding_box(chest.lungs, 20)[0], slice(0, None), slice(0, None))
        ct, body = chest.ct.crop(box), chest.body[box]
        hu = np.where(body, np.rint(ct.array).clip(AIR_HU, 3071), -1000).astype(np.int16)
        seen = chest.in_view & body.any(axis=(1, 2), keepdims=True)
        return cls(ct.with_array(hu), (np.uint8(ROOM) + body + (chest.lungs[box] > 0)) * seen)

    @cached_property
    def lungs(self) -> Volume:
        """The share of lung in voxels of 4 mm."""
        return isotropic(self.ct.with_array(self.parts == LUNG), 4.0)

    @cached_property
    def centre_mm(self) -> np.ndarray:
        """LPS middle of the box around the lungs."""
        return self.ct.to_world([(axis.start + axis.stop - 1) / 2 for axis in bounding_box(self.parts == LUNG)])

    @cached_property
    def pyramid(self) -> list[tuple[Volume, np.ndarray]]:
        """For each level, the image that is matched and the share of each voxel that was scanned.

        Lungs and bones lead. The skin's edge is weakened: at full strength, the search tilts one person by 20° or 30°
        to fit the other's belly. Values are clipped, so that metal and contrast agent weigh no more than bone.
        """
        hu = self.ct.array
        image = self.ct.with_array(np.where(self.parts >= BODY, hu.clip(-600, 100) + 4 * (hu - 100).clip(0, 200), -400))
        seen = self.ct.with_array(self.parts != UNSEEN)
        return [(isotropic(image, mm), isotropic(seen, mm).array) for mm in _LEVELS_MM]


@dataclass(frozen=True, eq=False)
class Registration:
    """A transform, how well it fits, and why it cannot be used if it cannot."""

    transform: np.ndarray
    rotation_deg: float
    lung_dice: float
    failure: str | None


def register(scan: Torso, reference: Torso) -> Registration:
    """Align a scan to a reference by least squares of their values, starting from the lungs, and check the result."""
    transform = np.eye(4)
    transform[:3, 3] = scan.centre_mm - reference.centre_mm
    for level in range(len(_LEVELS_MM)):
        transform = _optimise(scan, reference, level, transform)
    result = assess(scan, reference, transform)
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


def _optimise(scan: Torso, reference: Torso, level: int, transform: np.ndarray) -> np.ndarray:
    """Gauss-Newton on one level of the pyramid."""
    (fixed, fixed_seen), (moving, moving_seen) = reference.pyramid[level], scan.pyramid[level]
    used = fixed_seen > 0.9
    points, values = fixed.to_world(np.argwhere(used)) - reference.centre_mm, fixed.array[used]
    centred, to_index = np.eye(4), np.linalg.inv(moving.affine)
    centred[:3, 3] = reference.centre_mm

    def evaluate(pose: np.ndarray) -> tuple[float, np.ndarray]:
        cost, normal, gradient = _normal_equations(points, values, moving.array, moving_seen, to_index @ pose)
        return cost, -np.linalg.lstsq(normal, gradient)[0]

    pose, gain = transform @ centred, 1.0
    cost, step = evaluate(pose)
    for _ in range(60):
        move = np.eye(4)
        move[:3, :3], move[:3, 3] = Rotation.from_rotvec(gain * step[:3]).as_matrix(), gain * step[3:]
        if np.abs(apply_affine(move, 150 * np.eye(3)) - 150 * np.eye(3)).max() < 0.005 * _LEVELS_MM[level]:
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
    points: np.ndarray, values: np.ndarray, moving: np.ndarray, seen: np.ndarray, to_index: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """With r = moving(point) − value, and J its derivative by a small rotation and shift: mean r², ΣJᵀJ and ΣJᵀr.

    A point counts as far as the moving scan saw it.
    """
    normal, gradient, jacobian = np.zeros((6, 6)), np.zeros(6), np.empty(6)
    squares = weights = 0.0
    m = to_index
    for n in range(len(points)):
        a, b, c = points[n, 0], points[n, 1], points[n, 2]
        z = m[0, 0] * a + m[0, 1] * b + m[0, 2] * c + m[0, 3]
        y = m[1, 0] * a + m[1, 1] * b + m[1, 2] * c + m[1, 3]
        x = m[2, 0] * a + m[2, 1] * b + m[2, 2] * c + m[2, 3]
        weight = min(z + 0.5, len(moving) - 0.5 - z, 1.0) * max(2 * interpolate(seen, z, y, x) - 1, 0.0)
        if weight <= 0:
            continue
        value = interpolate(moving, z, y, x)
        residual = value - values[n]
        squares += weight * residual**2
        weights += weight
        dz = (interpolate(moving, z + 0.01, y, x) - value) * 100
        dy = (interpolate(moving, z, y + 0.01, x) - value) * 100
        dx = (interpolate(moving, z, y, x + 0.01) - value) * 100
        for axis in range(3):
            jacobian[3 + axis] = dz * m[0, axis] + dy * m[1, axis] + dx * m[2, axis]
        jacobian[0] = b * jacobian[5] - c * jacobian[4]
        jacobian[1] = c * jacobian[3] - a * jacobian[5]
        jacobian[2] = a * jacobian[4] - b * jacobian[3]
        for i in range(6):
            gradient[i] += weight * jacobian[i] * residual
            for j in range(6):
                normal[i, j] += weight * jacobian[i] * jacobian[j]
    return (squares / weights if weights else np.inf), normal, gradient
