"""The outline of the patient, and the air inside it. Arrays are on the 2 mm working grid."""

import numpy as np

from lungstrata.anatomy.labels import components, count_by_label, largest, look_up
from lungstrata.anatomy.morphology import between, dilate, opening

TISSUE_HU = -400
"""Halfway between air and muscle, or lung and rib, lies near this."""

_HAZE_HU = -220  # safely below fat


def find_trunk(hu: np.ndarray) -> np.ndarray:
    """The patient's solid tissue, without anything as thin as a table's shell, a blanket or a cable."""
    return largest(opening(hu > TISSUE_HU, 2, in_plane=True))


def find_inner_air(hu: np.ndarray, trunk: np.ndarray, in_view: np.ndarray) -> np.ndarray:
    """Air and ground glass that the trunk surrounds in its axial slice.

    Working slice by slice keeps the lungs apart from the room where the mouth or a cut trachea joins them. Tissue on
    two opposite sides is enough, so that a lung which leaves the field of view is still found.
    """
    # Thick ground glass is denser than the threshold, but unlike the blurred rim of a lung it is not beside dark air.
    haze = opening((hu < _HAZE_HU) & ~dilate(hu < -650, 1), 1.5)
    labels, sizes = components(((hu <= TISSUE_HU) | (dilate(haze, 1.5) & (hu < _HAZE_HU))) & in_view, in_plane=True)
    flanked = count_by_label(labels, between(trunk, 1) | between(trunk, 2), len(sizes))
    return look_up((flanked > 0.9 * sizes) & (sizes > 0), labels)


def find_body(hu: np.ndarray, inner_air: np.ndarray, breathed: np.ndarray) -> np.ndarray:
    """The filled body. ``breathed`` is the lungs and airways.

    Gas that opens to the room, such as the gap between an arm and the chest, is not body.
    """
    tissue = hu > TISSUE_HU
    labels, sizes = components(inner_air & ~breathed)
    open_to_room = count_by_label(labels, dilate(~tissue & ~inner_air, 1), len(sizes)) > 0
    solid = tissue | breathed | look_up(~open_to_room & (sizes > 0), labels)
    # The wide opening cuts off table, leads and clothes; the step back restores the skin's own corners.
    body = (dilate(largest(opening(solid, 3.5, in_plane=True)), 1, in_plane=True) & solid) | breathed
    labels, sizes = components(~body, in_plane=True)
    bubbles = (sizes < 100) & (count_by_label(labels, between(body, 1) & between(body, 2), len(sizes)) == sizes)
    return body | look_up(bubbles, labels)
