"""Body-weight SUV from PET headers, after QIBA's vendor-neutral rules and Vácha et al.'s manual for SUV computation."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydicom import Dataset
from pydicom.tag import Tag
from pydicom.valuerep import DA, DT, TM

from lungstrata.errors import InputError

_PHILIPS_SUV, _PHILIPS_ACTIVITY = 0x70531000, 0x70531009
_GE_SCAN_TIME = 0x0009100D
_DAY_S = 86_400
_OUTLASTS_A_DAY_S = 4 * 3600
"""With a shorter half-life nobody is scanned a day later, so the dates, often wrong, are not used."""


def suv_factors(headers: Sequence[Dataset]) -> np.ndarray:
    """What to multiply each slice's rescaled values by."""
    if "ATTN" not in (headers[0].get("CorrectedImage") or "ATTN"):
        raise InputError(f"{_name('CorrectedImage')} lacks ATTN; give the attenuation-corrected series")
    units = {_required(header, "Units") for header in headers}
    if len(units) > 1:
        raise InputError(f"the slices differ in {_name('Units')}; export the series again")
    (unit,) = units
    if unit in ("GML", "CM2ML"):
        return np.array([_to_body_weight(header, "BSA" if unit == "CM2ML" else "BW") for header in headers])
    if unit == "BQML":
        return _per_activity(headers)
    if unit == "CNTS" and "philips" in _maker(headers[0]):
        to_suv, to_activity = (
            np.array([float(_private(header, tag) or 0) for header in headers])
            for tag in (_PHILIPS_SUV, _PHILIPS_ACTIVITY)
        )
        if (to_activity > 0).all():
            return to_activity * _per_activity(headers)
        if (to_suv > 0).all() and (headers[0].get("SUVType") or "BW") == "BW":
            return to_suv
    raise InputError(
        f"{_name('Units')} is {unit}, with no scale factor (7053,1000) or (7053,1009) to turn it into SUV; "
        "export the series in Bq/mL"
    )


def _name(keyword: str) -> str:
    return f"{keyword} {Tag(keyword)}"


def _required(header: Dataset, keyword: str) -> Any:
    value = header.get(keyword)
    if value is None or value == "":
        raise InputError(f"SUV needs {_name(keyword)}, which is missing; export the series with it, or give SUV")
    return value


def _within(header: Dataset, keyword: str, low: float, high: float, unit: str) -> float:
    value = float(_required(header, keyword))
    if not low <= value <= high:
        raise InputError(f"{_name(keyword)} is {value:g}, not {low:g} to {high:g} {unit}; correct it, or give SUV")
    return value


def _private(header: Dataset, tag: int) -> str:
    """Without its creator's name, which anonymisers remove, a private value is read as bytes."""
    value = header[tag].value if tag in header else None
    return (value.decode("ascii") if isinstance(value, bytes) else str(value or "")).strip(" \0")


def _maker(header: Dataset) -> str:
    return str(header.get("Manufacturer") or "").casefold()


def _weight_kg(header: Dataset) -> float:
    return _within(header, "PatientWeight", 2, 400, "kg")


def _to_body_weight(header: Dataset, usual: str) -> float:
    """From an SUV that was normalised by another measure of the body."""
    kind = header.get("SUVType") or usual
    if kind == "BW":
        return 1.0
    kg, cm = _weight_kg(header), 100 * _within(header, "PatientSize", 0.4, 2.6, "m")
    if kind == "BSA":
        return 1000 * kg / (71.84 * cm**0.725 * kg**0.425)
    bmi, female_james = kg / (cm / 100) ** 2, 1.07 * kg - 148 * (kg / cm) ** 2
    masses_kg = {
        "LBM": (1.10 * kg - 120 * (kg / cm) ** 2, female_james),
        "LBMJAMES128": (1.10 * kg - 128 * (kg / cm) ** 2, female_james),
        "LBMJANMA": (9270 * kg / (6680 + 216 * bmi), 9270 * kg / (8780 + 244 * bmi)),
        "IBW": (48.0 + 1.06 * (cm - 152), 45.5 + 0.91 * (cm - 152)),
    }
    if kind not in masses_kg:
        raise InputError(f"{_name('SUVType')} is {kind}, which is not a known one; export the series in Bq/mL")
    male, female = masses_kg[kind]
    return kg / {"M": male, "F": female}.get(_required(header, "PatientSex"), (male + female) / 2)


