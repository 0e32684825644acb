"""Stand-ins for the parts of desktop Slicer that the slicer-core wheel lacks. The scene and its logics are real."""
