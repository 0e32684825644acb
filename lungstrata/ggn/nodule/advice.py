"""Follow-up of subsolid nodules after Fleischner 2017 (MacMahon et al., Radiology 284:228), and the paper's scope."""

from collections.abc import Sequence

from lungstrata.errors import InputError
from lungstrata.ggn.nodule.measures import Attenuation, Measures, whole_mm

GUIDELINE_SCOPE = (
    "The Fleischner 2017 guideline is for nodules found by chance. It does not cover screening, people under 35,"
    " or those with a known cancer or immunosuppression."
)
_LARGEST_MM = 30
_THICKEST_SLICE_MM = 1.5
_WORK_UP_MM = 8


def advise(nodule: Measures) -> str:
    """The advice for a nodule that is the only one in its scan."""
    if nodule.attenuation is Attenuation.SOLID:
        return "The nodule is solid, so the advice for subsolid nodules does not apply."
    if whole_mm(nodule.diameter_mm) > _LARGEST_MM:
        return f"Over {_LARGEST_MM} mm this is a mass, which the advice for nodules does not cover; it needs a work-up."
    if nodule.nodule_type == 1:
        return "No routine follow-up."
    if nodule.attenuation is Attenuation.PURE:
        return "CT at 6–12 months to confirm persistence, then every 2 years until 5 years."
    first = "CT at 3–6 months to confirm persistence."
    if nodule.nodule_type == 2:
        return f"{first} If unchanged and the solid part stays under 6 mm, CT yearly for 5 years."
    suspicious = f"{first} A persistent solid part of 6 mm or more is highly suspicious."
    if whole_mm(nodule.solid_diameter_mm) > _WORK_UP_MM:
        return f"{suspicious} With a solid part over {_WORK_UP_MM} mm, PET/CT, biopsy or resection is recommended."
    return suspicious


def advise_scan(nodules: Sequence[Measures]) -> str:
    """The advice for all the nodules of one scan together."""
    if not nodules:
        raise InputError("there is no nodule to advise on; measure at least one")
    if len(nodules) == 1:
        return advise(nodules[0])
    subsolid = [nodule for nodule in nodules if nodule.attenuation is not Attenuation.SOLID]
    if not subsolid:
        return "The nodules are solid, so the advice for subsolid nodules does not apply."
    worst = max(subsolid, key=_suspicion)
    if len(subsolid) == 1:
        advice = advise(worst)
    elif worst.nodule_type == 1:
        advice = "Several subsolid nodules, all under 6 mm: CT at 3–6 months. If stable, consider CT at 2 and 4 years."
    else:
        advice = (
            "Several subsolid nodules: CT at 3–6 months, then as the most suspicious one requires. By size and solid"
            f" part that is the {worst.attenuation} one of {whole_mm(worst.diameter_mm)} mm. Alone, its advice would"
            f" be: {advise(worst)}"
        )
    if len(subsolid) < len(nodules):
        return f"This covers the subsolid nodules only; solid ones need their own assessment. {advice}"
    return advice


def _suspicion(nodule: Measures) -> tuple[bool, int | None, float, float]:
    return whole_mm(nodule.diameter_mm) > _LARGEST_MM, nodule.nodule_type, nodule.solid_diameter_mm, nodule.diameter_mm


def cautions(nodule: Measures, *, slice_thickness_mm: float | None = None, contrast: bool | None = None) -> list[str]:
    """Where a nodule or its scan lies outside the paper's scope, or its measures need care.

    ``slice_thickness_mm`` and ``contrast`` come from the scan's header, if it has them. Slices count as thick if
    either their thickness or their distance is.
    """
    slice_mm = round(max(nodule.slice_mm, slice_thickness_mm or 0), 2)
    found = {
        "The nodule is solid; the model is for ground-glass nodules.": nodule.attenuation is Attenuation.SOLID,
        f"The nodule measures {whole_mm(nodule.diameter_mm)} mm; the model is for nodules up to {_LARGEST_MM} mm.": (
            whole_mm(nodule.diameter_mm) > _LARGEST_MM
        ),
        f"The slices are {slice_mm:g} mm thick; the model is for slices up to {_THICKEST_SLICE_MM} mm, and thicker"
        " ones can make solid tissue look like ground glass.": slice_mm > _THICKEST_SLICE_MM,
        "The scan is contrast-enhanced; the model is for scans without contrast.": contrast,
        f"{nodule.dense_share:.0%} of the nodule is dense, but thin or joined to a vessel, so it was not counted as"
        " solid. Check this on the scan.": nodule.attenuation is Attenuation.PURE and nodule.dense_share >= 0.1,
        f"{nodule.contact_share:.0%} of the mask's border lies against dense tissue, where the scan shows no edge."
        " Check that the mask holds the whole lesion and no chest wall.": nodule.contact_share >= 0.3,
        "The nodule touches the edge of the scan, so it may be larger than measured.": nodule.cut_off,
        f"The mask has {nodule.pieces} separate pieces; the axes are those of the largest.": nodule.pieces > 1,
    }
    return [caution for caution, applies in found.items() if applies]
