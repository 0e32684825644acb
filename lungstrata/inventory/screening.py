"""Whether a series can serve at all, judged by its headers."""

import re
from collections.abc import Mapping

from lungstrata.io.dicom_headers import CONTOURS
from lungstrata.io.dicom_stacks import Stack

MIN_SLICES = 10

_AXIAL_COSINE = 0.85
_WHOLE_BODY_MM = 600
_DOSE_REPORT = r"dose ?(report|record|info|summary)|patient protocol|protocolo|exam summary"
_PROJECTION = r"\b(mip|minip|mnip|vrt|projection|reprojection)\b"
_REFORMAT_TYPES = r"\b(reformatted|reformat|average)\b"
_UNCORRECTED = r"\b(nac|noac|no ac|non ac|nonac|uncorrected|uncorr|non corrected)\b"
_CHEST = (
    r"chest|thora[xck]|t[oó]rax|torace|lung|pulm|poumon|polmon|whole ?body|total ?body|thigh|胸|肺"
    r"|\b(hrct|ldct|ctpa|cap|tap|wb|thx|thor)\b"
)
_LIMBS = r"extremit|\b(legs?|knee|ankle|foot|femur|hip|arm|elbow|wrist|hand|runoff)\b"
_ELSEWHERE = (
    r"brain|skull|cerebr|sinus|orbit|abdom|pelvi|liver|kidney|spine|cardiac|coronary|calcium"
    rf"|\b(head|neck|headneck|abd|heart)\b|{_LIMBS}"
)


def words(tags: Mapping[str, str], *keywords: str) -> str:
    """Their text in lower case, with spaces for all that parts words."""
    return re.sub(r"[\W_]+", " ", " ".join(tags[keyword] for keyword in keywords)).casefold()


def length_mm(stack: Stack) -> float:
    return stack.step_mm * len(stack.headers)


def shows_chest(stack: Stack) -> bool | None:
    """None if its labels leave it open.

    The series' own description rules. The body part is often the protocol's default, so the study's name can cast
    doubt on it, and so can the length of a scan of the trunk.
    """
    own, part, study = (
        words(stack.tags, *keywords)
        for keywords in (["SeriesDescription"], ["BodyPartExamined"], ["ProtocolName", "StudyDescription"])
    )
    # "Lung" and "thigh" also name a window and an end, so only a series that names no other part is surely the chest.
    if re.search(_CHEST, own):
        return None if re.search(_ELSEWHERE, own) and not re.search("chest|thora[xck]", own) else True
    for text in own, part, study:
        if re.search(_CHEST, text):
            return True
        if re.search(_ELSEWHERE, text):
            long_trunk = length_mm(stack) >= _WHOLE_BODY_MM and not re.search(_LIMBS, text)
            return None if long_trunk or (text is part and re.search(_CHEST, study)) else False
    return None


def objection(stack: Stack) -> str | None:
    """Why a series is neither contours nor an axial CT or PET that can be measured."""
    tags = stack.tags
    modality, description, kind = tags["Modality"], words(tags, "SeriesDescription"), words(tags, "ImageType")
    if modality in CONTOURS:
        return stack.fault
    if stack.is_scout:
        return "a scout"
    if not stack.is_volume and (re.search(_DOSE_REPORT, description) or "dose" in kind):
        return "a dose report"
    if modality not in ("CT", "PT"):
        return f"neither CT nor PET, but {modality or 'of no modality'}"
    if re.search(_PROJECTION, f"{kind} {description}"):
        return "a projection"
    if not stack.is_volume:
        return stack.fault or "no volume, but single pictures"
    if stack.headers[0].plane and abs(stack.normal[2]) < _AXIAL_COSINE:
        return "not axial"
    if modality == "CT" and re.search(_REFORMAT_TYPES, kind):
        return "a reformat"
    if modality == "CT" and tags["RescaleType"].upper() not in ("", "HU", "US"):
        return "not in Hounsfield units"
    corrections = tags["CorrectedImage"]
    if modality == "PT" and ("ATTN" not in corrections if corrections else re.search(_UNCORRECTED, description)):
        return "PET without attenuation correction"
    if stack.fault:
        return stack.fault
    return f"under {MIN_SLICES} slices" if len(stack.headers) < MIN_SLICES else None
