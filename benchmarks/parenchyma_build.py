"""Rebuild the built-in pattern classifier, from the labelled patches' training part and the physical models.

With --check it writes nothing, and cross-validates within that training part instead.
"""

import sys

import numpy as np
from scipy import linalg, ndimage, optimize
from sklearn.metrics import cohen_kappa_score

from common import data_folder
from lungstrata.anatomy.resample import isotropic
from lungstrata.parenchyma.classifier import tissue
from lungstrata.parenchyma.classifier.exemplars import Exemplars, cluster
from lungstrata.parenchyma.classifier.harmonise import coarsen, smooth
from lungstrata.parenchyma.classifier.lung import carry
from lungstrata.parenchyma.classifier.texture import FEATURE_COUNT, Texture
from lungstrata.parenchyma.classifier.vessels import find_vessels
from lungstrata.parenchyma.patterns import PATTERNS
from lungstrata.parenchyma.saved_classifier import BUILT_IN, Classifier
from lungstrata.volume import Volume

GRADES = {"NT": "normal", "CL1": "mild_laa", "CL2": "moderate_laa", "CL3": "severe_laa", "PL": "severe_laa"}
MODELLED = ("normal", "ground_glass", "reticular", "honeycomb")
EXEMPLARS_EACH, PENALTY = 6, 1e-3
"""Chosen by cross-validation within the training patches."""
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


def fit(sources: list[tuple[np.ndarray, np.ndarray]]) -> Exemplars:
    """From a few k-means centres for every pattern of every source, learn the exemplars and the metric together.

    The metric starts as that of the features' spread within patterns. A penalty keeps both near their
    start, so that they stay typical of their patterns, and fit to compete with exemplars that users paint.
    """
    sources = [(rows[~np.isnan(rows).any(1)].astype(float), own[~np.isnan(rows).any(1)]) for rows, own in sources]
    features, labels = np.vstack([rows for rows, _ in sources]), np.concatenate([own for _, own in sources])
    spreads = [np.cov(rows[own == label].T) for rows, own in sources for label in np.unique(own)]
    sizes = np.trace(spreads, axis1=1, axis2=2)
    within = np.mean(spreads / sizes[:, None, None], axis=0) * np.median(sizes)
    whiten = np.linalg.inv(linalg.sqrtm(within + 0.02 * np.trace(within) / FEATURE_COUNT * np.eye(FEATURE_COUNT)))
    starts = [cluster(whiten, *source, each=EXEMPLARS_EACH)[0] for source in sources]
    owners, origin = np.concatenate([start.labels for start in starts]), features.mean(axis=0)
    first = np.vstack([np.eye(FEATURE_COUNT), *((start.centres - origin) @ whiten for start in starts)])
    weights = np.concatenate([np.full(len(own), 1 / len(own) / len(sources)) for _, own in sources])
    arguments = first, (features - origin) @ whiten, labels[:, None] == owners, weights
    best = optimize.minimize(_loss, first.ravel(), arguments, "L-BFGS-B", jac=True, options={"maxiter": 60}).x
    change, centres = np.split(best.reshape(first.shape), [FEATURE_COUNT])
    return Exemplars(whiten @ change, centres @ np.linalg.inv(whiten) + origin, owners)


def _loss(
    flat: np.ndarray, first: np.ndarray, points: np.ndarray, own: np.ndarray, weights: np.ndarray
) -> tuple[float, np.ndarray]:
    """Minus the log of the chance, by exp(−d²/2), that a point picks its own pattern; and the gradient."""
    change, centres = np.split(flat.reshape(first.shape), [FEATURE_COUNT])
    nearness = (points @ change @ (centres @ change).T - np.square(centres @ change).sum(axis=1) / 2).astype("f4")
    chances = np.exp((nearness - nearness.max(axis=1, keepdims=True)).clip(-40))
    total, own_total = chances.sum(axis=1, keepdims=True), (chances * own).sum(axis=1, keepdims=True)
    pull = (chances * (1 / total - own / own_total)) * weights[:, None]
    pulled = pull.T @ points
    offsets = pulled - pull.sum(axis=0)[:, None] * centres
    gradient = np.vstack([(offsets.T @ centres + centres.T @ pulled) @ change, offsets @ change @ change.T])
    away = flat - first.ravel()
    return float(
        weights @ np.log(total / own_total)[:, 0] + PENALTY * away @ away
    ), gradient.ravel() + 2 * PENALTY * away


def build(hu: np.ndarray, labels: np.ndarray, models: tuple[np.ndarray, np.ndarray]) -> Exemplars:
    """Each patch counts at three blurs, for scans that are sharper or have larger voxels."""
    features = [describe_patches(hu, blur_mm) for blur_mm in (0.4, PATCH_BLUR_MM, 0.9)]
    return fit([(np.vstack(features), np.tile(labels, len(features))), models])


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
