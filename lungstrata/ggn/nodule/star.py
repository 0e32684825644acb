"""Shapes given by a radius along each of a fixed fan of rays. Vectors are millimetres along the image's z, y and x."""

import functools

import numpy as np

COUNT = 256


def _even_directions(count: int) -> np.ndarray:
    """The Fibonacci lattice on the unit sphere."""
    steps = np.arange(count) + 0.5
    height, turn = 1 - 2 * steps / count, steps * np.pi * (3 - np.sqrt(5))
    return _unit_vectors(np.arccos(height), turn)


def _unit_vectors(polar: np.ndarray, azimuth: np.ndarray) -> np.ndarray:
    parts = np.broadcast_arrays(np.cos(polar), np.sin(polar) * np.sin(azimuth), np.sin(polar) * np.cos(azimuth))
    return np.stack(parts, axis=-1).astype(np.float32)


DIRECTIONS = _even_directions(COUNT)
_COSINES = DIRECTIONS @ DIRECTIONS.T


def _weights(cosines: np.ndarray, degrees: float) -> np.ndarray:
    weights = np.exp(np.maximum((cosines - 1) / float(np.radians(degrees)) ** 2, -30))
    return weights / weights.sum(axis=-1, keepdims=True)


@functools.cache
def _neighbours(degrees: int) -> np.ndarray:
    return _weights(_COSINES, degrees)


def blur(values: np.ndarray, degrees: float) -> np.ndarray:
    """Each ray's values (the first axis) averaged with its neighbours', by a Gaussian of that angle."""
    return _neighbours(round(degrees)) @ values.astype(np.float32)


def sphere_radius(radii: np.ndarray) -> float:
    """Of the sphere with the same volume."""
    return float(np.cbrt(np.mean(radii**3)))


def convex_hull(radii: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Where each ray leaves the convex hull of the centre and the ends of the ``known`` rays."""
    support = (_COSINES[:, known] * radii[known]).max(axis=1).clip(0.1)
    return (support / _COSINES.clip(1e-3)).min(axis=1)


def fit_ellipsoid(radii: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The shape's centroid, and the radii from there of an ellipsoid with its volume and the same ratio of moments."""
    volume = np.sum(radii**3) / 3
    centroid = radii**4 @ DIRECTIONS / 4 / volume
    moments = (DIRECTIONS.T * radii**5) @ DIRECTIONS / 5 / volume - np.outer(centroid, centroid) + 0.05 * np.eye(3)
    ellipsoid = 1 / np.sqrt((DIRECTIONS @ np.linalg.inv(moments) * DIRECTIONS).sum(axis=1))
    return centroid, ellipsoid * sphere_radius(radii) / sphere_radius(ellipsoid)


_ROWS = 48
"""Rows of latitude in the table through which ``towards`` interpolates."""


@functools.cache
def _table_weights() -> np.ndarray:
    angles = (np.arange(2 * _ROWS) + 0.5) * np.pi / _ROWS
    return _weights(_unit_vectors(angles[:_ROWS, None], angles - np.pi) @ DIRECTIONS.T, 7)


def towards(values: np.ndarray, z: np.ndarray, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """A value for each ray, interpolated in the directions of some vectors."""
    row = (np.arctan2(np.hypot(y, x), z) * (_ROWS / np.pi)).astype(int).clip(0, _ROWS - 1)
    column = ((np.arctan2(y, x) + np.pi) * (_ROWS / np.pi)).astype(int).clip(0, 2 * _ROWS - 1)
    return (_table_weights() @ values.astype(np.float32))[row, column]
