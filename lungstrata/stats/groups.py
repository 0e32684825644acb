"""How variables differ between groups."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

_DRAWS = 9999
MOST_CATEGORIES = 20
"""A text column with more values than this holds names or notes, not categories."""


@dataclass(frozen=True)
class Association:
    """A test of whether a variable depends on the group.

    ``effect`` runs from 0 (unrelated) to 1 (the group tells the value): Cramér's V for categories, and the root of
    Kruskal-Wallis' ε² for numbers. ``test`` says why, if there is no p-value.
    """

    test: str
    n: int
    p: float = np.nan
    effect: float = np.nan


def associate(values: pd.Series, groups: pd.Series, *, categorical: bool, seed: int) -> Association:
    """Kruskal-Wallis for numbers. For categories chi-square, or Fisher's exact test if a count under 5 is expected."""
    known = values.notna()
    values, groups, n = values[known], groups[known], int(known.sum())
    if values.nunique() < 2 or groups.nunique() < 2:
        return Association("not recorded" if n == 0 else "nothing to compare", n)
    if not categorical:
        result = stats.kruskal(*(part for _, part in values.groupby(groups)))
        return Association("Kruskal-Wallis", n, float(result.pvalue), float(np.sqrt(result.statistic / (n - 1))))
    counts = pd.crosstab(values, groups).to_numpy()
    chi_square = stats.chi2_contingency(counts, correction=False)
    effect = float(stats.contingency.association(counts))
    if chi_square.expected_freq.min() >= 5:
        return Association("chi-square", n, float(chi_square.pvalue), effect)
    if counts.shape == (2, 2):
        return Association("Fisher exact", n, float(stats.fisher_exact(counts).pvalue), effect)
    # SciPy's own Monte Carlo version of the test returns an array for some small tables.
    tables = stats.random_table(counts.sum(axis=1), counts.sum(axis=0), seed=seed)
    as_rare = np.sum(tables.logpmf(tables.rvs(_DRAWS)) <= tables.logpmf(counts) + 1e-9)
    return Association("Fisher exact (Monte Carlo)", n, float(as_rare + 1) / (_DRAWS + 1), effect)


def is_categorical(values: pd.Series) -> bool:
    return not pd.api.types.is_numeric_dtype(values) or values.dropna().isin((0, 1)).all()


def characteristics(
    variables: pd.DataFrame, groups: pd.Series, *, seed: int, by_normality: bool = False
) -> pd.DataFrame:
    """A row for each variable or category and a column for each group: mean (SD) or count (%), with its test.

    A column of ones and zeros gets one row, which counts the ones. With ``by_normality`` and two groups, a number
    gets Welch's t-test if Shapiro-Wilk finds both normal, and otherwise its median (IQR) and Mann-Whitney's test.
    """
    names = sorted(groups.unique())
    rows: list[dict] = [{"characteristic": "N", **{str(name): str((groups == name).sum()) for name in names}}]
    for variable, values in variables.items():
        categorical = is_categorical(values)
        if values.isna().all() or (categorical and values.nunique() > MOST_CATEGORIES):
            continue
        parts = {str(name): values[groups == name].dropna() for name in names}
        result = associate(values, groups, categorical=categorical, seed=seed)
        if by_normality and not categorical and len(parts) == 2 and not np.isnan(result.p):
            result = _compare_two(*parts.values())
        if result.test == "Mann-Whitney":
            cells = {group: _median_iqr(part, values) for group, part in parts.items()}
            block = [{"characteristic": f"{variable}, median (IQR)", **cells}]
        elif not categorical:
            block = [{"characteristic": f"{variable}, mean (SD)", **{g: _mean_sd(v, values) for g, v in parts.items()}}]
        elif pd.api.types.is_numeric_dtype(values):
            block = [{"characteristic": f"{variable}, n (%)", **{g: _share(v == 1) for g, v in parts.items()}}]
        else:
            block = [
                {"characteristic": f"{variable}: {level}, n (%)", **{g: _share(v == level) for g, v in parts.items()}}
                for level in sorted(values.dropna().unique())
            ]
        rows += [block[0] | {"p": result.p, "test": result.test, "missing": len(values) - result.n}, *block[1:]]
    columns = [*rows[0], "p", "test", "missing"]
    return pd.DataFrame(rows, columns=columns).astype({"missing": "Int64"})


def _compare_two(a: pd.Series, b: pd.Series) -> Association:
    # Shapiro-Wilk's p holds for up to 5,000 values.
    if all(part.nunique() > 2 and stats.shapiro(part.iloc[:5000]).pvalue >= 0.05 for part in (a, b)):
        return Association("Welch t", len(a) + len(b), float(stats.ttest_ind(a, b, equal_var=False).pvalue))
    return Association("Mann-Whitney", len(a) + len(b), float(stats.mannwhitneyu(a, b).pvalue))


def _decimals(whole: pd.Series) -> int:
    """Enough for two or three digits of the whole cohort's spread."""
    spread = whole.std() if whole.std() > 0 else 1
    return int(np.clip(2 - np.floor(np.log10(3 * spread)), 0, 8))


def _median_iqr(part: pd.Series, whole: pd.Series) -> str:
    middle, low, high = (f"{value:.{_decimals(whole)}f}" for value in np.percentile(part, (50, 25, 75)))
    return f"{middle} ({low} to {high})".replace("-", "−")


def _mean_sd(part: pd.Series, whole: pd.Series) -> str:
    decimals = _decimals(whole)
    if len(part) < 2:
        return f"{part.iloc[0]:.{decimals}f}".replace("-", "−") if len(part) else ""
    return f"{part.mean():.{decimals}f} ({part.std():.{decimals}f})".replace("-", "−")


def _share(hits: pd.Series) -> str:
    return f"{hits.sum()} ({100 * hits.mean():.1f}%)" if len(hits) else ""
