"""Logistic regression, and forward selection by AIC."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from lungstrata.stats.roc import Z_95

_ITERATIONS, _FIRTH_ITERATIONS, _HALVINGS = 35, 500, 30
_RIDGE = 1e-10
"""Keeps a singular step solvable. It shortens steps only, so the fit that they converge to is unchanged."""


@dataclass(frozen=True, eq=False)
class Logistic:
    """A fitted model.

    Attributes:
        coefficients: The intercept, then one for each column.
        covariance: Theirs.
        separated: The columns tell some or all outcomes without error, so the likelihood has no maximum. The
            coefficients are then Firth's (Biometrika 1993), which are finite.
    """

    coefficients: np.ndarray
    covariance: np.ndarray
    separated: bool = False

    def logit(self, x: np.ndarray) -> np.ndarray:
        return self.coefficients[0] + x @ self.coefficients[1:]

    def wald(self) -> dict[str, np.ndarray]:
        """Columns of a table: each coefficient's Wald test, and its odds ratio with a 95% interval."""
        error = np.sqrt(self.covariance.diagonal())
        z = self.coefficients / error
        with np.errstate(over="ignore"):
            ratio, low, high = (np.exp(self.coefficients + side * Z_95 * error) for side in (0, -1, 1))
        tests = {"coefficient": self.coefficients, "se": error, "z": z, "p": 2 * special.ndtr(-abs(z))}
        return tests | {"odds_ratio": ratio, "ci_low": low, "ci_high": high}


def fit_logistic(x: np.ndarray, y: np.ndarray, *, offset: np.ndarray | float = 0) -> Logistic:
    """Fit an intercept and the columns of ``x`` (cases, columns), none constant, to ``y`` of ones and zeros."""
    z, centre, spread = _standardise(x.T)
    design = np.vstack([np.ones(len(y)), z])
    start = np.append(special.logit(y.mean()) - np.mean(offset), np.zeros(len(centre)))
    (beta,), _, converged = _newton(design[None], y, start, 1e-8, offset)
    if not converged:
        beta = _firth(design, y, start, offset)
    back = np.diag(np.append(1, 1 / spread))
    back[0, 1:] = -centre / spread
    covariance = np.linalg.inv(_information(design, special.expit(beta @ design + offset)))
    return Logistic(back @ beta, back @ covariance @ back.T, not converged)


def forward_aic(terms: Sequence[np.ndarray], y: np.ndarray) -> tuple[list[int], list[float]]:
    """From the intercept alone, add the term that lowers the AIC most, until none does; as R's ``step`` does.

    A term is one value for each case, or a row of them for each dummy of a category.

    Returns:
        The terms in the order in which they entered, and the AIC before the first and after each.
    """
    left = {index: _standardise(np.atleast_2d(term))[0] for index, term in enumerate(terms)}
    design, beta = np.ones((1, len(y))), special.logit([y.mean()])
    chosen, path = [], [float(_deviance(beta @ design, y)) + 2]
    while left:
        trials = []
        for width in {len(term) for term in left.values()}:
            alike = [index for index, term in left.items() if len(term) == width]
            designs = np.empty((len(alike), len(design) + width, len(y)))
            designs[:, :-width], designs[:, -width:] = design, [left[index] for index in alike]
            betas, deviances, _ = _newton(designs, y, np.append(beta, np.zeros(width)), 5e-3)
            best = deviances.round(8).argmin()
            trials.append((float(deviances[best]) + 2 * designs.shape[1], alike[best], designs[best], betas[best]))
        aic, index, design, beta = min(trials, key=lambda trial: trial[:2])
        if aic >= path[-1] - 1e-7:
            break
        chosen.append(index)
        path.append(aic)
        del left[index]
    return chosen, path


def _standardise(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    centre = rows.sum(axis=1) / rows.shape[1]
    centred = rows - centre[:, None]
    spread = np.sqrt(np.vecdot(centred, centred) / rows.shape[1])
    return centred / spread[:, None], centre, spread


def _deviance(logits: np.ndarray, y: np.ndarray) -> np.ndarray:
    """2 Σ log(1 + e^logit) − y·logit, arranged so that nothing overflows."""
    size = abs(logits)
    return (size + 2 * np.log1p(np.exp(-size))).sum(axis=-1) + logits @ (1 - 2 * y)


def _information(design: np.ndarray, p: np.ndarray) -> np.ndarray:
    information = (design * (p * (1 - p))[..., None, :]) @ design.mT
    np.einsum("...ii->...i", information)[...] += _RIDGE
    return information


def _newton(
    designs: np.ndarray, y: np.ndarray, start: np.ndarray, tolerance: float, offset: np.ndarray | float = 0
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Fit several models (models, terms, cases) at once, until no step moves a coefficient by ``tolerance``.

    The error left is about the square of that. Returns the coefficients, the deviances, and whether all converged.
    """
    beta = np.tile(start, (len(designs), 1))
    logits = start @ designs + offset
    deviances = _deviance(logits, y)
    for _ in range(_ITERATIONS):
        p = 0.5 + 0.5 * np.tanh(logits / 2)  # as expit, but vectorised
        step = np.linalg.solve(_information(designs, p), designs @ (y - p)[..., None])[..., 0]
        converged = abs(step).max() < tolerance
        for _ in range(_HALVINGS):
            moved = logits + (step[:, None] @ designs)[:, 0]
            reached = _deviance(moved, y)
            worse = reached > deviances + 1e-9
            if not worse.any():
                break
            step[worse] /= 2
        else:
            break
        beta, logits, deviances = beta + step, moved, reached
        if converged:
            return beta, deviances, True
    return beta, deviances, False


def _firth(design: np.ndarray, y: np.ndarray, beta: np.ndarray, offset: np.ndarray | float) -> np.ndarray:
    """Minimise the deviance less the log determinant of the information."""

    def cost(beta: np.ndarray) -> float:
        logits = beta @ design + offset
        return _deviance(logits, y) - np.linalg.slogdet(_information(design, special.expit(logits)))[1]

    for _ in range(_FIRTH_ITERATIONS):
        p = special.expit(beta @ design + offset)
        solved = np.linalg.solve(_information(design, p), design)
        leverage = (solved * design).sum(axis=0) * p * (1 - p)
        step, now = solved @ (y - p + leverage * (0.5 - p)), cost(beta)
        while abs(step).max() > 1e-7 and cost(beta + step) >= now:
            step /= 2
        beta = beta + step
        if abs(step).max() <= 1e-7:
            break
    return beta