def _per_activity(headers: Sequence[Dataset]) -> np.ndarray:
    """Grams of patient for each becquerel that is left at the time which a slice's values stand for."""
    first = headers[0]
    drugs = first.get("RadiopharmaceuticalInformationSequence") or [Dataset()]
    dose = float(_required(drugs[0], "RadionuclideTotalDose"))
    if not (30 <= dose <= 5000 or 1e6 <= dose <= 5e9):  # DICOM allows both units; under 30 may as well be mCi
        raise InputError(f"{_name('RadionuclideTotalDose')} is {dose:g}, which is no dose in Bq or MBq; correct it")
    factor = 1000 * _weight_kg(first) / (dose if dose >= 1e6 else dose * 1e6)
    correction = _required(first, "DecayCorrection")
    if correction == "ADMIN":
        return np.full(len(headers), factor)
    clock = _Clock(drugs[0])
    if correction == "START":
        elapsed_s = np.full(len(headers), _start_s(headers, clock))
    elif correction == "NONE":
        elapsed_s = np.array([clock.of(header, "Acquisition") + clock.into_frame_s(header) for header in headers])
    else:
        raise InputError(f"{_name('DecayCorrection')} is {correction}, not START, ADMIN or NONE; correct it")
    # Only a dynamic series starts with the injection. In any other, equal times are ones that were never entered.
    earliest_s = -600 if "DYNAMIC" in (first.get("SeriesType") or ()) else 60
    if elapsed_s.min() < earliest_s or elapsed_s.max() > 4 * clock.half_life_s + 600:
        raise InputError(
            f"{_name(clock.source)} puts the scan {elapsed_s[0] / 60:.0f} min after the injection, with a half-life "
            f"of {clock.half_life_s / 60:.0f} min; correct the times, or give SUV"
        )
    return factor * 2 ** (elapsed_s / clock.half_life_s)


class _Clock:
    """Tells the seconds since the injection."""

    def __init__(self, drug: Dataset) -> None:
        self.half_life_s = _within(drug, "RadionuclideHalfLife", 60, 1e8, "s")
        self._dated = self.half_life_s > _OUTLASTS_A_DAY_S
        time, stamp = "RadiopharmaceuticalStartTime", "RadiopharmaceuticalStartDateTime"
        has_hour = len(str(drug.get(stamp) or "")) > 8
        self.source, self._injected_s = stamp if self._dated or has_hour else time, 0.0
        given = _required(drug, self.source)
        self._injected_s = self.at(DT(given)) if self.source == stamp else _seconds(TM(given))
        if drug.get(time) and abs(_wrapped(_seconds(TM(drug.get(time))) - self._injected_s)) > 60:
            raise InputError(f"{_name(time)} and {_name(stamp)} differ; correct one, or give SUV")

    def at(self, moment: Any) -> float:
        elapsed_s = moment.toordinal() * _DAY_S + _seconds(moment) - self._injected_s
        return elapsed_s if self._dated else _wrapped(elapsed_s)

    def of(self, header: Dataset, event: str) -> float:
        date = DA(_required(header, f"{event}Date")) if self._dated else DA.min
        return self.at(DT.combine(date, TM(_required(header, f"{event}Time"))))

    def into_frame_s(self, header: Dataset) -> float:
        """When a decaying source had its mean activity over the frame."""
        rate = math.log(2) / self.half_life_s
        decayed = rate * _within(header, "ActualFrameDuration", 1, 1e8, "ms") / 1000
        return math.log(decayed / -math.expm1(-decayed)) / rate


def _seconds(time: Any) -> float:
    return time.hour * 3600 + time.minute * 60 + time.second + time.microsecond / 1e6


def _wrapped(seconds: float) -> float:
    return (seconds + _DAY_S / 2) % _DAY_S - _DAY_S / 2


def _start_s(headers: Sequence[Dataset], clock: _Clock) -> float:
    """The time to which the scanner corrected. Later processing may have overwritten the series' own."""
    first, by_ge = headers[0], _maker(headers[0]).startswith("ge")
    if by_ge and (stamp := _private(first, _GE_SCAN_TIME)):
        return clock.at(DT(stamp))
    acquired_s = np.array([clock.of(header, "Acquisition") for header in headers])
    if first.get("SeriesTime") and clock.of(first, "Series") <= acquired_s.min() + 1:
        return clock.of(first, "Series")
    # A frame's reference time is its offset from that start: to the frame's beginning for GE, and else to its middle.
    starts_s = acquired_s + [
        (0 if by_ge else clock.into_frame_s(header)) - float(_required(header, "FrameReferenceTime")) / 1000
        for header in headers
    ]
    if np.ptp(starts_s) > 30:
        raise InputError(
            f"{_name('SeriesTime')} is not the scan's start, and the slices' {_name('FrameReferenceTime')} disagree "
            "on it; export the original series"
        )
    return float(np.median(starts_s))
