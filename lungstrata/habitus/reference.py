"""Choose the scan that all others are registered to."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from lungstrata.errors import InputError
from lungstrata.habitus.cases import TORSO, Target, segment_case
from lungstrata.habitus.pipeline import Pipeline
from lungstrata.habitus.settings import Settings
from lungstrata.io.case import Case
from lungstrata.io.cohort import Cohort

_SHAPE = ["lung_volume_ml", "right_share", "lung_width_mm", "lung_depth_mm", "lung_height_mm", "fat_cm2"]


def check_reference(cohort: Cohort, reference: str | None) -> None:
    if reference is not None and reference not in cohort.clinical.index and not Path(reference).exists():
        raise InputError(f"the reference {reference!r} is neither an id of the cohort nor a scan's path")


def choose_reference(pipeline: Pipeline, settings: Settings) -> tuple[str, Target]:
    """The reference's name, and its space. The cohort's given transforms are restated from that space."""
    name = settings.reference or _kept_from_last_run(pipeline) or typical_case(pipeline)
    if name in pipeline.excluded:
        raise InputError(f"the reference {name} cannot be used: {pipeline.excluded[name]}")
    if name in pipeline.segmented:
        step = pipeline.segmented[name]
    else:
        try:
            outside = Case("reference", {"ct": Path(name)})
            cache = pipeline.results.cache / "outside"
            step = segment_case(outside, cache=cache, out=cache, vertebra_labels=None)
            if step.failure:
                raise InputError(step.failure)
        except InputError as error:
            raise InputError(f"the reference {name} cannot be used: {error}") from None
    if name in pipeline.transforms:
        from_reference = np.linalg.pinv(pipeline.transforms[name])
        pipeline.transforms = {case: matrix @ from_reference for case, matrix in pipeline.transforms.items()}
    return name, Target(step.folder, TORSO, step.folder.name, settings.spacing_mm)


def _candidates(pipeline: Pipeline) -> list[str]:
    """Given transforms lead from some space of the user's, which only a case that has one can tie to ours."""
    usable = [name for name, step in pipeline.segmented.items() if not step.failure]
    return [name for name in usable if name in pipeline.transforms] or usable


def typical_case(pipeline: Pipeline) -> str:
    """The reference that a run into a new folder chooses."""
    names = _candidates(pipeline)
    return most_typical(pd.DataFrame([pipeline.segmented[name].row for name in names], index=names))


def _kept_from_last_run(pipeline: Pipeline) -> str | None:
    """The reference that was chosen for this folder, while it can be used: a new one would change every case."""
    last_run = pipeline.results.folder / "run.json"
    if not last_run.exists():
        return None
    settings = json.loads(last_run.read_bytes())["settings"]
    chosen = None if settings["reference"] else settings["reference_used"]
    return chosen if chosen in _candidates(pipeline) else None


def most_typical(measures: pd.DataFrame) -> str:
    """The case nearest the cohort's median in lung size and shape and in fat, and if possible with its outline whole.

    Nearness is counted in ranks, which one odd scan cannot sway. Of equals, the first is taken.
    """
    measures = measures.assign(right_share=measures["right_lung_volume_ml"] / measures["lung_volume_ml"])
    oddness = ((measures[_SHAPE].rank() - (measures[_SHAPE].count() + 1) / 2) / len(measures)).fillna(0.5) ** 2
    return (oddness.sum(axis=1) + len(_SHAPE) * measures["outline_cut"]).idxmin()
