"""Give every lung voxel one of the seven patterns. Arrays in, values out."""
