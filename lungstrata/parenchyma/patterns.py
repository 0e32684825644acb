"""The seven patterns and six regions. Only the standard library is imported, so Slicer reads them from here too."""

PATTERNS = ("normal", "ground_glass", "reticular", "honeycomb", "mild_laa", "moderate_laa", "severe_laa")
"""A pattern's value in a label map is its place here, from 1."""

REGIONS = ("left_upper", "left_middle", "left_lower", "right_upper", "right_middle", "right_lower")
"""Likewise."""

LABELS = dict(
    zip(
        PATTERNS,
        ("Normal", "Ground glass", "Reticular", "Honeycomb", "Mild LAA", "Moderate LAA", "Severe LAA"),
        strict=True,
    )
)
COLOURS = dict(
    zip(PATTERNS, ("#1B7837", "#F5E042", "#F28E2B", "#D7191C", "#A6DB8F", "#8FCBEA", "#1F3C99"), strict=True)
)
