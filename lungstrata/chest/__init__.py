"""One chest CT from its files to its masks and measures: the ``lungs`` command, and each study's first step."""

from lungstrata.chest.analysis import Analysis, analyse, measure_lungs

__all__ = ["Analysis", "analyse", "measure_lungs"]
