"""What a habitus study found."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lungstrata.habitus.characterise import Outcome
from lungstrata.habitus.clusters import Clustering
from lungstrata.habitus.model import Exemplars


@dataclass(frozen=True, eq=False)
class Study:
    """The result of ``fit``. Rows, and the matrix, are in the order of the ids.

    Attributes:
        phenotypes: ``id`` and ``phenotype``.
        excluded: ``id`` and ``reason``.
        reference: The id or path of the scan that the others were registered to.
        distances: Mean absolute differences in HU.
        measures: Each case's measures, indexed by id.
        clustering: The tree and the residual dissimilarity.
        embedding: ``id``, ``phenotype``, ``umap_1``, ``umap_2`` and the figures' ``colour``.
        stability: How well each phenotype survives resampling.
        characteristics: The paper's Table 2.
        confounding: Tests against sex and acquisition.
        people: How many independent people the statistics rest on.
        outcome: The time-to-event analysis, if the cohort has ``time`` and ``event``.
        exemplars: The rule by which the saved model assigns new scans.
    """

    phenotypes: pd.DataFrame
    excluded: pd.DataFrame
    reference: str
    distances: np.ndarray
    measures: pd.DataFrame
    clustering: Clustering
    embedding: pd.DataFrame
    stability: pd.DataFrame
    characteristics: pd.DataFrame
    confounding: pd.DataFrame
    people: int
    outcome: Outcome | None
    exemplars: Exemplars
