"""How a nodule changed between two scans."""

import math
from dataclasses import dataclass
from datetime import date
from typing import Any

from lungstrata.errors import InputError
from lungstrata.ggn.nodule.measures import Attenuation, Measures, whole_mm

CHANGE_MM = 2
"""The least change in a rounded diameter that the Fleischner Society takes as real (Bankier et al. 2017)."""


@dataclass(frozen=True, kw_only=True)
class Growth:
    """Changes are the later value less the earlier.

    Attributes:
        doubling_days: Volume doubling time under exponential growth; ``None`` unless the volume rose.
        trend: ``grown``, ``shrunk`` or ``stable``, by the mean diameter.
        solid_trend: Likewise by the solid part's diameter; ``new`` or ``gone`` if only one scan shows a solid part,
            and ``none`` if neither does.
    """

    days: int
    diameter_change_mm: float
    volume_change_ml: float
    volume_change_percent: float
    solid_diameter_change_mm: float
    solid_volume_change_ml: float
    doubling_days: float | None
    trend: str
    solid_trend: str

    def row(self) -> dict[str, Any]:
        return {
            "interval_days": self.days,
            "diameter_change_mm": round(self.diameter_change_mm, 2),
            "volume_change_ml": round(self.volume_change_ml, 4),
            "volume_change_percent": round(self.volume_change_percent, 1),
            "solid_diameter_change_mm": round(self.solid_diameter_change_mm, 2),
            "solid_volume_change_ml": round(self.solid_volume_change_ml, 4),
            "volume_doubling_days": None if self.doubling_days is None else round(self.doubling_days, 1),
            "growth": self.trend,
            "solid_growth": self.solid_trend,
        }


def measure_growth(earlier: Measures, later: Measures, earlier_date: date, later_date: date) -> Growth:
    """Compare two measurements of one nodule, taken on different days."""
    days = later_date.toordinal() - earlier_date.toordinal()
    if days <= 0:
        raise InputError(
            f"the earlier scan's date, {earlier_date:%Y-%m-%d}, is not before the later scan's, {later_date:%Y-%m-%d};"
            " correct the dates, or swap the scans"
        )
    if earlier.solid_hu != later.solid_hu:
        raise InputError(
            f"the solid parts were measured from {earlier.solid_hu:g} and {later.solid_hu:g} HU; use one threshold"
        )
    ratio = round(later.volume_ml / earlier.volume_ml, 5)  # headers store the same spacing with different last digits
    had, has = (nodule.attenuation is not Attenuation.PURE for nodule in (earlier, later))
    if had and has:
        solid_trend = _trend(earlier.solid_diameter_mm, later.solid_diameter_mm)
    else:
        solid_trend = "new" if has else "gone" if had else "none"
    return Growth(
        days=days,
        diameter_change_mm=later.diameter_mm - earlier.diameter_mm,
        volume_change_ml=later.volume_ml - earlier.volume_ml,
        volume_change_percent=100 * (ratio - 1),
        solid_diameter_change_mm=later.solid_diameter_mm - earlier.solid_diameter_mm,
        solid_volume_change_ml=later.solid_volume_ml - earlier.solid_volume_ml,
        doubling_days=days / math.log2(ratio) if ratio > 1 else None,
        trend=_trend(earlier.diameter_mm, later.diameter_mm),
        solid_trend=solid_trend,
    )


def _trend(earlier_mm: float, later_mm: float) -> str:
    change = whole_mm(later_mm) - whole_mm(earlier_mm)
    return "grown" if change >= CHANGE_MM else "shrunk" if change <= -CHANGE_MM else "stable"
