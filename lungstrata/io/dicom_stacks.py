"""Sort slices into volumes. ITK stacks whatever it is given, so the checks are made here."""

import functools
import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lungstrata.io.dicom_headers import CONTOURS, PHASE_MARKS, Header

_SAME_PLACE_MM = 0.01
_SAME_PLANE = 1e-3
_MAX_TILT_DEG = 0.1
_NOT_SCANS = {"RTDOSE", "RTIMAGE", "OT", *CONTOURS}


@dataclass(frozen=True, eq=False)
class Stack:
    """A series; or the part of one that has one orientation and phase.

    Attributes:
        headers: From the first slice to the last, if they are placed.
        part: What tells it from the series' other stacks.
        fault: Why it is no even volume, and the remedy.
        copies: How many slices were dropped for being there twice.
    """

    headers: list[Header]
    part: str = ""
    fault: str | None = None
    copies: int = 0

    @property
    def tags(self) -> Mapping[str, str]:
        return self.headers[0].tags

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys(header.file for header in self.headers))

    @property
    def is_scout(self) -> bool:
        return _is_scout(self.headers[0])

    @property
    def is_volume(self) -> bool:
        """Whether it is meant as one; it may still have a ``fault``."""
        if self.is_scout or self.tags["Modality"] in _NOT_SCANS:
            return False
        if self.fault and self.tags["NumberOfFrames"] not in ("", "1") and self.tags["Modality"] in ("CT", "PT"):
            return True
        return len(self.headers) > 1 and any(header.plane for header in self.headers)

    @property
    def normal(self) -> np.ndarray:
        return _normal(self.headers[0])

    @property
    def step_mm(self) -> float:
        first, last = _heights_mm([self.headers[0], self.headers[-1]])
        return float(last - first) / (len(self.headers) - 1)

    @property
    def acquisition(self) -> dict[str, str | float]:
        """How it was acquired. Nothing in it names the patient."""
        tags = self.tags
        try:
            thickness_mm = float(tags["SliceThickness"] or 0)
        except ValueError:
            thickness_mm = 0
        fields: dict[str, str | float] = {
            "modality": tags["Modality"],
            "scanner": f"{tags['Manufacturer']} {tags['ManufacturerModelName']}".strip(),
            "kernel": tags["ConvolutionKernel"].replace("\\", " "),
            "slice_thickness_mm": thickness_mm,
            "sex": tags["PatientSex"],
            "contrast": tags["ContrastBolusAgent"].casefold() not in ("", "no", "none", "0"),
        }
        return {name: value for name, value in fields.items() if value}


def group_series(headers: Iterable[Header]) -> list[list[Header]]:
    """The headers of each series. A file of contours stands alone, and so do the scouts within a series."""
    series: dict[tuple, list[Header]] = defaultdict(list)
    for header in headers:
        tags = header.tags
        own = header.instance or header.file if tags["Modality"] in CONTOURS else _is_scout(header)
        series[tags["PatientID"], tags["StudyInstanceUID"], tags["SeriesInstanceUID"], own].append(header)
    return list(series.values())


def stacks_of(series: list[Header]) -> list[Stack]:
    """One series' stacks."""
    sound = {header.instance for header in series if not header.fault} - {""}
    headers = [header for header in series if not (header.fault and header.instance in sound)]  # a good copy serves
    if damaged := [header for header in headers if header.fault]:
        fault = f"{len(damaged)} of its files cannot be read ({damaged[0].fault}); copy or export the series again"
        return [Stack(sorted(headers, key=lambda header: bool(header.fault)), fault=fault)]
    if headers[0].tags["Modality"] in CONTOURS:
        return [Stack(headers[:1], copies=len(headers) - 1)]
    placed = [header for header in headers if header.plane]
    if not placed or _is_scout(headers[0]):
        return [Stack(headers)]
    kind = placed[0].tags["SOPClassUID"]
    if any(not header.plane and header.tags["SOPClassUID"] == kind for header in headers):
        return [Stack(placed, fault="a slice lacks its position, orientation or pixel size; export the series again")]
    facings = _by_orientation(placed)
    parallel = [slices for slices in facings if len(slices) > 1]
    # A reformat often carries one picture of where it was cut. Slices that are only a little askew are no such thing.
    normals = np.array([_normal(slices[0]) for slices in facings])
    if parallel and np.abs(np.triu(normals @ normals.T, 1)).max() > 0.9:
        return [Stack(placed, fault="the slices differ in orientation; export one stack")]
    if not parallel:
        return [Stack([header._replace(plane=(), position_mm=None) for header in headers] if placed[1:] else placed)]
    return [
        stack
        for number, slices in enumerate(parallel, 1)
        for stack in _phases(slices, f"orientation {number}" if len(parallel) > 1 else "")
    ]


def _is_scout(header: Header) -> bool:
    return "LOCALIZER" in header.tags["ImageType"]


def _normal(header: Header) -> np.ndarray:
    a, b, c, d, e, f = header.plane[:6]
    normal = np.array([b * f - c * e, c * d - a * f, a * e - b * d])
    return normal / (np.linalg.norm(normal) or 1)


