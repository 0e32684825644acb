"""One nodule in one scan: its mask, its size and solid part, and what guidelines make of them. No files are touched."""

from lungstrata.ggn.nodule.advice import GUIDELINE_SCOPE, advise, advise_scan, cautions
from lungstrata.ggn.nodule.axes import Axis
from lungstrata.ggn.nodule.growth import Growth, measure_growth
from lungstrata.ggn.nodule.measures import SOLID_HU, Attenuation, Measures, measure_nodule
from lungstrata.ggn.nodule.segment import REACH_MM, reach_box, segment_nodule

__all__ = [
    "GUIDELINE_SCOPE",
    "REACH_MM",
    "SOLID_HU",
    "Attenuation",
    "Axis",
    "Growth",
    "Measures",
    "advise",
    "advise_scan",
    "cautions",
    "measure_growth",
    "measure_nodule",
    "reach_box",
    "segment_nodule",
]
