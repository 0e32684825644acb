"""The geometry of a logistic model's nomogram, as R's rms lays it out. Only the standard library is imported.

``dataclasses.asdict`` makes JSON of a ``Nomogram``. To draw one, put its axes one under another: every ``position``
runs from 0 at the left of the chart to 1 at its right.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

Span = tuple[float, float]
"""The lowest and highest that a value could be. They are equal if it is known."""

_CHARACTER = 0.0135
"""The width of a character of a tick's label, as a share of the chart's, that labels are spaced for."""
_RISKS = (0.5, 0.1, 0.9, 0.3, 0.7, 0.01, 0.99, 0.05, 0.95, 0.2, 0.8, 0.4, 0.6, 0.001, 0.999)


@dataclass(frozen=True)
class Predictor:
    """A term of the model.

    Attributes:
        name: Its key.
        label: What the chart calls it.
        ticks: Each value to show, its text, and what it adds to the logit. Outermost values end the axis.
        continuous: There are values between the ticks, so that ticks may lose their labels.
    """

    name: str
    label: str
    ticks: Sequence[tuple[float, str, float]]
    continuous: bool = False


@dataclass(frozen=True)
class Tick:
    """A tick, drawn ``above`` or below its axis. One without a label is a minor tick."""

    value: float
    points: float
    position: float
    label: str
    above: bool = False


@dataclass(frozen=True)
class Axis:
    """A line from ``start`` to ``end``. Its ``kind`` is points, predictor, total or risk.

    ``mark`` is the position of one case, given twice; or the two ends of where it could be, if a predictor is unknown.
    """

    kind: str
    name: str
    label: str
    start: float
    end: float
    ticks: tuple[Tick, ...]
    mark: Span | None = None
    mark_label: str = ""


@dataclass(frozen=True)
class Nomogram:
    """logit = ``logit_at_zero_points`` + total points / ``points_per_logit``. The longest predictor has 100 points."""

    axes: tuple[Axis, ...]
    points_per_logit: float
    logit_at_zero_points: float


def linear_predictor(name: str, label: str, low: float, high: float, *, slope: float, zero: float = 0) -> Predictor:
    """A number that adds ``slope · (value − zero)`` to the logit, on round ticks that cover ``low`` to ``high``."""
    values = _round_values(low, high, 10)
    size = max(abs(values[0]), abs(values[-1]))
    power = 0 if 1e-2 <= size < 1e5 else 3 * math.floor(math.log10(size) / 3)
    if power:
        label += f" (×10{str(power).translate(str.maketrans('-0123456789', '⁻⁰¹²³⁴⁵⁶⁷⁸⁹'))})"
    ticks = [(value, f"{value / 10.0**power:.12g}".replace("-", "−"), slope * (value - zero)) for value in values]
    return Predictor(name, label, ticks, continuous=True)


def lay_out(
    intercept: float, predictors: Sequence[Predictor], risk_label: str, case: Mapping[str, Span] | None = None
) -> Nomogram:
    """``case`` gives, by predictor, the least and the most that one case's value adds to the logit."""
    floors = [min(logit for *_, logit in predictor.ticks) for predictor in predictors]
    widths = [max(logit for *_, logit in p.ticks) - floor for p, floor in zip(predictors, floors, strict=True)]
    per_logit, at_zero = 100 / max(widths), intercept + sum(floors)

    axes = [Axis("points", "points", "Points", 0, 1, _ruler(_round_values(0, 100, 10), above=True))]
    earned = [0.0, 0.0]
    for predictor, floor, width in zip(predictors, floors, widths, strict=True):
        points = [(value, text, (logit - floor) * per_logit) for value, text, logit in predictor.ticks]
        ticks = [Tick(value, at, at / 100, text) for value, text, at in points]
        placed = _thin(ticks) if predictor.continuous else _stagger(ticks)
        axis = Axis("predictor", predictor.name, predictor.label, 0, width * per_logit / 100, placed)
        if case is not None:
            low, high = ((logit - floor) * per_logit for logit in case[predictor.name])
            earned = [earned[0] + low, earned[1] + high]
            axis = replace(axis, mark=(low / 100, high / 100), mark_label=_span(f"{low:.0f}", f"{high:.0f}"))
        axes.append(axis)

    totals = _round_values(0, sum(widths) * per_logit, 12)
    total = Axis("total", "total", "Total points", 0, 1, _ruler(totals, above=False))
    risk = Axis("risk", "risk", risk_label, 0, 1, _risk_ticks(at_zero, per_logit, totals[-1]))
    if case is not None:
        mark = earned[0] / totals[-1], earned[1] / totals[-1]
        total = replace(total, mark=mark, mark_label=_span(*(f"{points:.0f}" for points in earned)))
        risks = (probability_of(at_zero + points / per_logit) for points in earned)
        texts = ("< 0.01" if p < 0.005 else "> 0.99" if p > 0.995 else f"{p:.2f}" for p in risks)
        risk = replace(risk, mark=mark, mark_label=_span(*texts))
    return Nomogram((*axes, total, risk), per_logit, at_zero)


