"""Series, gathered into patients and their examinations."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from lungstrata.inventory.screening import objection, shows_chest
from lungstrata.inventory.settings import Settings
from lungstrata.io.dicom_headers import CONTOURS, Header
from lungstrata.io.dicom_stacks import Stack, group_series, stacks_of
from lungstrata.progress import Progress


@dataclass(eq=False)
class Entry:
    """A stack, and what becomes of it.

    Attributes:
        usable: Whether a cohort could name it.
        reason: Why it was chosen, or not.
        role: The cohort's column that names it, if one does.
        contours: Those that were drawn on it.
    """

    stack: Stack
    usable: bool
    reason: str
    role: str = ""
    contours: list["Entry"] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def modality(self) -> str:
        return self.stack.tags["Modality"]

    @property
    def frame(self) -> str:
        return self.stack.tags["FrameOfReferenceUID"]

    @property
    def number(self) -> int | None:
        text = self.stack.tags["SeriesNumber"]
        return int(text) if re.fullmatch(r"[+-]?[0-9]+", text) else None

    @property
    def name(self) -> str:
        return f"series {'without number' if self.number is None else self.number} {self.stack.part}".strip()


@dataclass(eq=False)
class Examination:
    """A patient's studies of one day, or one study without a date. ``chosen`` has entries by the cohort's columns."""

    day: date | None
    entries: list[Entry]
    chosen: dict[str, Entry] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Patient:
    """``examinations`` run from the earliest on. ``fault`` keeps the patient out of the cohort."""

    id: str
    examinations: list[Examination]
    fault: str | None

    @property
    def entries(self) -> list[Entry]:
        return [entry for examination in self.examinations for entry in examination.entries]

    @property
    def visits(self) -> list[Examination]:
        """The examinations that have a row in the cohort."""
        return [examination for examination in self.examinations if examination.chosen]

    @property
    def doubt(self) -> str | None:
        """Why its first two visits cannot be called pre and post."""
        visits = self.visits
        if len(visits) > 1 and not all(visit.day for visit in visits):
            return "dates are missing to order its visits"
        earlier = self.examinations[: self.examinations.index(visits[:2][-1])] if visits else []
        lost = (entry for examination in earlier if not examination.chosen for entry in examination.entries)
        if any(entry.modality in ("CT", "PT") and entry.reason == entry.stack.fault for entry in lost):
            return "an earlier scan is unusable, and a later one would take its place"
        return None


def gather(headers: Iterable[Header], folder: Path, settings: Settings, progress: Progress) -> list[Patient]:
    """The patients by id. Ids that differ only in letter case are one, as they are in a cohort."""
    by_id: dict[str, list[Header]] = defaultdict(list)
    names: dict[str, str] = {}
    start = len(str(folder).rstrip(os.sep)) + 1
    for header in headers:
        if settings.id == "folder":
            top, below, _ = header.file[start:].partition(os.sep)
            name = top.strip() if below else folder.name
        else:
            name = header.tags["PatientID"]
        by_id[names.setdefault(name.casefold(), name)].append(header)
    patients: list[Patient] = []
    for name in sorted(by_id):
        progress("Sorting series", len(patients), len(by_id))
        patients.append(_patient(name, by_id[name], settings))
    progress("Sorting series", len(patients), len(by_id))
    return patients


def _patient(name: str, headers: list[Header], settings: Settings) -> Patient:
    studies: dict[str, list[Entry]] = defaultdict(list)
    for series in group_series(headers):
        for stack in stacks_of(series):
            studies[stack.tags["StudyInstanceUID"]].append(_screened(stack, settings))
    # Archives split one sitting into studies by order or by modality, and those are no time points.
    sittings: dict[tuple[date, str], Examination] = {}
    for uid, entries in studies.items():
        day = _day(entries)
        sittings.setdefault((day, "") if day else (date.max, uid), Examination(day, [])).entries.extend(entries)
    examinations = [sittings[key] for key in sorted(sittings)]
    for examination in examinations:
        examination.entries.sort(key=_order)
    scans = [entry.stack for entries in studies.values() for entry in entries if entry.stack.is_volume]
    return Patient(name, examinations, _mix_up(name, scans, settings))


def _day(study: list[Entry]) -> date | None:
    scans_first = sorted(study, key=lambda entry: (entry.modality in CONTOURS, not entry.usable, _order(entry)))
    for keyword in "StudyDate", "AcquisitionDate", "SeriesDate":
        for entry in scans_first:
            with suppress(ValueError):
                return date.fromisoformat(entry.stack.tags[keyword].replace(".", ""))
    return None


def _order(entry: Entry) -> tuple:
    return entry.number is None, entry.number, entry.stack.tags["SeriesInstanceUID"], entry.stack.is_scout


def _screened(stack: Stack, settings: Settings) -> Entry:
    reason = objection(stack)
    if not (reason or settings.any_region or stack.tags["Modality"] in CONTOURS) and shows_chest(stack) is False:
        reason = "labelled as another part of the body; --any-region takes it"
    entry = Entry(stack, reason is None, reason or "")
    if stack.copies:
        entry.notes.append(f"{stack.copies} duplicate(s) dropped")
    if stack.tags["LossyImageCompression"] == "01" and entry.usable:
        entry.notes.append("compressed with loss")
    return entry


def _mix_up(name: str, scans: list[Stack], settings: Settings) -> str | None:
    """Anonymisers may give everyone one id, and several people must not become one's time points."""
    remedy = "give each patient a folder, and use --id folder" if settings.id != "folder" else "give each a folder"
    if not name:
        return f"the files have no PatientID; {remedy}"

    def values(keyword: str) -> set[str]:
        return {" ".join(sorted(re.findall(r"\w+", stack.tags[keyword].casefold()))) for stack in scans} - {""}

    births = values("PatientBirthDate")
    one_birth = len(births) == 1 and all(stack.tags["PatientBirthDate"] for stack in scans)
    for differs, what in (
        (len(births) > 1, "birth date"),
        (values("PatientSex") >= {"m", "f"}, "sex"),
        (len(values("PatientName")) > 1 and not one_birth and settings.id != "folder", "name"),
    ):
        if differs:
            return f"its scans differ in the patient's {what}, so they may be several people's; {remedy}"
    return None
