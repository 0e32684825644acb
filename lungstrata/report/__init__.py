"""A study's report: one HTML file that opens offline, with each figure and table also saved on its own."""

from lungstrata.report.document import Report, format_p

__all__ = ["Report", "format_p"]
