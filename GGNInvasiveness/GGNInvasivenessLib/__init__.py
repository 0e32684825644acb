"""The parts of the GGNInvasiveness module."""
