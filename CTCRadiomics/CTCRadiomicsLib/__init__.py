"""The parts of the CTCRadiomics module."""
