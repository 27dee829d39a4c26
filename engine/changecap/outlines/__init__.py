"""From the models' maps to polygons: tracing, joining across seams, and squaring."""
