"""The parts of stratification: distance, clustering, clinical data and reports."""
