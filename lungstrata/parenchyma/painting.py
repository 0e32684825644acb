"""The examples that a user painted on one scan."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lungstrata.batch import cached, fingerprint
from lungstrata.errors import InputError
from lungstrata.io.case import Case
from lungstrata.io.paths import safe_name
from lungstrata.io.results import write_json
from lungstrata.io.segments import Segments, label_of, read_segments
from lungstrata.parenchyma.cases import Opened, contents, place
from lungstrata.parenchyma.patterns import LABELS, PATTERNS
from lungstrata.volume import affine_of, apply_affine

MOST_POINTS = 1500
"""Of one pattern in one scan, so that no scan outweighs the others."""

_MOST_UNUSED = 0.25
_POINTS_ANYWHERE = 4000
_NAMES = [re.compile(name.replace("_", r"[\W_]*") + "(ing)?(?![a-z])", re.IGNORECASE) for name in PATTERNS]


@dataclass(frozen=True, eq=False)
class Painting:
    """What one scan gives.

    Attributes:
        features: Each painted point's description.
        labels: Its label value.
        points_mm: Its LPS position.
        anywhere: The descriptions of random points of the whole lung, painted or not.
        cautions: On the segments.
        scan: The CT's digest.
    """

    features: np.ndarray
    labels: np.ndarray
    points_mm: np.ndarray
    anywhere: np.ndarray
    cautions: list[str]
    scan: str


def pattern_of(name: str) -> int | None:
    """The label value of the pattern that a segment's name begins with."""
    return next((value for value, spelling in enumerate(_NAMES, 1) if spelling.match(name.strip())), None)


def read_painting(case: Case, *, seed: int, cache: Path) -> Painting:
    """Sample a case's ``mask``, unless that is done for files with this content."""
    if "mask" not in case.files:
        raise InputError("there is no mask; give the painted segments with --mask, or in a table's mask column")
    files = contents(case, "mask")
    key = fingerprint(files, seed)
    folder = cached(cache / "painted" / safe_name(case.id), key, lambda folder: _sample(case, seed, folder))
    with np.load(folder / "points.npz") as arrays:
        return Painting(**arrays, cautions=json.loads((folder / "cautions.json").read_bytes()), scan=files["ct"][1])


def _patterns(segments: Segments, path: Path) -> tuple[dict[str, int], list[str]]:
    """The pattern of each segment that has one, and cautions."""
    if len(segments) > 1 and all(1 <= (label_of(make) or 0) <= len(PATTERNS) for make in segments.values()):
        read = ", ".join(f"{name} {LABELS[PATTERNS[int(name) - 1]]}" for name in segments)
        return {name: int(name) for name in segments}, [f"The label map has no names, and was read as: {read}."]
    known = {name: value for name in segments if (value := pattern_of(name))}
    others = ", ".join([name for name in segments if name not in known][:20])
    if not known:
        raise InputError(f"{path}: no segment is named after a pattern ({others}); use {', '.join(LABELS.values())}")
    return known, [f"These segments are named after no pattern, and were left out: {others}."] if others else []


def _sample(case: Case, seed: int, folder: Path) -> None:
    opened, path = Opened.of(case), case.files["mask"]
    segments = read_segments(path, opened.scan)
    known, cautions = _patterns(segments, path)
    lattice = opened.parenchyma.lattice
    to_lattice = np.linalg.solve(lattice.affine, affine_of(opened.scan.image))
    painted = np.zeros((len(PATTERNS), *lattice.array.shape), bool)
    for name, value in known.items():
        if segment := place(segments, name, opened.scan, path):
            voxels = np.argwhere(segment.inside) + [axis.start for axis in segment.box]
            points = np.floor(apply_affine(to_lattice, voxels).round(4) + 0.5).astype(int)
            points = points[((points >= 0) & (points < lattice.array.shape)).all(axis=1)]
            painted[value - 1][tuple(points.T)] = True
            if (outside := 1 - lattice.array[tuple(points.T)].sum() / len(voxels)) > _MOST_UNUSED:
                cautions.append(
                    f"{outside:.0%} of {name} lies outside the lung mask, and was left out; if it is lung, give a "
                    "mask that holds it."
                )
    sole = lattice.array & (painted.sum(axis=0, dtype=np.uint8) == 1)
    rng = np.random.default_rng(seed)
    each = [rng.permutation(np.argwhere(own & sole))[:MOST_POINTS] for own in painted]
    points, labels = np.vstack(each), np.repeat(np.arange(1, len(each) + 1, dtype=np.uint8), list(map(len, each)))
    features = opened.parenchyma.describe(points)
    usable = np.isfinite(features).all(axis=1)
    if not usable.any():
        raise InputError(f"{path}: nothing in the lungs is painted with one pattern alone; paint examples in them")
    np.savez(
        folder / "points.npz",
        features=features[usable],
        labels=labels[usable],
        points_mm=lattice.to_world(points[usable]),
        anywhere=opened.parenchyma.describe(rng.choice(np.argwhere(lattice.array), _POINTS_ANYWHERE)),
    )
    write_json(cautions, folder / "cautions.json")
