"""What a user may decide about an inventory."""

from dataclasses import dataclass

from lungstrata.errors import InputError

ID_SOURCES = ("patient-id", "folder")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How patients are named, and series chosen.

    Attributes:
        id: ``patient-id`` for DICOM's PatientID, or ``folder`` for the name of the tree's top folder that holds a file.
        prefer: Text in the description or kernel of the series to take before all others.
        any_region: Also take scans that are labelled as another part of the body.
        dates: Write each visit's date, which can identify a patient, into the cohort.
    """

    id: str = "patient-id"
    prefer: str | None = None
    any_region: bool = False
    dates: bool = False

    def __post_init__(self) -> None:
        if self.id not in ID_SOURCES:
            raise InputError(f"id is {self.id!r}; choose from: {', '.join(ID_SOURCES)}")
