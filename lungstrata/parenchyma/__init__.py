"""Parenchymal patterns and the stratification of diffuse lung disease, after Raghunath et al. (2014)."""
