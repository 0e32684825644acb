"""The rule by which an examination gets one CT, one PET and their contours."""

import re
from collections.abc import Callable

from lungstrata.inventory.patients import Entry, Examination, Patient
from lungstrata.inventory.screening import length_mm, shows_chest, words
from lungstrata.inventory.settings import Settings
from lungstrata.io.dicom_headers import CONTOURS

_LUNG_HEIGHT_MM = 200
_THIN_MM = 1.5
_EXPIRATION = r"\b(exp|expir\w*|exspir\w*|espir\w*|exhal\w*)\b"
_SHARP_KERNEL = r"lung|bone|edge|sharp|detail|\b(?:[a-z]{1,2}[5-9]\d[a-z]?|fc[358]\d|y[a-f]|[del])\b"

_Preference = tuple[str, Callable[[Entry], float]]
"""What a series has over another, and a score that is higher for it."""


def choose(patient: Patient, settings: Settings) -> None:
    """Fill in each examination's ``chosen``, and each usable entry's role and reason."""
    _attach_contours(patient.entries)
    if patient.fault:
        for entry in patient.entries:
            entry.reason = entry.reason or "the patient is excluded"
        return
    for examination in patient.examinations:
        _choose_scans(examination, settings)
        _choose_contours(examination)


def _attach_contours(entries: list[Entry]) -> None:
    """Contours are often saved as a study of their own, so all of a patient's series are searched."""
    volumes = [entry for entry in entries if entry.stack.is_volume]
    for contours in (entry for entry in entries if entry.usable and entry.modality in CONTOURS):
        series, instances = (set(contours.stack.tags[key].split("\\")) - {""} for key in ("series", "instances"))
        found = [entry for entry in volumes if entry.stack.tags["SeriesInstanceUID"] in series]
        if len(found) > 1:
            found = [entry for entry in found if any(h.instance in instances for h in entry.stack.headers)] or found
        if not found and contours.frame:
            alike = [entry for entry in volumes if entry.usable and entry.frame == contours.frame]
            found = [entry for entry in alike if entry.modality == "CT"] or alike
            if len(found) == 1:
                contours.notes.append("the series it was drawn on is not here; paired by frame of reference")
        if len(found) == 1:
            found[0].contours.append(contours)
            contours.reason = f"drawn on {found[0].name}, which was not chosen"
        else:
            contours.reason = f"it fits {len(found)} series alike" if found else "its series is not here"


def _choose_scans(examination: Examination, settings: Settings) -> None:
    cts, pets = ([e for e in examination.entries if e.usable and e.modality == kind] for kind in ("CT", "PT"))
    wanted = (settings.prefer or "").casefold()
    first: list[_Preference] = [
        ("matches --prefer", lambda entry: any(wanted in text.casefold() for text in _labels(entry))),
        ("has contours", lambda entry: bool(entry.contours)),
    ]
    if cts:
        with_pet: _Preference = ("goes with the PET", lambda entry: any(pet.frame == entry.frame for pet in pets))
        ct = examination.chosen["ct"] = _best(cts, "ct", [*first, with_pet, *_CT_PREFERENCES])
        if length_mm(ct.stack) < _LUNG_HEIGHT_MM:
            ct.notes.append("too short for whole lungs")
        if len({entry.stack.tags["StudyInstanceUID"] for entry in cts}) > 1:
            ct.notes.append("another study of the same date has a CT too; check the choice")
        for pet in pets:
            pet.reason = f"its frame of reference is not that of the CT, {ct.name}"
        pets = [pet for pet in pets if pet.frame == ct.frame]
    if pets:
        examination.chosen["pet"] = _best(pets, "pet", [*first, *_PET_PREFERENCES])


def _choose_contours(examination: Examination) -> None:
    """A PET's contours are the ``mask`` if the CT has none."""
    for scan in list(examination.chosen.values()):
        if scan.contours:
            role = "pet_mask" if "mask" in examination.chosen else "mask"
            best = examination.chosen[role] = _best(scan.contours, role, [("is newer", _saved)])
            best.reason = f"drawn on {scan.name}; {best.reason}"
            if len(scan.contours) > 1 and not any("check the choice" in note for note in best.notes):
                best.notes.append("its series has other contours too; check the choice")


def _best(entries: list[Entry], role: str, preferences: list[_Preference]) -> Entry:
    """The first preference that tells two series apart decides between them; in the end, their order does."""
    scores = {entry: [score(entry) for _, score in preferences] for entry in entries}
    best, *others = sorted(entries, key=scores.__getitem__, reverse=True)
    grounds = []
    for other in others:
        ahead = (text for (text, _), a, b in zip(preferences, scores[best], scores[other], strict=True) if a != b)
        grounds.append(next(ahead, "is its equal, and comes first"))
        other.reason = f"{best.name} {grounds[-1]}"
    best.role = role
    best.reason = f"the best of {len(entries)}: against the next, it {grounds[0]}" if others else "the only one"
    if others and scores[best] == scores[others[0]]:
        best.reason = f"the first of {len(entries)}"
        best.notes.append("the rule cannot tell it from another; check the choice")
    return best


def _labels(entry: Entry) -> tuple[str, ...]:
    return entry.stack.tags["SeriesDescription"], entry.stack.tags["ConvolutionKernel"], entry.stack.part


def _saved(entry: Entry) -> float:
    day, time = (re.sub(r"[^0-9]", "", entry.stack.tags[f"Series{part}"]) for part in ("Date", "Time"))
    return int(day[:8].ljust(8, "0") + time[:6].ljust(6, "0"))


def _thickness_mm(entry: Entry) -> float:
    """Thin slices with gaps between them count as thick."""
    return round(max(float(entry.stack.acquisition.get("slice_thickness_mm", 0)), entry.stack.step_mm), 2)


_CHEST: _Preference = ("is labelled as the chest", lambda entry: bool(shows_chest(entry.stack)))
_ORIGINAL: _Preference = ("is original", lambda entry: not entry.stack.tags["ImageType"].startswith("DERIVED"))
_LOSSLESS: _Preference = ("is free of lossy compression", lambda e: e.stack.tags["LossyImageCompression"] != "01")
_MORE_SLICES: _Preference = ("has more slices", lambda entry: len(entry.stack.headers))
_CT_PREFERENCES: list[_Preference] = [
    ("is long enough for the lungs", lambda entry: length_mm(entry.stack) >= _LUNG_HEIGHT_MM),
    _CHEST,
    ("is not expiratory", lambda entry: not re.search(_EXPIRATION, words(entry.stack.tags, "SeriesDescription"))),
    ("is not prone", lambda entry: entry.stack.tags["PatientPosition"] not in ("HFP", "FFP")),
    _ORIGINAL,
    _LOSSLESS,
    ("has no contrast", lambda entry: "contrast" not in entry.stack.acquisition),
    ("has thinner slices", lambda entry: -max(_thickness_mm(entry), _THIN_MM)),
    ("has a softer kernel", lambda entry: not re.search(_SHARP_KERNEL, words(entry.stack.tags, "ConvolutionKernel"))),
    ("has thinner slices", lambda entry: -_thickness_mm(entry)),
    _MORE_SLICES,
]
_PET_PREFERENCES: list[_Preference] = [
    _ORIGINAL,
    _LOSSLESS,
    ("is longer", lambda entry: round(length_mm(entry.stack), -1)),
    _MORE_SLICES,
]