def probability_of(logit: float) -> float:
    return math.exp(min(logit, 0)) / (1 + math.exp(-abs(logit)))


def _span(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"


def _round_values(low: float, high: float, most_steps: int) -> list[float]:
    least = (high - low) / most_steps
    power = math.floor(math.log10(least))
    step = next(step for step in (1, 2, 5, 10) if step * 10.0**power >= least * (1 - 1e-9))
    first, last = math.floor(low / step / 10.0**power + 1e-9), math.ceil(high / step / 10.0**power - 1e-9)
    return [float(f"{count * step}e{power}") for count in range(first, last + 1)]


def _ruler(labelled: Sequence[float], *, above: bool) -> tuple[Tick, ...]:
    parts = 4 if f"{labelled[1]:g}".startswith("2") else 5
    values = [labelled[1] * count / parts for count in range(parts * (len(labelled) - 1) + 1)]
    return tuple(Tick(v, v, v / labelled[-1], "" if i % parts else f"{v:g}", above) for i, v in enumerate(values))


def _apart(a: Tick, b: Tick) -> bool:
    return a.above != b.above or abs(a.position - b.position) >= _CHARACTER * (len(a.label + b.label) / 2 + 1)


def _thin(ticks: Sequence[Tick]) -> tuple[Tick, ...]:
    """Label every first, second or fifth tick; on an axis too short for that, only the ends."""
    step = ticks[1].value - ticks[0].value
    for every in (1, 2, 5):
        kept = [tick for tick in ticks if round(tick.value / step) % every == 0]
        if len(kept) > 1 and all(map(_apart, kept, kept[1:])):
            return tuple(tick if tick in kept else replace(tick, label="") for tick in ticks)
    return _stagger([ticks[0], ticks[-1]])


def _stagger(ticks: Sequence[Tick]) -> tuple[Tick, ...]:
    """Move a label above the axis if it would touch its neighbour."""
    placed: list[Tick] = []
    for tick in sorted(ticks, key=lambda tick: tick.position):
        placed.append(tick if all(_apart(tick, other) for other in placed) else replace(tick, above=True))
    return tuple(placed)


def _risk_ticks(at_zero: float, per_logit: float, length: float) -> tuple[Tick, ...]:
    """The usual risks that fall on the chart. If those are few, as in a weak model, round ones over its range."""
    low, high = probability_of(at_zero), probability_of(at_zero + length / per_logit)
    risks = [risk for risk in _RISKS if low <= risk <= high]
    if len(risks) < 5 and high - low > 1e-9:
        risks += [risk for risk in _round_values(low, high, 10) if low < risk < high and risk not in risks]
    placed: list[Tick] = []
    for risk in risks:
        points = (math.log(risk / (1 - risk)) - at_zero) * per_logit
        tick = Tick(risk, points, points / length, f"{risk:.10g}")
        placed.append(tick if all(_apart(tick, other) for other in placed if other.label) else replace(tick, label=""))
    return tuple(sorted(placed, key=lambda tick: tick.position))
