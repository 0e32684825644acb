"""Find the thoracic vertebrae by their pedicles, and number them from the lung apex and the carina."""

import numpy as np
from scipy import ndimage

from lungstrata.anatomy.segment import WORKING_MM, Chest
from lungstrata.volume import bounding_box

LEVELS = (5, 8, 10)
"""The thoracic vertebrae at which body composition is measured."""

# Where the landmarks lie in an adult, counted in vertebrae, and how far people scatter. The apex reaches up to the
# neck of the first rib, just below the pedicle of T1; the carina lies in front of the lower half of T5's body.
_APEX_LEVEL, _APEX_SD = 1.3, 0.5
_CARINA_LEVEL, _CARINA_SD = 5.3, 0.9
_PEDICLE_TO_MIDDLE_MM = 6
_MOST_CUT_APEX = 375  # voxels in the top slice: 15 cm², which is within about 5 mm of the tip
_CLEAR_CANAL = 150  # real canals score 220 to 350; the best path through the front of a chest, under 120


def find_levels(chest: Chest) -> tuple[dict[int, np.ndarray], bool]:
    """LPS point in the middle of each thoracic vertebral body that the scan shows, by number (5 is T5).

    Also returns whether a spine was seen. If not, the points rest on usual proportions alone.
    """
    apex = bounding_box(chest.lungs)[0].stop - 1
    canal, clarity = _track_canal(chest.ct.array, chest.body, chest.lungs)
    arc_mm = np.r_[0, np.linalg.norm(np.diff(canal, axis=0), axis=1).cumsum()] * WORKING_MM
    below_apex_mm = np.arange(-30, arc_mm[apex])  # millimetres along the spine, towards the feet
    below_apex_mm = below_apex_mm[below_apex_mm >= arc_mm[apex] - arc_mm[-1]]
    slices = np.interp(arc_mm[apex] - below_apex_mm, arc_mm, canal[:, 0])
    pedicles = _chain(_pedicle_signal(chest.ct.array, canal, slices), below_apex_mm)
    if len(pedicles) < 3:
        return {}, False

    middles = np.interp(pedicles + _PEDICLE_TO_MIDDLE_MM, np.arange(len(slices)), slices)
    # The body lies in front of the canal, square to the spine's own direction.
    slope = np.interp(middles, canal[:, 0], np.gradient(canal[:, 1]))
    forward = np.c_[slope, -np.ones_like(slope), np.zeros_like(slope)] / np.hypot(slope, 1)[:, None]
    bodies = _at_slices(canal, middles) + forward * 20 / WORKING_MM

    votes = []
    if np.count_nonzero(chest.lungs[-1]) < _MOST_CUT_APEX:
        votes.append((_APEX_LEVEL - _place(apex, slices[pedicles]), _APEX_SD**-2))
    if chest.carina is not None:
        votes.append((_CARINA_LEVEL - _place(chest.carina[0], bodies[:, 0]), _CARINA_SD**-2))
    if not votes:
        return {}, False
    first = round(sum(vote * weight for vote, weight in votes) / sum(weight for _, weight in votes))
    levels = {number: chest.ct.to_world(body) for number, body in enumerate(bodies, first) if 1 <= number <= 12}
    return levels, clarity > _CLEAR_CANAL


def _place(z: float, chain: np.ndarray) -> float:
    """Position of a slice in a descending chain of slices, which is continued upwards at its first step."""
    if z > chain[0]:
        return (chain[0] - z) / (chain[0] - chain[1])
    return float(np.interp(-z, -chain, np.arange(len(chain))))


def _at_slices(path: np.ndarray, slices: np.ndarray) -> np.ndarray:
    return np.stack([np.interp(slices, path[:, 0], column) for column in path.T], axis=1)


def spine_in_front(chest: Chest) -> bool:
    """Whether the front of the chest holds a much better spinal canal than the back."""
    arrays = chest.ct.array, chest.body, chest.lungs
    front = _track_canal(*(array[:, ::-1] for array in arrays))[1]
    return front > _CLEAR_CANAL and front > 1.5 * _track_canal(*arrays)[1]


