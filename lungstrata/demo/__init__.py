"""Synthetic cohorts, to try each study without data."""
