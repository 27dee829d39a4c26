"""From the layers and shapes in QGIS to files that the engine can read."""
