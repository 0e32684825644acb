"""From a tree of DICOM files, as an archive exports it, to a cohort table."""

from lungstrata.inventory.settings import Settings
from lungstrata.inventory.study import Inventory, take_inventory

__all__ = ["Inventory", "Settings", "take_inventory"]
