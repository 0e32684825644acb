"""``lungstrata parenchyma train``: exemplars from segments that a user painted."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lungstrata.batch import run_all
from lungstrata.errors import InputError
from lungstrata.io.csv_output import write_pairs
from lungstrata.io.results import result_folder, write_json
from lungstrata.parenchyma.cases import Scans
from lungstrata.parenchyma.classifier.exemplars import Exemplars
from lungstrata.parenchyma.classifier.held_out import GAP_MM, LEAST_POINTS, Examples, predict_held_out
from lungstrata.parenchyma.painting import Painting, read_painting
from lungstrata.parenchyma.patterns import LABELS, PATTERNS
from lungstrata.parenchyma.saved_classifier import Classifier
from lungstrata.progress import Progress, silent

_CLASSIFIER = "classifier/classifier.json"
_POOR_RECALL = 0.6
_LARGE_CHANGE_POINTS = 5


@dataclass(frozen=True, eq=False)
class Training:
    """The content of ``metrics.json``, and the id and the reason of each case that gave no examples."""

    metrics: dict[str, Any]
    excluded: list[tuple[str, str]]


def train(
    ct_or_cohort: str | Path,
    out: str | Path,
    *,
    mask: str | Path | None = None,
    lungs: str | Path | None = None,
    columns: Mapping[str, str] | None = None,
    report: bool = True,
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Training:
    """Correct the built-in exemplars by painted examples. ``out`` can then be ``classify``'s ``classifier``.

    Args:
        ct_or_cohort: An image file or DICOM series; or a table with ``id``, ``ct`` and ``mask``.
        out: The result folder.
        mask: For one CT, segments whose names begin with a pattern's.
        lungs: For one CT, a mask of its lungs or lobes to use instead of the built-in one.
        columns: The table's own names, as in ``{"id": "PatientID"}``.
        report: Whether to write ``report.html``.
        seed: For the sample of points, the folds and k-means.
        jobs: Cases worked on at once.
        progress: Told of each finished case.
    """
    scans = Scans.read(Path(ct_or_cohort), columns, mask=mask, lungs=lungs)
    given = {"source": ct_or_cohort, "mask": mask, "lungs": lungs}
    settings = {**{name: path and Path(path).resolve() for name, path in given.items()}, "columns": columns}
    expected = [_CLASSIFIER, "metrics.json", "excluded.csv", *["report.html"] * report]
    with result_folder(Path(out), "parenchyma train", {**settings, "seed": seed}, expected) as results:
        work = functools.partial(read_painting, seed=seed, cache=results.cache)
        cases = {case.id: case for case in scans.cases}
        outcomes = run_all(work, cases, stage="Reading painted examples", jobs=jobs, progress=progress)
        excluded = scans.require_any(outcomes)
        paintings = {name: outcome for name, outcome in outcomes.items() if isinstance(outcome, Painting)}
        examples = _pooled(paintings, scans)

        progress("Making exemplars", 0, 1)
        built_in = Classifier.read().exemplars
        painted = tuple(PATTERNS[label - 1] for label in np.unique(examples.labels))
        exemplars = built_in.retrained(examples.features, examples.labels, seed=seed)
        Classifier(exemplars, painted).write(results.path(_CLASSIFIER))
        found = predict_held_out(built_in, examples, seed)
        metrics = _metrics(examples, found, built_in.predict(examples.features))
        anywhere = np.vstack([own.anywhere for own in paintings.values()])
        metrics["lung_percent"] = {"built_in": _percents(built_in, anywhere), "trained": _percents(exemplars, anywhere)}
        if exemplars.fingerprint == built_in.fingerprint:
            metrics["cautions"].append("The built-in exemplars already agree with the examples, and are unchanged.")
        metrics["cautions"] += _large_changes(**metrics["lung_percent"])
        metrics["cautions"] += [f"{name}: {note}" for name, own in paintings.items() for note in own.cautions]
        metrics |= {"scans": len(paintings), "synthetic": scans.synthetic}
        metrics["summary"] = _summary(metrics)
        metrics["classifier"] = Classifier.read(results.path(_CLASSIFIER)).exemplars.fingerprint
        progress("Making exemplars", 1, 1)

        write_json(metrics, results.path("metrics.json"))
        write_pairs(("id", "reason"), excluded, results.path("excluded.csv"))
        if report:
            from lungstrata.parenchyma.pattern_report import report_training

            report_training(results, metrics, excluded)
    return Training(metrics, excluded)


def _pooled(paintings: Mapping[str, Painting], scans: Scans) -> Examples:
    """Rows that share a patient or a CT are one patient."""
    from scipy.sparse.csgraph import connected_components

    keys = np.array([(scans.stated[name].get("patient") or own.scan, own.scan) for name, own in paintings.items()])
    _, patients = connected_components((keys[:, None] == keys).any(axis=2))
    labels = np.concatenate([own.labels for own in paintings.values()])
    for label, count in zip(*np.unique(labels, return_counts=True), strict=True):
        if count < LEAST_POINTS:
            raise InputError(
                f"{LABELS[PATTERNS[label - 1]]} is painted on {count} usable points, 2 mm apart; paint at least "
                f"{LEAST_POINTS} (about 1 cm² of one slice), or remove that segment"
            )
    return Examples(
        np.vstack([own.features for own in paintings.values()]),
        labels,
        np.vstack([own.points_mm for own in paintings.values()]),
        np.repeat(patients, [len(own.labels) for own in paintings.values()]),
    )


def _percents(exemplars: Exemplars, features: np.ndarray) -> dict[str, float]:
    counts = np.bincount(exemplars.predict(features), minlength=len(PATTERNS) + 1)[1:]
    return dict(zip(PATTERNS, (100 * counts / max(counts.sum(), 1)).round(1).tolist(), strict=True))


def _large_changes(built_in: Mapping[str, float], trained: Mapping[str, float]) -> list[str]:
    """Held-out agreement sees only what was painted, and so misses a pattern that spreads over the rest."""
    changes = [
        f"{LABELS[name]} from {built_in[name]:.0f}% to {trained[name]:.0f}%"
        for name in PATTERNS
        if abs(trained[name] - built_in[name]) > _LARGE_CHANGE_POINTS
    ]
    return [
        f"Over the whole lungs of the painted scans, the estimates move: {', '.join(changes)}. If that is not meant, "
        "also paint the patterns that lose ground."
    ] * bool(changes)


def _agreement(truth: np.ndarray, found: np.ndarray) -> dict[str, float | None]:
    """Cohen's kappa, which says nothing if only one pattern was painted, and the share of points that agree."""
    from sklearn.metrics import cohen_kappa_score

    kappa = float(cohen_kappa_score(truth, found)) if len(np.unique(truth)) > 1 else None
    return {"kappa": kappa, "accuracy": float(np.mean(truth == found)) if len(truth) else None}


