"""Rebuild the built-in pattern classifier, from the labelled patches' training part and the physical models.

With --check it writes nothing, and cross-validates within that training part instead.
"""

import sys

import numpy as np
from scipy import linalg, ndimage, optimize, special
from sklearn.metrics import cohen_kappa_score

from common import data_folder
from lungstrata.anatomy.resample import isotropic
from lungstrata.parenchyma.classifier import tissue
from lungstrata.parenchyma.classifier.exemplars import Exemplars
from lungstrata.parenchyma.classifier.harmonise import coarsen, smooth
from lungstrata.parenchyma.classifier.lung import carry
from lungstrata.parenchyma.classifier.texture import FEATURE_COUNT, Texture
from lungstrata.parenchyma.classifier.vessels import find_vessels
from lungstrata.parenchyma.patterns import PATTERNS
from lungstrata.parenchyma.saved_classifier import BUILT_IN, Classifier
from lungstrata.volume import Volume

GRADES = {"NT": "normal", "CL1": "mild_laa", "CL2": "moderate_laa", "CL3": "severe_laa", "PL": "severe_laa"}
MODELLED = ("normal", "ground_glass", "reticular", "honeycomb")
PATCH_PIXEL_MM = 0.65
"""Assumed: the patches do not record it."""
PATCH_BLUR_MM = 0.6
"""The patches show no soft tissue to read their noise in, so they get the blur that thin slices of a soft kernel do."""


