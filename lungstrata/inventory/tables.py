"""The inventory's tables. They hold no path into the tree, no UID, and no name in their free text."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from lungstrata.inventory.patients import Entry, Examination, Patient
from lungstrata.inventory.screening import length_mm
from lungstrata.io.dicom_headers import CONTOURS, series_key
from lungstrata.io.paths import SERIES_SUFFIX, safe_name

Row = dict[str, Any]

ROLES = ("ct", "pet", "mask", "pet_mask")
TIMES = ("pre", "post")


def series_name(patient: Patient, entry: Entry) -> str:
    """Where its ``.series`` file lies in the result folder. The name stays the same when the tree grows."""
    stack = entry.stack
    own = stack.headers[0].instance or stack.files[0] if entry.modality in CONTOURS else stack.part
    mark = hashlib.sha256(repr((series_key(stack.tags), stack.tags["PatientID"], own)).encode()).hexdigest()[:8]
    number = "" if entry.number is None else entry.number
    return f"series/{safe_name(patient.id or 'unnamed')}_{entry.modality}{number}_{mark}{SERIES_SUFFIX}"


def visit_ids(patient: Patient) -> dict[Examination, str]:
    """The first visit bears the patient's id, so that it joins a clinical table and sorts first."""
    return {visit: f"{patient.id}_t{n}" if n > 1 else patient.id for n, visit in enumerate(patient.visits, 1)}


def _day(patient: Patient, examination: Examination) -> int | None:
    first, own = (patient.visits or patient.examinations)[0].day, examination.day
    return (own - first).days if own and first else None


def _files(patient: Patient, visit: Examination, suffix: str = "") -> Row:
    return {role + suffix: series_name(patient, visit.chosen[role]) for role in ROLES if role in visit.chosen}


def cohort_rows(patient: Patient) -> Iterator[Row]:
    for visit, name in visit_ids(patient).items():
        yield {"id": name, "patient": patient.id, "date": visit.day, **_files(patient, visit)}


def pre_post_rows(patient: Patient) -> Iterator[Row]:
    """One row with the first two visits side by side, as ``ctc`` reads them."""
    if patient.visits and not patient.doubt:
        files = (_files(patient, visit, f"_{time}") for visit, time in zip(patient.visits, TIMES, strict=False))
        yield {"id": patient.id, **{column: name for own in files for column, name in own.items()}}


def timepoint_rows(patient: Patient) -> Iterator[Row]:
    """A row for each of the first two visits, as ``features`` reads them for its deltas."""
    if len(patient.visits) > 1 and not patient.doubt:
        for visit, time in zip(patient.visits, TIMES, strict=False):
            yield {"id": patient.id, "timepoint": time, **_files(patient, visit)}


def excluded_rows(patient: Patient) -> Iterator[Row]:
    """A patient without a row; an examination whose scans gave none; and visits that cannot be called pre and post."""
    if patient.fault:
        yield {"id": patient.id, "reason": patient.fault}
        return
    for examination in patient.examinations:
        scans = [entry for entry in examination.entries if entry.modality in ("CT", "PT")]
        if examination.chosen:  # a scan that is missing for a fault is not passed over in silence
            taken = {entry.modality for entry in examination.chosen.values()}
            scans = [e for e in scans if e.modality not in taken and (e.usable or e.reason == e.stack.fault)]
        if scans:
            day = _day(patient, examination) if len(patient.examinations) > 1 else None
            which = "an examination" if day is None else f"the examination of day {day}"
            what = {"CT": "CT", "PT": "PET"}[scans[0].modality] if examination.chosen else "CT or PET"
            reasons = dict.fromkeys(entry.reason for entry in sorted(scans, key=lambda e: not e.stack.is_volume))
            yield {"id": patient.id, "reason": f"{which} has no usable {what}: {' | '.join(reasons)}"}
    if not any(entry.modality in ("CT", "PT") for entry in patient.entries):
        yield {"id": patient.id, "reason": "there is no CT or PET"}
    if patient.doubt:
        yield {"id": patient.id, "reason": f"it is in cohort.csv only, as {patient.doubt}"}


def series_rows(patient: Patient) -> Iterator[Row]:
    ids, hidden = visit_ids(patient), _hider(patient)
    used_by = {entry: name for visit, name in ids.items() for entry in visit.chosen.values()}
    for number, examination in enumerate(patient.examinations, 1):
        day = _day(patient, examination)
        for entry in examination.entries:
            stack, tags = entry.stack, entry.stack.tags
            even = stack.is_volume and not stack.fault
            acquisition = stack.acquisition
            yield {
                "patient": patient.id,
                "examination": number,
                "day": day,
                "series_number": entry.number,
                "part": stack.part,
                "modality": entry.modality,
                "description": hidden(tags["SeriesDescription"]),
                "id": used_by.get(entry),
                "chosen_as": entry.role,
                "reason": entry.reason,
                "note": "; ".join(entry.notes),
                "images": len(stack.headers),
                "slice_thickness_mm": acquisition.get("slice_thickness_mm"),
                "slice_spacing_mm": round(stack.step_mm, 3) if even else None,
                "length_mm": round(length_mm(stack)) if even else None,
                "kernel": acquisition.get("kernel"),
                "contrast": int("contrast" in acquisition) if stack.is_volume and entry.modality == "CT" else None,
                "body_part": hidden(tags["BodyPartExamined"]),
                "scanner": acquisition.get("scanner"),
                "segments": hidden(tags.get("segments", "")),
                "file": series_name(patient, entry) if has_file(entry) else None,
            }


def has_file(entry: Entry) -> bool:
    """Whatever can be read gets one, so that a user can overrule the choice."""
    stack = entry.stack
    return not stack.fault and (entry.modality in CONTOURS or (stack.is_volume and entry.modality in ("CT", "PT")))


def _hider(patient: Patient) -> Callable[[str], str]:
    """What masks the patient's names and ids, and any date, where an operator typed them into free text."""
    headers: list[Mapping[str, str]] = [entry.stack.tags for entry in patient.entries]
    names = {part for tags in headers for part in re.findall(r"[^\W_]{2,}", tags["PatientName"])}
    names |= {tags["PatientID"] for tags in headers if len(tags["PatientID"]) > 3} - {patient.id}
    patterns = [
        re.escape(name) if len(name) > 3 or not name.isascii() else rf"(?<![a-z]){re.escape(name)}(?![a-z])"
        for name in sorted(names, key=lambda name: (-len(name), name))
    ]
    pattern = re.compile("|".join([*patterns, r"\d{6,}", r"\d{1,4}([./-])\d{1,2}\1\d{2,4}"]), re.IGNORECASE)
    return lambda text: pattern.sub("*", text)
