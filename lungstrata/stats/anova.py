"""Means by group, one-way analysis of variance, and t-tests between every two groups."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats


@dataclass(frozen=True, eq=False)
class Comparison:
    """One variable across groups. A group with fewer than two values is described, and takes no part in the tests.

    Attributes:
        means: ``group``, ``n``, ``mean``, ``sd`` and ``sem``.
        f: The ANOVA's statistic; NaN without two groups to test, or without any spread within them.
        p: Its p-value.
        pairs: ``group``, ``other``, ``difference`` (other − group), Welch's ``p``, and ``bonferroni_p``, which is
            ``p`` times the number of pairs tested. Where all of one group's values are equal, ``p`` is Student's:
            Welch's would take that group's mean as exactly known.
    """

    means: pd.DataFrame
    f: float
    p: float
    pairs: pd.DataFrame


def compare_means(values: pd.Series, groups: pd.Series) -> Comparison:
    """Missing values are left out."""
    parts = values.dropna().groupby(groups.rename("group"))
    means = parts.agg(n="count", mean="mean", sd="std", sem="sem").reset_index()
    tested = means[means["n"] > 1]
    f = p = np.nan
    if len(tested) > 1 and tested["sd"].any():
        f, p = stats.f_oneway(*(parts.get_group(group) for group in tested["group"]))
    places = np.array(list(combinations(range(len(tested)), 2)), int).reshape(-1, 2)
    a, b = (tested.iloc[side].reset_index(drop=True) for side in places.T)
    varied = np.sum([a["sd"] > 0, b["sd"] > 0], axis=0)
    summaries = [side[name].to_numpy() for side in (a, b) for name in ("mean", "sd", "n")]
    with np.errstate(divide="ignore", invalid="ignore"):
        welch, pooled = (stats.ttest_ind_from_stats(*summaries, equal_var=equal).pvalue for equal in (False, True))
    tests = pd.Series(np.select([varied == 2, varied == 1], [welch, pooled], np.nan))
    pairs = pd.DataFrame({"group": a["group"], "other": b["group"], "difference": b["mean"] - a["mean"], "p": tests})
    return Comparison(means, float(f), float(p), pairs.assign(bonferroni_p=(tests * tests.count()).clip(upper=1)))
