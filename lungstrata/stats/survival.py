"""Time to an event by group: Kaplan-Meier, log-rank and Cox models, on lifelines."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.exceptions import ConvergenceError
from lifelines.statistics import multivariate_logrank_test, proportional_hazard_test
from lifelines.utils import concordance_index
from scipy import stats
from sklearn.model_selection import StratifiedKFold

_FOLDS = 5
_RATIO_COLUMNS = [
    "variable",
    "level",
    "n",
    "events",
    "hazard_ratio",
    "ci_low",
    "ci_high",
    "p",
    "proportional_p",
    "note",
]


class NotEstimable(Exception):
    """The data do not determine a model. The message says why."""


def kaplan_meier(time: pd.Series, event: pd.Series, groups: pd.Series) -> pd.DataFrame:
    """Each group's curve: ``group``, ``time``, ``at_risk``, ``events``, ``censored``, ``survival`` and its 95% band."""
    curves = []
    for group, times in time.groupby(groups):
        fit = KaplanMeierFitter().fit(times, event[times.index])
        table, band = fit.event_table, fit.confidence_interval_.to_numpy()
        columns = {"group": group, "time": table.index, "at_risk": table["at_risk"], "events": table["observed"]}
        columns |= {"censored": table["censored"], "survival": fit.survival_function_.iloc[:, 0]}
        curves.append(pd.DataFrame(columns | {"ci_low": band[:, 0], "ci_high": band[:, 1]}))
    return pd.concat(curves, ignore_index=True)


def log_rank(time: pd.Series, event: pd.Series, groups: pd.Series) -> float:
    """The p-value for any difference between the groups; NaN without two groups and an event."""
    if groups.nunique() < 2 or not event.any():
        return np.nan
    return float(multivariate_logrank_test(time, groups, event).p_value)


@dataclass(frozen=True, eq=False)
class Cox:
    """A Cox model (Efron ties). ``ratios`` has a row for each number and for each category's level."""

    ratios: pd.DataFrame
    log_likelihood: float
    parameters: int


def cox(time: pd.Series, event: pd.Series, predictors: pd.DataFrame) -> Cox:
    """Fit complete rows. Columns are numbers, or ``category`` with the first level that has events as reference.

    A level without events has no hazard ratio. Its likelihood is greatest at a hazard of zero, where its members
    drop out of every risk set, so the other ratios and the likelihood are computed without them.
    """
    fit, used, terms = _fit(time, event, predictors)
    with warnings.catch_warnings(action="ignore"):
        proportional = proportional_hazard_test(fit, used, time_transform="km").summary["p"]
    rows = []
    for variable, values in predictors.items():
        for level in values.cat.categories if values.dtype == "category" else [None]:
            members = values.notna() if level is None else values == level
            row = {"variable": variable, "level": None if level is None else str(level)}
            row |= {"n": members.sum(), "events": int(event[members].sum())}
            term = terms.get((variable, level))
            if term is None:
                row |= {"hazard_ratio": 1.0, "note": "reference"} if row["events"] else {"note": "no events"}
            elif fit.standard_errors_[term] * used[term].std() > 10:
                row["note"] = "not estimable: it orders the events perfectly"
            else:
                low, high = np.exp(fit.confidence_intervals_.loc[term])
                row |= {"hazard_ratio": fit.hazard_ratios_[term], "ci_low": low, "ci_high": high}
                row |= {"p": fit.summary.loc[term, "p"], "proportional_p": proportional[term]}
            rows.append(row)
    sizes = (values.nunique() - 1 if values.dtype == "category" else 1 for _, values in predictors.items())
    return Cox(pd.DataFrame(rows, columns=_RATIO_COLUMNS), float(fit.log_likelihood_), sum(sizes))


def _fit(time: pd.Series, event: pd.Series, predictors: pd.DataFrame) -> tuple[CoxPHFitter, pd.DataFrame, dict]:
    """The fitted model, the rows it used, and its column for each (variable, level)."""
    kept = pd.Series(True, index=time.index)
    terms: dict[tuple, str] = {}
    for variable, values in predictors.items():
        levels = [None]
        if values.dtype == "category":
            levels = [level for level in values.cat.categories if event[values == level].any()]
            kept &= values.isin(levels)
            levels = levels[1:]
        for level in levels:
            terms[variable, level] = f"x{len(terms)}"
    design = _design(predictors, terms)[kept]
    if not terms or not event.any():
        raise NotEstimable("fewer than two groups have events")
    if (design.nunique() < 2).any() or np.linalg.matrix_rank((design - design.mean()) / design.std()) < len(terms):
        raise NotEstimable("a predictor is constant, or follows from the others")
    used = design.assign(time=time, event=event)
    try:
        with warnings.catch_warnings(action="ignore"):  # diverging terms are found by their standard errors
            return CoxPHFitter().fit(used, "time", "event"), used, terms
    except (ConvergenceError, ZeroDivisionError, np.linalg.LinAlgError):
        raise NotEstimable("the fit does not converge; there are too few events for these predictors") from None


def _design(predictors: pd.DataFrame, terms: dict) -> pd.DataFrame:
    columns = {term: predictors[v] if level is None else predictors[v] == level for (v, level), term in terms.items()}
    return pd.DataFrame(columns, index=predictors.index, dtype=float)


def added_value(time: pd.Series, event: pd.Series, base: pd.DataFrame, full: pd.DataFrame, *, seed: int) -> dict:
    """What the predictors in ``full`` add to those in ``base``: a likelihood-ratio test, and held-out concordance."""
    small, large = cox(time, event, base), cox(time, event, full)
    statistic, freedom = max(2 * (large.log_likelihood - small.log_likelihood), 0), large.parameters - small.parameters
    return {
        "chi_square": statistic,
        "degrees_of_freedom": freedom,
        "p": float(stats.chi2.sf(statistic, freedom)),
        "concordance_without": _held_out_concordance(time, event, base, seed),
        "concordance_with": _held_out_concordance(time, event, full, seed),
    }


def _held_out_concordance(time: pd.Series, event: pd.Series, predictors: pd.DataFrame, seed: int) -> float:
    """Harrell's C, averaged over folds that each model did not see; NaN if a fold cannot be fitted or scored."""
    if event.sum() < 2 * _FOLDS:
        return np.nan
    scores = []
    with warnings.catch_warnings(action="ignore"):  # about few censored rows, which do no harm
        folds = list(StratifiedKFold(_FOLDS, shuffle=True, random_state=seed).split(time, event))
    for train, test in folds:
        try:
            fit, _, terms = _fit(time.iloc[train], event.iloc[train], predictors.iloc[train])
            risk = _design(predictors.iloc[test], terms) @ fit.params_
            for variable, values in predictors.select_dtypes("category").items():
                had_events = values.iloc[train][event.iloc[train] == 1]
                risk = risk.where(predictors[variable].iloc[test].isin(had_events), risk.min() - 1)
            scores.append(concordance_index(time.iloc[test], -risk, event.iloc[test]))
        except (NotEstimable, ZeroDivisionError):
            return np.nan
    return float(np.mean(scores))