def _heights_mm(slices: list[Header]) -> np.ndarray:
    return np.array([header.position_mm for header in slices]) @ _normal(slices[0])


def _by_orientation(slices: list[Header]) -> list[list[Header]]:
    facings: dict[tuple[float, ...], list[Header]] = {}
    for header in slices:
        own = header.plane[:6]
        if own not in facings:
            near = (seen for seen in facings if max(abs(a - b) for a, b in zip(seen, own, strict=True)) < _SAME_PLANE)
            own = next(near, own)
        facings.setdefault(own, []).append(header)
    return [facings[cosines] for cosines in sorted(facings)]


def _phases(slices: list[Header], part: str) -> list[Stack]:
    """Drop the copies, and split the rest where a mark parts it into even stacks that lie over each other."""
    heights_mm = _heights_mm(slices)
    order = np.argsort(heights_mm, kind="stable")
    digest = functools.cache(_digest_from)
    places: list[list[Header]] = []
    for index, apart in zip(order.tolist(), np.diff(heights_mm[order], prepend=-np.inf) > _SAME_PLACE_MM, strict=True):
        if apart:
            places.append([slices[index]])
        elif not any(_same_image(slices[index], other, digest) for other in places[-1]):
            places[-1].append(slices[index])
    kept = [header for place in places for header in place]
    copies = len(slices) - len(kept)
    shared = len(kept) > len(places)
    for number, keyword in enumerate(PHASE_MARKS):
        phases: dict[str, list[Header]] = defaultdict(list)
        for header in kept:
            phases[header.marks[number]].append(header)
        # Slabs that merely touch are one scan's, and choosing one of them would lose the rest of the chest.
        if len(phases) == 1 or any(2 * np.ptp(_heights_mm(own)) <= np.ptp(heights_mm) for own in phases.values()):
            continue
        if any(len({header.marks[number] for header in place}) < len(place) for place in places):
            continue
        stacks = [
            Stack(phase, f"{part} {keyword} {mark}".strip(), _unevenness(phase), copies)
            for mark, phase in sorted(phases.items(), key=lambda item: (len(item[0]), item[0]))
        ]
        if shared or not any(stack.fault for stack in stacks):
            return stacks
    fault = "different slices share a position, as phases do; export one phase" if shared else _unevenness(kept)
    return [Stack(kept, part, fault, copies)]


def _same_image(one: Header, other: Header, digest: Callable[[str, int], bytes]) -> bool:
    """Tools reuse UIDs and anonymisers renew them, so the pixels decide, unless they are encoded in two ways."""
    if (one.rescale, one.marks, one.frame, one.plane) != (other.rescale, other.marks, other.frame, other.plane):
        return False
    if one.tags["TransferSyntaxUID"] != other.tags["TransferSyntaxUID"]:
        return bool(one.instance) and one.instance == other.instance
    return digest(one.file, one.pixels_at) == digest(other.file, other.pixels_at)


def _digest_from(file: str, start: int) -> bytes:
    with Path(file).open("rb") as content:
        content.seek(start)
        return hashlib.file_digest(content, "sha256").digest()


def _unevenness(slices: list[Header]) -> str | None:
    """Every slice must lie where an even, square stack from the first to the last would put it."""
    planes = np.array(list({header.plane for header in slices}))
    cosines, pixel_mm = planes[0, :6].reshape(2, 3), planes[0, 6:8].min()
    if np.ptp(planes[:, 6:], axis=0).max() > _SAME_PLANE:
        return "the slices differ in size; export one stack"
    if planes[0, 6:].min() <= 0 or np.abs(cosines @ cosines.T - np.eye(2)).max() > 0.01:
        return "its orientation or pixel size is impossible; export the series again"
    if len(slices) == 1:
        return None
    positions, normal = np.array([header.position_mm for header in slices]), _normal(slices[0])
    span, heights_mm = positions[-1] - positions[0], positions @ normal
    steps_mm = np.diff(heights_mm)
    allowed_mm = np.clip(0.101, 0.1 * steps_mm.mean(), 0.25 * steps_mm.mean())  # some scanners round to 0.1 mm
    if np.abs(heights_mm - np.linspace(heights_mm[0], heights_mm[-1], len(slices))).max() > allowed_mm:
        return (
            f"the slices lie {steps_mm.min():.2f} to {steps_mm.max():.2f} mm apart, so some are missing "
            "or the spacing is uneven; export the whole series again"
        )
    aside_mm = positions - positions[0] - np.outer((heights_mm - heights_mm[0]) / (span @ normal), span)
    if np.linalg.norm(aside_mm, axis=1).max() > pixel_mm / 2:
        return "the slices are shifted against each other; export one stack"
    lean_mm = np.linalg.norm(span - (span @ normal) * normal)
    tilt_deg = np.degrees(np.arctan2(lean_mm, span @ normal))
    if tilt_deg > _MAX_TILT_DEG and lean_mm > pixel_mm / 2:
        return f"the gantry was tilted by {tilt_deg:.1f}°; resample the series to a square grid"
    return None