def _track_canal(hu: np.ndarray, body: np.ndarray, lungs: np.ndarray) -> tuple[np.ndarray, float]:
    """The smooth path of soft tissue that is best ringed by bone: its index in each slice, and its mean score."""
    rows = bounding_box(lungs)[1]
    middle = round(np.average(np.arange(body.shape[2]), weights=body[:, rows].sum(axis=(0, 1))))
    top, left = rows.start + (rows.stop - rows.start) // 3, max(middle - 35, 0)
    hu = hu[:, top : rows.stop + 15, left : middle + 36]
    bone = ndimage.maximum_filter1d(ndimage.uniform_filter(hu.clip(50, 400), (1, 2, 2)), 9, axis=0)
    bone = ndimage.maximum_filter(bone, (1, 3, 3))
    ring = [np.roll(bone, shift, (1, 2)) for shift in ((6, 0), (0, 6), (0, -6), (-5, 3), (-5, -3))]
    score = (np.min(ring, axis=0) + np.mean(ring, axis=0)) / 2
    score -= 2 * ndimage.uniform_filter(np.abs(hu - 30).clip(0, 300), (5, 5, 5))

    total = score.copy()
    step_cost = -15.0 * np.hypot(*np.mgrid[-1:2, -1:2])
    for z in range(1, len(hu)):
        total[z] += ndimage.grey_dilation(total[z - 1], structure=step_cost)
    path = [np.array(np.unravel_index(total[-1].argmax(), hu.shape[1:]))]
    for z in range(len(hu) - 2, -1, -1):
        y, x = path[-1]
        options = np.pad(total[z], 1, constant_values=-np.inf)[y : y + 3, x : x + 3] + step_cost
        path.append(path[-1] + np.unravel_index(options.argmax(), (3, 3)) - 1)
    smooth = ndimage.gaussian_filter1d(np.array(path[::-1], float), 6, axis=0, mode="nearest")
    return np.c_[np.arange(len(hu)), smooth + np.array([top, left])], float(total[-1].max() / len(hu))


def _pedicle_signal(hu: np.ndarray, canal: np.ndarray, slices: np.ndarray) -> np.ndarray:
    """Beside the canal, bony pedicles alternate with fatty foramina, even in thick slices and thin bones."""
    beside = np.array([(0, y, side * x) for y in (-2, -1, 0) for x in (4.5, 5.5, 6.5) for side in (-1, 1)])
    points = _at_slices(canal, slices)[:, None] + beside
    profile = ndimage.map_coordinates(hu, points.T, order=1, mode="nearest").clip(-100, 500).mean(axis=0)
    ripple = ndimage.gaussian_filter1d(profile, 2) - ndimage.gaussian_filter1d(profile, 12)
    return ripple / np.sqrt(ndimage.gaussian_filter1d(ripple**2, 25) + 25)


def _chain(signal: np.ndarray, below_apex_mm: np.ndarray) -> np.ndarray:
    """The run of positions with the most signal whose steps grow as vertebrae do, for the best-fitting body size."""
    best_score, best = -np.inf, []
    for size in (0.8, 0.9, 1.0, 1.1, 1.2):
        usual_mm = size * np.interp(below_apex_mm / size, (-20, 20, 140, 240, 320), (17, 21, 24, 30, 36))
        total, previous = signal.copy(), np.full(len(signal), -1)
        for here, usual in enumerate(usual_mm):
            steps = np.arange(int(0.7 * usual), min(int(1.3 * usual), here) + 1)
            if len(steps):
                gains = total[here - steps] - 0.5 * ((steps / usual - 1) / 0.1) ** 2
                if here > usual or gains.max() > 0:
                    total[here] += gains.max()
                    previous[here] = here - steps[gains.argmax()]
        tail = max(len(signal) - int(usual_mm[-1]), 0)
        chain = [tail + int(total[tail:].argmax())]
        score = total[chain[0]] - 0.5 * ((size - 1) / 0.1) ** 2
        while previous[chain[-1]] >= 0:
            chain.append(previous[chain[-1]])
        if score > best_score:
            best_score, best = score, chain[::-1]
    return np.array(best)
