"""What LungStrata's Slicer modules share. It imports only the standard library and what Slicer bundles."""