def _summary(metrics: Mapping[str, Any]) -> str:
    def in_words(own: Mapping[str, Any]) -> str:
        return f"accuracy {own['accuracy']:.0%}" + ("" if own["kappa"] is None else f", kappa {own['kappa']:.2f}")

    if not metrics["held_out_points"]:
        return "Too little was painted to hold any of it out, so the classifier is unchecked."
    return (
        f"On {metrics['held_out_points']:,} points of held-out {metrics['held_out']}: {in_words(metrics)}. "
        f"The built-in classifier on the same points: {in_words(metrics['built_in'])}."
    )


def _metrics(examples: Examples, found: np.ndarray, by_built_in: np.ndarray) -> dict[str, Any]:
    tested = found > 0
    patterns, cautions = {}, []
    for label in np.unique(examples.labels):
        name, own = PATTERNS[label - 1], examples.labels == label
        answers = np.bincount(found[own], minlength=len(PATTERNS) + 1)[1:].tolist()
        recall = answers[label - 1] / sum(answers) if any(answers) else None
        patterns[name] = {
            "points": int(own.sum()),
            "patients": len(np.unique(examples.patients[own])),
            "held_out_points": sum(answers),
            "recall": recall,
            "classified_as": dict(zip(PATTERNS, answers, strict=True)),
        }
        if recall is None:
            remedy = "in another patient" if examples.by_patient else f"in places more than {GAP_MM} mm apart"
            cautions.append(f"{LABELS[name]} could not be held out, and is unchecked; paint it {remedy} too.")
        elif recall < _POOR_RECALL:
            cautions.append(f"Only {recall:.0%} of the held-out {LABELS[name]} was recognised; check what was painted.")
    if not examples.by_patient:
        cautions.append("No pattern was painted in two patients, so agreement on other patients will be lower.")
    if len(patterns) == 1:
        cautions.append(
            "With one pattern painted there is no kappa, and nothing shows whether others are taken for it."
        )
    return {
        **_agreement(examples.labels[tested], found[tested]),
        "held_out": "patients" if examples.by_patient else "spatial blocks",
        "held_out_points": int(tested.sum()),
        "built_in": _agreement(examples.labels[tested], by_built_in[tested]),
        "patients": len(np.unique(examples.patients)),
        "patterns": patterns,
        "cautions": cautions,
    }