def read_patches() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """HU, label values, and which are held out: a random fifth of the file, by seed 0. Paraseptal ones are left out."""
    with np.load(data_folder() / "texture/cip_emphysema_patches/patches.npz") as file:
        hu, names = file["hu"], file["label"]
    held_out = np.zeros(len(hu), bool)
    held_out[np.random.default_rng(0).permutation(len(hu))[: len(hu) // 5]] = True
    used = np.isin(names, list(GRADES))
    return hu[used], np.array([PATTERNS.index(GRADES[name]) + 1 for name in names[used]], np.uint8), held_out[used]


def describe_patches(hu: np.ndarray, blur_mm: float = PATCH_BLUR_MM) -> np.ndarray:
    """At each patch's centre. Pleura and large vessels are left out by their density, as one slice shows no shape."""
    stack = smooth(coarsen(Volume(hu, np.diag([5, PATCH_PIXEL_MM, PATCH_PIXEL_MM, 1]))), blur_mm)
    usable = ~ndimage.maximum_filter(stack.array > -300, (1, 5, 5))
    centres = np.c_[np.arange(len(hu)), np.full((len(hu), 2), stack.array.shape[1] // 2)]
    return Texture.of(stack, usable).describe(centres)


def quadratic_kappa(truth: np.ndarray, found: np.ndarray) -> float:
    """Over normal and the three LAA grades. Any other answer counts as the grade furthest from the truth."""
    grade = {PATTERNS.index(name) + 1: place for place, name in enumerate(dict.fromkeys(GRADES.values()))}
    true = [grade[label] for label in truth]
    given = [grade.get(label, 3 * (right < 2)) for label, right in zip(found, true, strict=True)]
    return float(cohen_kappa_score(true, given, weights="quadratic", labels=range(4)))


def describe_models(rng: np.random.Generator, blocks: int = 60) -> tuple[np.ndarray, np.ndarray]:
    """Each modelled pattern over its range of severity; and opacities within normal lung, for their borders."""
    drawn = {name: [tissue.draw_block(name, at, rng) for at in np.linspace(0, 1, blocks)] for name in MODELLED}
    cases = [(hu, np.full(hu.shape, PATTERNS.index(name) + 1)) for name in MODELLED for hu in drawn[name]]
    for opacity, normal in zip(drawn["ground_glass"], rng.permutation(drawn["normal"]), strict=True):
        inside = tissue.random_field(rng.uniform(3, 6), rng) > 0
        share = ndimage.gaussian_filter(inside.astype(np.float32), rng.uniform(0, 3), mode="wrap")
        cases.append((normal + share * (opacity - normal), 1 + inside * PATTERNS.index("ground_glass")))
    described = [_describe_block(*case, pixel_mm, rng) for case in cases for pixel_mm in (0.625, 1.25, 2.5)]
    return np.vstack([rows for rows, _ in described]), np.concatenate([labels for _, labels in described])


def _describe_block(
    block: np.ndarray, truth: np.ndarray, pixel_mm: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A dozen points of it, through a random scanner with slices of 1.25 to 5 mm."""
    slice_mm, blur_mm = rng.choice([1.25, 2.5, 5], p=[0.4, 0.4, 0.2]), rng.uniform(1.6, max(2.8, 1.3 * pixel_mm))
    hu = tissue.scan_block(block, pixel_mm, slice_mm, blur_mm, edges=max(rng.uniform(-1, 1), 0))
    scan = coarsen(Volume(hu, np.diag([slice_mm, pixel_mm, pixel_mm, 1])))
    noise = smooth(scan.with_array(rng.standard_normal(scan.array.shape)), 1).array
    scan.array[:] += rng.uniform(4, 16) * noise / noise.std()
    coarse = isotropic(scan, 2)
    vessels = find_vessels(coarse, np.ones(coarse.array.shape, bool))
    points = (rng.uniform(0.25, 0.75, (12, 3)) * scan.array.shape).astype(int)
    features = Texture.of(scan, carry(coarse.with_array(~vessels), scan)).describe(points)
    return features, truth[tuple(np.rint(scan.to_world(points) / tissue.STEP_MM).astype(int).T)].astype(np.uint8)


def fit(features: np.ndarray, labels: np.ndarray) -> Exemplars:
    """Alternate between k-means and the metric under which the exemplars best tell the patterns apart.

    The metric starts as that of the features' spread within patterns, and a penalty keeps it near, so that it stays
    fit for exemplars that users paint.
    """
    known = np.isfinite(features).all(axis=1)
    features, labels = features[known].astype(float), labels[known]
    within = np.mean([np.cov(features[labels == label].T) for label in np.unique(labels)], axis=0)
    start = np.linalg.inv(linalg.sqrtm(within + 0.02 * np.trace(within) / FEATURE_COUNT * np.eye(FEATURE_COUNT)))
    exemplars = Exemplars(start, np.empty((0, FEATURE_COUNT)), np.empty(0, np.uint8)).retrained(features, labels)
    change, points = np.eye(FEATURE_COUNT), features @ start
    for _ in range(3):
        arguments = points, exemplars.centres @ start, labels[:, None] == exemplars.labels
        result = optimize.minimize(_loss, change.ravel(), arguments, "L-BFGS-B", jac=True, options={"maxiter": 25})
        change = result.x.reshape(change.shape)
        exemplars = Exemplars(start @ change, exemplars.centres, exemplars.labels).retrained(features, labels)
    return exemplars


def _loss(flat: np.ndarray, points: np.ndarray, centres: np.ndarray, own: np.ndarray) -> tuple[float, np.ndarray]:
    """Minus the log of the chance, by exp(−d²/2), that a point picks its own pattern; and the gradient."""
    change = flat.reshape(FEATURE_COUNT, -1)
    nearness = points @ change @ (centres @ change).T - np.square(centres @ change).sum(axis=1) / 2
    of_own = np.where(own, nearness, -np.inf)
    total, own_total = (special.logsumexp(values, axis=1, keepdims=True) for values in (nearness, of_own))
    pull = (np.exp(nearness - total) - np.exp(of_own - own_total)) / len(points)
    cross = points.T @ pull @ centres
    gradient = (cross + cross.T - (centres.T * pull.sum(axis=0)) @ centres) @ change
    away = change - np.eye(FEATURE_COUNT)
    return float((total - own_total).mean() + 0.001 * np.square(away).sum()), (gradient + 0.002 * away).ravel()


def build(hu: np.ndarray, labels: np.ndarray, models: tuple[np.ndarray, np.ndarray]) -> Exemplars:
    """Each patch counts at three blurs, for scans that are sharper or have larger voxels."""
    blurs_mm = (0.4, PATCH_BLUR_MM, 0.9)
    features = [describe_patches(hu, blur_mm) for blur_mm in blurs_mm]
    return fit(np.vstack([*features, models[0]]), np.r_[np.tile(labels, len(blurs_mm)), models[1]])


def main() -> None:
    hu, labels, held_out = read_patches()
    hu, labels, models = hu[~held_out], labels[~held_out], describe_models(np.random.default_rng(0))
    if "--check" not in sys.argv:
        Classifier(build(hu, labels, models)).write(BUILT_IN)
        return
    runs = np.zeros(len(labels), int)
    for label in np.unique(labels):  # patches that follow each other in the file look as if from one subject
        runs[labels == label] = np.linspace(0, 5, np.count_nonzero(labels == label), endpoint=False)
    found = np.zeros_like(labels)
    for fold in range(5):
        exemplars = build(hu[runs != fold], labels[runs != fold], models)
        found[runs == fold] = exemplars.predict(describe_patches(hu[runs == fold]))
    print(f"Quadratic kappa, holding out runs of consecutive patches: {quadratic_kappa(labels, found):.3f}")


if __name__ == "__main__":
    main()
